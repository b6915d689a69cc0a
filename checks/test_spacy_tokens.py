"""Tokens and sentence starts against real spaCy 3.8 and 2.3.

SPACY_CHECK_SCALE multiplies the volume (at 100 every row of every corpus is compared).
SPACY_CHECK_LANGUAGES lists the languages whose exported rules are checked, such as `de,fr,es`.
"""

import json
import os
import random
import re
import string
import subprocess
import sys
from pathlib import Path

import pytest
import spacy

ROOT = Path(__file__).parent.parent
RULES = ROOT / "src/text/tokenize/rules"
SCALE = float(os.environ.get("SPACY_CHECK_SCALE", "1"))
LANGUAGES = os.environ.get("SPACY_CHECK_LANGUAGES", "de").split(",")
CORPORA = {
    "ag_news_test.csv": 600,
    "imdb_train.csv.gz": 250,
    "reuters.csv.gz": 200,
    "udhr.csv.gz": 600,
}
UDHR_TRANSLATIONS = {"de": ["90", "91"], "fr": ["113"]}
SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()] + ["  ", " \n", "\r\n", "\n\n "]
MARKS = [*string.punctuation, *"…—–‘’“”«»„¿¡§°©™€£¥₹。、！？（）؟।·", "..", "...", "--", "……", "''"]
WORDS = """a I x s S e the The NASA U.S well don't it 's ’s n't l' d’ qu' -t-il -ce Jean-Luc aujourd'hui
    Straße ÉTÉ İ ſ \u212a naïve e\u0301 Москва км 中文 ひらがな 한국어 مرحبا שלום हिन्दी ไทย Ελλάς ＡＢ ａ
    😀 👍🏽 ❤️ 🇫🇷 𝐀 \u200b \ufeff \xad \0 \x7f
    0 1 12 3.5 1,000 1990 2e5 ² ½ ٣ ４ km km² m/s mph kg MB °C °F US$ C$ am p.m"""
HOSTS = f"""example.com www.my-site.co.uk a.b x_y.org -a.net a-.net EXAMPLE.COM пример.рф 例子.中国 localhost
    8.8.8.8 10.0.0.1 127.0.0.1 172.16.0.1 172.32.0.1 192.168.1.1 169.254.1.1 223.255.255.254 224.1.1.1
    1.2.3.255 1٣.2.3.4 {"a" * 64}.com {"a" * 65}.com a.{"b" * 63} a.{"b" * 64}"""
URL_PARTS = [
    ["", "", "http://", "https://", "git+ssh://", "x://", "mailto:", "²é://", "e\u0301://", "//"],
    ["", "", "", "ann@", "ann:pw@", "a-b.c@", "@"],
    HOSTS.split(),
    ["", "", "", ":8", ":8080", ":123456"],
    ["", "/", "/a-b", "/a/b.html", "?q=a,b&c=d", "#x-y", "/wiki/A_(b)", "/a...b"],
]


def awkward_texts(rule_file, count):
    """Texts glued together from a language's special cases and from what its patterns look for."""
    specials = list(json.loads(rule_file.read_text(encoding="utf-8"))["special_cases"])
    marked = [special for special in specials if not special.replace("'", "").replace("’", "").isalpha()]
    rng = random.Random(1)
    makers = [
        (lambda: rng.choice(WORDS.split()), 8),
        (lambda: rng.choice(MARKS), 8),
        (lambda: " ", 7),
        (lambda: rng.choice(SPACES), 1),
        (lambda: rng.choice(specials), 2),
        (lambda: rng.choice(marked), 3),
        (lambda: rng.choice([" ", "", "-"]).join(rng.choice(marked)), 1),
        (lambda: " " + "".join(map(rng.choice, URL_PARTS)), 1),
        (lambda: chr(rng.choice([rng.randrange(0xD800), rng.randrange(0xE000, 0x20000)])), 1),
    ]
    choices, weights = zip(*makers, strict=True)
    texts = [
        "".join(make() for make in rng.choices(choices, weights, k=rng.randrange(16))) for _ in range(count)
    ]
    return texts + rng.sample(specials, min(count, len(specials)))


@pytest.fixture(params=["en", "en-2.3"])
def english(request):
    """A built-in tokenizer, and a Python with the spaCy it follows."""
    if request.param == "en":
        return "en", sys.executable
    if "SPACY2_PYTHON" not in os.environ:
        pytest.skip("SPACY2_PYTHON is not set")
    return "en-2.3", os.environ["SPACY2_PYTHON"]


def export(python, language, folder, *flags):
    path = folder / "rules.json"
    subprocess.run([python, ROOT / "tools/export_spacy_rules.py", language, path, *flags], check=True)
    return path


def assert_same_as_spacy(tokenizer, python, language, texts, folder):
    source, jobs, ours, theirs = (folder / f"{name}.jsonl" for name in ["texts", "jobs", "ours", "theirs"])
    source.write_text("".join(json.dumps(text) + "\n" for text in texts))
    jobs.write_text(json.dumps([str(tokenizer), str(source), str(ours)]))
    subprocess.run([python, ROOT / "checks/spacy_tokens.py", language, source, theirs], check=True)
    command = ["cargo", "test", "--quiet", "--lib", "--", "--ignored", "write_tokens_for_comparison"]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "TOKENIZE_JOBS": str(jobs)}, check=True)
    with ours.open("rb") as our_lines, theirs.open("rb") as their_lines:
        rows = zip(texts, map(json.loads, our_lines), map(json.loads, their_lines), strict=True)
        different = [row for row in rows if row[1] != row[2]]
    assert texts
    assert not different, f"{len(different)} of {len(texts)}: {min(different, key=lambda row: len(row[0]))}"


def test_built_in_rules_are_what_the_exporter_writes(english, tmp_path):
    name, python = english
    paths = export(python, "en", tmp_path), RULES / f"{name}.json"
    fresh, built_in = (json.loads(path.read_text(encoding="utf-8")) for path in paths)
    # The other keys depend on the version of Unicode that this Python knows.
    for key in ["prefix", "suffix", "infix", "url_match", "special_cases", "phrases", "sentence_ends"]:
        assert fresh[key] == built_in[key], key


def test_awkward_words(english, tmp_path):
    name, python = english
    texts = awkward_texts(RULES / f"{name}.json", int(8000 * SCALE))
    assert_same_as_spacy(name, python, "en", texts, tmp_path)


def test_corpora(english, corpus_rows, tmp_path):
    texts = []
    for name, count in CORPORA.items():
        rows = corpus_rows(name)
        texts += [
            " ".join(row[1:]) for row in random.Random(1).sample(rows, min(len(rows), int(count * SCALE)))
        ]
    assert_same_as_spacy(*english, "en", texts, tmp_path)


@pytest.mark.parametrize("language", [*LANGUAGES, pytest.param("fr", marks=pytest.mark.long, id="French")])
def test_exported_rules(language, data, corpus_rows, tmp_path):
    rules = export(sys.executable, language, tmp_path)
    texts = awkward_texts(rules, int(2000 * SCALE))
    rows = corpus_rows("udhr.csv.gz")
    texts += [row[-1] for row in rows if row[0] in UDHR_TRANSLATIONS.get(language, [])]
    texts += [row[-1] for row in random.Random(1).sample(rows, min(len(rows), int(400 * SCALE)))]
    for treebank in sorted((data / "annotated").glob(f"{language}*.conllu")):
        lines = treebank.read_text(encoding="utf-8").split("\n")
        texts += [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    assert_same_as_spacy(rules, sys.executable, language, texts, tmp_path)


def test_a_pipeline_with_unusual_rules(tmp_path):
    nlp = spacy.blank("en")
    tokenizer = nlp.tokenizer
    tokenizer.prefix_search = re.compile(r"^[(\"]+?|é|^\t").search
    tokenizer.suffix_search = re.compile(r"(?i:ks?|s)$|\W$|@(?=.)").search
    tokenizer.infix_finditer = re.compile(r"(?<=\d)(?=\D)|km|\b-\b|\.*?,|\n").finditer
    tokenizer.token_match = re.compile(r"(?i)#\w+\Z").match
    tokenizer.add_special_case("a I", [{"ORTH": "a I"}])
    tokenizer.add_special_case("e. the", [{"ORTH": "e"}, {"ORTH": ". the"}])
    folder = tmp_path / "pipeline"
    nlp.to_disk(folder)
    rules = export(sys.executable, folder, tmp_path, "--pipeline")
    texts = awkward_texts(rules, int(3000 * SCALE)) + ["(a I)", "a  I", "e. the e. the."]
    assert_same_as_spacy(rules, sys.executable, folder, texts, tmp_path)
