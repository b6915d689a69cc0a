"""Times carrying a treebank's annotations over to fresh English tokens, in Shardwright and in spaCy.

spaCy tokenizes, builds each `Example` and aligns it; its import and the parsing of the file are left out.
Shardwright's time is the whole command, from reading the file to writing the shards.
Needs SHARDWRIGHT_BIN and SHARDWRIGHT_DATA.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import spacy
from spacy.training import Example

sys.path.insert(0, str(Path(__file__).parent.parent / "checks"))
from annotated_records import records

TARGET = 30


def spacy_seconds(path: Path, features: bool, runs: int) -> tuple[float, float]:
    """The best times for building the examples, and for aligning them."""
    nlp, sentences = spacy.blank("en"), records(path)
    if not features:
        sentences = [{key: value for key, value in record.items() if key != "morphs"} for record in sentences]
    building, aligning = [], []
    for _ in range(runs):
        start = time.perf_counter()
        examples = [Example.from_dict(nlp.make_doc(record["text"]), record) for record in sentences]
        built = time.perf_counter()
        for example in examples:
            for attribute in ["LEMMA", "POS", "TAG"] + ["MORPH"] * features:
                example.get_aligned(attribute)
            example.get_aligned_parse(projectivize=True)
            example.get_aligned_sent_starts()
        building.append(built - start)
        aligning.append(time.perf_counter() - built)
    return min(building), min(aligning)


def shardwright_seconds(path: Path, features: bool, copies: int, runs: int, *more: str) -> float:
    """The best time for each copy of the file."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "train.conllu")
        corpus.write_bytes(path.read_bytes() * copies)
        command = [os.environ["SHARDWRIGHT_BIN"], "compile", str(corpus), "--out", f"{folder}/out"]
        layers = "lemma,upos,xpos,head,deprel,sent_start" + ",feats" * features
        flags = f"--preset ud --annotations {layers} --tokenizer en"
        for _ in range(runs):
            start = time.perf_counter()
            options = [*flags.split(), "--projectivize", "--overwrite", *more]
            subprocess.run([*command, *options], check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    return min(times) / copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=20, help="of the file, for Shardwright")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-features", action="store_true", help="leave out feats, which are counted first")
    options = parser.parse_args()
    path = Path(os.environ["SHARDWRIGHT_DATA"], "annotated/en_ewt-ud-dev.conllu")
    count = len(records(path))
    building, aligning = spacy_seconds(path, not options.no_features, options.runs)
    job = path, not options.no_features, options.copies, options.runs
    ours, alone = shardwright_seconds(*job), shardwright_seconds(*job, "--threads", "1")
    for name, seconds in [
        ("spaCy: tokenize, build and align", building + aligning),
        ("spaCy: align only", aligning),
        ("Shardwright: one thread", alone),
        ("Shardwright: every core", ours),
    ]:
        print(f"{name:34}{count / seconds:10,.0f} sentences/s {seconds / ours:6.1f}x Shardwright's time")
    if (building + aligning) / alone < TARGET:
        sys.exit(f"On one thread, Shardwright is less than {TARGET} times as fast")


if __name__ == "__main__":
    main()
