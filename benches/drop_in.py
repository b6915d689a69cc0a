"""Times `mindspore-fasttext` beside the script that it stands in for, on the first IMDB reviews.

Run it with a Python that has spaCy, scikit-learn and MindSpore. SHARDWRIGHT_DATA names the data folder,
beside which `tools/run_reference.py` runs the script.
"""

import argparse
import itertools
import sys
from pathlib import Path

from measure import BINARY, alternate, compile_command, imdb_pair, print_table, scratch, shared_data
from scaling import HASH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with scratch() as folder:
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        with imdb_pair(Path(folder)).open("rb") as reviews:
            train.write_bytes(b"".join(itertools.islice(reviews, args.reviews)))
            test.write_bytes(next(reviews))
        flags = ["--train_file", str(train), "--test_file", str(test), "--class_num", "2"]
        reference = shared_data().parent / "tools/run_reference.py"
        runs = alternate(
            {
                "Shardwright": [BINARY, "mindspore-fasttext", "--spacy", "3.8", *flags],
                # These two show what is to be gained by spelling no n-gram, and by keeping no vocabulary.
                "`compile`, vocabulary": compile_command(train, "--format", "mindrecord"),
                "`compile`, hashing": compile_command(train, "--format", "mindrecord", *HASH),
                "the script": [sys.executable, str(reference), *flags],
            },
            args.runs,
        )
    slow = runs["the script"].seconds
    rows = [
        [name, f"{r.seconds:.2f}", f"{slow / r.seconds:.0f}×", f"{r.peak_mib:.0f}"]
        for name, r in runs.items()
    ]
    print_table([f"{args.reviews:,} reviews", "Seconds", "Speed", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
