"""Write the tokenizer rules of a spaCy language or pipeline as a Shardwright rule file.

    python tools/export_spacy_rules.py de de.json
    shardwright compile corpus.csv --tokenizer de.json --out dataset

Runs under spaCy 2.3 and 3.x. Patterns are written as the trees Python parses them to, with every
character class spelled out, so no second regex dialect is involved. See docs/tokenizers.md.
"""

from __future__ import annotations

import argparse
import importlib
import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import spacy
from spacy.attrs import IS_PUNCT, ORTH  # type: ignore[import-not-found, unused-ignore]
from spacy.pipeline import Sentencizer
from spacy.tokenizer import Tokenizer  # type: ignore[import-not-found, unused-ignore]

PARSER: Any = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
ALL_CHARACTERS = "".join(map(chr, range(sys.maxunicode + 1)))
CATEGORIES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}

Node = Any
Ranges = list[tuple[int, int]]


class Unsupported(Exception):
    """The tokenizer does something a rule file cannot say."""


def ranges_of(codes: Iterable[int]) -> Ranges:
    """Inclusive ranges covering ascending code points."""
    ranges: Ranges = []
    for code in codes:
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1] = (ranges[-1][0], code)
        else:
            ranges.append((code, code))
    return ranges


def class_item(kind: str, value: Any) -> str:
    """One member of a parsed character class, as regex source."""
    if kind == "NEGATE":
        return "^"
    if kind == "LITERAL":
        return f"\\U{value:08x}"
    if kind == "RANGE":
        return f"\\U{value[0]:08x}-\\U{value[1]:08x}"
    return CATEGORIES[str(value)]


class Patterns:
    """Turns compiled patterns into trees that share one table of character sets."""

    def __init__(self) -> None:
        self.sets: list[Ranges] = []
        self.known: dict[tuple[str, int], Node] = {}

    def export(self, method: Callable[..., Any] | None) -> Node:
        """The tree that, when searched for, does what a pattern's bound method does."""
        if method is None:
            return None
        pattern = getattr(method, "__self__", None)
        if not isinstance(pattern, re.Pattern):
            raise Unsupported(f"{method!r} is not a method of a compiled regular expression")
        tree = self.sequence(PARSER.parse(pattern.pattern, pattern.flags), pattern.flags)
        anchored = {"match": {"all": ["start", tree]}, "fullmatch": {"all": ["start", tree, "end"]}}
        return anchored.get(method.__name__, tree)

    def characters(self, source: str, flags: int) -> Node:
        """Asks Python which characters a class matches, which settles case folding too."""
        key = (source, flags & (re.IGNORECASE | re.ASCII | re.DOTALL))
        if key not in self.known:
            runs = re.finditer(source + "+", ALL_CHARACTERS, key[1])
            ranges = [(run.start(), run.end() - 1) for run in runs]
            if ranges not in self.sets:
                self.sets.append(ranges)
            self.known[key] = {"set": self.sets.index(ranges)}
        return self.known[key]

    def sequence(self, items: Any, flags: int) -> Node:
        nodes: list[Node] = []
        for kind, value in items:
            node = self.node(str(kind), value, flags)
            if nodes and "text" in node and "text" in nodes[-1]:
                node = {"text": nodes.pop()["text"] + node["text"]}
            nodes.append(node)
        return nodes[0] if len(nodes) == 1 else {"all": nodes}

    def node(self, kind: str, value: Any, flags: int) -> Node:
        if kind == "LITERAL" and not flags & re.IGNORECASE:
            return {"text": chr(value)}
        if kind in ("LITERAL", "NOT_LITERAL"):
            return self.characters(f"[{'^' * (kind != 'LITERAL')}{class_item('LITERAL', value)}]", flags)
        if kind == "IN":
            return self.characters(f"[{''.join(class_item(str(k), v) for k, v in value)}]", flags)
        if kind == "ANY":
            return self.characters(".", flags)
        if kind == "BRANCH":
            return {"any": [self.sequence(branch, flags) for branch in value[1]]}
        if kind == "SUBPATTERN":
            _, added, removed, body = value
            return self.sequence(body, (flags | added) & ~removed)
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, body = value
            limits = {"min": least, "max": None if most == PARSER.MAXREPEAT else int(most)}
            return {"repeat": {**limits, "lazy": kind == "MIN_REPEAT", "of": self.sequence(body, flags)}}
        if kind in ("ASSERT", "ASSERT_NOT"):
            name = ("not_" if kind == "ASSERT_NOT" else "") + ("ahead" if value[0] > 0 else "behind")
            return {name: self.sequence(value[1], flags)}
        if kind == "AT":
            return self.anchor(str(value), flags)
        raise Unsupported(f"a pattern uses {kind}")

    def anchor(self, name: str, flags: int) -> Node:
        if name == "AT_BOUNDARY":
            return self.sequence(PARSER.parse(r"(?<=\w)(?!\w)|(?<!\w)(?=\w)"), flags)
        anchors = {"AT_BEGINNING_STRING": "start", "AT_END_STRING": "end"}
        if not flags & re.MULTILINE:
            anchors.update(AT_BEGINNING="start", AT_END="dollar")
        if name not in anchors:
            raise Unsupported(f"a pattern uses {name}")
        return anchors[name]


def phrases(tokenizer: Any) -> dict[str, list[str]]:
    """What spaCy 3's second pass looks for: special cases as the patterns alone would split them."""
    plain = Tokenizer(
        tokenizer.vocab,
        rules={},
        prefix_search=tokenizer.prefix_search,
        suffix_search=tokenizer.suffix_search,
        infix_finditer=tokenizer.infix_finditer,
        token_match=tokenizer.token_match,
        url_match=tokenizer.url_match,
    )
    every = not getattr(tokenizer, "faster_heuristics", True)
    finders = (tokenizer.find_prefix, tokenizer.find_infix, tokenizer.find_suffix)
    return {
        text: [token.text for token in plain(text)]
        for text in sorted(tokenizer.rules)
        if every or " " in text or any(find(text) for find in finders)
    }


def export(nlp: Any) -> dict[str, Any]:
    """The rule file of a pipeline, as JSON data."""
    tokenizer: Any = nlp.tokenizer
    if type(tokenizer) is not Tokenizer:
        raise Unsupported(f"{type(tokenizer).__name__} is not spaCy's rule-based tokenizer")
    version = spacy.about.__version__
    modern = not version.startswith("2.")
    is_punct = nlp.vocab.lex_attr_getters[IS_PUNCT]
    sentencizer = nlp.get_pipe("sentencizer") if "sentencizer" in nlp.pipe_names else Sentencizer()
    patterns = Patterns()
    return {
        "format_version": 1,
        "source": f"spaCy {version}, language {nlp.lang}",
        "suffix_after_prefix": modern,
        "prefix": patterns.export(tokenizer.prefix_search),
        "suffix": patterns.export(tokenizer.suffix_search),
        "infix": patterns.export(tokenizer.infix_finditer),
        "token_match": patterns.export(tokenizer.token_match),
        "url_match": patterns.export(tokenizer.url_match),
        "sets": patterns.sets,
        "special_cases": {
            text: [token.get(ORTH, token.get("ORTH", token.get("orth"))) for token in tokens]
            for text, tokens in sorted(tokenizer.rules.items())
        },
        "phrases": phrases(tokenizer) if modern else {},
        "punctuation": ranges_of(ord(character) for character in ALL_CHARACTERS if is_punct(character)),
        "sentence_ends": sorted(sentencizer.punct_chars),
    }


def to_json(rules: dict[str, Any]) -> str:
    """Compact JSON with a line per key."""
    lines = (
        f'"{key}":{json.dumps(value, ensure_ascii=False, separators=(",", ":"))}'
        for key, value in rules.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Export spaCy's tokenizer rules for Shardwright.")
    parser.add_argument("language", help="a language code such as de, or with --pipeline a name or folder")
    parser.add_argument("out", type=Path, help="the rule file to write")
    parser.add_argument("--pipeline", action="store_true", help="load a saved pipeline and export its rules")
    args = parser.parse_args()
    try:
        rules = export(spacy.load(args.language) if args.pipeline else spacy.blank(args.language))
    except (Unsupported, ImportError, OSError) as error:
        sys.exit(f"cannot export {args.language}: {error}")
    args.out.write_text(to_json(rules), encoding="utf-8")


if __name__ == "__main__":
    main()
