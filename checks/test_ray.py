"""`shardwright.ray.compile` on a real cluster of two nodes, on loopback."""

import contextlib
import itertools
import os
import random
import signal
import tempfile
import threading
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from common import local_files
from s3_bucket import Bucket

sw = pytest.importorskip("shardwright", reason="the Python package is not installed")
TASK_SIZE = "150KB"


@pytest.fixture(scope="module")
def s3(server, tmp_path_factory):
    """One bucket for all tests, since the cluster's workers inherit its endpoint."""
    with contextlib.closing(Bucket(*server, tmp_path_factory.mktemp("s3"))) as bucket:
        yield bucket


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    with pytest.MonkeyPatch.context() as patch:
        # Ray's sockets need a short path. Its workers inherit the keys and the endpoint of the S3 server.
        patch.setenv("RAY_TMPDIR", tempfile.gettempdir())
        for name, value in s3.env.items():
            patch.setenv(name, value)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise it swaps 127.0.0.1 for the address of a socket that it aims at a public name server.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.delenv("RAY_ADDRESS", raising=False)
        import ray
        from ray.cluster_utils import Cluster

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its settings"
        # With the dashboard and statistics off, this process still asks cloud metadata addresses where it
        # runs, and tells Ray's server that statistics are off. Tasks do not need it.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        # A TPU, if one were found, would be looked up at a metadata address.
        node = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1"}
        nodes = Cluster()
        try:
            nodes.add_node(**node, include_dashboard=False, no_monitor=True)
            nodes.add_node(**node)
            ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("inputs"), random.Random(0)
    for split, rows in [("train", 5000), ("test", 500)]:
        with open(folder / f"{split}.csv", "w") as file:
            file.write("label,text\n")
            for row in range(rows):
                words = [f"w{int(chance.paretovariate(0.4))}" for _ in range(chance.randrange(70))]
                text = " ".join(words).replace("w7 ", '""w7"",\n')
                file.write(f'class{chance.randrange(2 + row // 1000)},"{text}"\n')
    return {split: folder / f"{split}.csv" for split in ["train", "test"]}


def buckets(folder):
    return {
        bucket.relative_to(folder): pa.concat_tables(
            pq.ParquetFile(path).read() for path in sorted(bucket.iterdir())
        )
        for bucket in folder.glob("data/*/*")
    }


def without_cuts(manifest):
    """Tasks cut shards and keys into other files than a single run does. The card holds a digest of the shards."""
    others = [file for file in manifest["files"] if not file["path"].startswith(("_meta/keys/", "README"))]
    return {**manifest, "shards": 0, "keys": 0, "digest": 0, "files": others}


def assert_as_on_one_machine(inputs, folder, **options):
    whole = sw.compile(inputs, folder / "whole", **options)
    assert buckets(folder / "ray") == buckets(folder / "whole")
    assert without_cuts(sw.open(folder / "ray").manifest) == without_cuts(whole.manifest)
    sw.compile(inputs, folder / "one", resume=True, task_size=TASK_SIZE, **options)
    assert local_files(folder / "ray") == local_files(folder / "one")
    assert sorted(os.listdir(folder)) == ["one", "ray", "whole"]


SELECTING = {"dedup": "near", "drop_leaks": True, "where": ["text !~ ^w2"], "replace": ["w9+=>N"]}
FITTED = {"vocab_order": "frequency", "buckets": "auto"}


@pytest.mark.parametrize("options", [{"hash": 100_000}, {}, SELECTING, FITTED])
def test_a_cluster_gives_the_rows_of_compile(cluster, inputs, tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    quiet = "hash" in options
    sw.ray.compile(inputs, "ray", task_size=TASK_SIZE, quiet=quiet, **options)
    assert ("encode: 100%" in capsys.readouterr().err) != quiet
    assert_as_on_one_machine(inputs, tmp_path, **options)


def test_suggestions_come_from_the_keywords_of_the_function_called():
    with pytest.raises(TypeError, match="did you mean 'retries'"):
        sw.ray.compile("a.csv", "out", retrys=1)
    with pytest.raises(TypeError, match=r"'resume'; (?!did you mean 'resume')"):
        sw.ray.compile("a.csv", "out", resume=True)
    with pytest.raises(TypeError, match="did you mean 'resume'"):
        sw.compile("a.csv", "out", resum=True)


def workers(cluster):
    """The processes that our nodes have started."""
    raylets = [node.all_processes["raylet"][0].process.pid for node in cluster.list_all_nodes()]
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) in raylets:
                found.append(int(stat.parent.name))
    return found


def is_writing(pid, stage):
    """Whether it has a file of an unfinished task open."""
    with contextlib.suppress(OSError):
        targets = (os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir())
        return any(f"/tasks/{stage}-" in target and "/attempt-" in target for target in targets)
    return False


def test_workers_killed_in_mid_task_change_nothing(cluster, inputs, tmp_path):
    killed, over = set(), threading.Event()

    def kill_one_worker_a_stage():
        while not over.is_set():
            for pid, stage in itertools.product(workers(cluster), {"scan", "encode"} - killed):
                if stage not in killed and is_writing(pid, stage):
                    os.kill(pid, signal.SIGSTOP)
                    caught = is_writing(pid, stage)
                    os.kill(pid, signal.SIGKILL if caught else signal.SIGCONT)
                    killed.update([stage] if caught else [])
            time.sleep(0.001)

    killer = threading.Thread(target=kill_one_worker_a_stage)
    killer.start()
    try:
        sw.ray.compile(inputs, tmp_path / "ray", task_size=TASK_SIZE, buckets="auto")
    finally:
        over.set()
        killer.join()
    assert killed == {"scan", "encode"}
    assert_as_on_one_machine(inputs, tmp_path, buckets="auto")


def is_uploading(pid, s3):
    """Whether it has a shard open, in the folder where an attempt keeps its files until they are uploaded."""
    with contextlib.suppress(OSError):
        targets = (os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir())
        return any(target.startswith(str(s3.temporary)) and "/data/" in target for target in targets)
    return False


def test_a_job_with_only_a_bucket_survives_a_killed_worker(cluster, s3, inputs, tmp_path):
    for name in ["a", "b"]:
        s3.put(f"in/{name}.csv", inputs["test"].read_bytes())
    s3.put("in/c.csv", inputs["train"].read_bytes())
    killed, turn = [], threading.Lock()

    def kill_the_first_to_upload(request):
        with turn:
            if request.method == "PUT" and "/out/data/" in request.path and not killed:
                killed.extend(pid for pid in workers(cluster) if is_uploading(pid, s3))
                for pid in killed:
                    os.kill(pid, signal.SIGKILL)

    s3.proxy.fault = kill_the_first_to_upload
    job = {"dedup": "near", "pack": 2048, "hash": 50_000, "no_label": True, "task_size": TASK_SIZE}
    dataset = sw.ray.compile(f"{s3.url}/in", f"{s3.url}/out", work=f"{s3.url}/work", **job)
    assert killed and not s3.files("work")
    assert dataset.manifest["splits"]["train"]["dropped"]["duplicate"] > 400
    s3.run("verify", f"{s3.url}/out")
    sw.compile(f"{s3.url}/in", tmp_path / "one", resume=True, **job)
    assert s3.files("out") == local_files(tmp_path / "one")


def test_a_data_error_arrives_as_itself_and_publishes_nothing(cluster, tmp_path):
    (tmp_path / "bad.csv").write_text("label,text\n1,fine\nx,wrong\n")
    with pytest.raises(sw.DataError, match=r"bad\.csv, line 3"):
        sw.ray.compile(tmp_path / "bad.csv", tmp_path / "out", label_kind="int")
    assert not (tmp_path / "out").exists()
