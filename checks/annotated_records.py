"""Reads annotated files into the dicts that spaCy's `Example.from_dict` takes, without Shardwright."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from spacy.training import iob_to_biluo

Record = dict[str, Any]
COLUMNS = {"lemmas": 2, "pos": 3, "tags": 4, "morphs": 5, "deps": 7}


def blocks(path: Path) -> list[list[str]]:
    return [block.split("\n") for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip())]


def treebank_words(path: Path) -> list[list[list[str]]]:
    """The ten cells of each word of each sentence."""
    return [[line.split("\t") for line in block if re.match(r"\d+\t", line)] for block in blocks(path)]


def treebank(path: Path) -> Iterator[Record]:
    for block, words in zip(blocks(path), treebank_words(path), strict=True):
        record: Record = {
            key: [
                "" if word[at] == "_" and (key != "lemmas" or word[1] != "_") else word[at] for word in words
            ]
            for key, at in COLUMNS.items()
        }
        record["text"] = next(line[9:] for line in block if line.startswith("# text = "))
        record["words"] = [word[1] for word in words]
        record["heads"] = [int(word[6]) - 1 if word[6] != "0" else at for at, word in enumerate(words)]
        yield record


def tagged_words(path: Path) -> Iterator[Record]:
    for block in blocks(path):
        words, tags = zip(*(line.split("\t") for line in block), strict=True)
        starts = [True] + [False] * (len(words) - 1)
        yield {
            "text": " ".join(words),
            "words": list(words),
            "entities": iob_to_biluo(tags),
            "sent_starts": starts,
        }


def prodigy(path: Path) -> Iterator[Record]:
    for task in map(json.loads, path.read_text("utf-8").splitlines()):
        tokens = task["tokens"]
        # spaCy counts offsets in the text that the words and single spaces spell.
        spaces = [token["end"] != after["start"] for token, after in pairwise(tokens)] + [False]
        tags = ["O"] * len(tokens)
        for span in task["spans"]:
            inside = [at for at, token in enumerate(tokens) if span["start"] <= token["start"] < span["end"]]
            for at in inside:
                tags[at] = ("B-" if at == inside[0] else "I-") + span["label"]
        words = [token["text"] for token in tokens]
        yield {"text": task["text"], "words": words, "spaces": spaces, "entities": iob_to_biluo(tags)}


def records(path: Path) -> list[Record]:
    return list({".conllu": treebank, ".conll": tagged_words, ".jsonl": prodigy}[path.suffix](path))


def spells_its_text(record: Record) -> bool:
    return "".join("".join(record["words"]).lower().split()) == "".join(record["text"].lower().split())
