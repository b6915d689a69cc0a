"""Pretrained vectors against torchtext's loader, gensim and NumPy."""

import functools
import http.server
import json
import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from common import run_program
from loopback import LoopbackServer

SPECIALS = 2
TORCH_PYTHON = os.environ.get("TORCH_PYTHON", sys.executable)


@pytest.fixture(scope="module")
def torchtext(data):
    if subprocess.run(
        [TORCH_PYTHON, "-c", "import torch, tqdm"], check=False, capture_output=True
    ).returncode:
        pytest.skip("PyTorch is not installed; set TORCH_PYTHON to an interpreter that has it")
    runner = Path(__file__).with_name("torchtext_reference.py")
    return [TORCH_PYTHON, runner, data.parent / "reference/torchtext_vectors.py"]


@pytest.fixture(scope="module")
def news(corpus_rows):
    return [description for _, _, description in corpus_rows("ag_news_test.csv", 2000)]


def compile_texts(folder, splits, *flags, env=None):
    inputs = []
    for split, texts in splits.items():
        path = folder / f"{split}.jsonl"
        path.write_text("".join(json.dumps({"text": text, "label": 0}) + "\n" for text in texts))
        inputs.append(f"{split}={path}")
    plain = ["--clean", "none", "--tokenizer", "whitespace", "--buckets", "none", "--overwrite"]
    done = run_program(
        "compile", *inputs, "--out", folder / "out", *plain, *flags, env={**os.environ, **(env or {})}
    )
    tokens = pq.read_table(folder / "out/_meta/vocab/input_ids.parquet").sort_by("id")["token"].to_pylist()
    embeddings = np.load(folder / "out/_meta/embeddings.npy")
    assert embeddings.dtype == np.float32 and len(embeddings) == len(tokens)
    assert not embeddings[0].any()
    return tokens[SPECIALS:], embeddings[SPECIALS:], done.stdout + done.stderr


def words_of(path):
    return [line.split(b" ")[0].decode(errors="replace") for line in path.read_bytes().split(b"\n") if line]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("glove_6B_50d_head.txt", ["--vectors-lowercase-backup"]),
        ("glove_840B_300d_head.txt", []),
        ("wiki_en_head.vec", []),
        ("lee_fasttext.vec", ["--max-vectors", "500"]),
        ("not_all_utf8.vec", []),
        ("char_n_gram_20.txt", []),
        ("char_n_gram_20.txt", ["--vectors-lowercase-backup"]),
    ],
)
def test_vectors_equal_torchtext(data, news, torchtext, tmp_path, name, flags):
    source = data / "vectors" / name
    texts = [*news, " ".join(words_of(source))]
    tokens, ours, _ = compile_texts(tmp_path, {"train": texts}, "--vectors", source, *flags)
    (tmp_path / "tokens.json").write_text(json.dumps(tokens))
    kind = ["--char-ngrams"] if name.startswith("char") else []
    job = [source, tmp_path / "tokens.json", tmp_path / "theirs.npy", *flags, *kind]
    subprocess.run([*torchtext, *job], check=True, capture_output=True)
    assert ours.any()
    np.testing.assert_array_equal(ours, np.load(tmp_path / "theirs.npy"))


def test_word2vec_binary_equals_gensim(data, news, tmp_path):
    source = data / "vectors/word2vec_binary.bin"
    theirs = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(source, binary=True)
    tokens, ours, _ = compile_texts(tmp_path, {"train": [*news, *theirs.index_to_key]}, "--vectors", source)
    known, zeros = dict(zip(theirs.index_to_key, theirs.vectors, strict=True)), np.zeros(theirs.vector_size)
    np.testing.assert_array_equal(ours, [known.get(token, zeros) for token in tokens])


def test_extended_ids_equal_the_reference_index(data, news, reference_functions, tmp_path):
    quiet = functools.partial(pytest.importorskip("tqdm").tqdm, disable=True)
    [index] = reference_functions("indexing_and_batching.py", ["index"], tqdm=quiet)
    source = data / "vectors/lee_fasttext.vec"
    splits = {"train": news[:300], "test": news[300:900]}
    base, _, _ = compile_texts(tmp_path, splits, "--vectors", source, "--min-count", "3")
    flags = ["--vectors", source, "--min-count", "3", "--extend-from-vectors"]
    extended, _, _ = compile_texts(tmp_path, splits, *flags)

    vocabulary = {token: id for id, token in enumerate([object(), object(), *base])}
    known, added = set(words_of(source)[1:]), {}
    for split, texts in splits.items():
        theirs = index(texts, vocabulary, known, str.split, 1, added)
        ours = pq.read_table(tmp_path / f"out/data/split={split}").sort_by("row")["input_ids"].to_pylist()
        assert ours == theirs
    assert added and extended == [*base, *added]


@pytest.mark.parametrize(
    ("name", "warning"), [("wiki_en_head.vec", "says 2519370 vectors"), ("not_all_utf8.vec", "not UTF-8")]
)
def test_flawed_files_give_a_warning(data, news, tmp_path, name, warning):
    assert warning in compile_texts(tmp_path, {"train": news[:9]}, "--vectors", data / "vectors" / name)[2]


@pytest.fixture
def mirror(tmp_path):
    """Serves tmp_path/site on loopback. Yields its address, and its self-signed certificate."""
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with LoopbackServer(handler) as server:
        certificate = server.secure(tmp_path)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.url, certificate
        server.shutdown()


def test_an_alias_is_downloaded_once_over_verified_tls(tmp_path, mirror):
    with zipfile.ZipFile(tmp_path / "site/glove.6B.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("glove.6B.50d.txt", "cat 1 2\n")
        archive.writestr("glove.6B.100d.txt", "cat 3 4 5\n")
    url, certificate = mirror
    env = {"SHARDWRIGHT_VECTORS_MIRROR": url, "SHARDWRIGHT_CACHE": str(tmp_path / "cache")}

    def cat(alias):
        return compile_texts(tmp_path, {"train": ["cat"]}, "--vectors", alias, env=env)[1].tolist()

    with pytest.raises(AssertionError, match="invalid peer certificate"):
        cat("glove.6B.50d")
    env["SSL_CERT_FILE"] = str(certificate)
    assert cat("glove.6B.50d") == [[1, 2]]
    (tmp_path / "site/glove.6B.zip").unlink()
    assert cat("glove.6B.100d") == [[3, 4, 5]]
