"""Appends as other programs read them, from Python, and on an S3 server on loopback."""

import json
import pickle
import shutil
import threading
import warnings
from pathlib import Path

import datasets
import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
import shardwright as sw
from common import CLAIM, MANIFEST, jsonl, local_files, records

ROOT = Path(__file__).parents[1]
FLAGS = ["--tokenizer", "whitespace", "--buckets", "32,64", "--dedup", "exact"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDWRIGHT_CACHE", str(tmp_path / "cache"))


def write_days(folder, count):
    """Each day repeats some rows of the first."""
    for day in range(count):
        (folder / f"{day}.jsonl").write_bytes(jsonl(records(100, day) + records(5)))
    return [folder / f"{day}.jsonl" for day in range(count)]


def rows_as_others_read_them(out):
    columns, glob = ["source", "row", "label", "input_ids"], f"{out}/data/**/*.parquet"
    query = f"select {', '.join(columns)} from read_parquet(?)"
    loaded = datasets.load_dataset(str(out), split="train", cache_dir=str(out.with_suffix(".cache")))
    found = [
        pq.read_table(out / "data", columns=columns).to_pylist(),
        pl.read_parquet(out / "data").select(columns).to_dicts(),
        [dict(zip(columns, row, strict=True)) for row in duckdb.execute(query, [glob]).fetchall()],
        loaded.select_columns(columns).to_list(),
    ]
    return [sorted(rows, key=lambda row: (row["source"], row["row"])) for rows in found]


def test_other_programs_read_the_rows_of_one_compile(run, tmp_path):
    days = write_days(tmp_path, 3)
    for day in days:
        run("compile", day, *FLAGS, "--out", "grown", "--append")
    run("compile", *days, *FLAGS, "--out", "whole")
    assert rows_as_others_read_them(tmp_path / "grown") == rows_as_others_read_them(tmp_path / "whole")
    grown, whole = (pq.read_table(tmp_path / out / "_meta/filtered.parquet") for out in ("grown", "whole"))
    assert grown.equals(whole) and len(grown) == 15


def test_other_programs_read_new_shards_beside_those_of_the_first_release(run, tmp_path):
    shutil.copytree(ROOT / "tests/data/v1/kept-text", tmp_path / "grown")
    old, new = (ROOT / f"examples/reviews_{name}.csv" for name in ("test", "train"))
    run("compile", new, "--out", "grown", "--append")
    run("compile", old, new, "--buckets", "48", "--keep", "title", "--out", "whole")
    assert rows_as_others_read_them(tmp_path / "grown") == rows_as_others_read_them(tmp_path / "whole")


def test_python_hears_each_warning_once_and_pickles_keep_their_rows(tmp_path):
    days, out = write_days(tmp_path, 2), tmp_path / "out"
    old = sw.compile(days[0], out, tokenizer="whitespace", append=True)
    saved = pickle.dumps((old.loader(batch_size=500), old.vocabulary()))
    (tmp_path / "odd.jsonl").write_bytes(jsonl([{**row, "label": 7} for row in records(100, 9)]))
    with pytest.raises(sw.DataError, match="class shares"):
        sw.compile(tmp_path / "odd.jsonl", out, append=True, strict=True)
    with pytest.raises(sw.UsageError, match="--ngrams 3"):
        sw.compile(days, out, append=True, ngrams=3)
    with pytest.warns(UserWarning, match="class shares"):
        sw.compile(tmp_path / "odd.jsonl", out, append=True)
    with pytest.warns(UserWarning, match='"7" is 0% of label') as heard:
        assert sw.compile(days, out, append=True).splits == {"train": 310}
    assert len(heard) == 1
    with warnings.catch_warnings(action="error"):
        assert sw.compile(days, out, append=True).splits == {"train": 310}
    loader, vocabulary = pickle.loads(saved)
    assert sum(len(batch["label"]) for batch in loader) == 105
    assert len(vocabulary) == old.num_ids() < sw.open(out).num_ids()


@pytest.mark.parametrize("folder", ["..", "."])
def test_a_loader_runs_on_while_appends_are_published(tmp_path, monkeypatch, folder):
    """A dataset that is the current folder is published by several renames."""
    days, out = write_days(tmp_path, 8), tmp_path / "out"
    loader = sw.compile(days[0], out, tokenizer="whitespace", append=True).loader(batch_size=500)
    monkeypatch.chdir(out / folder)
    appending = threading.Thread(target=lambda: [sw.compile(day, out, append=True) for day in days])
    appending.start()
    while appending.is_alive():
        assert sum(len(batch["label"]) for batch in loader) == 105
    assert sw.open(out).splits == {"train": 840}


def begin(s3):
    """A dataset in the bucket, the command that appends to it, and the files before and after that."""
    days = [s3.put(f"in/{day.name}", day.read_bytes()) for day in write_days(s3.folder, 2)]
    job, states = ["compile", *days, *FLAGS, "--append", "--out"], []
    s3.env["SHARDWRIGHT_CACHE"] = str(s3.folder / "cache")
    for given in (days[:1], days):
        s3.run("compile", *given, *FLAGS, "--append", "--out", "local")
        states.append(local_files(s3.folder / "local"))
    s3.run("compile", days[0], *FLAGS, "--append", "--out", f"{s3.url}/out")
    return [*job, f"{s3.url}/out"], *states


def test_a_bucket_gets_the_bytes_of_a_local_append_and_no_old_shard_is_touched(s3):
    job, before, after = begin(s3)
    s3.proxy.requests.clear()
    s3.run(*job)
    assert s3.files("out") == after
    old = [name.rpartition("/")[2] for name in before if name.startswith("data/split")]
    assert not [request for request in s3.proxy.requests if request.path.endswith(tuple(old))]
    (commit,) = (it for it in s3.proxy.requests if it.method == "PUT" and it.path.endswith(MANIFEST))
    assert "if-match" in map(str.lower, commit.headers)
    s3.proxy.requests.clear()
    assert "nothing to append" in s3.run(*job)
    assert not [it for it in s3.proxy.requests if it.method == "GET" and it.path.endswith(".jsonl")]
    assert s3.files("out") == after


def test_writes_whose_answers_are_lost_count(s3):
    (job, _, after), seen = begin(s3), set()

    def lose_first(request):
        if request.method == "PUT" and request.path not in seen:
            seen.add(request.path)
            return "lost"

    s3.proxy.fault = lose_first
    s3.run(*job)
    assert s3.files("out") == after


@pytest.mark.parametrize("moment", ["incoming", "bucket%3D64", "manifest", "vocab"])
def test_a_killed_append_is_undone_or_finished_by_the_next(s3, moment):
    job, before, after = begin(s3)
    process, go_on = s3.start_until(lambda request: moment in request.path.replace("=", "%3D"), *job)
    (s3.folder / "elsewhere").mkdir()
    assert "nothing was appended" in s3.run(*job, status=1, TMPDIR=str(s3.folder / "elsewhere"))
    process.kill()
    process.wait()
    go_on.set()
    is_committed = moment == "vocab"
    assert s3.files("out")[MANIFEST] == (after if is_committed else before)[MANIFEST]
    assert len(s3.run("show", job[-1], "-n", "999", "--json").splitlines()) == (200 if is_committed else 100)
    if is_committed:
        s3.run("verify", job[-1])
    s3.run("compile", job[1], *job[3:])
    assert s3.files("out") == (after if is_committed else before)
    s3.run(*job)
    assert s3.files("out") == after


def test_the_loser_of_a_race_is_told_and_leaves_nothing(s3):
    job, before, _ = begin(s3)
    rival = json.dumps(json.loads(before[MANIFEST])).encode()

    def get_there_first(request):
        if request.method == "PUT" and request.path.endswith(MANIFEST):
            s3.put(f"out/{MANIFEST}", rival)

    s3.proxy.fault = get_there_first
    assert "another run changed the dataset first" in s3.run(*job, status=1)
    assert s3.files("out") == {**before, MANIFEST: rival}


def test_a_refused_export_never_reaches_the_bucket(s3):
    job, before, _ = begin(s3)
    odd = s3.put("in/odd.jsonl", jsonl([{**row, "label": 7} for row in records(100, 9)]))
    s3.proxy.requests.clear()
    assert "class shares" in s3.run("compile", odd, *job[3:], "--strict", status=1)
    assert all(request.path.endswith(CLAIM) for request in s3.proxy.requests if request.method == "PUT")
    assert s3.files("out") == before
