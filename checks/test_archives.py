"""Compressed files and archives that Python's own libraries wrote, against the same files unpacked."""

import bz2
import io
import json
import lzma
import random
import tarfile

import pytest
from common import (
    MANIFEST,
    ZIP_METHODS,
    jsonl,
    local_files,
    pack,
    parquet,
    records,
    run_program,
    without_digest,
    write_files,
)

TABLES = {
    "corpus/README": b"About the corpus\n",
    "corpus/train/b é.jsonl": jsonl(records(2000)),
    "corpus/train/a.parquet": parquet(records(300, 1), row_group_size=100),
    "corpus/train/c.jsonl.xz": lzma.compress(jsonl(records(50, 2))),
    "corpus/test/a.jsonl.bz2": bz2.compress(jsonl(records(5, 3))) + bz2.compress(jsonl(records(5, 4))),
    "__MACOSX/corpus/._a.parquet": b"\0\5\26\7",
}


def refusal(folder, *arguments):
    done = run_program("compile", *arguments, "--out", "refused", cwd=folder, status=1)
    assert not (folder / "refused").exists(), done.stderr
    return done.stderr


@pytest.mark.parametrize("kind", ["tar", "tgz", "tar.bz2", "tar.xz", *ZIP_METHODS])
def test_an_archive_reads_as_its_folder(run, tmp_path, kind):
    pack(tmp_path / f"a.{kind}", TABLES)
    write_files(tmp_path / "folder", TABLES)
    for root, out in [(f"a.{kind}", "packed"), ("folder", "plain")]:
        run("compile", f"{root}/corpus/train", f"test={root}/*/test/*.bz2", "--out", out)
        run("compile", root, "--out", f"{out}-whole")
    for suffix in ["", "-whole"]:
        packed, plain = local_files(tmp_path / f"packed{suffix}"), local_files(tmp_path / f"plain{suffix}")
        packed[MANIFEST] = packed[MANIFEST].replace(f"a.{kind}".encode(), b"folder")
        assert without_digest(packed) == without_digest(plain)


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "stored.zip"])
def test_tasks_divide_members_and_notice_a_new_archive(run, tmp_path, kind):
    pack(tmp_path / f"a.{kind}", TABLES)
    write_files(tmp_path / "folder", TABLES)
    flags = ["--task-size", "40KB", "--buckets", "none"]
    run("plan", f"a.{kind}", *flags, "--out", "packed", "--work", "work")
    run("run", "work", "--all")
    run("link", "work")
    run("compile", "folder", "--buckets", "none", "--out", "plain")
    assert run("show", "packed", "--all", "--json").replace(f"a.{kind}", "folder") == run(
        "show", "plain", "--all", "--json"
    )
    # A compressed tar archive would be unpacked anew by each task that had a share of it.
    assert (len(list((tmp_path / "work/tasks").glob("scan-*"))) == 1) == (kind == "tar.gz")
    pack(tmp_path / f"a.{kind}", TABLES)
    with pytest.raises(AssertionError, match="has changed"):
        run("link", "work")


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_many_documents_in_any_order(run, tmp_path, kind):
    rows = list(enumerate(records(200)))
    random.Random(0).shuffle(rows)
    files = {f"reviews/train/{['neg', 'pos'][at % 2]}/{at}.txt": row["text"].encode() for at, row in rows}
    pack(tmp_path / f"a.{kind}", files)
    write_files(tmp_path / "folder", files)
    flags = ["--input-format", "document", "--label", "_folder", "--buckets", "none"]
    run("compile", "folder/reviews/train", *flags, "--out", "plain")
    run("compile", f"a.{kind}/reviews/train", *flags, "--out", "packed")
    assert local_files(tmp_path / "packed/data") == local_files(tmp_path / "plain/data")
    run("compile", f"a.{kind}/reviews/train", *flags, "--resume", "--out", "tasks")
    assert run("show", "tasks", "--all", "--json") == run("show", "packed", "--all", "--json")
    run("compile", f"a.{kind}/*/*/pos/1.txt", *flags, "--keep", "_file", "--resume", "--out", "one")
    assert json.loads(run("show", "one", "--json"))["stored"]["_file"] == f"a.{kind}/reviews/train/pos/1.txt"


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_a_name_that_climbs_is_only_a_name(run, tmp_path, kind):
    (tmp_path / "in/deep").mkdir(parents=True)
    names = ["../up.txt", f"{tmp_path}/absolute.txt", "a/../../../in/down.txt"]
    pack(tmp_path / f"in/deep/a.{kind}", dict.fromkeys(names, b"a line\n"))
    run("compile", f"in/deep/a.{kind}", "--resume", "--out", "out")
    assert "3 rows" in run("verify", "out")
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_limits_and_messages(tmp_path, kind):
    pack(tmp_path / f"a.{kind}", {"in/long.txt": b"a" * 3_000_000})
    message = refusal(tmp_path, f"a.{kind}", "--max-record-size", "1MB")
    assert f"a.{kind}/in/long.txt" in message and "--max-record-size" in message
    assert "holds files such as in/long.txt" in refusal(tmp_path, f"a.{kind}/long.txt")
    whole = (tmp_path / f"a.{kind}").read_bytes()
    (tmp_path / f"cut.{kind}").write_bytes(whole[: len(whole) // 2])
    assert "cut short or damaged" in refusal(tmp_path, f"cut.{kind}")


def test_an_archive_under_another_name_is_read_as_advised(run, tmp_path):
    pack(tmp_path / "a.zip", {"a.txt": b"a line\n"})
    (tmp_path / "a.zip").rename(tmp_path / "download")
    assert "FILE/" in refusal(tmp_path, "download")
    run("compile", "download/", "--out", "out")


def test_a_sparse_member_is_refused_and_not_read_with_its_map(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.PAX_FORMAT) as archive:
        member = tarfile.TarInfo("GNUSparseFile.0/a.txt")
        member.size, member.pax_headers = 6, {"GNU.sparse.major": "1", "GNU.sparse.name": "a.txt"}
        archive.addfile(member, io.BytesIO(b"1\n0\n9\n"))
    assert "sparse" in refusal(tmp_path, "a.tar")
