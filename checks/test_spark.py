"""What real PySpark writes, against the same rows in a clean file. It needs Java 17 or later."""

import itertools
import json
import random

import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.long

AWKWARD = [
    'It says "steel" but is plastic',
    '"Quoted" at the start, and at the "end"',
    "Good, cheap",
    "Two\nlines",
    "Windows\r\nline end",
    "a\ttab; and | more",
    r"C:\temp\new",
    r"a \"mix\", with a comma",
    "ends, with a backslash\\",
    "bare\\",
    r"two \\ of them",
    r"two \\ of them, quoted",
    "# not a comment",
    "null",
    "Café 你好 😀\u2028end",
]
LABELS = ["pos", "neg", "so/so", "a=b c", "100%"]


@pytest.fixture(scope="module")
def records():
    """The first two and the last have no title, and their parts of JSON then lack the key."""
    pieces, draw = ["\\", '"', ",", "\n", "a", " b", "'"], random.Random(1)
    texts = AWKWARD + ["x" + "".join(draw.choices(pieces, k=6)) for _ in range(200)]
    titled = range(2, len(texts) - 1)
    return [
        {
            "id": at,
            "title": f"Title {at}" if at in titled else None,
            "body": text.strip(),
            "label": LABELS[at % 5],
        }
        for at, text in enumerate(texts)
    ]


@pytest.fixture(scope="module")
def frame(spark, records, tmp_path_factory):
    """Partitions of no row, one row and many. Spark writes a file for the first even though it is empty."""
    path = tmp_path_factory.mktemp("source") / "records.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    whole = spark.read.schema("id long, title string, body string, label string").json(str(path))
    edges = [0, 0, 2, *range(3, len(AWKWARD)), len(records) - 1, len(records) - 1, len(records)]
    parts = [whole.where(whole.id.isin(-1, *range(start, end))) for start, end in itertools.pairwise(edges)]
    for part in parts[1:]:
        parts[0] = parts[0].union(part)
    return parts[0]


def compiled_rows(run, folder, source, *flags):
    """Each row's exact text, class and length, by its id."""
    out = folder / f"{source}.out"
    columns = ["--text", "title,body", "--keep", "body", "--feature", "id:int"]
    run("compile", source, "--out", out, "--strict", "--tokenizer", "whitespace", *columns, *flags)
    manifest = json.loads((out / "_meta/manifest.json").read_text())
    rows = pq.read_table(out / "data").to_pylist()
    names = manifest["classes"]["label"]
    return sorted((row["id"], row["body"], names[row["label"]], row["length"]) for row in rows), manifest


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_spark_folders_give_the_rows_of_the_clean_file(run, tmp_path, frame, records, kind):
    (tmp_path / "clean.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    clean, _ = compiled_rows(run, tmp_path, "clean.jsonl")
    assert [row[:3] for row in clean] == [(it["id"], it["body"], it["label"]) for it in records]

    writer = {
        "csv": frame.write.option("header", True),
        "json": frame.write,
        "parquet": frame.write.partitionBy("label"),
    }
    writer[kind].format(kind).save(str(tmp_path / "spark"))
    rows, manifest = compiled_rows(run, tmp_path, "spark", *(["--escape", "\\"] if kind == "csv" else []))
    assert rows == clean
    assert kind == "parquet" or manifest["sources"][0]["layout"]["empty"]
