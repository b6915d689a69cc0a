"""Writes spaCy's tokens and sentence starts for a file of JSON strings. Runs under spaCy 2.3 and 3.x.

python checks/spacy_tokens.py LANGUAGE_OR_FOLDER TEXTS OUT
"""

import json
import sys
from typing import Any

import spacy
from spacy.pipeline import Sentencizer


def main(language: str, texts: str, out: str) -> None:
    nlp = spacy.load(language) if "/" in language else spacy.blank(language)
    tokenizer: Any = nlp.tokenizer
    sentencizer = Sentencizer()
    with open(texts, encoding="utf-8") as lines, open(out, "w", encoding="utf-8") as results:
        for line in lines:
            doc = sentencizer(tokenizer(json.loads(line)))
            starts = [token.i for token in doc if token.i and token.is_sent_start]
            print(json.dumps([[token.text for token in doc], starts]), file=results)


if __name__ == "__main__":
    main(*sys.argv[1:])
