"""Users' text as a YAML parser, Hugging Face `datasets`, an HTML parser and a TOML parser read it back."""

import csv
import json
from html.parser import HTMLParser

import datasets
import pytest
import tomllib
import yaml
from common import run_program

SCRIPT = "<script>alert(1)</script>"
CLASSES = [
    "no",
    "a: b",
    "null",
    "1e3",
    "- x",
    "#c",
    'it\'s "so" \\',
    "\x1b[31m\x85é\u2028😀",
    "x\n---\ny",
    SCRIPT,
]
COLUMN = "yes: '><img src=x>"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "a.csv"
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("label", COLUMN), *((name, f"{SCRIPT} word") for name in CLASSES)])
    return [f"no={path}", "--text", COLUMN, "--keep", COLUMN, "--clean", "none", "--tokenizer", "whitespace"]


@pytest.fixture(scope="module")
def dataset(job, tmp_path_factory):
    out = tmp_path_factory.mktemp("dataset") / "out"
    run_program("compile", *job, "--label-kind", "class", "--out", out)
    return out


def test_the_card_keeps_names_as_text(dataset, tmp_path):
    card = yaml.safe_load((dataset / "README.md").read_text(encoding="utf-8").split("---\n")[1])
    assert card["configs"][0]["data_files"][0]["split"] == "no"
    loaded = datasets.load_dataset(str(dataset), cache_dir=str(tmp_path))["no"]
    assert loaded.features["label"].names == CLASSES
    assert list(loaded["label"]) == list(range(len(CLASSES)))


def test_show_gives_the_names_back(run, dataset):
    rows = [json.loads(line) for line in run("show", dataset, "--all", "--json").splitlines()]
    assert [row["decoded"]["label"] for row in rows] == CLASSES


def test_the_recipe_from_init_is_toml(run, job):
    assert tomllib.loads(run("init", *job))["fields"][0]["columns"] == [COLUMN]


class Outline(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open, self.names, self.texts = [], set(), []

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *(name for name, _ in attrs)}
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_is_well_formed_and_refers_to_nothing(run, dataset, tmp_path):
    run("inspect", dataset, "--html", tmp_path / "page.html")
    page = Outline()
    page.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert not page.open
    assert not page.names & {"script", "img", "link", "src", "href"}
    assert SCRIPT in page.texts
