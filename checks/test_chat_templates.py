"""Conversations against transformers' `apply_chat_template`, on every template in TRL's wheel."""

import datetime
import gzip
import importlib.util
import itertools
import json
import re
from pathlib import Path

import pytest
import shardwright as sw

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")
if not (TRL := importlib.util.find_spec("trl")):
    pytest.skip("trl is not installed", allow_module_level=True)

TEMPLATES = {path.stem: path for path in sorted(Path(TRL.origin).parent.glob("chat_templates/*.jinja"))}
TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")
# The quick run takes one template of each family, with and without tags.
QUICK = {min(names) for _, names in itertools.groupby(TEMPLATES, lambda name: name[:6])}
QUICK |= {f"{name}_training" for name in QUICK}

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": 'Its <name> & "land\'s", é', "enum": ["Oslo", "Köln"]},
        "days": {"type": "array", "description": "Which", "items": {"type": "integer"}},
        "step": {"type": "number", "description": "How fine", "default": 1e-7},
    },
    "required": ["city"],
}
TOOLS = [{"type": "function", "function": {"name": "forecast", "description": "Tells", "parameters": SCHEMA}}]
ARGUMENTS = {
    "city": "Köln's",
    "days": [1, 2],
    "step": 0.1 + 0.2,
    "more": {"on": True, "off": None, "at": "it's"},
}


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def calling(arguments):
    call = {"id": "call12345", "type": "function", "function": {"name": "forecast", "arguments": arguments}}
    messages = [
        says("user", "ASK weather"),
        says("assistant", "", tool_calls=[call]),
        says("tool", "RESULT rain", name="forecast", tool_call_id="call12345"),
        says("assistant", "SAY wet"),
        says("user", "ASK more"),
        says("assistant", "SAY no"),
    ]
    return {"messages": messages, "tools": TOOLS}


def in_turns(*contents, **more):
    turns = zip(itertools.cycle(["user", "assistant"]), contents)
    return [says(role, content, **(more if role == "assistant" else {})) for role, content in turns]


RECORDS = [
    {"messages": in_turns("ASK one", "SAY one")},
    {"messages": [says("system", "RULE be kind"), *in_turns("ASK one", "SAY two", "ASK SAY two", "SAY two")]},
    {
        "messages": in_turns(
            " ASK \x1f\n", "\n SAY é 👩‍👧 <b> &.\n\n", "ASK <|im_end|>", "SAY 好。.", "ASK last"
        )
    },
    {
        "messages": in_turns(
            "ASK a", "<think>\nso\n</think>\n\nSAY b", "ASK c", "<think>\nthus\n</think>\n\nSAY d"
        )
    },
    {"messages": in_turns("ASK a", "SAY b", "ASK c", "SAY d", reasoning_content="well", thinking="well")},
    {
        "messages": in_turns(
            *([{"type": "text", "text": text}] for text in ["ASK a", "SAY b", "ASK c", "SAY d"])
        )
    },
    calling(ARGUMENTS),
    calling(json.dumps(ARGUMENTS)),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A folder with a tokenizer that has a token for each byte, and loads in no time."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    bytewise = tokenizers.Tokenizer(tokenizers.models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = tokenizers.decoders.ByteLevel()
    tokens = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"}
    folder = tmp_path_factory.mktemp("model")
    transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, **tokens).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def fixed_date(monkeypatch):
    class Clock:
        now = staticmethod(lambda: datetime.datetime(2024, 7, 26, tzinfo=datetime.timezone.utc))

    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Clock)


def apply_template(tokenizer, record, template=None):
    """The ids and the mask that transformers gives, or None if the template refuses the record."""
    is_tagged = bool(TAG.search(template or tokenizer.chat_template))
    options = {
        "tools": record.get("tools"),
        "chat_template": template,
        "return_assistant_tokens_mask": is_tagged,
    }
    try:
        return tokenizer.apply_chat_template(record["messages"], return_dict=True, **options)
    except Exception:  # noqa: BLE001
        return None


def mask_by_offsets(tokenizer, record):
    """The tokens that overlap what transformers renders inside generation tags.

    Its own mask looks up the token at a span's last character. If the tokenizer drops that character, as
    XLM-R does a line break, the mask runs on to the end, over the user's turns. Only then is this one needed.
    """
    [text], [spans] = transformers.utils.chat_template_utils.render_jinja_template(
        [record["messages"]],
        tools=record.get("tools"),
        chat_template=tokenizer.chat_template,
        return_assistant_tokens_mask=True,
        **tokenizer.special_tokens_map,
    )
    tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    assert any(None in map(tokens.char_to_token, (start, end - 1)) for start, end in spans)
    return [
        int(any(max(first, start) < min(last, end) for start, end in spans))
        for first, last in tokens["offset_mapping"]
    ]


def compile_rows(folder, records, tokenizer, template=None, **flags):
    """The ids and the mask of each record that is written, by its number."""
    source, out = folder / "chat.jsonl", folder / "out"
    source.write_text("".join(json.dumps(record) + "\n" for record in records))
    if template:
        flags["chat_template"] = folder / "chat.jinja"
        flags["chat_template"].write_text(template)
    dataset = sw.compile(
        source, out, preset="chat", tokenizer=tokenizer, max_rejects="100%", overwrite=True, **flags
    )
    rows = {}
    for batch in dataset.loader("train", batch_size=1):
        ids, labels = batch["input_ids"][0], batch["labels"][0]
        assert ((labels == ids) | (labels == -100)).all()
        rows[int(batch["row"][0])] = ids.tolist(), (labels != -100).astype(int).tolist()
    return rows


def trained_runs(tokenizer, ids, mask):
    runs = itertools.groupby(zip(ids, mask, strict=True), lambda pair: pair[1])
    return [tokenizer.decode([id for id, _ in run]) for is_trained, run in runs if is_trained]


def from_the_answer(run):
    """Templates disagree on whether what opens a turn is trained, and on the whitespace after its end."""
    return run[max(run.find("SAY"), run.find("forecast"), 0) :].rstrip()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.long) for name in TEMPLATES]
)
def test_a_template_of_trl(name, model, tmp_path):
    tokenizer, template = transformers.AutoTokenizer.from_pretrained(model), TEMPLATES[name].read_text()
    valid = [
        (record, theirs) for record in RECORDS if (theirs := apply_template(tokenizer, record, template))
    ]
    records = [record for record, _ in valid]
    everything = compile_rows(tmp_path, records, model, template, train_on="all")
    assert [tokenizer.decode(ids) for ids, _ in everything.values()] == [
        tokenizer.decode(theirs["input_ids"]) for _, theirs in valid
    ]

    is_tagged = bool(TAG.search(template))
    tagged = compile_rows(tmp_path, records, model, template) if is_tagged else {}
    bare = TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], template)
    untagged = compile_rows(tmp_path, records, model, bare)
    for number, (record, theirs) in enumerate(valid):
        ids, text = theirs["input_ids"], tokenizer.decode(theirs["input_ids"])
        if is_tagged:
            assert tagged[number] == (ids, theirs["assistant_masks"]), text
        # A template for one kind of content drops the other kind.
        answers = sum("SAY" in str(message["content"]) for message in record["messages"][1::2])
        if "SAY" not in text:
            assert number not in untagged, text
            continue
        assert number in untagged, text
        runs = trained_runs(tokenizer, *untagged[number])
        assert not re.search("ASK|RULE|RESULT", "".join(runs)), runs
        assert "".join(runs).count("SAY") == text.count("SAY") - text.count("ASK SAY") >= answers, runs
        if is_tagged:
            expected = trained_runs(tokenizer, ids, theirs["assistant_masks"])
            assert list(map(from_the_answer, runs)) == list(map(from_the_answer, expected))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name, template",
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "qwen3_training"),
        pytest.param("HuggingFaceTB/SmolLM3-3B", None, marks=pytest.mark.long),
        pytest.param("allenai/OLMo-2-0425-1B-Instruct", None, marks=pytest.mark.long),
        pytest.param("FacebookAI/xlm-roberta-base", "gemma4_training", marks=pytest.mark.long),
        pytest.param("openai-community/gpt2", "gptoss_training", marks=pytest.mark.long),
    ],
)
def test_real_conversations_with_real_tokenizers(name, template, data, tmp_path):
    def read(file):
        return json.loads(gzip.decompress((data / "chat" / file).read_bytes()))[:60]

    def from_sharegpt(turn):
        if turn["from"] == "function_call":
            return says(
                "assistant", "", tool_calls=[{"type": "function", "function": json.loads(turn["value"])}]
            )
        return says({"human": "user", "gpt": "assistant", "observation": "tool"}[turn["from"]], turn["value"])

    tokenizer, template = (
        transformers.AutoTokenizer.from_pretrained(name),
        template and TEMPLATES[template].read_text(),
    )
    tokenizer.save_pretrained(tmp_path / "model")
    shapes = {
        "messages.json.gz": lambda record: record,
        "alpaca.json.gz": lambda record: {
            "messages": in_turns(
                "\n\n".join(filter(None, [record["instruction"], record["input"]])), record["output"]
            )
        },
        "sharegpt_tools.json.gz": lambda record: {
            "messages": list(map(from_sharegpt, record["conversations"])),
            "tools": [{"type": "function", "function": tool} for tool in json.loads(record["tools"])] or None,
        },
    }
    for file, convert in shapes.items():
        rows = compile_rows(tmp_path, read(file), tmp_path / "model", template)
        saved = transformers.AutoTokenizer.from_pretrained(tmp_path / "out/_meta")
        for number, record in enumerate(map(convert, read(file))):
            theirs, (ids, mask) = apply_template(saved, record), rows[number]
            assert ids == theirs["input_ids"]
            if "assistant_masks" in theirs:
                assert mask == theirs["assistant_masks"] or mask == mask_by_offsets(saved, record)
            else:
                answers = [
                    message["content"] for message in record["messages"] if message["role"] == "assistant"
                ]
                runs = [run.strip() for run in trained_runs(tokenizer, ids, mask)]
                assert runs == [(answer + tokenizer.eos_token).strip() for answer in answers]


@pytest.mark.parametrize("writer", ["datasets", "pyarrow"])
def test_calls_in_parquet_give_the_ids_of_their_json(writer, model, tmp_path):
    import datasets
    import pyarrow as pa
    import pyarrow.parquet as pq

    records, template = [calling({"city": "Oslo"}), calling({"days": 2})], TEMPLATES["qwen2_5"].read_text()
    expected = compile_rows(tmp_path, records, model, template)
    if writer == "datasets":
        rows = datasets.load_dataset(
            "json", data_files=str(tmp_path / "chat.jsonl"), cache_dir=tmp_path / "cache"
        )
        rows["train"].to_parquet(tmp_path / "chat.parquet")
    else:
        pq.write_table(pa.Table.from_pylist(records), tmp_path / "chat.parquet")
    options = {"preset": "chat", "tokenizer": model, "chat_template": tmp_path / "chat.jinja"}
    dataset = sw.compile(tmp_path / "chat.parquet", tmp_path / "columnar", **options)
    found = {int(it["row"][0]): it["input_ids"][0].tolist() for it in dataset.loader(batch_size=1)}
    # A struct has one order of keys for all rows.
    assert [sorted(found[row]) for row in expected] == [sorted(ids) for ids, _ in expected.values()]
