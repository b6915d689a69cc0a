"""Hashed ids and holdouts against scikit-learn."""

import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction import FeatureHasher
from sklearn.utils import murmurhash3_32

TEXTS = [
    "It's a 5\" disk. Isn't it? <p> costs $3.50!",
    "Füße, Москва и 中文 👍🏽",
    *(" ".join("é" * size + "x" * more for more in range(1, 9)) for size in range(20)),
]


def column(folder, name="input_ids"):
    return pq.read_table(folder).sort_by("row")[name].to_pylist()


@pytest.mark.parametrize("slots", [1, 1000, 10_000_000, 2**31 - 1])
def test_ids_are_feature_hashers_columns_plus_one(run, save_csv, tmp_path, slots):
    job = ["compile", save_csv("a.csv", [(0, text) for text in TEXTS]), "--ngrams", 3, "--pad", "none"]
    run(*job, "--out", "words")
    run(*job, "--out", "hashed", "--hash", slots)
    entries = pq.read_table(tmp_path / "words/_meta/vocab/input_ids.parquet")["token"].to_pylist()
    theirs = FeatureHasher(slots, input_type="string").transform([entry] for entry in entries).indices
    expected = [[int(theirs[id]) + 1 for id in row] for row in column(tmp_path / "words/data")]
    assert column(tmp_path / "hashed/data") == expected


def test_a_holdout_follows_the_documented_hash(run, save_csv, tmp_path):
    source = save_csv("a.csv", [(0, "A title", text) for text in TEXTS])
    run("compile", source, "--holdout", "dev=40%", "--out", "out")
    shares = [murmurhash3_32(f"A title\n{text}", positive=True) / 2**32 for text in TEXTS]
    held = [row for row, share in enumerate(shares) if share < 0.4]
    assert held and column(tmp_path / "out/data/split=dev", "row") == held
