"""Ids, pad lengths and padded rows against the PyTorch indexing utilities and Stanza's vocabularies."""

import collections
import functools
import runpy

import numpy as np
import pyarrow.parquet as pq
import pytest
from tqdm import tqdm

PLAIN = ["--clean", "none", "--no-sentence-tags", "--ngrams", "1"]
STANZA = ["--specials", "<PAD>,<UNK>,<EMPTY>,<ROOT>", "--buckets", "none"]


@pytest.fixture(scope="module")
def stanza(data):
    return runpy.run_path(data.parent / "reference/stanza_vocab.py")


@pytest.fixture
def splits(corpus_rows, save_csv):
    """English to train on, and a test split in which many scripts follow."""
    news = [row[-1] for row in corpus_rows("ag_news_test.csv", 900)]
    world = [row[-1] for row in corpus_rows("udhr.csv.gz", step=150) if row[-1].split()]
    texts = {"train": news[:600], "test": news[600:] + world}
    for split, rows in texts.items():
        save_csv(f"{split}.csv", [(0, text) for text in rows])
    return texts


def ids(folder, split):
    return pq.read_table(folder / f"data/split={split}").sort_by("row")["input_ids"].to_pylist()


def entries(folder):
    return pq.read_table(folder / "_meta/vocab/input_ids.parquet")["token"].to_pylist()


def test_left_padded_rows_equal_index_and_pad(reference_functions, splits, run, tmp_path):
    index, define_pad_length, pad = reference_functions(
        "indexing_and_batching.py",
        ["index", "define_pad_length", "pad"],
        np=np,
        tqdm=functools.partial(tqdm, disable=True),
    )
    flags = ["--tokenizer", "whitespace", "--buckets", "mean+std", "--pad", "left", "--min-count", "2"]
    run("compile", "train.csv", "test=test.csv", *PLAIN, *flags, "--out", "out")
    vocabulary = {word: id for id, word in enumerate(entries(tmp_path / "out"))}
    theirs = {split: index(texts, vocabulary, set(), str.split, 1, {}) for split, texts in splits.items()}
    length = define_pad_length(theirs["train"])
    for split, rows in theirs.items():
        assert ids(tmp_path / "out", split) == pad(rows, 0, length)


def test_words_equal_a_stanza_vocabulary(stanza, splits, run, tmp_path):
    class Words(stanza["BaseVocab"]):
        def build_vocab(self):
            counts = collections.Counter(self.normalize_unit(word) for text in self.data for word in text)
            kept = [word for word, count in counts.most_common() if count >= self.cutoff]
            self._id2unit = stanza["VOCAB_PREFIX"] + kept
            self._unit2id = {word: id for id, word in enumerate(self._id2unit)}

    flags = ["--tokenizer", "whitespace", "--vocab-order", "frequency", "--min-count", "3", "--lowercase"]
    run("compile", "train.csv", "test=test.csv", *PLAIN, *STANZA, *flags, "--out", "out")
    theirs = Words([text.split() for text in splits["train"]], cutoff=3, lower=True)
    assert entries(tmp_path / "out") == theirs.unmap(range(len(theirs)))
    for split, texts in splits.items():
        assert ids(tmp_path / "out", split) == [theirs.map(text.split()) for text in texts]


@pytest.mark.parametrize("cutoff", [0, 20])
def test_characters_and_their_delta_equal_stanzas(stanza, splits, run, tmp_path, cutoff):
    flags = ["--tokenizer", "chars", "--vocab-order", "stanza-chars", "--min-count", cutoff]
    run("compile", "train.csv", *PLAIN, *STANZA, *flags, "--out", "base")
    run("compile", "test.csv", "--extend-vocab", "base", "--buckets", "none", "--out", "delta")
    base = stanza["CharVocab"]([[[word] for word in text.split()] for text in splits["train"]], cutoff=cutoff)
    delta = stanza["DeltaVocab"]([text.split() for text in splits["test"]], base)
    assert len(delta) > len(base)
    for folder, theirs, texts in [("base", base, splits["train"]), ("delta", delta, splits["test"])]:
        assert entries(tmp_path / folder) == theirs.unmap(range(len(theirs)))
        assert ids(tmp_path / folder, "train") == [theirs.map("".join(text.split())) for text in texts]
