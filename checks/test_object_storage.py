"""s3:// inputs and output against an S3 server on loopback. Every run gets static keys and that endpoint."""

import gzip
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from common import (
    CLAIM,
    MANIFEST,
    MANY_SHARDS,
    VERSIONED_TABLES,
    jsonl,
    local_files,
    parquet,
    records,
    with_ballast,
    without_digest,
)
from s3_server import FAULTS

# With ballast, the shard is uploaded in several parts.
ONE_LARGE_SHARD = ["--keep", "ballast", "--buckets", "none", "--compression", "none"]


@pytest.mark.parametrize(
    "flags", [[], ["--format", "mindrecord"], ["--vocab-order", "frequency", "--buckets", "auto"]]
)
def test_output_has_the_bytes_of_a_local_compile(s3, flags):
    s3.put("in/a b%20é.jsonl.gz", gzip.compress(jsonl(records(300))))
    s3.put("in/b.parquet", parquet(records(300, 1), row_group_size=100))
    job = ["compile", f"{s3.url}/in", "test=" + s3.put("test.jsonl", jsonl(records(50, 2))), *flags]
    s3.run(*job, "--out", "local")
    s3.proxy.requests.clear()
    s3.run(*job, "--out", f"{s3.url}/out/")
    assert s3.files("out") == local_files(s3.folder / "local")
    puts = [request.path.split("/out/")[1] for request in s3.proxy.requests if request.method == "PUT"]
    assert [puts[0], *puts[-2:]] == [CLAIM, "data/_SUCCESS", MANIFEST]
    assert not any(b"hush" in content for content in s3.files("out").values())
    assert not local_files(s3.temporary)
    assert "650 rows" in s3.run("verify", f"{s3.url}/out")


def test_a_refusal_at_any_moment_of_verify_is_not_damage(s3):
    out = f"{s3.url}/out"
    train = s3.put("a.jsonl", jsonl([*records(5), {"text": "", "label": 0}]))
    s3.run("compile", train, "--buckets", "none", "--out", out)
    s3.proxy.requests.clear()
    s3.run("verify", out)
    paths = [request.path for request in s3.proxy.requests]
    for at, path in enumerate(paths):
        s3.proxy.requests.clear()
        seen = paths[:at].count(path)

        def refuse(request, path=path, seen=seen):
            is_due = sum(earlier.path == path for earlier in s3.proxy.requests) > seen
            return "403" if request.path == path and is_due else None

        s3.proxy.fault = refuse
        message = s3.run("verify", out, status=1)
        assert "403" in message and "damaged" not in message


def test_objects_read_as_the_same_files_do(s3):
    rows = with_ballast(2000, 2000)
    contents = {"a.jsonl": jsonl(rows), "b.parquet": parquet(rows, row_group_size=700, data_page_size=4096)}
    for name, content in contents.items():
        (s3.folder / name).write_bytes(content)
        s3.put(name, content)
    s3.run("compile", *contents, "--keep", "ballast", "--out", "near")
    s3.run("compile", *(f"{s3.url}/{name}" for name in contents), "--keep", "ballast", "--out", "far")
    near, far = local_files(s3.folder / "near"), local_files(s3.folder / "far")
    far[MANIFEST] = far[MANIFEST].replace(f"{s3.url}/".encode(), b"")
    assert without_digest(near) == without_digest(far)
    assert all(request.range for request in s3.proxy.requests if request.method == "GET")
    assert len(s3.proxy.requests) < 60


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in", ["in/a.jsonl", "in/b.json", "in/lang=en/c.jsonl"]),
        ("in/*.jsonl", ["in/a.jsonl"]),
        ("in/**/*.jsonl", ["in/a.jsonl", "in/lang=en/c.jsonl"]),
        ("in/lang=??", ["in/lang=en/c.jsonl"]),
        ("in/_d.jsonl", ["in/_d.jsonl"]),
        ("in[1].jsonl", ["in[1].jsonl"]),
    ],
)
def test_prefixes_and_globs(s3, pattern, expected):
    for key in ["a.jsonl", "b.json", "lang=en/c.jsonl", "_d.jsonl", ".e/f.jsonl", "README.md"]:
        s3.put(f"in/{key}", jsonl(records(3)))
    s3.put("in[1].jsonl", jsonl(records(3)))
    for marker in ["in/", "in/lang=en/", "in/empty/", "in/_SUCCESS"]:
        s3.put(marker, b"")
    s3.run("compile", f"{s3.url}/{pattern}", "--out", "out")
    sources = json.loads((s3.folder / "out" / MANIFEST).read_text())["sources"]
    assert [source["path"] for source in sources] == [f"{s3.url}/{key}" for key in expected]


@pytest.mark.parametrize(("name", "data", "mark"), VERSIONED_TABLES)
def test_a_table_with_deleted_rows_is_refused(s3, name, data, mark):
    s3.put(f"t/{data}", parquet(records(3)))
    s3.put(f"t/{mark}", b"{}")
    assert f"{name} table" in s3.run("compile", f"{s3.url}/t", "--out", "out", status=1)


def test_vocabulary_encode_and_verify(s3):
    train, out = s3.put("train.jsonl", jsonl(records(200))), f"{s3.url}/out"
    for place in ["local", out]:
        s3.run("compile", train, "--out", place)
    assert s3.run("encode", out, stdin="w1 w2 new\n") == s3.run("encode", "local", stdin="w1 w2 new\n")
    other = s3.put("other.jsonl", jsonl(records(50, 1)))
    s3.run("compile", other, "--vocab", out, "--out", "far")
    s3.run("compile", other, "--vocab", "local", "--out", "near")
    assert local_files(s3.folder / "far/data") == local_files(s3.folder / "near/data")

    files = s3.files("out")
    flipped, short, missing = [name for name in files if name.startswith("data/split")][:3]
    s3.put(f"out/{flipped}", files[flipped][::-1])
    s3.put(f"out/{short}", files[short][:-1])
    s3.client.delete_object(Bucket=s3.name, Key=f"out/{missing}")
    s3.put("out/data/extra.parquet", b"")
    s3.put("out/data/", b"")
    s3.put("outer/neighbour", b"x")
    faults = s3.run("verify", out, status=1).splitlines()[1:]
    expected = [
        f"{flipped}: its checksum",
        f"{short}: it has",
        f"{missing}: the file is missing",
        "extra.parquet: a stray",
    ]
    assert len(faults) == 4 and all(part in fault for part, fault in zip(expected, faults, strict=True)), (
        faults
    )


def test_reports(s3):
    rows = [*records(50), {"text": "", "label": 0}]
    job = ["compile", s3.put("train.jsonl", jsonl(rows)), "--out"]
    for place in ["local", f"{s3.url}/local"]:
        s3.run(*job, place)
    for command in [["show"], ["vocab"], ["inspect"], ["inspect", "--json"], ["trace", "w1 w2"]]:
        near, far = (s3.run(command[0], place, *command[1:]) for place in ["local", f"{s3.url}/local"])
        assert near == far.replace(f"{s3.url}/local", "local")


LOAD = """
import multiprocessing, sys
import shardwright as sw

near, far = map(sw.open, sys.argv[1:])

def compare():
    epochs = (dataset.loader("train", batch_size=64, shuffle=True, seed=1) for dataset in (near, far))
    rows = 0
    for ours, theirs in zip(*epochs, strict=True):
        assert ours.keys() == theirs.keys() and all((ours[name] == theirs[name]).all() for name in ours)
        rows += len(ours["row"])
    assert rows == 3000

compare()
assert far.embeddings().any() and (near.embeddings() == far.embeddings()).all()
workers = [multiprocessing.get_context("fork").Process(target=compare, daemon=True) for _ in range(2)]
for worker in workers:
    worker.start()
compare()
for worker in workers:
    worker.join(60)
    assert worker.exitcode == 0
"""


@pytest.mark.parametrize("shard_format", ["parquet", "mindrecord"])
def test_the_loader_reads_ranges_through_faults_and_after_a_fork(s3, shard_format):
    pytest.importorskip("shardwright")
    (s3.folder / "vectors.txt").write_text("w1 1 2\nw2 3 4\n")
    train = s3.put("train.jsonl", jsonl(records(3000)))
    flags = f"--format {shard_format} --vectors vectors.txt --buckets 16,32 --shard-size 200KB".split()
    for place in ["local", f"{s3.url}/out"]:
        s3.run("compile", train, *flags, "--out", place)
    s3.proxy.requests.clear()
    counts = s3.misbehave()
    env = {**s3.env, "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    subprocess.run(
        [sys.executable, "-c", LOAD, s3.folder / "local", f"{s3.url}/out"], env=env, check=True, timeout=120
    )
    assert all(request.range for request in s3.proxy.requests if request.method == "GET")
    assert all(counts[fault] for fault in FAULTS)


def test_through_dropped_connections_and_503s(s3):
    s3.put("in/a.jsonl", jsonl(with_ballast(500, 20_000)))
    s3.put("in/b.parquet", parquet(with_ballast(100, 20_000)))
    job = ["compile", f"{s3.url}/in", *ONE_LARGE_SHARD]
    s3.run(*job, "--out", "local")
    counts = s3.misbehave()
    s3.run(*job, "--out", f"{s3.url}/out")
    s3.run("verify", f"{s3.url}/out")
    assert s3.files("out") == local_files(s3.folder / "local")
    assert any("partNumber=2" in request.path for request in s3.proxy.requests)
    assert all(counts[fault] > 3 for fault in FAULTS)


def test_tasks_give_the_rows_of_a_compile(s3):
    s3.put("in/a.jsonl", jsonl(records(1500)))
    s3.put("in/b.parquet", parquet(records(1500, 1), row_group_size=400))
    job = [f"{s3.url}/in", "--buckets", "none", "--out"]
    s3.run("compile", *job, "local")
    s3.misbehave()
    s3.run("plan", *job, f"{s3.url}/out", "--work", "work", "--task-size", "30KB")
    s3.run("run", "work", "--all")
    s3.run("link", "work")
    s3.proxy.fault = lambda _: None
    s3.run("verify", f"{s3.url}/out")
    files = s3.files("out")
    shards = [pq.read_table(io.BytesIO(files[name])) for name in files if name.startswith("data/split")]
    whole = pq.ParquetFile(s3.folder / "local/data/split=train/bucket=0/train-00000.parquet").read()
    assert len(shards) > 3 and pa.concat_tables(shards).equals(whole)

    s3.proxy.requests.clear()
    s3.run("link", "work")
    assert {request.method for request in s3.proxy.requests} == {"GET", "HEAD"}
    s3.put("in/a.jsonl", jsonl(records(1500)[::-1]))
    assert "has changed" in s3.run("link", "work", status=1)


def test_a_killed_run_resumes(s3):
    train = s3.put("train.jsonl", jsonl(records(1500)))
    job = ["compile", train, "--resume", "--work", "work", "--task-size", "30KB", *MANY_SHARDS, "--out"]
    s3.run(*job, "local")
    process, go_on = s3.start_until(lambda request: "_SUCCESS" in request.path, *job, f"{s3.url}/out")
    process.kill()
    process.wait()
    go_on.set()
    s3.run(*job, f"{s3.url}/out")
    assert s3.files("out") == local_files(s3.folder / "local")


def test_a_write_whose_answer_is_lost_counts(s3):
    train, seen = s3.put("train.jsonl", jsonl(with_ballast(450, 20_000))), set()

    def lose_first(request):
        if request.method in ("PUT", "POST") and (request.method, request.path) not in seen:
            seen.add((request.method, request.path))
            return "lost"

    s3.proxy.fault = lose_first
    s3.run("compile", train, *ONE_LARGE_SHARD, "--out", f"{s3.url}/out")
    s3.run("verify", f"{s3.url}/out")
    assert CLAIM not in s3.files("out")


@pytest.mark.parametrize("write", [jsonl, parquet])
def test_a_changed_input_is_noticed_and_nothing_stays(s3, write):
    content = write(with_ballast(2000, 1000))
    train, gets = s3.put("train", content), itertools.count()

    def replace(request):
        if request.range and "/train" in request.path and next(gets) == 1:
            s3.put("train", content[::-1])

    s3.proxy.fault = replace
    message = s3.run("compile", train, *MANY_SHARDS, "--out", f"{s3.url}/out", status=1)
    assert "changed while it was being read" in message and "damaged" not in message
    assert not s3.files("out") and not local_files(s3.temporary)


def test_a_failed_upload_removes_the_rest(s3):
    train = s3.put("train.jsonl", jsonl(with_ballast(450, 20_000)))
    s3.proxy.fault = lambda request: "403" if "partNumber=2" in request.path else None
    message = s3.run("compile", train, *ONE_LARGE_SHARD, "--out", f"{s3.url}/out", status=1)
    assert "train-00000.parquet: object storage: the server answered 403" in message
    assert not s3.files("out") and not s3.client.list_multipart_uploads(Bucket=s3.name).get("Uploads")


def test_a_slow_server_holds_the_run_back_and_a_signal_clears_it(s3):
    job = ["compile", s3.put("train.jsonl", jsonl(records(10_000))), *MANY_SHARDS, "--out", f"{s3.url}/out"]
    process, go_on = s3.start_until(lambda request: "train-00008" in request.path, *job)
    time.sleep(1)
    waiting = [name for name in local_files(s3.temporary) if name.endswith(".parquet")]
    assert 0 < len(waiting) <= 6 and not any("00000" in name for name in waiting)
    process.send_signal(signal.SIGINT)
    go_on.set()
    assert process.wait(60) == 128 + signal.SIGINT
    assert not s3.files("out") and not local_files(s3.temporary)


@pytest.mark.parametrize("moment", ["train-00003", "_SUCCESS", "manifest"])
def test_rivals_and_killed_runs(s3, moment):
    out = f"{s3.url}/out"
    job = ["compile", s3.put("train.jsonl", jsonl(records(2000))), *MANY_SHARDS, "--out", out]
    process, go_on = s3.start_until(lambda request: moment in request.path, *job)
    elsewhere = s3.folder / "another machine"
    elsewhere.mkdir()
    assert "another run is writing here" in s3.run(*job, status=1)
    process.kill()
    process.wait()
    go_on.set()
    assert "delete everything under this prefix" in s3.run(*job, status=1, TMPDIR=str(elsewhere))
    assert "not a Shardwright dataset" in s3.run("verify", out, status=1)
    assert ("data/_SUCCESS" in s3.files("out")) == (moment == "manifest")

    s3.run(*job[:2], "--out", out)
    s3.run("verify", out)
    assert CLAIM not in s3.files("out") and not local_files(s3.temporary)


def test_the_conditional_put_decides_a_race(s3):
    def get_there_first(request):
        if request.method == "PUT":
            s3.put(f"out/{CLAIM}", b"a rival")

    train = s3.put("train.jsonl", jsonl(records(10)))
    s3.proxy.fault = get_there_first
    assert "another run is writing here" in s3.run("compile", train, "--out", f"{s3.url}/out", status=1)
    assert s3.files("out") == {CLAIM: b"a rival"}


def test_a_prefix_in_use_is_left_alone(s3):
    job = ["compile", s3.put("mine/data/train.jsonl", jsonl(records(10))), "--out"]
    s3.run(*job, f"{s3.url}/out")
    before = s3.files("out"), s3.files("mine")
    assert "already holds a dataset" in s3.run(*job, f"{s3.url}/out", status=1)
    assert "--overwrite" in s3.run(*job, f"{s3.url}/out", "--overwrite", status=2)
    assert "is not empty" in s3.run(*job, f"{s3.url}/mine", status=1)
    assert before == (s3.files("out"), s3.files("mine"))


def test_tls(s3):
    certificate = s3.proxy.secure(s3.folder)
    s3.env["AWS_ENDPOINT_URL"] = s3.proxy.url
    job = ["compile", s3.put("train.jsonl", jsonl(records(10))), "--out", f"{s3.url}/out"]
    assert "certificate" in s3.run(*job, status=1, AWS_MAX_ATTEMPTS="1")
    s3.run(*job, SSL_CERT_FILE=str(certificate))
    assert MANIFEST in s3.files("out")


def test_messages_say_why_and_keep_secrets(s3):
    train = s3.put("train.jsonl", jsonl(records(10)))
    for url in [f"s3://id:hush/hush@{s3.name}/x", f"{train}?X-Amz-Signature=hush"]:
        places = [[url, "--out", "out"], [train, "--out", url]]
        places += [
            [train, flag, url, "--out", "out"]
            for flag in ["--vocab", "--rejects", "--recipe", "--tokenizer", "--vectors"]
        ]
        for args in [["verify", url], *(["compile", *place] for place in places)]:
            s3.run(*args, status=2)
    job = ["compile", train, "--out", "out"]
    endpoint = s3.proxy.url.replace("//", "//id:hush@")
    assert "AWS_ENDPOINT_URL must" in s3.run(*job, status=1, AWS_ENDPOINT_URL=endpoint)
    assert not any(request.method == "PUT" for request in s3.proxy.requests)
    assert "no such bucket" in s3.run("compile", "s3://absent/x", "--out", "out", status=1)
    assert "no object has this name" in s3.run("compile", train + "x", "--out", "out", status=1)
    assert "empty" in s3.run("compile", s3.put("nothing.csv", b""), "--out", "out", status=1)
    for fault, expected in [
        ("403", "check AWS_ACCESS_KEY_ID"),
        ("503", "503 (tried 2 times)"),
        ("reset", "check the network"),
    ]:
        s3.proxy.fault = lambda _, fault=fault: fault
        assert expected in s3.run(*job, status=1, AWS_MAX_ATTEMPTS="2")


def test_tasks_divide_objects_and_notice_a_new_version(s3):
    rows = records(1500)
    inputs = [s3.put("a.jsonl", jsonl(rows)), s3.put("b.parquet", parquet(rows, row_group_size=400))]
    job = [*inputs, "--task-size", "40KB", "--tokenizer", "whitespace", "--buckets", "64"]
    plan = ["plan", *job, "--out", f"{s3.url}/out", "--work", "work"]
    s3.run(*plan)
    s3.run("run", "work", "--all")
    s3.put("a.jsonl", jsonl(rows[::-1]))
    assert "has changed" in s3.run("link", "work", status=1)
    s3.run(*plan)
    s3.run("run", "work", "--all")
    s3.run("link", "work")
    s3.run("verify", f"{s3.url}/out")
    s3.run("compile", *job, "--resume", "--out", "local")
    assert s3.files("out") == local_files(s3.folder / "local")
