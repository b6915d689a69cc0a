"""Shards as pyarrow, pandas, Polars, DuckDB, fastparquet, Dask, Spark, `datasets` and MindSpore read them.

The expected rows are worked out here from the corpus, with scikit-learn for the hashed ids.
"""

import collections
import csv
import os
import random
import shutil

import datasets
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from common import run_program
from mindspore.dataset import MindDataset, PKSampler
from mindspore.mindrecord import FileReader, FileWriter, MindPage
from sklearn.utils import murmurhash3_32

SLOTS = 10_000_000
ROWS = {"train": 2400, "test": 300}
LADDER = sorted(base << shift for base in (16, 24) for shift in range(16))
WORDS = [f"w{number}é" for number in range(5000)]
IDS = {word: abs(murmurhash3_32(word)) % SLOTS + 1 for word in WORDS}
COLUMNS = ["input_ids", "length", "label", "note", "row"]
PLAIN_WORDS = ["--tokenizer", "whitespace", "--no-sentence-tags", "--ngrams", "1"]


def run_compile(out, *arguments, status=0):
    return run_program(
        "compile", *arguments, *PLAIN_WORDS, "--hash", SLOTS, "--out", out, "--quiet", status=status
    )


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", "text", "note"), *rows])
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The inputs, and each split's rows. Most share a bucket, which fills many pages of both kinds."""
    folder = tmp_path_factory.mktemp("corpus")
    dice = random.Random(1)
    inputs, expected = [], {}
    for split, count in ROWS.items():
        records, expected[split] = [], []
        for row in range(count):
            length = dice.randint(1, 200) if row % 5 == 0 else dice.randint(513, 768)
            words, label = dice.choices(WORDS, k=length), dice.randrange(300)
            note = "ü" * dice.choice([0, 3, 1500])
            records.append((label, " ".join(words), note))
            padding = [0] * (next(edge for edge in LADDER if edge >= length) - length)
            expected[split].append(([IDS[word] for word in words] + padding, length, label, note, row))
        inputs.append(f"{split}={write_csv(folder / f'{split}.csv', records)}")
    return inputs, expected


def compiled(tmp_path_factory, corpus, *flags):
    out = tmp_path_factory.mktemp("dataset") / "out"
    run_compile(out, *corpus[0], "--keep", "note", *flags)
    return out


@pytest.fixture(scope="module", params=["default", "snappy", "zstd"])
def parquet(request, tmp_path_factory, corpus):
    flags = [] if request.param == "default" else ["--compression", request.param]
    return compiled(tmp_path_factory, corpus, *flags)


@pytest.fixture(scope="module")
def mindrecord(tmp_path_factory, corpus):
    out = compiled(tmp_path_factory, corpus, "--format", "mindrecord")
    return sorted(map(str, out.glob("data/split=train/*/*.mindrecord")))


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def in_row_order(records):
    rows = (tuple(plain(record[name]) for name in COLUMNS) for record in records)
    return sorted(rows, key=lambda row: row[-1])


READERS = {
    "pyarrow": lambda data: pq.read_table(data).to_pylist(),
    "pandas": lambda data: pd.read_parquet(data).to_dict("records"),
    "fastparquet": lambda data: pd.read_parquet(data, engine="fastparquet").to_dict("records"),
    "polars": lambda data: pl.read_parquet(data).to_dicts(),
    "duckdb": lambda data: duckdb.sql(f"from '{data}/**/*.parquet'").to_arrow_table().to_pylist(),
}


@pytest.mark.parametrize("reader", READERS)
def test_parquet_opens_with_no_options(reader, parquet, corpus):
    records = READERS[reader](parquet / "data")
    for split, rows in corpus[1].items():
        assert in_row_order(record for record in records if record["split"] == split) == rows


@pytest.mark.parametrize("reader", READERS)
def test_rare_large_values_among_equal_ones_are_read(reader, tmp_path):
    """Such columns are packed with deltas that wrap around."""
    dice = random.Random(2)
    rare = [(2**31 - 1, "y" * 300), (70_000, "ü"), (1, "z" * 70_000)]
    cells = [dice.choice(rare) if dice.random() < 0.01 else (0, "") for _ in range(5000)]
    source = write_csv(tmp_path / "in.csv", [(label, "w1é", note) for label, note in cells])
    run_compile(tmp_path / "out", source, "--keep", "note")
    assert [row[2:4] for row in in_row_order(READERS[reader](tmp_path / "out/data"))] == cells


@pytest.mark.parametrize("pad", ["right", "left", "none"])
@pytest.mark.parametrize("slots", [2**bits - 2 for bits in (8, 17, 24, 26, 27, 28, 29, 30, 31)])
def test_fastparquet_reads_every_range_of_ids(slots, pad, run, save_csv, tmp_path):
    """It overflows on wide deltas. One row has a bucket to itself, with a value more than a block holds."""
    dice = random.Random(slots)
    texts = [dice.choices(WORDS, k=length) for length in [129, *range(130, 400, 3)]]
    source = save_csv("a.csv", [("text",), *([" ".join(words)] for words in texts)])
    run(
        "compile", source, *PLAIN_WORDS, "--hash", slots, "--pad", pad, "--buckets", "129,400", "--out", "out"
    )

    frame = pd.read_parquet(tmp_path / "out/data", engine="fastparquet").sort_values("row")
    for words, found in zip(texts, frame["input_ids"], strict=True):
        ids = [abs(murmurhash3_32(word)) % slots + 1 for word in words]
        padding = [0] * (400 - len(ids) if len(ids) > 129 else 0)
        assert list(found) == {"right": ids + padding, "left": padding + ids, "none": ids}[pad]


def test_pyarrow_can_check_pages(parquet, tmp_path):
    shard = shutil.copy(max(parquet.rglob("train-*.parquet"), key=os.path.getsize), tmp_path)
    assert pq.read_table(shard, page_checksum_verification=True).num_rows > 1000
    with open(shard, "r+b") as file:
        file.seek(5000)
        flipped = file.read(1)[0] ^ 1
        file.seek(5000)
        file.write(bytes([flipped]))
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(shard, page_checksum_verification=True)


@pytest.mark.long
def test_dask_reads_the_folder(parquet, corpus):
    import dask
    import dask.dataframe as dd

    # By default Dask turns every column of objects, lists included, into strings.
    with dask.config.set({"dataframe.convert-string": False}):
        records = dd.read_parquet(parquet / "data").compute(scheduler="threads").to_dict("records")
    for split, rows in corpus[1].items():
        assert in_row_order(record for record in records if record["split"] == split) == rows


@pytest.mark.long
def test_spark_reads_the_folder(spark, parquet, corpus):
    records = spark.read.parquet(str(parquet / "data")).collect()
    for split, rows in corpus[1].items():
        assert in_row_order(record for record in records if record["split"] == split) == rows


def test_pyarrow_reads_text_as_categories(parquet):
    notes = pq.read_table(parquet / "data", read_dictionary=["note"])["note"]
    assert pa.types.is_dictionary(notes.type)
    assert set(notes.to_pylist()) == {"", "ü" * 3, "ü" * 1500}


def test_parquet_types_are_the_usual_ones(parquet):
    schema = pq.read_table(parquet / "data").schema
    types = [pa.list_(pa.int32()), pa.int32(), pa.int32(), pa.string(), pa.int64()]
    assert [schema.field(name).type for name in COLUMNS] == types


def test_datasets_loads_the_folder(parquet, corpus, tmp_path):
    loaded = datasets.load_dataset(str(parquet), cache_dir=str(tmp_path))
    assert {split: in_row_order(rows.to_list()) for split, rows in loaded.items()} == corpus[1]


def mind_rows(files, **options):
    return list(MindDataset(files, **options).create_dict_iterator(num_epochs=1, output_numpy=True))


def test_mind_dataset_shuffles_shards_of_many_pages(mindrecord, corpus):
    with open(max(mindrecord, key=os.path.getsize), "rb") as file:
        header = file.read(int.from_bytes(file.read(8), "little"))
    assert header.count(b"BLOB_DATA") > 3 and header.count(b"RAW_DATA") > 1

    records = mind_rows(mindrecord, shuffle=True)
    assert in_row_order(records) == corpus[1]["train"]
    unshuffled = mind_rows(mindrecord, shuffle=False)
    assert [int(record["row"]) for record in records] != [int(record["row"]) for record in unshuffled]


def test_mind_dataset_deals_each_row_to_one_rank(mindrecord, corpus):
    ranks = [mind_rows(mindrecord, shuffle=True, num_shards=3, shard_id=rank) for rank in range(3)]
    assert in_row_order(record for records in ranks for record in records) == corpus[1]["train"]


def test_pk_sampler_draws_from_our_file_as_from_mindspores_own(tmp_path):
    """MindSpore 2.7 and 2.10 count the classes, but then repeat one row. They do so on their own files too."""
    rows = [(row % 3, f"w{row}", "") for row in range(60)]
    run_compile(tmp_path / "out", write_csv(tmp_path / "a.csv", rows), "--format", "mindrecord")
    writer = FileWriter(str(tmp_path / "theirs"))
    writer.add_schema({"label": {"type": "int32"}, "row": {"type": "int64"}})
    writer.add_index(["label"])
    writer.write_raw_data([{"label": label, "row": row} for row, (label, *_) in enumerate(rows)])
    writer.commit()
    ours, theirs = (
        [(int(it["label"]), int(it["row"])) for it in mind_rows(str(file), sampler=PKSampler(4))]
        for file in (*tmp_path.glob("out/data/*/*/*.mindrecord"), tmp_path / "theirs")
    )
    assert ours == theirs and len(ours) == 12


def test_the_index_finds_the_rows_of_each_class(mindrecord):
    largest = max(mindrecord, key=os.path.getsize)
    by_class, page = collections.defaultdict(list), MindPage(largest)
    for record in mind_rows(largest, shuffle=False):
        by_class[int(record["label"])].append(int(record["row"]))
    page.category_field = "label"
    for label, rows in by_class.items():
        assert [record["row"] for record in page.read_at_page_by_name(str(label), 0, 100)] == rows
    # Asked for nothing but index fields, MindSpore reads them from the index.
    indexed, stored = (mind_rows(mindrecord, columns_list=it, shuffle=False) for it in (["label"], None))
    assert [int(record["label"]) for record in indexed] == [int(record["label"]) for record in stored]


def test_file_reader_opens_each_shard_by_name(mindrecord, corpus):
    records = []
    for path in mindrecord:
        reader = FileReader(path)
        records.extend(reader.get_next())
        reader.close()
    assert in_row_order(records) == corpus[1]["train"]


def test_mindrecord_holds_long_documents_and_names_one_too_long(tmp_path):
    def compile_words(count, status):
        source = write_csv(tmp_path / f"{count}.csv", [(0, "w1é", ""), (1, "w1é " * count, "")])
        return run_compile(
            tmp_path / str(count), source, "--format", "mindrecord", "--buckets", "none", status=status
        )

    compile_words(240_000, status=0)
    files = [str(path) for path in (tmp_path / "240000").rglob("*.mindrecord")]
    assert mind_rows(files, shuffle=False)[1]["input_ids"].tolist() == [IDS["w1é"]] * 240_000

    refused = compile_words(300_000, status=1)
    assert "row 1 of source 0" in refused.stderr and "--max-tokens" in refused.stderr
