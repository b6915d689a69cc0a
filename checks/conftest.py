"""Fixtures that the checks share."""

import ast
import csv
import gzip
import itertools
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    if "SHARDWRIGHT_DATA" not in os.environ:
        pytest.skip("SHARDWRIGHT_DATA is not set")
    return Path(os.environ["SHARDWRIGHT_DATA"]).resolve()


@pytest.fixture(scope="session")
def corpus_rows(data):
    """Reads a slice of the rows of a file in corpora/."""

    def read(name, stop=None, step=1):
        opener = gzip.open if name.endswith(".gz") else open
        with opener(data / "corpora" / name, "rt", newline="", encoding="utf-8") as file:
            return list(itertools.islice(csv.reader(file), 0, stop, step))

    return read


@pytest.fixture(scope="session")
def reference_functions(data):
    """Loads some functions of a reference program without its imports, which may need PyTorch."""

    def load(program, names, **scope):
        module = ast.parse((data.parent / "reference" / program).read_text())
        module.body = [node for node in module.body if getattr(node, "name", None) in names]
        exec(compile(module, program, "exec"), scope)  # noqa: S102
        return [scope[name] for name in names]

    return load


@pytest.fixture
def run(tmp_path):
    """Runs the program in the test's folder, and returns what it printed."""
    program = Path(os.environ["SHARDWRIGHT_BIN"]).resolve()

    def run(*arguments):
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def save_csv(tmp_path):
    def save(name, rows):
        with open(tmp_path / name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / name

    return save
