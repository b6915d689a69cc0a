"""Tasks whose work folder is on an S3 server on loopback."""

import json

import pytest
from common import CLAIM, MANIFEST, jsonl, local_files, records

SMALL = ["--tokenizer", "whitespace", "--buckets", "64", "--task-size", "30KB"]
DIRECT = ["--hash", "999"]


def plan_command(s3, *flags, out="out"):
    return ["plan", f"{s3.url}/in", *SMALL, *flags, "--out", f"{s3.url}/{out}", "--work", f"{s3.url}/work"]


def plan(s3, *flags, out="out", status=0):
    return s3.run(*plan_command(s3, *flags, out=out), status=status)


def on_one_machine(s3, *flags):
    s3.run("compile", f"{s3.url}/in", *SMALL, *flags, "--resume", "--out", "local", "--overwrite")
    return local_files(s3.folder / "local")


def writes(s3):
    return [it.path.split("/", 2)[2] for it in s3.proxy.requests if it.method in ("PUT", "POST")]


@pytest.mark.parametrize("flags", [[*DIRECT, "--dedup", "exact", "--shuffle"], ["--format", "mindrecord"]])
def test_workers_upload_their_shards_and_link_only_commits(s3, flags):
    s3.put("in/a.jsonl", jsonl(records(400) + records(20)))
    plan(s3, *flags)
    s3.run("run", f"{s3.url}/work", "--all")
    assert not any("/data/" in name for name in s3.files("work"))
    assert "not a Shardwright dataset" in s3.run("verify", f"{s3.url}/out", status=1)
    s3.proxy.requests.clear()
    s3.run("link", f"{s3.url}/work")
    assert writes(s3) == ["work/plan.json", "out/README.md", "out/data/_SUCCESS", f"out/{MANIFEST}"]
    s3.run("link", f"{s3.url}/work", "--clean")
    assert s3.files("out") == on_one_machine(s3, *flags)
    assert not s3.files("work") and not local_files(s3.temporary)


def test_requests_that_fail_are_repeated(s3):
    s3.put("in/a.jsonl", jsonl(records(30)))
    expected = on_one_machine(s3, *DIRECT)
    faults = s3.misbehave()
    s3.run("compile", f"{s3.url}/in", *SMALL, *DIRECT, "--resume", "--out", f"{s3.url}/out")
    assert len(faults) == 4 and s3.files("out") == expected
    assert not s3.files(".out.shardwright-tasks")


def test_the_output_may_be_local(s3):
    s3.put("in/a.jsonl", jsonl(records(400)))
    s3.run("compile", f"{s3.url}/in", *SMALL, "--resume", "--work", f"{s3.url}/work", "--out", "fetched")
    assert local_files(s3.folder / "fetched") == on_one_machine(s3)


def test_lost_shards_are_redone_and_those_of_an_earlier_plan_are_removed(s3):
    s3.put("in/a.jsonl", jsonl(records(400)))
    plan(s3, *DIRECT, "--shard-size", "4KB")
    s3.run("run", f"{s3.url}/work", "--all")
    plan(s3, *DIRECT)
    s3.run("run", f"{s3.url}/work", "--all")
    s3.put("out/data/split=train/bucket=64/train-00001-00000.parquet", b"lost")
    assert "task scan-1 is not done" in s3.run("link", f"{s3.url}/work", status=1)
    assert json.loads(s3.run("run", f"{s3.url}/work", "--all", "--json")) == {"ran": 1}
    s3.run("link", f"{s3.url}/work")
    assert s3.files("out") == on_one_machine(s3, *DIRECT)
    assert "already holds a dataset" in plan(s3, status=1)


def add_file(s3, name, count):
    """Each file is too large to share a slice, and too small to be divided."""
    content = jsonl([{"text": f"{name} has the words w{row} and w{row % 7} " * 3} for row in range(count)])
    assert 16_000 < len(content) < 30_000
    s3.put(f"in/{name}.jsonl", content)


def run_all(s3):
    """Runs the job's tasks, and returns the names of the inputs that were read."""
    s3.proxy.requests.clear()
    s3.run("run", f"{s3.url}/work", "--all")
    read = [it.path for it in s3.proxy.requests if it.method == "GET" and "/in/" in it.path]
    return {path.rsplit("/", 1)[1] for path in read}


@pytest.mark.parametrize("flags", [[], ["--shuffle"], ["--format", "mindrecord"]])
def test_a_new_file_is_the_only_one_read(s3, flags):
    flags = [*DIRECT, *flags]
    for name, count in [("b", 200), ("d", 210)]:
        add_file(s3, name, count)
    plan(s3, *flags)
    assert run_all(s3) == {"b.jsonl", "d.jsonl"}
    # The first two come before the dataset is published. Each later one needs a new prefix.
    for name, out, is_linked in [
        ("c", "out", False),
        ("a", "out", True),
        ("e", "v2", True),
        ("aa", "v3", True),
    ]:
        add_file(s3, name, 220)
        plan(s3, *flags, out=out)
        assert run_all(s3) == {f"{name}.jsonl"}
        if is_linked:
            s3.run("link", f"{s3.url}/work")
            assert s3.files(out) == on_one_machine(s3, *flags)
        if out == "v2":
            for earlier in s3.files("out"):
                s3.client.delete_object(Bucket=s3.name, Key=f"out/{earlier}")


def test_shards_are_not_replaced_before_their_copy_and_lost_ones_are_scanned_again(s3):
    add_file(s3, "b", 200)
    plan(s3, *DIRECT)
    run_all(s3)
    add_file(s3, "a", 210)
    plan(s3, *DIRECT)
    assert "task copy-0 is not done" in s3.run("run", f"{s3.url}/work", "scan", status=1)
    s3.put("out/data/split=train/bucket=64/train-00000-00000.parquet", b"lost")
    assert "run `plan` again" in s3.run("run", f"{s3.url}/work", "copy", status=1)
    plan(s3, *DIRECT)
    assert run_all(s3) == {"a.jsonl", "b.jsonl"}
    s3.run("link", f"{s3.url}/work")
    assert s3.files("out") == on_one_machine(s3, *DIRECT)


def test_a_plan_tells_what_becomes_of_the_earlier_output(s3):
    add_file(s3, "b", 200)
    plan(s3, *DIRECT)
    run_all(s3)
    _, told = s3.start(*plan_command(s3, *DIRECT, out="moved")).communicate()
    assert f"the copy stage reads {s3.url}/out;" in told and f"left {s3.url}/out unfinished" in told
    _, told = s3.start(*plan_command(s3, out="moved")).communicate()
    assert "no use for 1 of the finished scan tasks" in told


def test_one_job_at_a_time_writes_under_a_prefix(s3):
    s3.put("in/a.jsonl", jsonl(records(30)))
    s3.put("out/notes.txt", b"mine")
    assert "is not empty (it holds notes.txt)" in plan(s3, *DIRECT, status=1)
    s3.client.delete_object(Bucket=s3.name, Key="out/notes.txt")
    plan(s3, *DIRECT)
    for command in [["compile"], ["plan", "--work", f"{s3.url}/other"]]:
        assert "another run" in s3.run(*command, f"{s3.url}/in", "--out", f"{s3.url}/out", status=1)
    s3.client.delete_object(Bucket=s3.name, Key=f"out/{CLAIM}")
    assert "claim was removed" in s3.run("run", f"{s3.url}/work", "scan-0", status=1)
    assert not s3.files("out")


@pytest.mark.parametrize("step", ["/out/data/split", "receipt.json", "_SUCCESS", MANIFEST])
def test_a_killed_run_resumes(s3, step):
    s3.put("in/a.jsonl", jsonl(records(30)))
    job = ["compile", f"{s3.url}/in", *SMALL, *DIRECT, "--resume", "--out", f"{s3.url}/out"]
    process, go_on = s3.start_until(lambda request: step in request.path, *job)
    process.kill()
    process.wait()
    go_on.set()
    assert MANIFEST not in s3.files("out")
    for _ in range(2):
        s3.run(*job)
    assert s3.files("out") == on_one_machine(s3, *DIRECT)
