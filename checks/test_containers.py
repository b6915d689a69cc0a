"""Arrow files, Hugging Face folders and workbooks, as their own libraries write them."""

import datetime
import json
import random

import datasets
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardwright as sw
from common import run_program
from pyarrow import feather

TEXTS = ['Says "steel", is plastic', "Two\nlines", "Café 你好 & <more>", "007", "# one", "back\\slash"] * 5
LABELS = ["pos", "neg"] * 15
TABLE = pa.table({"text": TEXTS, "label": LABELS})


@pytest.fixture
def read(tmp_path):
    """Compiles without a warning, and returns each row's text and class."""

    def read(source, **keywords):
        options = {"tokenizer": "whitespace", "keep": "text", "strict": True, "overwrite": True, "clean": []}
        dataset = sw.compile(tmp_path / source, tmp_path / "out", **options, **keywords)
        rows = sorted(
            pq.read_table(tmp_path / "out/data").to_pylist(), key=lambda row: (row["source"], row["row"])
        )
        return [(row["text"], dataset.classes()[row["label"]]) for row in rows]

    return read


def write_stream(path):
    with pa.ipc.new_stream(path, TABLE.schema) as writer:
        writer.write_batch(TABLE.to_batches()[0].slice(0, 0))
        writer.write_table(TABLE, max_chunksize=7)


WRITERS = {
    "feather": lambda path: feather.write_feather(TABLE, path, chunksize=4),
    "zstd": lambda path: feather.write_feather(TABLE, path, compression="zstd"),
    "stream": write_stream,
    "polars": lambda path: pl.from_arrow(TABLE).write_ipc(path),
    "categories": lambda path: TABLE.to_pandas().astype({"label": "category"}).to_feather(path),
    "xlsx": lambda path: TABLE.to_pandas().to_excel(path),
    "xlsx-offset": lambda path: TABLE.to_pandas().to_excel(path, index=False, startrow=3, startcol=2),
}


def write(folder, kind):
    path = folder / ("a.xlsx" if "xlsx" in kind else "a.arrow")
    WRITERS[kind](str(path))
    return path


@pytest.mark.parametrize("kind", WRITERS)
def test_each_writer_gives_the_same_rows(tmp_path, read, kind):
    assert read(write(tmp_path, kind)) == list(zip(TEXTS, LABELS, strict=True))


@pytest.mark.parametrize("kind", ["feather", "stream", "xlsx"])
def test_damage_ends_in_a_message(tmp_path, kind):
    path, draw = write(tmp_path, kind), random.Random(1)
    whole = path.read_bytes()
    for attempt in range(12):
        at, is_cut = draw.randrange(16, len(whole) - 16), attempt < 4
        path.write_bytes(whole[:at] if is_cut else whole[:at] + b"\xff\x7f" + whole[at + 2 :])
        done = run_program(
            "compile", path, "--out", tmp_path / f"out{attempt}", "--tokenizer", "whitespace", status=None
        )
        assert done.returncode in ([1] if is_cut else [0, 1]), (at, done.stderr)
        assert "internal error" not in done.stderr


def labelled(names, labels):
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)}
    )
    return datasets.Dataset.from_dict({"text": TEXTS, "label": labels}, features=features)


def test_save_to_disk_keeps_its_rows_and_class_names(tmp_path, read):
    splits = {"train": labelled(["neg", "pos"], [1, 0] * 15), "test": labelled(["neg", "pos"], [-1] * 30)}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "ds", num_shards={"train": 3, "test": 1})
    datasets.load_from_disk(tmp_path / "ds")["train"].map(lambda row: {"text": "cached"})
    assert list((tmp_path / "ds/train").glob("cache-*.arrow"))
    assert read("ds/train") == list(zip(TEXTS, LABELS, strict=True))
    with pytest.raises(sw.Error, match=r"train=\S*ds/train test=\S*ds/test"):
        read("ds")


def test_class_names_that_differ_between_files_are_refused(tmp_path, read):
    labelled(["neg", "pos"], [1, 0] * 15).to_parquet(tmp_path / "d/a.parquet")
    labelled(["pos", "neg"], [0, 1] * 15).to_parquet(tmp_path / "d/b.parquet")
    with pytest.raises(sw.Error, match=r"b\.parquet.*other names"):
        read("d")


def test_a_workbook_has_sheets_titles_and_typed_cells(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.title = "Empty"
    rows = [
        ["Export of reviews"],
        [],
        ["Text", "Label"],
        [1.5, 3],
        [datetime.date(2024, 2, 29), True],
        [],
        [12, 3.0],
    ]
    for name, content in [("Reviews", rows), ("More", [["text", "label"], ["other", "x"]])]:
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(sw.Error, match="--sheet Reviews"):
        read("a.xlsx", label_kind="class")
    assert read("a.xlsx", sheet="Reviews", label_kind="class") == [
        ("1.5", "3"),
        ("2024-02-29", "true"),
        ("12", "3"),
    ]
    assert read("a.xlsx", sheet="more") == [("other", "x")]
    book["Empty"].append(["Exported from the shop"])
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(sw.Error, match="--sheet NAME"):
        read("b.xlsx")
    with pytest.raises(sw.Error, match='"Reviews", "More"'):
        read("a.xlsx", sheet="Less")


def test_a_formula_without_a_result_is_not_blank_in_silence(tmp_path):
    book = openpyxl.Workbook()
    for row in [["text", "w"], ["a", 1], ["b", "=1+1"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    done = run_program("compile", "a.xlsx", "--feature", "w:float", "--out", "out", cwd=tmp_path)
    assert "without a saved result are read as blank, the first in row 3, column 2" in done.stderr


def test_keywords_find_records_and_name_labels_and_features_reach_batches(tmp_path):
    rows = [{"text": "a", "label": 0, "weight": 0.5}, {"text": "b", "label": 1}, {"text": "c", "label": 2}]
    (tmp_path / "a.json").write_text(json.dumps({"data": rows}))
    keywords = {"label_names": ["x", "y, z", "w"], "label_map": {"w": ""}, "feature": {"weight": "float"}}
    dataset = sw.compile(
        tmp_path / "a.json", tmp_path / "out", records="data", tokenizer="whitespace", **keywords
    )
    [batch] = dataset.loader("train", batch_size=2)
    assert (dataset.classes(), batch["label"].tolist()) == (["x", "y, z"], [0, 1])
    assert pd.Series(batch["weight"]).fillna(-1).tolist() == [0.5, -1]
