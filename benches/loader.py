"""Times a shuffled epoch of the loader against MindDataset and Hugging Face datasets, on the same rows.

Needs the shardwright package, mindspore and datasets. Each reader runs in a process of its own and yields
NumPy batches from one bucket at a time. Only epochs are timed: the others' imports, conversion to Arrow and
opening of files are not. Peak memory is read from /proc, so this runs on Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import shardwright as sw
from measure import imdb_pair

BATCH_SIZE = 512
COLUMNS = ["input_ids", "length", "label"]

Epoch = Callable[[int], Iterator[dict[str, Any]]]
# A reader, a dataset, and the reader's setting.
Job = tuple[str, Path, str]


def shards_by_bucket(folder: str) -> dict[int, list[str]]:
    buckets: dict[int, list[str]] = {}
    for shard in sw.open(folder).manifest["shards"]:
        buckets.setdefault(shard["bucket"], []).append(os.path.join(folder, shard["path"]))
    return buckets


def ours(folder: str, _: str) -> Epoch:
    dataset = sw.open(folder)
    return lambda epoch: iter(
        dataset.loader("train", batch_size=BATCH_SIZE, shuffle=True, epoch=epoch, columns=COLUMNS)
    )


def minddataset(folder: str, workers: str) -> Epoch:
    from mindspore.dataset import MindDataset

    iterators = [
        MindDataset(files, columns_list=COLUMNS, shuffle=True, num_parallel_workers=int(workers))
        .batch(BATCH_SIZE)
        .create_dict_iterator(output_numpy=True, do_copy=False)
        for files in shards_by_bucket(folder).values()
    ]
    return lambda _: (batch for iterator in iterators for batch in iterator)


def huggingface(folder: str, style: str) -> Epoch:
    """In memory, with fixed-size lists. The arrow style skips the library's own conversion to NumPy."""
    import datasets

    datasets.disable_progress_bars()
    buckets = []
    with tempfile.TemporaryDirectory() as cache:
        for width, files in shards_by_bucket(folder).items():
            rows = datasets.Dataset.from_parquet(files, columns=COLUMNS, cache_dir=cache, keep_in_memory=True)
            rows = rows.cast_column("input_ids", datasets.List(datasets.Value("int32"), length=width))
            buckets.append((width, rows.with_format(style)))

    def epoch(seed: int) -> Iterator[dict[str, Any]]:
        for width, rows in buckets:
            for batch in rows.shuffle(seed=seed, keep_in_memory=True).iter(BATCH_SIZE):
                if style == "arrow":
                    ids = batch["input_ids"].combine_chunks().flatten().to_numpy().reshape(-1, width)
                    batch = {"input_ids": ids} | {name: batch[name].to_numpy() for name in COLUMNS[1:]}
                yield batch

    return epoch


READERS = {reader.__name__: reader for reader in (ours, minddataset, huggingface)}


def measure(reader: str, folder: str, setting: str, epochs: int) -> dict[str, float]:
    epoch = READERS[reader](folder, setting)
    times = []
    for number in range(epochs):
        start = time.perf_counter()
        rows = sum(len(batch["input_ids"]) for batch in epoch(number))
        times.append(time.perf_counter() - start)
        assert rows == sw.open(folder).splits["train"]
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {"rows": rows, "seconds": min(times), "mebibytes": int(status["VmHWM"].split()[0]) / 1024}


def measure_apart(job: Job, epochs: int) -> dict[str, float]:
    reader, folder, setting = job
    command = [sys.executable, __file__, "--measure", json.dumps([reader, str(folder), setting, epochs])]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output.splitlines()[-1]))


def report(jobs: dict[str, Job], epochs: int, rounds: int) -> dict[str, float]:
    """Each job's best rows a second. They take turns, so that a slow minute hits all alike."""
    results = [{title: measure_apart(job, epochs) for title, job in jobs.items()} for _ in range(rounds)]
    speeds = {}
    for title in jobs:
        speeds[title] = max(round[title]["rows"] / round[title]["seconds"] for round in results)
        seconds = " ".join(f"{round[title]['seconds']:.3f}" for round in results)
        peak = max(round[title]["mebibytes"] for round in results)
        print(f"{title:40} {speeds[title]:10,.0f} rows/s {peak:6.0f} MiB   {seconds} s", flush=True)
    return speeds


def compare(corpus: Path, folder: Path, epochs: int, rounds: int) -> None:
    parquet, mindrecord = folder / "parquet", folder / "mindrecord"
    sw.compile({"train": str(corpus)}, parquet)
    sw.compile({"train": str(corpus)}, mindrecord, format="mindrecord")
    own = {f"Shardwright, {path.name}": ("ours", path, "") for path in (parquet, mindrecord)}
    others = {
        f"MindDataset, num_parallel_workers={workers}": ("minddataset", mindrecord, str(workers))
        for workers in sorted({1, min(8, len(os.sched_getaffinity(0)))})
    } | {f"datasets, {style} format": ("huggingface", parquet, style) for style in ("numpy", "arrow")}
    speeds = report(own | others, epochs, rounds)
    for title in own:
        print(
            f"{title}: {speeds[title] / max(speeds[other] for other in others):.1f} times the quickest other"
        )


def scale(corpus: Path, folder: Path, epochs: int, copies: int) -> None:
    large = folder / "large.csv"
    with large.open("wb") as file:
        file.writelines([corpus.read_bytes()] * copies)
    for format in ("parquet", "mindrecord"):
        sw.compile({"train": str(large)}, folder / "large", format=format, overwrite=True)
        report({f"Shardwright, {format}, {copies} copies": ("ours", folder / "large", "")}, epochs, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpus", type=Path, help="a CSV without a header; the IMDB pair of SHARDWRIGHT_DATA"
    )
    parser.add_argument("--epochs", type=int, default=5, help="the quickest counts")
    parser.add_argument("--rounds", type=int, default=3, help="in which the readers take turns")
    parser.add_argument("--copies", type=int, default=10, help="of the corpus, for the test of memory")
    parser.add_argument("--only", choices=["compare", "scale"])
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(*json.loads(args.measure))))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        corpus = args.corpus or imdb_pair(folder)
        if args.only != "scale":
            compare(corpus, folder, args.epochs, args.rounds)
        if args.only != "compare":
            scale(corpus, folder, args.epochs, args.copies)


if __name__ == "__main__":
    main()
