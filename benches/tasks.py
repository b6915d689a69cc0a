"""The CPU that a compile costs as tasks, beside plain `compile`, on the IMDB pair.

SHARDWRIGHT_DATA=../data python benches/tasks.py [TASK_SIZE]
"""

import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from measure import BINARY, imdb_pair, print_table, scratch

RUNS = 3
JOBS = {
    "hashing": ["--hash", "10000000"],
    "first-seen vocabulary": [],
    "frequency order, `auto` buckets": ["--vocab-order", "frequency", "--buckets", "auto"],
}
STEPS = ["plan", "divide", "measure", "fit", "scan", "merge", "encode", "link"]


def cpu(folder: str, *arguments: str | Path) -> tuple[float, str]:
    """The user and system seconds of one process, and what it prints."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(
        [BINARY, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def one_round(source: Path, flags: list[str], task_size: list[str]) -> dict[str, float]:
    """Each task is a process of its own, as under a scheduler."""
    figures = dict.fromkeys(STEPS, 0.0)
    with scratch() as folder:
        figures["compile"], _ = cpu(folder, "compile", source, *flags, "--out", "whole")
        figures["resume"], _ = cpu(
            folder, "compile", source, *flags, *task_size, "--out", "resumed", "--resume"
        )
        figures["plan"], plan = cpu(
            folder, "plan", source, *flags, *task_size, "--out=out", "--work=work", "--json"
        )
        for stage in json.loads(plan)["stages"]:
            tasks = [f"{stage['name']}-{index}" for index in stage["missing"]]
            figures[stage["name"]] = sum(cpu(folder, "run", "work", task)[0] for task in tasks)
        figures["work"] = sum(
            path.stat().st_size for path in Path(folder, "work").rglob("*") if path.is_file()
        )
        figures["link"], _ = cpu(folder, "link", "work", "--clean")
    return figures


def main() -> None:
    task_size = [f"--task-size={size}" for size in sys.argv[1:2]]
    rows = []
    with scratch() as folder:
        source = imdb_pair(Path(folder))
        for name, flags in JOBS.items():
            rounds = [one_round(source, flags, task_size) for _ in range(RUNS)]
            median = {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}
            ratios = [
                sum(median[step] for step in STEPS) / median["compile"],
                median["resume"] / median["compile"],
            ]
            seconds = [f"{median[step]:.2f}" for step in ["compile", *STEPS]]
            rows.append(
                [name, *seconds, *(f"{ratio:.2f}×" for ratio in ratios), f"{median['work'] / 1e6:.0f}"]
            )
    print_table(["Job", "`compile`", *STEPS, "tasks", "`--resume`", "work MB"], rows)


if __name__ == "__main__":
    main()
