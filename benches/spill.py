"""Prunes a vocabulary of 50 million distinct n-grams with and without --memory, and compares the bytes."""

import argparse
import hashlib
import random
from pathlib import Path

from measure import BINARY, print_table, run, scratch

WORDS = [f"w{number}" for number in range(100_000)]
ROW_WORDS = 500
PRUNINGS = [("--min-count", "2"), ("--max-vocab", "1000000")]


def write_corpus(path: Path, pairs: int) -> None:
    """Of ten billion possible pairs of words, fewer than one in 300 drawn is a repeat."""
    draw = random.Random(1)
    with path.open("w") as out:
        for _ in range(int(pairs * 1.01) // (ROW_WORDS - 1)):
            print(*draw.choices(WORDS, k=ROW_WORDS), file=out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ngrams", type=int, default=50_000_000, help="distinct n-grams")
    parser.add_argument("--memory", default="256MB")
    args = parser.parse_args()
    rows = []
    with scratch() as folder:
        corpus, out = Path(folder, "corpus.txt"), Path(folder, "out")
        write_corpus(corpus, args.ngrams)
        for pruning in PRUNINGS:
            digests = set()
            for memory in (args.memory, "1TB"):
                flags = [*pruning, "--memory", memory]
                timed = run([BINARY, "compile", corpus, "--out", out, "--overwrite", *flags])
                # The manifest holds the checksum of every other file.
                digests.add(hashlib.sha256((out / "_meta/manifest.json").read_bytes()).hexdigest())
                rows.append([" ".join(flags), f"{timed.seconds:.1f}", f"{timed.peak_mib * 1.048576:.0f}"])
            if len(digests) > 1:
                raise SystemExit(f"--memory changed the output of {' '.join(pruning)}")
    print_table(["Same bytes either way", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
