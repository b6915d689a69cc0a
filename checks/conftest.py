"""Fixtures that the checks share."""

import ast
import csv
import gzip
import itertools
import os
import subprocess
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail the run if any check is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA check was skipped, which --fail-on-skip forbids.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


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
