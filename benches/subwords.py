"""Times a GPT-2 compile of the IMDB reviews against the same job in Hugging Face datasets.

Needs SHARDWRIGHT_BIN and SHARDWRIGHT_DATA.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def best_seconds(command: list[str], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best counts, so the first may download")
    runs = parser.parse_args().runs
    data = Path(os.environ["SHARDWRIGHT_DATA"]).resolve()

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "imdb.csv")
        parts = [data / f"corpora/imdb_{split}.csv.gz" for split in ("train", "test")]
        source.write_bytes(b"".join(gzip.decompress(part.read_bytes()) for part in parts))
        flags = ["--tokenizer", "hf:openai-community/gpt2", "--clean", "none", "--overwrite", "--quiet"]
        binary, peers = os.environ["SHARDWRIGHT_BIN"], str(data.parent / "tools/peers.py")
        ours = best_seconds([binary, "compile", str(source), "--out", f"{folder}/ours", *flags], runs)
        theirs = best_seconds([sys.executable, peers, "datasets", str(source), f"{folder}/theirs"], runs)
    print(f"shardwright {ours:.2f} s, datasets {theirs:.2f} s: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
