"""Fixtures that the checks share."""

import ast
import csv
import gzip
import itertools
import os
from contextlib import closing
from pathlib import Path

import pytest
from common import run_program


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
    return lambda *arguments: run_program(*arguments, cwd=tmp_path).stdout


@pytest.fixture
def save_csv(tmp_path):
    def save(name, rows):
        with open(tmp_path / name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / name

    return save


@pytest.fixture(scope="module")
def server():
    """The port of an S3 server on loopback, and a client of it."""
    from s3_bucket import s3_client
    from s3_server import s3_server

    with s3_server() as port:
        yield port, s3_client(port)


@pytest.fixture
def s3(server, tmp_path):
    from s3_bucket import Bucket

    with closing(Bucket(*server, tmp_path)) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """A session in one process, on loopback. It needs Java 17 or later."""
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        # With an address and a name given, it neither searches the interfaces nor looks its host up.
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.delenv("SPARK_REMOTE", raising=False)
        folder = tmp_path_factory.mktemp("spark")
        # Java's own look-ups of the machine's name go to this file, and never to a name server.
        (folder / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
        patch.setenv("JAVA_TOOL_OPTIONS", f"-Djdk.net.hosts.file={folder / 'hosts'}")
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.warehouse.dir": str(folder),
        }
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()
