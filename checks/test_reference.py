"""`mindspore-fasttext` against the script it stands in for, read back through stock MindSpore.

REFERENCE_CHECK_FULL=1 compares whole corpora instead of one mixed slice.
"""

import os
import subprocess
import sys

import pytest

PYTHONS = {"2.3": os.environ.get("SPACY2_PYTHON"), "3.8": sys.executable}
LONG = "--bucket [64,128,467,8192] --test_bucket [467,8192]"
NEWS = "ag_news_test.csv"
# Where each corpus stops, and the step through it for the mixed slice.
CORPORA = {
    NEWS: (None, 50),
    "imdb_train.csv.gz": (5000, 125),
    "reuters.csv.gz": (None, 400),
    "udhr.csv.gz": (None, 200),
    "dbpedia_sample.csv": (None, 10),
    "yelp_polarity_sample.csv": (None, 10),
    "yahoo_sample.csv": (None, 1),
}
QUIRKS = [
    ["1", ""],
    ["2", "PAD UNK", ""],
    [" 1 ", "a\\b  c", "", "<any thing>&#3;d"],
    ["1", "", " great:) )"],
]

if os.environ.get("REFERENCE_CHECK_FULL"):
    JOBS = [(name, LONG) for name in CORPORA]
    JOBS += [(NEWS, flags) for flags in ["", "--is_hashed True", "--ngram 1", "--ngram 3"]]
    CASES = [(version, *job) for version in PYTHONS for job in JOBS]
else:
    CASES = [("2.3", "mixed", LONG), ("3.8", "mixed", LONG), ("2.3", "mixed", "--is_hashed True --ngram 3")]


@pytest.fixture(scope="module")
def mixed(corpus_rows):
    return QUIRKS + [row for name, cut in CORPORA.items() for row in corpus_rows(name, *cut)]


@pytest.mark.parametrize(("version", "corpus", "flags"), CASES)
def test_rows_equal_the_scripts(data, corpus_rows, mixed, save_csv, run, tmp_path, version, corpus, flags):
    if not PYTHONS[version]:
        pytest.skip("SPACY2_PYTHON is not set")
    rows = mixed if corpus == "mixed" else corpus_rows(corpus, CORPORA[corpus][0])
    train = save_csv("train.csv", [row for at, row in enumerate(rows) if at % 5 != 4])
    test = save_csv("test.csv", rows[4::5])
    arguments = ["--train_file", train, "--test_file", test, "--class_num", "400", *flags.split()]
    tools, expected = data.parent / "tools", tmp_path / "expected"
    expected.mkdir()
    script = [PYTHONS[version], tools / "run_reference.py", "--jsonl", *arguments]
    subprocess.run(script, cwd=expected, check=True)
    run("mindspore-fasttext", *arguments, "--spacy", version)
    assert {path.stem for path in tmp_path.glob("*.mindrecord")} == {path.stem for path in expected.iterdir()}
    subprocess.run([sys.executable, tools / "compare_shards.py", expected, tmp_path], check=True)
