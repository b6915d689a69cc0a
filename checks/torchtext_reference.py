"""Runs torchtext's vectors.py unchanged on one file, and prints the seconds it took to load and look up."""

import argparse
import importlib.util
import json
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np


def import_reference(path: Path) -> ModuleType:
    # The file takes only its download progress hook from the rest of torchtext.
    sys.modules["torchtext.utils"] = SimpleNamespace(reporthook=None)  # type: ignore[assignment]
    spec = importlib.util.spec_from_file_location("torchtext.vocab.vectors", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="torchtext's vectors.py")
    parser.add_argument("vectors")
    parser.add_argument("tokens", type=Path, help="a JSON list")
    parser.add_argument("out", help="the .npy file to write")
    parser.add_argument("--max-vectors", type=int)
    parser.add_argument("--vectors-lowercase-backup", action="store_true")
    parser.add_argument("--char-ngrams", action="store_true")
    args = parser.parse_args()
    reference = import_reference(args.reference)
    tokens = json.loads(args.tokens.read_text())

    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        if args.char_ngrams:
            reference.CharNGram.name, reference.CharNGram.url = args.vectors, None
            vectors = reference.CharNGram(cache=cache, max_vectors=args.max_vectors)
        else:
            vectors = reference.Vectors(args.vectors, cache=cache, max_vectors=args.max_vectors)
        rows = vectors.get_vecs_by_tokens(tokens, lower_case_backup=args.vectors_lowercase_backup)
        print(time.perf_counter() - start)
    np.save(args.out, rows.reshape(len(tokens), -1).numpy())


if __name__ == "__main__":
    main()
