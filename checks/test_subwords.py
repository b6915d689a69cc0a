"""Subword ids against Python's tokenizers. The models come from the Hugging Face Hub."""

import functools
import itertools
import json
import os
import re

import pyarrow.parquet as pq
import pytest
from common import run_program
from tokenizers import Tokenizer

PAD_IDS = {
    "google-bert/bert-base-uncased": 0,
    "google-bert/bert-base-multilingual-cased": 0,
    "sentence-transformers/all-mpnet-base-v2": 1,
    "openai-community/openai-gpt": None,
    "openai-community/gpt2": None,
    "FacebookAI/roberta-base": 1,
    "openai/whisper-tiny": 50257,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 2,
    "HuggingFaceTB/SmolLM3-3B": 128012,
    "allenai/OLMo-2-0425-1B-Instruct": 100277,
    "FacebookAI/xlm-roberta-base": 1,
    "google-t5/t5-small": 0,
    "cross-encoder/nli-deberta-v3-xsmall": 0,
}
# One of each algorithm.
FEW = ["google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"]
ODD_TEXTS = [
    "a [SEP] b <mask> c<|endoftext|></s>",
    "  two  spaces\tand\nlines ",
    "ﬁ ① e\u0301 İ 👩‍👩‍👧 \u200b",
]


@pytest.fixture(scope="module")
def texts(corpus_rows):
    found = list(ODD_TEXTS)
    for name, step in [("imdb_test.csv.gz", 50), ("udhr.csv.gz", 10)]:
        found += [row[-1] for row in corpus_rows(name) if row[-1].strip()][::step]
    return found


@functools.cache
def python_tokenizer(model):
    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def compile_records(folder, records, model, *flags):
    path = folder / "train.jsonl"
    path.write_text("".join(json.dumps({**record, "label": 0}) + "\n" for record in records))
    options = ["--text", "text", "--clean", "none", "--tokenizer", f"hf:{model}", *flags]
    done = run_program("compile", path, "--out", folder / "out", *options)
    rows = pq.read_table(folder / "out/data").sort_by("row").to_pylist()
    assert len(rows) == len(records)
    return rows, done.stdout + done.stderr


@pytest.mark.parametrize("model", PAD_IDS)
def test_ids_and_padding(texts, tmp_path, model):
    rows, _ = compile_records(tmp_path, [{"text": text} for text in texts], model)
    for row, text, theirs in zip(rows, texts, python_tokenizer(model).encode_batch(texts), strict=True):
        assert row["input_ids"][: row["length"]] == theirs.ids, text
    padding = {id for row in rows for id in row["input_ids"][row["length"] :]}
    assert padding == {PAD_IDS[model] or 0}


@pytest.mark.parametrize("model", PAD_IDS)
def test_cut_pairs(texts, tmp_path, model):
    pairs = list(itertools.pairwise(texts[::5]))
    records = [{"text": first, "second": second} for first, second in pairs]
    rows, _ = compile_records(tmp_path, records, model, "--pair", "second", "--max-tokens", "96")
    cutting = Tokenizer.from_str(python_tokenizer(model).to_str())
    cutting.enable_truncation(96)
    for row, pair in zip(rows, pairs, strict=True):
        theirs = cutting.encode(*pair)
        assert row["input_ids"][: row["length"]] == list(theirs.ids), pair
        assert row["token_type_ids"][: row["length"]] == list(theirs.type_ids), pair


@pytest.mark.parametrize("model", [*FEW, "cross-encoder/nli-deberta-v3-xsmall", "FacebookAI/roberta-base"])
def test_entities_cover_the_pieces_at_pythons_offsets(texts, tmp_path, run, model):
    records = []
    for text in texts[::10]:
        if words := [word.span() for word in re.finditer(r"(?<= )[^\W\d_]+(?= )", text)]:
            records.append({"text": text, "entities": [[*words[-1], "LAST"]]})
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    flags = ["--preset", "ner", "--tokenizer", f"hf:{model}", "--label-pieces", "all", "--pad", "none"]
    run("compile", "a.jsonl", "--out", "out", *flags)
    rows = pq.read_table(tmp_path / "out/data").sort_by("row").to_pylist()
    assert len(rows) > 200
    for row, record in zip(rows, records, strict=True):
        theirs, (start, end, _) = python_tokenizer(model).encode(record["text"]), record["entities"][0]
        assert row["input_ids"] == theirs.ids
        for tag, (first, last) in zip(row["ner"], theirs.offsets, strict=True):
            # A piece that is only a space belongs to no word.
            if record["text"][first:last].strip():
                assert (tag > 0) == (first < end and start < last), record


@pytest.mark.parametrize("model", [*FEW, "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B"])
def test_transformers_loads_the_saved_tokenizer(tmp_path, run, model):
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from transformers import AutoTokenizer

    [row], _ = compile_records(tmp_path, [{"text": "Two words."}], model)
    saved, original = (AutoTokenizer.from_pretrained(name) for name in (tmp_path / "out/_meta", model))
    assert saved("Two words.").input_ids == row["input_ids"][: row["length"]]
    assert type(saved) is type(original)
    for setting in ["special_tokens_map", "chat_template", "model_max_length", "pad_token_id"]:
        assert getattr(saved, setting) == getattr(original, setting)
    record = json.loads((tmp_path / "out/_meta/manifest.json").read_text())["tokenizers"][f"hf:{model}"]
    assert record["commit"] == get_hf_file_metadata(hf_hub_url(model, "tokenizer.json")).commit_hash

    run("compile", "train.jsonl", "--text", "text", "--tokenizer", "out/_meta", "--out", "again")
    assert pq.read_table(tmp_path / "again/data")["input_ids"].to_pylist() == [row["input_ids"]]


def test_long_rows_are_reported_and_the_dataset_encodes_alone(tmp_path):
    model = "google-bert/bert-base-uncased"
    _, summary = compile_records(tmp_path, [{"text": "word " * 600}], model)
    assert "512" in summary
    alone = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "SHARDWRIGHT_CACHE": str(tmp_path)}
    line = run_program("encode", tmp_path / "out", input="Unseen text!\n", env={**os.environ, **alone}).stdout
    assert json.loads(line)["input_ids"] == list(python_tokenizer(model).encode("Unseen text!").ids)
