"""Runs the `python` blocks of the README and the manual. A block that cannot run here is `python no_run`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROGRAMS = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))
}
# URLs, Hub models, aliases of vectors, and Ray, which finds a cluster or listens on every address.
REMOTE = re.compile(r"://|hf:|glove\.|fasttext\.|charngram\.|\bray\b")


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_blocks_of_a_page_run_in_order(page, run, tmp_path):
    assert not REMOTE.search(PROGRAMS[page]), "fence that block as `python no_run`"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    # The dataset that the README starts with.
    run("compile", "train=examples/reviews_train.csv", "test=examples/reviews_test.csv", "--out", "reviews")
    subprocess.run([sys.executable, "-c", PROGRAMS[page]], cwd=tmp_path, check=True, timeout=300)
