"""Times carrying a treebank's annotations over to fresh English tokens, in Shardwright and in spaCy.

spaCy tokenizes, builds each `Example` and aligns it; its import and the parsing of the file are left out.
Shardwright's time is the whole command, from reading the file to writing the shards.
The two take turns, and the quickest run of each counts. Needs SHARDWRIGHT_DATA.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import spacy
from measure import compile_command, print_table, run, scratch, shared_data
from spacy.language import Language
from spacy.training import Example

sys.path.insert(0, str(Path(__file__).parent.parent / "checks"))
from annotated_records import records

TARGET = 30
NAMES = [
    "spaCy: tokenize, build and align",
    "spaCy: align only",
    "Shardwright, one thread",
    "Shardwright, every core",
]


def spacy_seconds(nlp: Language, sentences: list[dict[str, Any]], features: bool) -> tuple[float, float]:
    """The time for building and aligning the examples, and for aligning alone."""
    start = time.perf_counter()
    examples = [Example.from_dict(nlp.make_doc(record["text"]), record) for record in sentences]
    built = time.perf_counter()
    for example in examples:
        for attribute in ["LEMMA", "POS", "TAG"] + ["MORPH"] * features:
            example.get_aligned(attribute)
        example.get_aligned_parse(projectivize=True)
        example.get_aligned_sent_starts()
    end = time.perf_counter()
    return end - start, end - built


def shardwright_seconds(corpus: Path, features: bool, *more: str) -> float:
    layers = "lemma,upos,xpos,head,deprel,sent_start" + ",feats" * features
    flags = f"--preset ud --annotations {layers} --tokenizer en --projectivize".split()
    return run(compile_command(corpus, *flags, *more)).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=20, help="of the file, for Shardwright")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--no-features", action="store_true", help="leave out feats, which are counted first")
    options = parser.parse_args()
    path, features = shared_data() / "annotated/en_ewt-ud-dev.conllu", not options.no_features
    nlp, sentences = spacy.blank("en"), records(path)
    if not features:
        sentences = [{key: value for key, value in record.items() if key != "morphs"} for record in sentences]
    with scratch() as folder:
        corpus = Path(folder, "train.conllu")
        corpus.write_bytes(path.read_bytes() * options.copies)
        rounds = [
            (
                *spacy_seconds(nlp, sentences, features),
                shardwright_seconds(corpus, features, "--threads", "1") / options.copies,
                shardwright_seconds(corpus, features) / options.copies,
            )
            for _ in range(options.runs)
        ]
    whole, _, alone, _ = best = [min(times) for times in zip(*rounds, strict=True)]
    rows = [
        [name, f"{len(sentences) / s:,.0f}", f"{whole / s:.1f}×"] for name, s in zip(NAMES, best, strict=True)
    ]
    print_table(["", "Sentences a second", "Speed"], rows)
    if whole / alone < TARGET:
        sys.exit(f"On one thread, Shardwright is less than {TARGET} times as fast")


if __name__ == "__main__":
    main()
