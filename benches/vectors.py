"""Times a compile with --vectors against torchtext's loader, on a made-up file shaped like glove.6B.100d.

Needs SHARDWRIGHT_DATA and PyTorch (or TORCH_PYTHON, an interpreter that has it).
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import BINARY, ROOT, shared_data

REFERENCE_RUNNER = ROOT / "checks/torchtext_reference.py"
SPECIALS = 2


def write_vectors(path: Path, words: list[str], dimensions: int) -> None:
    random = np.random.default_rng(0)
    numbers = np.array([f"{value:.5g}" for value in random.normal(0, 0.4, 1 << 16)], dtype=object)
    with path.open("w") as file:
        for word in words:
            file.write(f"{word} {' '.join(numbers[random.integers(len(numbers), size=dimensions)])}\n")


def time_ours(folder: Path) -> float:
    command = [BINARY, "compile", "train.csv", "--out", "out", "--overwrite", "--quiet"]
    start = time.perf_counter()
    flags = ["--tokenizer", "whitespace", "--vectors", "vectors.txt"]
    subprocess.run([*command, *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def time_torchtext(folder: Path) -> float:
    reference = shared_data().parent / "reference/torchtext_vectors.py"
    python = os.environ.get("TORCH_PYTHON", sys.executable)
    files = [str(folder / name) for name in ("vectors.txt", "tokens.json", "theirs.npy")]
    command = [python, str(REFERENCE_RUNNER), str(reference), *files]
    return float(subprocess.run(command, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=400_000)
    parser.add_argument("--dimensions", type=int, default=100)
    parser.add_argument(
        "--vocabulary", type=int, default=100_000, help="how many of the words the corpus uses"
    )
    args = parser.parse_args()
    words = [f"w{number}" for number in range(args.vectors)]
    used = words[:: max(1, args.vectors // args.vocabulary)]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_vectors(folder / "vectors.txt", words, args.dimensions)
        (folder / "tokens.json").write_text(json.dumps(used))
        rows = (f"0,{' '.join(used[at : at + 50])}\n" for at in range(0, len(used), 50))
        (folder / "train.csv").write_text("label,text\n" + "".join(rows))
        ours = min(time_ours(folder) for _ in range(3))
        theirs = time_torchtext(folder)
        embeddings = np.load(folder / "out/_meta/embeddings.npy")[SPECIALS:]
        np.testing.assert_array_equal(embeddings, np.load(folder / "theirs.npy"))
    print(f"{args.vectors:,} vectors of {args.dimensions}, {len(used):,} used; the results are equal")
    print(f"shardwright {ours:.2f} s, torchtext {theirs:.2f} s: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
