"""Estimates, on two cores, how a compile would run on many.

It prints the serial share of each kind of job, a replay for more cores, and the cost of 32 threads.
It needs pyarrow, and `bgzip` on the path.
"""

import argparse
import json
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from measure import Run, compile_command, imdb_pair, median, print_table, run, scratch, take_turns
from replay import replay
from scaling import HASH, SERIAL, steps, ten_times

FILES = 16
CORES = (2, 8, 32, 64)

# The input of each job, and then its flags.
Jobs = dict[str, tuple[Any, ...]]


def folder_of(pair: Path, codec: str, ending: str) -> Path:
    folder = pair.with_name(codec)
    folder.mkdir()
    lines = pair.read_bytes().splitlines(keepends=True)
    for part in range(FILES):
        with pa.output_stream(folder / f"{part:02}.csv.{ending}", compression=codec) as file:
            file.write(b"".join(lines[part * len(lines) // FILES : (part + 1) * len(lines) // FILES]))
    return folder


def bgzipped(pair: Path) -> Path:
    subprocess.run(["bgzip", "--keep", "--threads", "2", pair], check=True)
    return pair.with_name(f"{pair.name}.gz")


def large_row_group(pair: Path) -> Path:
    """One row group of 100 MB, which is the pair and half of it again."""
    table = pyarrow.csv.read_csv(pair, pyarrow.csv.ReadOptions(column_names=["label", "text"]))
    table = pa.concat_tables([table, table.slice(0, len(table) // 2)])
    pyarrow.parquet.write_table(table, pair.with_suffix(".parquet"), row_group_size=len(table))
    return pair.with_suffix(".parquet")


def ten_copies(source: Path) -> Path:
    folder = source.with_name(f"ten-{source.stem}")
    folder.mkdir()
    for copy in range(10):
        for file in source.iterdir():
            shutil.copy(file, folder / f"{copy}-{file.name}")
    return folder


def serial_share(runs: list[Run]) -> float:
    seconds = steps(runs)
    return sum(seconds.get(step, 0) for step in SERIAL) / median(runs).cpu_seconds


def print_serial_shares(jobs: Jobs, runs: int) -> None:
    commands = {name: compile_command(*job, "--threads", "2", "--timings") for name, job in jobs.items()}
    rows = [
        [name, f"{median(made).seconds:.2f}", f"{serial_share(made):.1%}"]
        for name, made in take_turns(commands, runs).items()
    ]
    print_table(["Two threads", "Seconds", "Serial share"], rows)


def measured_and_replayed(job: tuple[Any, ...]) -> list[float]:
    made = run(compile_command(*job, "--threads", "2", "--timings", "--timings"))
    timeline = json.loads(made.stderr.split("timeline: ")[1].splitlines()[0])
    return [made.seconds, *(replay(timeline, made.seconds, cores) for cores in CORES)]


def print_replays(jobs: Jobs, runs: int) -> None:
    """Medians, since one stall in a serial step can double an estimate."""
    rows = []
    for name, job in jobs.items():
        columns = zip(*(measured_and_replayed(job) for _ in range(runs)), strict=True)
        rows.append([name, *(f"{statistics.median(seconds):.2f}" for seconds in columns)])
    print_table(["Seconds", "Measured, 2 cores", *(f"Replayed, {cores}" for cores in CORES)], rows)


def print_contention(source: Path, runs: int) -> None:
    rows = []
    for name, flags in [("hashing", HASH), ("vocabulary", ())]:
        commands = {count: compile_command(source, *flags, "--threads", count) for count in ("2", "32")}
        made = take_turns(commands, runs)
        few, many = map(median, made.values())
        waits = [statistics.median(timed.waits for timed in turns) for turns in made.values()]
        further = (many.peak_mib - few.peak_mib) / 30
        cost = many.cpu_seconds / few.cpu_seconds
        rows.append([name, f"{cost:.2f}×", *(f"{count:,.0f}" for count in waits), f"{further:.0f}"])
    print_table(["", "CPU of 32 threads against 2", "Waits, 2", "Waits, 32", "MiB a further thread"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tokenizer", default="hf:openai-community/gpt2")
    args = parser.parse_args()
    with scratch() as folder:
        pair = imdb_pair(Path(folder))
        gzip, subwords = folder_of(pair, "gzip", "gz"), ("--tokenizer", args.tokenizer)
        jobs: Jobs = {
            "hashing, one CSV": (pair, *HASH),
            f"hashing, {FILES} gzip files": (gzip, *HASH),
            f"hashing, {FILES} zstd files": (folder_of(pair, "zstd", "zst"), *HASH),
            "hashing, one bgzip file": (bgzipped(pair), *HASH),
            "hashing, a Parquet row group of 100 MB": (large_row_group(pair), *HASH),
            "hashing, MindRecord out": (pair, *HASH, "--format", "mindrecord"),
            "subwords, one CSV": (pair, *subwords),
            f"subwords, {FILES} gzip files": (gzip, *subwords),
            "vocabulary, one CSV": (pair,),
        }
        print_serial_shares(jobs, args.runs)
        larger = ten_times(pair)
        print_replays(
            {
                "hashing": (larger, *HASH),
                f"hashing, {10 * FILES} gzip files": (ten_copies(gzip), *HASH),
                "vocabulary": (larger,),
                "`--min-count 2`": (larger, "--min-count", "2"),
            },
            min(args.runs, 3),
        )
        print_contention(larger, min(args.runs, 3))


if __name__ == "__main__":
    main()
