"""Runs the blocks of the README, the manual and the guides, and follows the links of every Markdown file.

A block that cannot run here is fenced as `python no_run`. tests/cli/manual.rs runs the `sh` blocks of the
README and the manual. In a guide, a `text` block holds lines that the block before it prints, in their order.
`...` marks a gap, and in a `text varies` block the numbers may differ.
"""

import contextlib
import importlib.util
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import pytest
from test_ray import cluster, s3

__all__ = ["cluster", "s3"]

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(.*)\n((?s:.*?))^```", re.MULTILINE)
FLAG = re.compile(r"--[a-z][a-z-]*")
# URLs, Hub models, aliases of vectors, and Ray, which finds a cluster or listens on every address.
REMOTE = re.compile(r"://|hf:|glove\.|fasttext\.|charngram\.|\bray\b")
# Each guide, with the packages that it asks the reader to install.
GUIDES = {
    "classifier.md": ["torch"],
    "bert.md": ["torch", "transformers", "datasets", "accelerate"],
    "pretraining.md": [],
    "chat.md": ["torch", "transformers"],
    "nightly.md": [],
    "serving.md": ["torch"],
    # Last, because Ray's cluster changes the environment until this file's checks end.
    "cluster.md": ["ray", "tqdm"],
}
SBATCH = """
for flag; do case $flag in --array=*) array=${flag#*=};; --wrap=*) wrap=${flag#*=};; esac; done
for task in $(seq "${array%-*}" "${array#*-}"); do SLURM_ARRAY_TASK_ID=$task sh -c "$wrap"; done
"""
END_OF_BLOCK = "-- end of block --"


def blocks(page: Path) -> list[tuple[str, str]]:
    """The language and the content of each fenced block."""
    return FENCE.findall(page.read_text("utf-8"))


PROGRAMS = {
    page.name: program
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (program := "\n".join(code for language, code in blocks(page) if language == "python"))
}


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_blocks_of_a_page_run_in_order(page, run, tmp_path):
    assert not REMOTE.search(PROGRAMS[page]), "fence that block as `python no_run`"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # The dataset that the README starts with.
    run("compile", "train=examples/reviews_train.csv", "test=examples/reviews_test.csv", "--out", "reviews")
    subprocess.run([sys.executable, "-c", PROGRAMS[page]], cwd=tmp_path, check=True, timeout=300)


def steps(guide: Path) -> list[tuple[str, list[str]]]:
    """Each block that runs, as shell code, with patterns for the lines that the guide says it prints."""
    found: list[tuple[str, list[str]]] = []
    for language, content in blocks(guide):
        if language == "sh":
            found.append((content, []))
        elif language == "python":
            found.append((f"python -c {shlex.quote(content)}\n", []))
        elif language in ("text", "text varies"):
            lines = [line for line in content.splitlines() if line not in ("", "...")]
            parts = [re.split(r"\d+", line) if language == "text varies" else [line] for line in lines]
            found[-1][1].extend(r"\d+".join(map(re.escape, line)) for line in parts)
        else:
            assert language in ("json", "crontab"), "a guide has no block that is left untested"
    return found


def run_script(script: str, folder: Path) -> str:
    """Runs a shell script with the programs that a reader has, and returns all that it printed."""
    programs = folder / "bin"
    programs.mkdir()
    (programs / "shardwright").symlink_to(Path(os.environ["SHARDWRIGHT_BIN"]).resolve())
    for name, body in [("python", f'exec {shlex.quote(sys.executable)} "$@"'), ("sbatch", SBATCH)]:
        (programs / name).write_text(f"#!/bin/sh\nset -e\n{body}\n")
        (programs / name).chmod(0o755)
    environment = {
        **os.environ,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",
        "HF_DATASETS_CACHE": str(folder / "cache"),
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    }
    command, log = ["bash", "-euo", "pipefail", "-c", script], folder / "log"
    with log.open("w") as output:
        shell = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        assert shell.wait(600) == 0, log.read_text("utf-8")
    finally:
        # A script that fails leaves its server running.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return log.read_text("utf-8")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_prints_what_it_shows(
    name: str, tmp_path: Path, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> None:
    guide, packages = ROOT / "docs/guides" / name, GUIDES[name]
    assert not packages or f"`pip install {' '.join(packages)}`" in guide.read_text("utf-8")
    if not all(map(importlib.util.find_spec, packages)):
        pytest.skip(f"it needs {packages}")
    if "ray" in packages:
        monkeypatch.setenv("RAY_ADDRESS", request.getfixturevalue("cluster").address)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    commands, shown = zip(*steps(guide), strict=True)
    script = f"echo {END_OF_BLOCK}\n".join(commands)
    assert set(re.findall(r"://([^:/\s]*)", script)) <= {"127.0.0.1"} and any(shown)

    printed = run_script(re.sub(r"\b8000\b", str(free_port()), script), tmp_path)
    for patterns, output in zip(shown, printed.split(END_OF_BLOCK), strict=True):
        lines = iter(output.splitlines())
        for pattern in patterns:
            assert any(re.fullmatch(pattern, line) for line in lines), f"no {pattern} in:\n{output}"


def test_every_guide_is_run_and_is_named_in_the_readme() -> None:
    assert {guide.name for guide in ROOT.glob("docs/guides/*.md")} == set(GUIDES)
    assert {f"docs/guides/{name}" for name in GUIDES} <= set(links(ROOT / "README.md"))


def test_every_flag_that_a_guide_suggests_exists(run: Callable[..., str]) -> None:
    helps = [run(command, "--help") for command in ("compile", "convert", "show", "encode", "run", "link")]
    scripts = [script.read_text("utf-8") for script in ROOT.glob("examples/*.py")]
    known = set(FLAG.findall("\n".join(helps + scripts)))
    suggested = {flag for name in GUIDES for flag in FLAG.findall(prose(ROOT / "docs/guides" / name))}
    assert "--holdout" in suggested and suggested - known == set()


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text("utf-8"))


def links(page: Path) -> list[str]:
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[[^\]]+\]: (\S+)", text, re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"\]\(.*?\)|[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{n}" if (n := names[:at].count(name)) else name for at, name in enumerate(names)}


def broken_links(page: Path) -> list[str]:
    def resolves(link: str) -> bool:
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))

    return [link for link in links(page) if not re.match(r"[a-z]+:", link) and not resolves(link)]


def test_every_relative_link_resolves() -> None:
    pages: list[Path] = []
    for folder, subfolders, files in os.walk(ROOT):
        # Build folders, caches and virtual environments hold other people's pages.
        if {"CACHEDIR.TAG", "pyvenv.cfg"} & set(files):
            subfolders.clear()
        else:
            pages += [Path(folder, name) for name in files if name.endswith(".md")]
    assert {ROOT / "README.md", ROOT / "docs/guides/chat.md"} <= set(pages)
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path: Path) -> None:
    (tmp_path / "a.md").write_text(
        "# The `--pad` id\n## Twice\n## Twice\n```sh\n# comment\n```\n"
        "[a](#the---pad-id) [b](a.md#twice-1) [`c`](b.md) [d](a.md#comment) `[e](f)` [g](https://example.org)"
    )
    assert broken_links(tmp_path / "a.md") == ["b.md", "a.md#comment"]
