"""Whole-process measurements, shared by the benchmarks."""

import gzip
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = os.path.abspath(os.environ.get("SHARDWRIGHT_BIN", ROOT / "target/release/shardwright"))
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output_mb: float
    stderr: str
    # How often a thread gave up its core to wait.
    waits: int


def scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder in memory where there is one, so that no disk is measured."""
    return tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None)


def run(command: Command) -> Run:
    """Runs a command in an empty folder, and measures it and what it leaves there."""
    with scratch() as folder, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        messages = stderr.read()
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{messages}")
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(seconds, cpu_seconds, usage.ru_maxrss / 1024, size / 1e6, messages, usage.ru_nvcsw)


def take_turns(commands: Mapping[str, Command], runs: int) -> dict[str, list[Run]]:
    """The runs of each command. They take turns, so that a slow minute hits all alike."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(runs)]
    return {name: [round[name] for round in rounds] for name in commands}


def median(runs: Sequence[Run]) -> Run:
    """The median of each figure."""
    return replace(
        runs[0],
        seconds=statistics.median(run.seconds for run in runs),
        cpu_seconds=statistics.median(run.cpu_seconds for run in runs),
        peak_mib=statistics.median(run.peak_mib for run in runs),
    )


def alternate(commands: Mapping[str, Command], runs: int) -> dict[str, Run]:
    return {name: median(made) for name, made in take_turns(commands, runs).items()}


def compile_command(source: Path, *flags: str) -> Command:
    return [BINARY, "compile", source, "--out", "out", "--quiet", *flags]


def shared_data() -> Path:
    if "SHARDWRIGHT_DATA" not in os.environ:
        raise SystemExit("set SHARDWRIGHT_DATA to the folder that holds corpora/")
    return Path(os.environ["SHARDWRIGHT_DATA"]).resolve()


def imdb_pair(folder: Path) -> Path:
    """Both halves of the IMDB reviews, unpacked and joined."""
    pair = folder / "imdb.csv"
    with pair.open("wb") as joined:
        for half in ("train", "test"):
            with gzip.open(shared_data() / f"corpora/imdb_{half}.csv.gz") as part:
                shutil.copyfileobj(part, joined)
    return pair


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in [heading, ["---"] + ["--:"] * (len(heading) - 1), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
