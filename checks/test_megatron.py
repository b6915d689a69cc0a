"""`--format megatron` against Megatron's own builder and readers, and against datatrove's files."""

import json
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder
from megatron.core.datasets.utils import get_blend_from_list
from tokenizers import Tokenizer

GPT2 = "openai-community/gpt2"
EOS = 50256


@pytest.fixture
def texts(corpus_rows, tmp_path):
    texts = [row[1] for row in corpus_rows("imdb_test.csv.gz", 200)]
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return texts


def compile_texts(run, folder, model, *flags):
    """Returns the summary, and what a shell makes of the `--data-path` in it."""
    job = ["--preset", "pretrain", "--tokenizer", f"hf:{model}", "--format", "megatron", "--out", "out"]
    summary = run("compile", "texts.jsonl", *job, *flags)
    paths = re.search("--data-path (.*)", summary)[1]
    return summary, subprocess.check_output(["sh", "-c", f"echo {paths}"], cwd=folder, text=True).split()


@pytest.mark.parametrize(
    ("model", "eos", "dtype"),
    [(GPT2, EOS, np.uint16), ("allenai/OLMo-2-0425-1B-Instruct", 100257, np.int32)],
)
def test_files_equal_the_builders_and_read_back(run, texts, tmp_path, model, eos, dtype):
    summary, prefixes = compile_texts(run, tmp_path, model, "--shard-size", "40KB")
    assert len(prefixes) > 2
    tokenizer = Tokenizer.from_file(str(tmp_path / "out/_meta/tokenizer.json"))
    assert DType.optimal_dtype(tokenizer.get_vocab_size()) == dtype
    assert f"dtype=np.{dtype.__name__}" in summary
    rows = []
    for prefix in (tmp_path / prefix for prefix in prefixes):
        own = pq.read_table(tmp_path / f"out/_meta/documents/{prefix.name}.parquet")["row"].to_pylist()
        documents = [[*tokenizer.encode(texts[row]).ids, eos] for row in own]
        builder = IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), dtype=dtype)
        for ids in documents:
            builder.add_document(torch.tensor(ids), [len(ids)])
        builder.finalize(str(tmp_path / "theirs.idx"))
        for ending in (".bin", ".idx"):
            assert prefix.with_suffix(ending).read_bytes() == (tmp_path / f"theirs{ending}").read_bytes()
        indexed = IndexedDataset(str(prefix))
        assert [indexed[at].tolist() for at in range(len(indexed))] == documents
        # As nanoGPT reads it.
        flat = np.memmap(prefix.with_suffix(".bin"), dtype=dtype, mode="r")
        assert np.array_equal(flat, np.concatenate(documents))
        rows += own
    assert rows == list(range(len(texts)))


@pytest.fixture
def one_rank(tmp_path, monkeypatch):
    """Megatron blends shards only within a process group."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/meeting", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def test_gpt_dataset_draws_samples_from_the_printed_path(run, texts, tmp_path, monkeypatch, one_rank):
    _, prefixes = compile_texts(run, tmp_path, GPT2, "--shard-size", "80KB")
    assert len(prefixes) > 1
    monkeypatch.chdir(tmp_path)
    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=128,
        blend=get_blend_from_list(prefixes),
        split="1,0,0",
        path_to_cache="cache",
        tokenizer=SimpleNamespace(vocab_size=EOS + 1, eod=EOS, unique_identifiers={}),
        reset_position_ids=True,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
    )
    samples, *_ = BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()
    tokenizer = Tokenizer.from_file("out/_meta/tokenizer.json")
    documents = [tokenizer.encode(text).ids for text in texts]
    ids = sum(len(document) + 1 for document in documents)
    assert ids // 128 - len(prefixes) <= len(samples) <= ids // 128

    def spelled(ids):
        return "".join(map(chr, ids))

    corpus = "".join(spelled([EOS, *document, EOS]) for document in documents)
    for sample in (samples[at] for at in range(len(samples))):
        assert torch.equal(sample["tokens"][1:], sample["labels"][:-1])
        # Megatron shuffles documents, so each is looked for with the EOS on either side that the sample has.
        parts = spelled(sample["tokens"].tolist()).replace(chr(EOS), f"{chr(EOS)}\U0010ffff{chr(EOS)}")
        assert all(part in corpus for part in parts.split("\U0010ffff"))
    run("verify", "out")


def test_files_equal_datatroves(run, texts, tmp_path):
    from datatrove.data import Document
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer

    _, [prefix] = compile_texts(run, tmp_path, GPT2)
    tokenizer = str(tmp_path / "out/_meta/tokenizer.json")
    writer = MegatronDocumentTokenizer(str(tmp_path / "theirs"), tokenizer_name_or_path=tokenizer)
    writer.run(Document(text, str(row)) for row, text in enumerate(texts))
    for ending in (".bin", ".idx"):
        theirs = tmp_path / f"theirs/00000_tokens{ending}"
        assert (tmp_path / (prefix + ending)).read_bytes() == theirs.read_bytes()
