"""Annotated corpora against spaCy's `Example` and Stanza's vocabularies, on every record of each file."""

import functools
import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import spacy
from annotated_records import blocks, records, spells_its_text, treebank_words
from common import run_program
from spacy.tokens import Doc
from spacy.training import Example, biluo_to_iob, offsets_to_biluo_tags
from tokenizers import Tokenizer

DATA = Path(os.environ.get("SHARDWRIGHT_DATA", ""))
FILES = DATA / "annotated"
pytestmark = [
    pytest.mark.skipif("SHARDWRIGHT_DATA" not in os.environ, reason="SHARDWRIGHT_DATA is not set"),
    pytest.mark.filterwarnings("ignore:.*W030"),
]
NLP = spacy.blank("en")
ENGLISH, CZECH, FRENCH = TREEBANKS = [
    "en_ewt-ud-dev.conllu",
    "cs_pud-ud-test.conllu",
    "fr_gsd-ud-test.conllu",
]
WNUT, PRODIGY = ENTITIES = ["wnut17_train.conll", "prodigy_fashion_eval.jsonl"]
ATTRIBUTES = {"lemma": "LEMMA", "upos": "POS", "xpos": "TAG"}
TREE = "lemma,upos,xpos,feats,head,deprel,sent_start"


def compile_raw(out, *arguments):
    """The manifest, and each split's rows as stored, in input order."""
    run_program("compile", *arguments, "--out", out, "--overwrite", "--buckets", "none")
    manifest = json.loads((out / "_meta/manifest.json").read_text())
    splits = {name: [] for name in manifest["splits"]}
    for shard in manifest["shards"]:
        splits[shard["split"]] += pq.ParquetFile(out / shard["path"]).read().to_pylist()
    return manifest, splits


def per_token(row, column):
    values = iter(row[column])
    return [[next(values) for _ in range(length)] for length in row[f"{column}_lengths"]]


def compile_rows(out, *arguments):
    """The training rows, with names for ids and None for what is missing."""
    manifest, splits = compile_raw(out, *arguments)
    names = dict(manifest["classes"])
    for name, vocabulary in manifest["vocabularies"].items():
        names[name] = pq.read_table(out / vocabulary["path"])["token"].to_pylist()
    for row in splits["train"]:
        if "feats" in row:
            parts = manifest["composites"]["feats"]["parts"]
            row["morph"] = [
                None
                if ids[0] < 0
                else {
                    f"{part['key']}={part['values'][i]}"
                    for part, i in zip(parts, ids, strict=False)
                    if i != 2
                }
                for ids in per_token(row, "feats")
            ]
        for column in row.keys() & {*names, "head", "sent_start"}:
            row[column] = [
                None if i == -100 else names[column][i] if column in names else i for i in row[column]
            ]
    return splits["train"]


read = functools.cache(records)


def example_of(record, tokenizer):
    if tokenizer == "en":
        return Example.from_dict(NLP.make_doc(record["text"]), record)
    words = record["words"] if tokenizer is None else record["text"].split()
    return Example.from_dict(Doc(NLP.vocab, words=words), record)


def choose(tokenizer):
    return ["--tokenizer", tokenizer] if tokenizer else []


def write_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def visible(example, values):
    return [value for token, value in zip(example.x, values, strict=True) if not token.is_space]


def assert_parse(row, example, projectivize):
    heads, labels = example.get_aligned_parse(projectivize=projectivize)
    places = {old: new for new, old in enumerate(visible(example, range(len(example.x))))}
    assert row["head"] == [places.get(head) for head in visible(example, heads)]
    assert row["deprel"] == visible(example, labels)


def assert_tree(row, example):
    assert row["input_ids"] == visible(example, [token.text for token in example.x])
    for column, attribute in ATTRIBUTES.items():
        assert row[column] == [tag or None for tag in visible(example, example.get_aligned(attribute, True))]
    morphs = visible(example, example.get_aligned("MORPH", True))
    assert row["morph"] == [None if morph is None else set(morph.split("|")) - {"_", ""} for morph in morphs]
    assert row["sent_start"] == visible(example, example.get_aligned_sent_starts())
    assert_parse(row, example, projectivize=False)


@pytest.mark.parametrize("tokenizer", [None, "en", "whitespace"])
@pytest.mark.parametrize("name", TREEBANKS)
def test_treebanks_equal_spacy(tmp_path, name, tokenizer):
    path = FILES / name
    flags = [path, "--preset", "ud", *choose(tokenizer)]
    plain, lifted = (
        compile_rows(tmp_path / "a", *flags),
        compile_rows(tmp_path / "b", *flags, "--projectivize"),
    )
    refused = 0
    for record, row, lifted_row in zip(read(path), plain, lifted, strict=True):
        example = example_of(record, tokenizer)
        try:
            assert example.alignment
        except ValueError:
            refused += 1
            continue
        assert_tree(row, example)
        assert_parse(lifted_row, example, projectivize=True)
    assert refused == (sum(not spells_its_text(record) for record in read(path)) if tokenizer else 0)
    assert name != FRENCH or tokenizer != "en" or refused == 170


def test_a_multi_word_token_aligns_as_its_surface_form(tmp_path):
    path = FILES / FRENCH
    rows = compile_rows(tmp_path / "out", path, "--preset", "ud", "--tokenizer", "en")
    for block, record, row in zip(blocks(path), read(path), rows, strict=True):
        surfaces = {int(m[1]) - 1: m[3] for line in block if (m := re.match(r"(\d+)-(\d+)\t([^\t]+)", line))}
        joined = {at: form for at, form in surfaces.items() if form != "".join(record["words"][at : at + 2])}
        groups = [
            [at, at + 1] if at in joined else [at]
            for at in range(len(record["words"]))
            if at - 1 not in joined
        ]
        place = {at: number for number, group in enumerate(groups) for at in group}
        merged = {"text": record["text"], "words": [joined.get(at, record["words"][at]) for at, *_ in groups]}
        for key in ["lemmas", "pos", "heads"]:
            values = [{record[key][at] for at in group} for group in groups]
            merged[key] = [value.pop() if len(value) == 1 else "" for value in values]
        # A head that is missing becomes the word itself to spaCy, which a label then tells from a root.
        merged["deps"] = ["unknown" if head == "" else "known" for head in merged["heads"]]
        merged["heads"] = [place.get(head, at) for at, head in enumerate(merged["heads"])]
        example = example_of(merged, "en")
        assert row["upos"] == [tag or None for tag in example.get_aligned("POS", True)]
        assert row["lemma"] == [tag or None for tag in example.get_aligned("LEMMA", True)]
        heads = zip(*example.get_aligned_parse(projectivize=False), strict=True)
        assert row["head"] == [head if label == "known" else None for head, label in heads]


@pytest.mark.parametrize("tokenizer", [None, "en", "whitespace"])
@pytest.mark.parametrize("name", ENTITIES)
def test_entities_equal_spacy(tmp_path, name, tokenizer):
    path = FILES / name
    flags = [path, "--preset", "ner", *choose(tokenizer)]
    biluo = compile_rows(tmp_path / "a", *flags, "--annotations", "ner,sent_start")
    iob2 = compile_rows(tmp_path / "b", *flags, "--tag-scheme", "iob2")
    lost = 0
    for record, row, iob2_row in zip(read(path), biluo, iob2, strict=True):
        example = example_of(record, tokenizer)
        entities, tags = example.get_aligned_ents_and_ner()
        tags = [None if tag == "-" else tag for tag in visible(example, tags)]
        assert row["input_ids"] == visible(example, [token.text for token in example.x])
        assert (row["ner"], iob2_row["ner"]) == (tags, biluo_to_iob(tags))
        assert row["sent_start"] == visible(example, example.get_aligned_sent_starts())
        lost += len(example.y.ents) - len(entities)
    assert (
        json.loads((tmp_path / "a/_meta/manifest.json").read_text())["splits"]["train"]["misaligned"] == lost
    )


@pytest.mark.parametrize("mode", ["missing", "expand", "contract"])
def test_offsets_without_words_equal_spacy(tmp_path, mode):
    """Every other entity loses its last character, so that it misses a boundary."""
    tasks = map(json.loads, (FILES / PRODIGY).read_text("utf-8").splitlines())
    items = [
        {
            "text": task["text"],
            "entities": [[s["start"], s["end"] - at % 2, s["label"]] for s in task["spans"]],
        }
        for at, task in enumerate(tasks)
    ]
    path = write_lines(tmp_path / "in.jsonl", items)
    rows = compile_rows(tmp_path / "out", path, "--preset", "ner", "--misaligned", mode)
    for item, row in zip(items, rows, strict=True):
        example = example_of(item, "en")
        tags = example.get_aligned_ner()
        if mode != "missing":
            found = [example.x.char_span(*entity, alignment_mode=mode) for entity in item["entities"]]
            moved = [
                (s.start_char, s.end_char, s.label_) if s else e
                for s, e in zip(found, item["entities"], strict=False)
            ]
            tags = offsets_to_biluo_tags(example.x, moved)
        assert row["ner"] == [None if tag == "-" else tag for tag in visible(example, tags)]


def documents(path):
    """Sentences joined four at a time, with overlapping spans, entities and a link on each entity."""
    sentences = [record for record in read(path) if spells_its_text(record)]
    for first in range(0, len(sentences), 4):
        parts = [example_of(record, None).y for record in sentences[first : first + 4]]
        doc = Doc.from_docs(parts)
        record = Example(doc, doc).to_dict()
        record["text"] = doc.text
        runs = [doc[at : at + size] for at in range(0, len(doc), 3) for size in (1, 4)]
        annotation = record["doc_annotation"]
        annotation["spans"] = {"runs": [(run.start_char, run.end_char, f"L{len(run)}") for run in runs]}
        annotation["links"] = {(e.start_char, e.end_char): {e.text: 1.0, "other": 0.0} for e in doc.ents}
        if not doc.has_annotation("DEP"):
            tokens = record["token_annotation"]
            starts = [True if token.i == 0 else token.is_sent_start for part in parts for token in part]
            record["token_annotation"] = {
                "ORTH": tokens["ORTH"],
                "SPACY": tokens["SPACY"],
                "SENT_START": starts,
            }
        yield record


@pytest.mark.parametrize("name", TREEBANKS + ENTITIES)
def test_documents_spans_links_and_sentences_equal_spacy(tmp_path, name):
    items = list(documents(FILES / name))
    examples = [example_of(item, "en") for item in items]
    for item in items:
        item["doc_annotation"]["links"] = {
            str(key): ids for key, ids in item["doc_annotation"]["links"].items()
        }
    path = write_lines(tmp_path / "in.jsonl", items)
    flags = [path, "--preset", "ud", "--tokenizer", "en", "--annotations"]
    rows = compile_rows(tmp_path / "a", *flags, "sent_start,spans,link")
    parts = iter(compile_rows(tmp_path / "b", *flags, f"{TREE},ner", "--split-sentences"))
    for number, (example, row) in enumerate(zip(examples, rows, strict=True)):
        assert row["sent_start"] == example.get_aligned_sent_starts()
        assert row["link"] == [link or None for link in example.get_aligned("ENT_KB_ID", True)]
        spans = example.get_aligned_spans_y2x(example.y.spans["runs"], allow_overlap=True)
        ours = zip(row["span_start"], row["span_end"], row["span_label"], strict=True)
        assert list(ours) == [(span.start, span.end, span.label_) for span in spans]
        for at, (sentence, part) in enumerate(zip(example.split_sents(), parts, strict=False)):
            assert (part["row"], part["part"]) == (number, at)
            assert part["input_ids"] == [token.text for token in sentence.x]
            if name in TREEBANKS:
                assert_parse(part, sentence, projectivize=False)
            else:
                assert part["ner"] == sentence.get_aligned_ner()
    assert next(parts, None) is None


@pytest.mark.parametrize("name", TREEBANKS + ENTITIES)
def test_the_library_equals_spacy(tmp_path, name):
    examples = [example_of(record, "en") for record in read(FILES / name) if spells_its_text(record)]
    for example in examples:
        capitals = [token for token in example.x if token.is_title]
        example.x.ents = [example.x.char_span(t.idx, t.idx + len(t), "person") for t in capitals]
    files = [
        write_lines(tmp_path / f"{side}.jsonl", (Example(doc, doc).to_dict() for doc in docs))
        for side, docs in [("x", [e.x for e in examples]), ("y", [e.y for e in examples])]
    ]
    command = ["cargo", "run", "--quiet", "--example", "compare_annotations", "--", *files]
    lines = subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout

    def runs(doc):
        return [doc[start : start + size] for start in range(0, len(doc), 3) for size in (1, 4)]

    for example, ours in zip(examples, map(json.loads, lines.splitlines()), strict=True):
        for key, check_label in [("same_label", True), ("any_label", False)]:
            assert ours[key] == [
                [e.start_char, e.end_char, e.label_] for e in example.get_matching_ents(check_label)
            ]
        # spaCy drops a span that crosses a line break, which Shardwright keeps.
        if any(token.is_space and token.text.strip(" ") for token in example.x):
            continue
        for key, spans in [
            ("runs_in_gold", example.get_aligned_spans_x2y(runs(example.x), allow_overlap=True)),
            ("runs_in_predicted", example.get_aligned_spans_y2x(runs(example.y), allow_overlap=True)),
            ("disjoint_runs_in_predicted", example.get_aligned_spans_y2x(runs(example.y))),
        ]:
            assert ours[key] == [[span.start, span.end] for span in spans], key


@pytest.mark.parametrize("name", TREEBANKS + ENTITIES)
def test_show_gives_to_dict_from_both_formats(tmp_path, name):
    preset = "ud" if name in TREEBANKS else "ner"
    shown = []
    for kind in ["parquet", "mindrecord"]:
        run_program("compile", FILES / name, "--preset", preset, "--format", kind, "--out", tmp_path / kind)
        shown.append(run_program("show", tmp_path / kind, "--all", "--json").stdout)
    assert shown[0] == shown[1]
    for record, line in zip(read(FILES / name), shown[0].rstrip("\n").split("\n"), strict=True):
        ours, theirs = json.loads(line), example_of(record, None).to_dict()
        # spaCy's guess of the spaces goes astray at a multi-word token, and sees none in other whitespace.
        if not spells_its_text(record) or re.search(r"[^\S ]", record["text"]) and "spaces" not in record:
            theirs["token_annotation"]["SPACY"] = ours["token_annotation"]["SPACY"]
        theirs["token_annotation"]["SPACY"][-1] = record["text"][-1].isspace()
        assert {key: ours[key] for key in theirs} == theirs


@pytest.mark.parametrize("model", ["google-bert/bert-base-uncased", "openai-community/gpt2"])
def test_each_word_labels_one_subword(tmp_path, model):
    tokenizer = Tokenizer.from_pretrained(model)
    flags = [FILES / WNUT, "--preset", "ner", "--tag-scheme", "iob2", "--tokenizer", f"hf:{model}"]
    for record, row in zip(read(FILES / WNUT), compile_rows(tmp_path / "out", *flags), strict=True):
        assert row["input_ids"] == list(tokenizer.encode(record["text"]).ids)
        words = zip(record["words"], biluo_to_iob(record["entities"]), strict=True)
        kept = [tag for word, tag in words if tokenizer.encode(word, add_special_tokens=False).ids]
        assert [tag for tag in row["ner"] if tag is not None] == kept


@pytest.mark.parametrize(("train", "test"), [(CZECH, ENGLISH), (ENGLISH, FRENCH), (FRENCH, CZECH)])
def test_composites_and_characters_have_stanzas_ids(tmp_path, train, test):
    source = DATA.parent / "reference/stanza_vocab.py"
    if not source.exists():
        pytest.skip(f"{source} is missing")
    stanza = runpy.run_path(source)
    paths = {"train": FILES / train, "test": FILES / test}
    words = {split: treebank_words(path) for split, path in paths.items()}
    inputs = [f"{split}={path}" for split, path in paths.items()]
    manifest, splits = compile_raw(tmp_path / "out", *inputs, "--preset", "ud", "--positional-xpos")
    vocabularies = {
        "feats": stanza["CompositeVocab"](words["train"], idx=5, sep="|", keyed=True),
        "xpos": stanza["CompositeVocab"](words["train"], idx=4),
    }
    characters = stanza["CharVocab"](words["train"], idx=1)
    for column, vocabulary in vocabularies.items():
        assert [part["size"] for part in manifest["composites"][column]["parts"]] == vocabulary.lens()
        assert (
            any(warning.startswith(f"test: in {column},") for warning in manifest["warnings"])
            or test == FRENCH
        )
    for split, rows in splits.items():
        for sentence, row in zip(words[split], rows, strict=True):
            assert per_token(row, "chars") == [characters.map(word[1]) for word in sentence]
            for column, vocabulary in vocabularies.items():
                assert per_token(row, column) == vocabulary.map([word[vocabulary.idx] for word in sentence])
