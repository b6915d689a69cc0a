"""The nearest job in other tools: peers.py polars|duckdb|sklearn INPUT.csv

INPUT has no header: a label, then any number of texts. Each peer removes tags, finds tokens with one
pattern, hashes tokens and pairs of them into ten million ids, and writes Parquet into the current folder.
None decodes entities, follows spaCy's rules, tags sentences or pads, so each does less than Shardwright.
"""

import csv
import gzip
import itertools
import multiprocessing
import re
import sys
from typing import TextIO

IDS = 10_000_000
MARKUP = "<[^>]+>"
TOKEN = r"\w+|[^\w\s]"


def open_text(source: str) -> TextIO:
    csv.field_size_limit(2**30)
    if source.endswith(".gz"):
        return gzip.open(source, "rt", encoding="utf-8", newline="")
    return open(source, encoding="utf-8", newline="")


def text_columns(source: str) -> list[str]:
    with open_text(source) as file:
        return [f"text{number}" for number in range(1, len(next(csv.reader(file))))]


def with_polars(source: str) -> None:
    """Streams, and hashes each token once: pairs are mixed from the tokens' hashes."""
    import polars as pl

    texts = text_columns(source)
    schema = pl.Schema({"label": pl.Int32, **dict.fromkeys(texts, pl.String)})
    text = pl.concat_str(texts, separator=" ", ignore_nulls=True) if len(texts) > 1 else pl.col(texts[0])
    tokens = text.str.replace_all(MARKUP, " ").str.extract_all(TOKEN)
    table = pl.scan_csv(source, has_header=False, schema=schema)
    table = table.select("label", tokens=tokens.list.eval(pl.element().hash()))

    def as_ids(hashes: pl.Expr) -> pl.Expr:
        return pl.col("tokens").list.eval((hashes % IDS + 1).cast(pl.Int32))

    pairs = as_ids(pl.element() * 1_000_003 + pl.element().shift(-1)).list.drop_nulls()
    table = table.select("label", ids=pl.concat_list(as_ids(pl.element()), pairs))
    table = table.with_columns(bucket=pl.col("ids").list.len().clip(1).log(2).ceil().cast(pl.Int32))
    table.sink_parquet(pl.PartitionBy("out", key="bucket"), mkdir=True, compression="snappy")


def with_duckdb(source: str) -> None:
    """One query, free to write rows in any order."""
    import duckdb

    texts = text_columns(source)
    columns = ", ".join(["label: 'int'", *(f"{name}: 'varchar'" for name in texts)])
    text = f"regexp_replace(concat_ws(' ', {', '.join(texts)}), '{MARKUP}', ' ', 'g')"
    duckdb.execute("set preserve_insertion_order = false")
    duckdb.execute(
        f"""
        copy (
            select label, ids, ceil(log2(len(ids) + 1))::int as bucket from (
                select label, [(one % {IDS} + 1)::int for one in tokens]
                    || [(hash(two[1], two[2]) % {IDS} + 1)::int for two in list_zip(tokens, tokens[2:], true)]
                    as ids
                from (
                    select label, [hash(token) for token in regexp_extract_all({text}, '{TOKEN}')] as tokens
                    from read_csv(?, header = false, columns = {{{columns}}})
                )
            )
        ) to 'out' (format parquet, partition_by (bucket))
        """,
        [source],
    )


def hash_chunk(numbered: tuple[int, list[list[str]]]) -> None:
    import pyarrow
    import pyarrow.parquet
    from sklearn.feature_extraction.text import HashingVectorizer

    number, rows = numbered
    hasher = HashingVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), n_features=IDS)
    hasher.set_params(lowercase=False, norm=None, alternate_sign=False)
    counts = hasher.transform([re.sub(MARKUP, " ", " ".join(row[1:])) for row in rows])
    columns = {
        "label": [int(row[0]) for row in rows],
        "ids": pyarrow.ListArray.from_arrays(counts.indptr, counts.indices),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), f"{number}.parquet")


def with_sklearn(source: str) -> None:
    """A process for each core."""
    with open_text(source) as file, multiprocessing.Pool() as pool:
        rows = csv.reader(file)
        chunks = iter(lambda: list(itertools.islice(rows, 2500)), [])
        for _ in pool.imap_unordered(hash_chunk, enumerate(chunks)):
            pass


PEERS = {"polars": with_polars, "duckdb": with_duckdb, "sklearn": with_sklearn}

if __name__ == "__main__":
    PEERS[sys.argv[1]](sys.argv[2])
