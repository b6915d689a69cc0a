"""The installed Python package against the built command, and its loader against pyarrow."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import shardwright as sw
from common import local_files

EXAMPLES = Path(__file__).parents[1] / "examples"
TRAIN, TEST = EXAMPLES / "reviews_train.csv", EXAMPLES / "reviews_test.csv"
# What the installed script runs. tools/check_installs.sh tries the script itself.
SCRIPT = [sys.executable, "-m", "shardwright"]
# Small blocks, so that an unoptimised build stops within the time that Python waits for it.
LIGHT = "memory='1GB', tokenizer='whitespace', ngrams=1"


def command(*arguments, program=None, **options):
    program = program or os.environ["SHARDWRIGHT_BIN"]
    return subprocess.run([program, *arguments], check=False, capture_output=True, text=True, **options)


def stored(dataset, split="train"):
    table = pq.read_table(Path(dataset.path, "data", f"split={split}"))
    return {row["row"]: row for row in table.to_pylist()}


def rows(batches):
    return [batch["row"][batch["valid"]].tolist() for batch in batches]


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    return sw.compile({"train": TRAIN, "test": [TEST]}, tmp_path_factory.mktemp("reviews") / "out")


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({}, ""),
        ({"hash": 1e3, "lowercase": True, "ngrams": np.int64(3)}, "--hash 1000 --lowercase --ngrams 3"),
        ({"text": ["review", 2], "label": False, "clean": []}, "--text review,2 --no-label --clean none"),
        ({"holdout": {"dev": "25%"}, "buckets": (16, 64)}, "--holdout dev=25% --buckets 16,64"),
        ({"sentence_tags": False, "pad_id": -1, "min_count": None}, "--no-sentence-tags --pad-id -1"),
        ({"resume": True, "task_size": "1MiB", "quiet": True}, "--resume --task-size 1MiB"),
        ({"format": "mindrecord", "threads": 1, "memory": "1GB"}, "--format mindrecord"),
    ],
)
def test_keywords_write_what_the_flags_write(tmp_path, keywords, flags):
    sw.compile(TRAIN, tmp_path / "python", **keywords)
    assert command("compile", TRAIN, "--out", tmp_path / "flags", *flags.split()).returncode == 0
    assert local_files(tmp_path / "python") == local_files(tmp_path / "flags")


def test_a_recipe_names_the_inputs_and_keywords_override_it(tmp_path):
    recipe = tmp_path / "job.toml"
    recipe.write_text(f'[inputs]\nsplits = {{ dev = ["{TEST}"] }}\n')
    dataset = sw.compile(None, tmp_path / "a", recipe=recipe, hash=9)
    assert (dataset.splits, dataset.num_ids()) == ({"dev": 6}, 10)
    assert sw.compile(TRAIN, tmp_path / "a", recipe=recipe, overwrite=True).splits == {"train": 20}


def test_names_keep_their_commas(tmp_path):
    (tmp_path / "a.csv").write_text('"a, b",label\nsoup,"Food, drink"\ndog,Pets\n')
    (tmp_path / "classes.txt").write_text("Pets\nFood, drink\n")
    for classes in (["Pets", "Food, drink"], tmp_path / "classes.txt"):
        dataset = sw.compile(
            tmp_path / "a.csv", tmp_path / "out", text=["a, b"], classes=classes, overwrite=True
        )
        assert dataset.classes() == ["Pets", "Food, drink"]
        assert stored(dataset)[0]["label"] == 1


def test_wrong_keywords_are_explained(tmp_path):
    with pytest.raises(TypeError, match="did you mean 'max_vocab'"):
        sw.compile(TRAIN, tmp_path / "out", maxvocab=5)
    for keywords in [
        {"hash": -1},
        {"lowercase": "no"},
        {"classes": {"a"}},
        {"threads": 0},
        {"memory": "much"},
    ]:
        with pytest.raises(sw.UsageError):
            sw.compile(TRAIN, tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


def test_exceptions_carry_the_messages_of_the_command(tmp_path):
    (tmp_path / "bad.csv").write_text('text,label\nfine,1\n"never closed,0\n')
    for path, kind in [(tmp_path / "bad.csv", sw.DataError), (tmp_path / "none.csv", FileNotFoundError)]:
        with pytest.raises(kind) as raised:
            sw.compile(path, tmp_path / "out")
        assert command("compile", path, "--out", tmp_path / "out").stderr == f"error: {raised.value}\n"
        assert isinstance(pickle.loads(pickle.dumps(raised.value)), sw.Error)


def test_warnings_reach_the_caller(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nfine,1\nbad,one\n")
    with pytest.warns(UserWarning, match="rejected") as caught:
        sw.compile(tmp_path / "a.csv", tmp_path / "out", label_kind="int", max_rejects=1)
    assert caught[0].filename == __file__


def test_messages_cannot_drive_a_terminal(tmp_path):
    odd = tmp_path / "\x1bc.csv"
    with pytest.raises(sw.FileError) as missing:
        sw.compile(odd, tmp_path / "out")
    odd.write_text("title,review\nA,b\n")
    with pytest.warns(UserWarning, match="no label") as caught:
        sw.compile({"train": TRAIN, "test": odd}, tmp_path / "out")
    for message in (str(missing.value), str(caught[0].message)):
        assert "\x1b" not in message and "{1b}c.csv" in message


def test_the_default_column_is_the_first_text_whichever_picks_the_bucket(tmp_path):
    field = '[[fields]]\nname = "{0}"\nkind = "text"\ncolumns = ["{0}"]\n'
    (tmp_path / "job.toml").write_text(
        field.format("title") + field.format("review") + '[buckets]\nby = "review"'
    )
    dataset = sw.compile(TRAIN, tmp_path / "out", recipe=tmp_path / "job.toml", ngrams=1, sentence_tags=False)
    [[id]] = dataset.encode([("Leaks", float("nan"))])
    assert dataset.vocabulary()[id] == "Leaks"
    assert dataset.num_ids() == dataset.num_ids("title") != dataset.num_ids("review")
    assert json.loads(command("vocab", dataset.path, "Leaks").stdout)["id"] == id


def test_encode_gives_the_ids_of_the_shards(reviews):
    row = stored(reviews, "test")[0]
    title, review = "Good kettle", "It boils fast and the handle stays cool."
    for ids in reviews.encode([(title, review), {"title": title, "review": review, "other": object()}]):
        assert ids.dtype == np.int32 and ids.tolist() == row["input_ids"][: row["length"]]
    printed = command("encode", reviews.path, input="Café, at home!\n\n").stdout.splitlines()
    encoded = reviews.encode(iter(["Café, at home!", ""]))
    assert [ids.tolist() for ids in encoded] == [json.loads(line)["input_ids"] for line in printed]
    for wrong in ["one text", [object()], [b"bytes"]]:
        with pytest.raises(TypeError):
            reviews.encode(wrong)
    with pytest.raises(UnicodeEncodeError):
        reviews.encode(["\ud800"])


def test_encode_picks_a_column_and_serves_many_threads(tmp_path):
    dataset = sw.compile(TRAIN, tmp_path / "out", text="title", pair="review", ngrams=1, sentence_tags=False)
    [ids] = dataset.encode([("Leaks", "It leaked")], column="pair_ids")
    assert [dataset.vocabulary("pair_ids")[id] for id in ids] == ["It", "leaked"]
    with pytest.raises(sw.UsageError, match="pair_ids"):
        dataset.encode(["Leaks"], column="label")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(dataset.encode, [["Quiet fan"] * 500] * 8)
    assert len({tuple(ids) for result in results for ids in result}) == 1


def test_a_dataset_tells_what_it_holds(reviews):
    assert reviews.manifest == json.loads(Path(reviews.path, "_meta/manifest.json").read_text())
    assert reviews.splits == {"train": 20, "test": 6}
    assert (reviews.classes(), reviews.num_ids("label")) == (["positive", "negative"], 2)
    assert reviews.path in reviews.summary()
    tokens = pq.read_table(Path(reviews.path, "_meta/vocab/input_ids.parquet"))["token"].to_pylist()
    vocabulary = reviews.vocabulary()
    assert list(vocabulary) == tokens and len(vocabulary) == reviews.num_ids()
    assert vocabulary.id("fine kettle") == tokens.index("fine kettle")
    assert "kettle" in vocabulary and vocabulary.id("zebra") is None
    for ask in (reviews.embeddings, lambda: reviews.num_ids("row"), lambda: reviews.classes("topic")):
        with pytest.raises(sw.UsageError):
            ask()


def test_embeddings_line_up_with_the_vocabulary(tmp_path):
    (tmp_path / "vectors.txt").write_text("kettle 1 2\nfan 3 4\n")
    dataset = sw.compile(TRAIN, tmp_path / "out", vectors=tmp_path / "vectors.txt")
    dataset.embeddings()[:] = 0
    assert dataset.embeddings()[dataset.vocabulary().id("fan")].tolist() == [3, 4]


def test_pickles_survive_a_change_of_folder_and_refuse_a_changed_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = sw.compile(TRAIN, "out")
    saved = pickle.dumps((dataset, dataset.encode, dataset.vocabulary()))
    monkeypatch.chdir("/")
    copy, encode, vocabulary = pickle.loads(saved)
    assert copy.manifest == dataset.manifest
    assert vocabulary[encode(["kettle"])[0][1]] == "kettle"
    sw.compile(TEST, dataset.path, overwrite=True)
    with pytest.raises(sw.DataError, match="changed"):
        pickle.loads(saved)


def test_batches_hold_the_stored_rows(tmp_path):
    dataset = sw.compile(TRAIN, tmp_path / "out", keep="title")
    expected, loader = stored(dataset), dataset.loader("train", batch_size=3, shuffle=True)
    batches = list(loader)
    assert len(batches) == len(loader)
    del loader
    for batch in batches:
        assert batch["valid"].dtype == bool and batch.pop("valid").all()
        assert batch["input_ids"].flags.writeable and batch["row"].dtype == np.int64
        for at, number in enumerate(batch["row"]):
            row = expected.pop(number)
            assert all(np.array_equal(array[at], row[name]) for name, array in batch.items())
    assert not expected


def test_each_loop_starts_from_the_top_unless_a_state_was_loaded(reviews):
    loader = reviews.loader("train", batch_size=4, shuffle=True, epoch=3)
    whole = rows(loader)
    assert rows(loader) == whole
    loop = iter(loader)
    assert rows([next(loop), next(loop)]) == whole[:2]
    state = json.loads(json.dumps(loader.state_dict()))

    halves = [reviews.loader("train", batch_size=2, shuffle=True, rank=rank, world_size=2) for rank in (0, 1)]
    for half in halves:
        half.load_state_dict(state)
        half.set_epoch(3)
    halves[1] = pickle.loads(pickle.dumps(halves[1]))
    resumed = [sorted(a + b) for a, b in zip(*map(rows, halves), strict=True)]
    assert resumed == [sorted(step) for step in whole[2:]]
    assert len(rows(halves[0])) == len(whole)
    loader.set_epoch(4)
    assert rows(loader) != whole


def test_wrong_loader_options_and_states_are_refused(reviews):
    for options in [{"batch_size": -1}, {"pad": "top"}, {"columns": "label"}, {"rank": 1}, {"split": "dev"}]:
        with pytest.raises(sw.UsageError):
            reviews.loader(**options)
    for state in [{}, reviews.loader("test").state_dict()]:
        with pytest.raises(sw.UsageError, match="state"):
            reviews.loader("train").load_state_dict(state)


def test_a_missing_shard_is_an_exception(reviews, tmp_path):
    dataset = sw.open(shutil.copytree(reviews.path, tmp_path / "copy"))
    Path(dataset.path, dataset.manifest["shards"][0]["path"]).unlink()
    with pytest.raises(sw.Error, match="parquet"):
        [list(dataset.loader(split)) for split in dataset.splits]


def test_other_threads_run_during_a_compile(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    # The compile can only end if this thread gets the interpreter meanwhile.
    writer = threading.Timer(0.2, (tmp_path / "a.csv").write_text, [TRAIN.read_text()])
    writer.start()
    assert sw.compile(tmp_path / "a.csv", tmp_path / "out").splits == {"train": 20}


def feed_until_ended(process):
    with pytest.raises(BrokenPipeError):
        for _ in range(10_000):
            process.stdin.write(b"1,some more words\n" * 5000)
            time.sleep(0.005)


@pytest.mark.parametrize(
    ("start", "status"),
    [
        ([*SCRIPT, "compile", "-", "--out", "out"], 130),
        (
            [sys.executable, "-c", f"import shardwright as sw; sw.compile('-', 'out', {LIGHT})"],
            -signal.SIGINT,
        ),
    ],
)
def test_ctrl_c_ends_a_compile_and_leaves_nothing(tmp_path, start, status):
    with subprocess.Popen(start, cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"1,some words\n" * 200_000)
        process.send_signal(signal.SIGINT)
        feed_until_ended(process)
    assert process.returncode == status
    assert not list(tmp_path.iterdir())


def test_the_script_is_the_command(reviews):
    for arguments in (["--version"], ["--help"], ["compile"], ["verify", reviews.path], ["verify", "none"]):
        ours, theirs = command(*SCRIPT[1:], *arguments, program=SCRIPT[0]), command(*arguments)
        assert (ours.returncode, ours.stdout, ours.stderr) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
        )
    assert command("--version").stdout.split() == ["shardwright", sw.__version__]


@pytest.mark.parametrize("ending", ["ctrl-c", "closed pipe"])
def test_the_script_ends_quietly(reviews, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*SCRIPT, "encode", reviews.path], bufsize=0, **pipes) as process:
        process.stdin.write(b"kettle\n")
        assert process.stdout.readline().startswith(b'{"input_ids"')
        if ending == "ctrl-c":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b"kettle\n")
        assert process.wait(30) == (-signal.SIGINT if ending == "ctrl-c" else 0)
        assert process.stderr.read() == b""


def test_importing_loads_no_optional_package():
    code = "import sys, shardwright; print({'numpy', 'ray', 'torch'} & set(sys.modules))"
    assert command("-c", code, program=sys.executable).stdout == "set()\n"


def test_gaps_and_numpy_cells_are_encoded(reviews):
    found = reviews.encode([None, float("nan"), [np.int64(3), None]])
    assert [ids.tolist() for ids in found] == [ids.tolist() for ids in reviews.encode(["", "", "3"])]
