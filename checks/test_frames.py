"""Frames and generators as inputs, against the same rows in a file; and the ways out to SciPy and notebooks."""

import datetime
import itertools
import random
import sqlite3
import warnings
from html.parser import HTMLParser
from pathlib import Path

import datasets
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardwright as sw
from common import local_files
from sklearn.feature_extraction.text import CountVectorizer

WORDS = ["kettle", "fan", "café", "socks", "a", "very-long-word-that-is-no-inline-view"]
FAST = {"tokenizer": "whitespace", "ngrams": 1, "sentence_tags": False}


def make_rows(count, seed=0):
    chance = random.Random(seed)
    texts = (" ".join(chance.choices(WORDS, k=chance.randint(1, 40))) for _ in range(count))
    return [{"id": n, "body": text, "label": chance.choice("xyz")} for n, text in enumerate(texts)]


ROWS = make_rows(300)
ROWS[7]["body"] = None
TABLE = pa.Table.from_pylist(ROWS)
FRAMES = {
    "pandas": lambda: pd.DataFrame(ROWS, index=range(900, 0, -3)).astype({"label": "category"}),
    "pandas chunks": lambda: (
        pd.DataFrame(ROWS[at : at + 7]).assign(more=at or None) for at in range(0, 300, 7)
    ),
    "polars": lambda: (
        pl.DataFrame(ROWS)
        .cast({"label": pl.Categorical})
        .with_columns(nothing=None, empty=[], inner=pl.struct(a=None))
    ),
    "polars slice": lambda: pl.concat([pl.DataFrame(ROWS)] * 3, rechunk=True).slice(300, 300),
    "polars lazy": lambda: pl.LazyFrame(ROWS),
    "pyarrow": lambda: pa.Table.from_batches(TABLE.to_batches(11)),
    "pyarrow reader": lambda: TABLE.to_reader(13),
    "duckdb": lambda: duckdb.connect().from_arrow(TABLE).order("id"),
    "datasets": lambda: datasets.Dataset(TABLE[::-1]).select(range(299, -1, -1)),
    "datasets stream": lambda: datasets.Dataset(TABLE).to_iterable_dataset(),
    "datasets transform": lambda: datasets.Dataset(TABLE.rename_columns({"body": "a"})).with_transform(
        lambda rows: {"body": rows.pop("a"), **rows}
    ),
    "list": lambda: ROWS,
    "generator": lambda: ({**row, "id": np.int64(row["id"]), "day": datetime.date.max} for row in ROWS),
}


def shards(dataset):
    return [(shard["path"], shard["checksum"]) for shard in dataset.manifest["shards"]]


def files(dataset):
    return local_files(Path(dataset.path))


@pytest.mark.parametrize("passes", [{}, {"holdout": {"dev": 0.2}, "dedup": "exact", "min_count": 2}])
@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_the_shards_of_its_file(tmp_path, kind, passes):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    expected = sw.compile(tmp_path / "a.parquet", tmp_path / "file", keep="id", **FAST, **passes)
    found = sw.compile(FRAMES[kind](), tmp_path / "frame", keep="id", **FAST, **passes)
    assert shards(found) == shards(expected) and found.classes() == expected.classes()
    assert found.manifest["splits"] == expected.manifest["splits"]
    assert found.manifest["sources"][0]["path"] == "<frame:train>"


def test_no_byte_depends_on_batches_or_threads(tmp_path):
    table, chance = pa.Table.from_pylist(make_rows(20_000)), random.Random(1)
    first = sw.compile(table, tmp_path / "whole", threads=1, **FAST)
    for run in range(3):
        batches = table.to_reader(chance.randint(50, 9000))
        assert files(sw.compile(batches, tmp_path / str(run), threads=run + 1, **FAST)) == files(first)
    swapped = sw.compile(pa.concat_tables([table[1:], table[:1]]), tmp_path / "swapped", **FAST)
    assert swapped.manifest["sources"][0]["checksum"] != first.manifest["sources"][0]["checksum"]


def test_splits_mix_frames_files_and_queries(tmp_path):
    pq.write_table(pa.Table.from_pylist(make_rows(5, 1)), tmp_path / "a.parquet")
    database = duckdb.connect()
    database.register("rows", pa.Table.from_pylist(make_rows(9000, 2)))
    inputs = {
        "train": [database.sql("from rows where id >= 10"), tmp_path / "a.parquet", iter(make_rows(3, 3))],
        "test": database.sql("from rows where id < 10"),
        "dev": pd.Series([str(tmp_path / "a.parquet")]),
    }
    with pytest.warns(UserWarning, match="also in"):
        dataset = sw.compile(inputs, tmp_path / "out", **FAST)
    assert dataset.splits == {"train": 8998, "dev": 5, "test": 10}


def test_a_dataset_dict_brings_its_splits_and_class_names(tmp_path):
    rows = datasets.Dataset.from_list(make_rows(40)).class_encode_column("label").train_test_split(10, seed=0)
    dataset = sw.compile(rows, tmp_path / "out", **FAST)
    assert (dataset.splits, dataset.classes()) == ({"train": 30, "test": 10}, ["x", "y", "z"])
    assert dataset.to_scipy("test")[1].tolist() == list(rows["test"]["label"])


@pytest.mark.parametrize("kind", [pl.DataFrame, list])
def test_entities_come_from_a_frame(tmp_path, kind):
    rows = [{"tokens": ["Ada", "ran"], "ner_tags": ["B-PER", "O"]}]
    dataset = sw.compile(kind(rows), tmp_path / "out", preset="ner")
    [batch] = dataset.loader()
    assert dataset.classes("ner")[batch["ner"][0, 0]].endswith("-PER")
    assert dataset.encode(pl.DataFrame(rows))[0].tolist() == batch["input_ids"][0, :2].tolist()


@pytest.mark.parametrize("kind", [pl.DataFrame, iter])
def test_a_split_without_its_label_is_pointed_out(tmp_path, kind):
    with pytest.warns(UserWarning, match='no column "label"'):
        sw.compile(
            {"train": ROWS, "test": kind([{"body": "fan", "Sentiment": "x"}])}, tmp_path / "out", **FAST
        )


@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"max_rejects": 1e9}])
@pytest.mark.parametrize(("good", "error"), [(1, KeyError), (30_000, KeyError), (30_000, KeyboardInterrupt)])
def test_an_exception_in_a_generator_is_raised_and_publishes_nothing(tmp_path, good, error, options):
    def rows():
        yield from itertools.repeat({"text": "a fan " * 10}, good)
        raise error("mine")

    before = files(old := sw.compile(ROWS, tmp_path / "out", **FAST))
    with pytest.raises(error, match="mine") as raised:
        sw.compile(rows(), tmp_path / "out", overwrite=True, **FAST, **options)
    assert raised.traceback[-1].name == "rows"
    assert files(old) == before and [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_failing_arrow_stream_publishes_nothing(tmp_path):
    def batches():
        yield from TABLE.to_batches()
        raise KeyError("mine")

    with pytest.raises(sw.DataError, match="mine"):
        sw.compile(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), tmp_path / "out", **FAST)
    assert not list(tmp_path.iterdir())


def test_a_generator_runs_on_the_calling_thread_and_only_as_needed(tmp_path):
    endless = "with recursive n(i) as (select 0 union all select i + 1 from n) select 'fan ' || i from n"
    rows = ({"text": text} for (text,) in sqlite3.connect(":memory:").execute(endless))
    assert sw.compile(rows, tmp_path / "out", limit=90_000, hash=9, **FAST).splits == {"train": 90_000}


def not_utf8():
    offsets = pa.py_buffer(np.array([0, 1], np.int32))
    return pa.table({"text": pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(b"\xff")])})


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (TABLE[:0], {}, "<frame:train>: the frame has no rows"),
        (TABLE, {"text": "words"}, '"words".*body'),
        (TABLE, {"resume": True}, "save it to a file"),
        (TABLE, {"preset": "mindspore-fasttext"}, "no frames"),
        (not_utf8(), {}, "not UTF-8"),
        (iter([TABLE, TABLE.drop_columns("id")]), {}, "a batch has the columns"),
        (iter([TABLE, ROWS[0]]), {}, "item 1 is a dict"),
        ([], {}, "no paths and no rows"),
        ([("a fan", 1)], {}, "has a tuple"),
        ([{"text": "a"}, "fan"], {}, "line 2: a row is a dict"),
        ([{"text": object()}], {}, "line 1: a value of type object"),
        ("<frame:train>", {}, "give that frame to sw.compile"),
    ],
)
def test_wrong_frames_are_explained(tmp_path, inputs, options, message):
    with pytest.raises(sw.Error, match=message):
        sw.compile(inputs, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_commands_read_a_dataset_of_a_frame(tmp_path, run):
    sw.compile(TABLE, tmp_path / "out", dedup="exact", **FAST)
    run("verify", "out")
    assert "<frame:train>" in run("inspect", "out") and "<frame:train>" in run(
        "show", "out", "--dropped", "no-text"
    )


def test_a_recipe_may_be_a_dict_and_shares_may_be_floats(tmp_path):
    spelled = sw.compile(ROWS, tmp_path / "a", holdout={"dev": "7%"}, sample="50%", max_rejects="1%")
    recipe = {
        "inputs": {"holdout": {"dev": 0.07}, "max_rejects": 0.01, "sheet": None},
        "select": {"sample": 0.5},
    }
    for options in [
        {"holdout": {"dev": np.float32(0.07)}, "sample": 0.5, "max_rejects": 0.01},
        {"recipe": recipe},
        {"recipe": spelled.manifest["recipe"]},
    ]:
        assert shards(found := sw.compile(ROWS, tmp_path / "b", overwrite=True, **options)) == shards(spelled)
        assert found.manifest["recipe"] == spelled.manifest["recipe"]
    for options, message in [
        ({"recipe": {"bukets": {}}}, "did you mean `buckets`"),
        ({"sample": 50.0}, "share"),
    ]:
        with pytest.raises(sw.UsageError, match=message):
            sw.compile(ROWS, tmp_path / "c", **options)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return sw.compile(ROWS, tmp_path_factory.mktemp("frames") / "out", **FAST)


def lists(arrays):
    return [array.tolist() for array in arrays]


def test_encode_takes_the_rows_of_frames_and_arrays(dataset):
    expected = lists(dataset.encode([row["body"] for row in ROWS]))
    frames = [make() for kind, make in FRAMES.items() if kind not in ("pandas chunks", "generator")]
    body = TABLE["body"]
    arrays = [body, body.chunk(0), pl.from_arrow(body), body.to_pandas().astype("string")]
    for texts in [*frames, *arrays, TABLE.rename_columns({"body": "text"})]:
        assert lists(dataset.encode(texts)) == expected
    assert dataset.encode(TABLE[:0]) == []
    with pytest.raises(sw.DataError, match='"body"'):
        dataset.encode(TABLE.drop_columns("body"))


def test_a_padded_batch_has_the_names_and_values_of_the_loaders(tmp_path):
    rows = [{"text": "a fan a", "other": "socks"}, {"text": "a", "other": "fan fan"}]
    dataset = sw.compile(rows, tmp_path / "out", pair="other", buckets=3, pad="left", pad_id=-1, **FAST)
    [batch], padded = dataset.loader(attention_mask=True), dataset.encode(pd.DataFrame(rows), pad=True)
    assert set(padded) == {"input_ids", "attention_mask", "pair_ids", "pair_ids_mask"}
    assert all(np.array_equal(array, batch[name]) for name, array in padded.items())
    assert dataset.encode([], pad=True)["input_ids"].shape == (0, 1)


@pytest.mark.parametrize("options", [{}, {"format": "mindrecord", "pad": "left"}, {"shuffle": True}])
def test_to_scipy_counts_as_scikit_learn_does(tmp_path, options):
    rows = make_rows(5000)
    dataset = sw.compile(
        [pl.DataFrame(rows[:9]), pl.DataFrame(rows[9:])], tmp_path / "out", **FAST, **options
    )
    matrix, labels = dataset.to_scipy("train")
    counter = CountVectorizer(analyzer=str.split, vocabulary=list(dataset.vocabulary()))
    expected = counter.transform(row["body"] for row in rows)
    assert matrix.format == "csr" and matrix.shape == expected.shape and (matrix != expected).nnz == 0
    assert [dataset.classes()[label] for label in labels] == [row["label"] for row in rows]


def test_to_scipy_gives_each_kind_of_label(tmp_path):
    rows = [{"text": "a " * 40, "label": ["x", "y"], "n": 5}, {"text": "fan", "label": ["y"], "n": 6}]
    dataset = sw.compile(rows, tmp_path / "a", feature="n:int", hash=99, **FAST)
    assert dataset.to_scipy()[0].shape == (2, 100) and dataset.to_scipy()[1].tolist() == [[1, 1], [0, 1]]
    assert dataset.to_scipy(label="n")[1].tolist() == [5, 6]
    assert sw.compile(rows, tmp_path / "b", label=False, feature="n:int").to_scipy()[1] is None


def test_a_notebook_shows_the_data_as_text(tmp_path):
    class Page(HTMLParser):
        def __init__(self, html):
            super().__init__()
            self.tags, self.cells = set(), []
            self.feed(html)

        def handle_starttag(self, tag, _):
            self.tags.add(tag)

        def handle_data(self, text):
            self.cells.append(text)

    rows = [{"text": "a fan", "label": "<script>"}] * 1200
    with warnings.catch_warnings(action="ignore"):
        dataset = sw.compile(
            {"train": rows, "test": [{"text": "a", "label": "<img>"}]}, tmp_path / "<i>", **FAST
        )
    page = Page(dataset._repr_html_())
    assert page.tags == {"div", "p", "b", "table", "tr", "th", "td"}
    assert {"train", "1,200", "2 classes: <script>, <img>", *dataset.manifest["warnings"]} <= set(page.cells)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (pd.qcut(range(1, 5), 2), ["(0.999, 2.5]", "(2.5, 4.0]"]),
        (pd.PeriodIndex(["2020-01", "2020-02"] * 2, freq="M"), ["2020-01", "2020-02"]),
        (["a", 1, "a", 1], ["a", "1"]),
    ],
)
def test_values_that_arrow_cannot_hold_are_read_as_their_text(tmp_path, labels, classes):
    frame = pd.DataFrame({"text": "a fan", "label": labels, "unused": 1j})
    assert sw.compile(frame, tmp_path / "a", label_kind="class", **FAST).classes() == classes
    objects = {"text": pl.Series(["a fan"], dtype=pl.Object), "unused": pl.Series([1], dtype=pl.Int128)}
    assert list(sw.compile(pl.DataFrame(objects), tmp_path / "b", **FAST).vocabulary())[2:] == ["a", "fan"]


def test_booleans_match_classes_as_python_spells_them(tmp_path):
    frame = pd.DataFrame({"text": "a fan", "label": [True, False]})
    assert sw.compile(frame, tmp_path / "a", classes=["False", "True"]).to_scipy()[1].tolist() == [1, 0]


def test_load_dataset_sees_new_rows_under_an_old_name(tmp_path):
    for labels in ([0, 1], [1, 0]):
        sw.compile([{"text": "fan", "label": label} for label in labels], tmp_path / "out", overwrite=True)
        rows = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")
        assert list(rows["train"]["label"]) == labels


def test_a_class_that_is_also_written_as_a_float_is_pointed_out(tmp_path):
    parts = [pd.DataFrame({"text": "a", "label": labels}) for labels in ([1, 2], [1.0, 2.0])]
    with pytest.warns(UserWarning, match="--label-map 1.0=1,2.0=2"):
        sw.compile(parts, tmp_path / "out", label_kind="class")
