"""https:// and hf:// inputs from a loopback server, which Hugging Face's own client also reads."""

import gzip
import io
import itertools
import json
import zipfile

import pytest
from common import (
    MANIFEST,
    VERSIONED_TABLES,
    jsonl,
    local_files,
    pack,
    parquet,
    records,
    run_program,
    with_ballast,
    write_files,
)
from hub_server import Hub
from huggingface_hub import HfFileSystem

FILES = {
    "README.md": b"# A dataset\n",
    ".gitattributes": b"*.parquet filter=lfs\n",
    "data/train-0.parquet": parquet(records(300), row_group_size=100),
    "data/train-1 é#.jsonl.gz": gzip.compress(jsonl(records(200, 1))),
    "data/more/train-2.jsonl": jsonl(records(900, 2)),
    "data/test-0.jsonl": jsonl(records(20, 3)),
}


@pytest.fixture
def hub():
    with Hub() as server:
        server.commit(FILES)
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    """Runs the program with no variables but these, and returns what it printed."""

    def run(*arguments, status=0, **more):
        env = {"HF_ENDPOINT": hub.url, "HOME": str(tmp_path), "SSL_CERT_DIR": "/etc/ssl/certs"}
        done = run_program(*arguments, status=status, cwd=tmp_path, env=env | more)
        assert "hush" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def sources(folder):
    return [source["path"] for source in json.loads((folder / MANIFEST).read_text())["sources"]]


def save_and_compile(run, folder, files, *flags):
    write_files(folder / "saved", files)
    run("compile", "saved", *flags, "--out", "local")
    return local_files(folder / "local/data")


def misbehave(hub):
    """Makes every third request fail, in turn in each way."""
    faults, numbers = [429, "cut", 503], itertools.count(1)

    def fault(_):
        number = next(numbers)
        return faults[number // 3 % 3] if number % 3 == 0 else None

    hub.fault = fault


@pytest.mark.parametrize(
    "pattern", ["data/train-*", "data/**/train-?.*", "*/test-0.jsonl", "data/test-0.jsonl"]
)
def test_a_glob_matches_what_it_does_for_the_hubs_client(hub, run, tmp_path, pattern):
    theirs = HfFileSystem(endpoint=hub.url, token=False, skip_instance_cache=True).glob(
        f"datasets/a/b/{pattern}"
    )
    run("compile", f"hf://datasets/a/b/{pattern}", "--out", "out")
    pinned = f"hf://datasets/a/b@{hub.refs['main']}/"
    assert sources(tmp_path / "out") == sorted(path.replace("datasets/a/b/", pinned) for path in theirs)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_repository_gives_the_shards_of_its_files_through_faults(hub, run, tmp_path, has_ranges):
    hub.has_ranges = has_ranges
    misbehave(hub)
    run("compile", "hf://datasets/a/b", "--out", "out")
    assert local_files(tmp_path / "out/data") == save_and_compile(run, tmp_path, FILES)


@pytest.mark.parametrize(("name", "data", "mark"), VERSIONED_TABLES)
@pytest.mark.parametrize("folder", ["", "t/"])
def test_a_table_with_deleted_rows_is_refused(hub, run, folder, name, data, mark):
    hub.commit({folder + data: parquet(records(3)), folder + mark: b"{}"})
    for path in {"", folder, f"{folder}**/*.parquet"}:
        assert f"{name} table" in run("compile", f"hf://datasets/a/b/{path}", "--out", "out", status=1)


def test_tasks_read_ranges_of_the_commit_that_was_planned(hub, run, tmp_path):
    hub.commit(FILES, "refs/pr/1")
    flags = ["--task-size", "20KB", "--buckets", "none"]
    run("plan", "hf://datasets/a/b@refs/pr/1/data", *flags, "--out", "out", "--work", "work")
    hub.commit({}, "refs/pr/1")
    run("run", "work", "--all")
    run("link", "work")
    assert local_files(tmp_path / "out/data") == save_and_compile(run, tmp_path, FILES, *flags, "--resume")


def test_the_token_of_a_login_opens_a_private_dataset(hub, run, tmp_path):
    hub.token, job = "hush-token", ["compile", "hf://datasets/a/b/data/test-0.jsonl", "--out", "out"]
    assert "hf auth login" in run(*job, status=1)
    (tmp_path / ".cache/huggingface").mkdir(parents=True)
    (tmp_path / ".cache/huggingface/token").write_text("hush-token\n")
    run(*job)
    assert {token for path, _, token in hub.requests if path.startswith("/files")} == {None}
    assert not any(b"hush" in content for content in local_files(tmp_path / "out").values())


def test_a_web_address_may_have_a_query_and_lead_into_an_archive(hub, run, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("in/a.tsv", "label\ttext\n1\tone, two\n")
        writer.writestr("in/b.jsonl", jsonl(with_ballast(1000, 12_000)))
    hub.commit({"a.zip": archive.getvalue(), "a.tsv": b"label\ttext\n1\tone, two\n"})
    for number, path in enumerate(["a.tsv?download=true", "a.zip/in/*.tsv", "a.zip?download=true/in/a.tsv"]):
        assert "TSV" in run("compile", f"{hub.url}/files/main/{path}", "--out", f"out{number}")
        assert local_files(tmp_path / f"out{number}/data") == local_files(tmp_path / "out0/data")


def test_https_needs_a_trusted_certificate(hub, run, tmp_path):
    trust = {"SSL_CERT_FILE": str(hub.secure(tmp_path))}
    job = ["compile", f"{hub.url}/files/main/data/train-0.parquet", "--out", "out"]
    assert job[1].startswith("https://") and "certificate" in run(*job, status=1)
    run(*job, **trust)
    files = {"a.parquet": FILES["data/train-0.parquet"]}
    assert local_files(tmp_path / "out/data") == save_and_compile(run, tmp_path, files)


def test_a_file_of_no_stated_length_is_copied_for_two_passes(hub, run, tmp_path):
    hub.states_length, flags = False, ["--min-count", "2", "--buckets", "auto"]
    url = f"{hub.url}/files/main/data/more/train-2.jsonl?download=true"
    run("compile", url, *flags, "--out", "out")
    files = {"a.jsonl": FILES["data/more/train-2.jsonl"]}
    assert local_files(tmp_path / "out/data") == save_and_compile(run, tmp_path, files, *flags)
    assert "only once" in run("compile", url, "--resume", "--out", "tasks", status=2)


@pytest.mark.parametrize("has_ranges", [True, False])
def test_the_members_of_a_remote_archive_cost_no_requests(hub, run, tmp_path, has_ranges):
    hub.has_ranges, counts = has_ranges, []
    for count in [2, 200]:
        pack(tmp_path / "a.tar.gz", {f"in/{at % 2}/{at}.txt": b"a line" for at in range(count)})
        hub.commit({"a.tar.gz": (tmp_path / "a.tar.gz").read_bytes()})
        hub.requests.clear()
        flags = ["--input-format", "document", "--label", "_folder", "--resume"]
        run("compile", "hf://datasets/a/b/a.tar.gz/in", *flags, "--out", f"out{count}")
        assert f"{count} rows" in run("verify", f"out{count}")
        counts.append(len(hub.requests))
    assert counts[0] == counts[1]


def test_a_file_that_changes_while_it_is_read_publishes_nothing(hub, run, tmp_path):
    rows = with_ballast(500, 8000)
    hub.commit({"a.jsonl": jsonl(rows)})

    def replace_and_cut(_):
        if len(hub.requests) == 4:
            hub.commit({"a.jsonl": jsonl(rows[::-1])})
        return "cut" if len(hub.requests) == 3 else None

    hub.fault = replace_and_cut
    message = run("compile", f"{hub.url}/files/main/a.jsonl", "--out", "out", status=1)
    assert "changed" in message and "damaged" not in message and not (tmp_path / "out").exists()


def test_messages_name_the_cause_and_keep_secrets(hub, run):
    hub.commit({**FILES, "page.csv": b"\n<!DOCTYPE html>\n<html><title>page.csv</title>"})
    for path, status, expected in [
        (f"{hub.url}/files/main/page.csv", 1, "a web page"),
        ("hf://datasets/a/b/data/none-*", 1, "no file has this name"),
        ("hf://datasets/a/b/none/x.csv", 1, "no file has this name"),
        ("hf://datasets/a/b@v9/data", 1, "404 RevisionNotFound"),
        ("hf://datasets/a/c/data", 1, "401 RepoNotFound"),
        ("hf://a/b/data", 2, "hf://datasets/OWNER/NAME/PATH"),
        (f"{hub.url}/files/main/none.csv", 1, "answered 404"),
        (f"{hub.url}/files/main/a.csv?X-Amz-Signature=hush", 2, "no password or signature"),
        (f"{hub.url}/files/main/a.zip/b?token=hush", 2, "no password or signature"),
        (hub.url.replace("//", "//id:hush@") + "/a.csv", 2, "no password or signature"),
    ]:
        assert expected in run("compile", path, "--out", "out", status=status)
