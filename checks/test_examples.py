"""The Python examples, run as their docstrings say. Those that need PyTorch or MindSpore skip without it.

test_manual.py runs those that a guide uses, as the guide says.
"""

import importlib.util
import itertools
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import shardwright as sw

EXAMPLES = Path(__file__).parents[1] / "examples"
TRAIN, TEST = EXAMPLES / "reviews_train.csv", EXAMPLES / "reviews_test.csv"
TOPICS = {"pets": ["cat", "dog"], "food": ["rice", "soup"], "music": ["drum", "song"]}


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"{module} is not installed")


def run(example, *arguments):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    command = [sys.executable, EXAMPLES / example, *map(str, arguments)]
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=environment, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def score(output):
    return float(re.search(r"^test \w+: ([\d.]+)%$", output, re.MULTILINE)[1])


def write_topics(path, rows, most_topics, which_word=None):
    chance = random.Random(rows)
    lines = ["text,label"]
    for _ in range(rows):
        topics = chance.sample(sorted(TOPICS), chance.randint(1, most_topics))
        words = [TOPICS[topic][chance.randrange(2) if which_word is None else which_word] for topic in topics]
        lines.append(f'the {" and the ".join(words)},"{",".join(topics)}"')
    path.write_text("\n".join(lines))
    return path


@needs("torch")
def test_classifier_predicts_class_names_for_raw_text(tmp_path):
    texts = ["Warm socks. Thick, soft and very warm.", "Noisy fan. It rattles at night. I sent it back"]
    output = run("classify.py", TRAIN, TEST, tmp_path / "out", "--epochs", 20, "--predict", *texts)
    assert f"parameters: {sw.open(tmp_path / 'out').num_ids() * 10 + 22:,}" in output
    assert output.splitlines()[-2:] == [f"positive: {texts[0]}", f"negative: {texts[1]}"]


@needs("torch")
def test_classifier_learns_several_labels_a_row(tmp_path):
    files = write_topics(tmp_path / "a.csv", 2000, 2), write_topics(tmp_path / "b.csv", 200, 2)
    flags = ["--multi-label", "--rate", 0.05, "--epochs", 5, "--predict", "the dog and the soup"]
    output = run("classify.py", *files, tmp_path / "out", *flags)
    assert score(output) > 98
    assert sorted(output.splitlines()[-1].split(":")[0].split(", ")) == ["food", "pets"]


@needs("torch")
@pytest.mark.long
def test_classifier_reaches_89_percent_on_imdb(tmp_path, data):
    files = [data / "corpora" / f"imdb_{half}.csv.gz" for half in ("train", "test")]
    assert score(run("classify.py", *files, tmp_path / "out")) >= 89


@needs("torch")
def test_pretrained_vectors_classify_words_that_training_never_saw(tmp_path):
    vectors = tmp_path / "vectors.txt"
    directions = zip(TOPICS.values(), ["1 0 0", "0 1 0", "0 0 1"], strict=True)
    vectors.write_text("".join(f"{word} {vector}\n" for words, vector in directions for word in words))
    files = write_topics(tmp_path / "a.csv", 1000, 1, 0), write_topics(tmp_path / "b.csv", 100, 1, 1)
    output = run("pretrained.py", *files, tmp_path / "out", vectors)
    assert "embeddings: 9 x 3" in output
    assert score(output) == 100


@needs("torch")
def test_two_processes_finish_epochs_on_uneven_buckets(tmp_path):
    lengths = [2] * 5 + [10] * 1 + [40] * 10
    (tmp_path / "a.csv").write_text("".join(f"{row % 2},{'word ' * n}\n" for row, n in enumerate(lengths)))
    dataset = sw.compile(tmp_path / "a.csv", tmp_path / "out")
    assert [bucket["rows"] for bucket in dataset.manifest["splits"]["train"]["buckets"]] == [5, 1, 10]
    output = run("distributed.py", tmp_path / "out", "--workers", 1)
    for epoch in range(2):
        assert f"epoch {epoch}: 6 steps, 16 rows, 2 fillers" in output
    first, second = re.findall(r"weights sum to (\S+)", output)
    assert first == second != "nan"


@needs("mindspore")
def test_mindspore_reads_every_row_in_batches_that_mix_the_buckets(tmp_path):
    (tmp_path / "a.csv").write_text("".join(f"{row % 2},{'word ' * (1 + row % 22)}\n" for row in range(600)))
    output = run("mindspore_dataset.py", tmp_path / "a.csv", tmp_path / "out")
    widths = re.findall(r"shape \(\d+, (\d+)\)", output)
    assert set(widths) == {"16", "24", "32", "48"} and len(list(itertools.groupby(widths))) > 10
    assert output.endswith("600 rows\n")


@needs("sklearn")
def test_scikit_learn_fits_the_counts(tmp_path):
    files = write_topics(tmp_path / "a.csv", 300, 1), write_topics(tmp_path / "b.csv", 50, 1)
    assert score(run("scikit_learn.py", *files, tmp_path / "out")) == 100


@needs("torch")
def test_trainer_fine_tunes_a_bert_from_a_folder(tmp_path):
    import tiny_bert
    import transformers

    tiny_bert.save_tokenizer(tmp_path / "bert")
    tiny_bert.model(transformers.BertModel).save_pretrained(tmp_path / "bert")
    sw.compile({"train": TRAIN, "test": TEST}, tmp_path / "out", tokenizer=tmp_path / "bert")
    run("finetune_bert.py", tmp_path / "out", tmp_path / "bert", tmp_path / "out-model")
    before, after = (transformers.BertModel.from_pretrained(tmp_path / it) for it in ("bert", "out-model"))
    assert not before.pooler.dense.weight.equal(after.pooler.dense.weight)
    assert after.config.id2label == {0: "positive", 1: "negative"}
