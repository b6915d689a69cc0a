#!/bin/sh
# Runs the main job from an empty folder, with the `shardwright` of the folder given, and its `python` if it has one.
#
#     tools/run_main_job.sh .venv/bin
set -eu

programs=$(cd "$1" && pwd)
job=$(mktemp -d)
trap 'cd / && rm -rf "$job"' EXIT
cd "$job"

printf '1,A fine kettle,It boils fast.\n2,Leaks,It leaked on day 3.\n' >train.csv
printf '2,Loud,It whistles all day.\n' >test.csv
"$programs/shardwright" mindspore-fasttext --train_file train.csv --test_file test.csv --class_num 2 >/dev/null
test -s train_dataset_bs_64.mindrecord
"$programs/shardwright" compile train=train.csv test=test.csv --out out --quiet
"$programs/shardwright" verify out >/dev/null
echo 'A fine kettle' | "$programs/shardwright" encode out | grep -q '^{"input_ids": \[2, 3, 4, 5, '

[ -x "$programs/python" ] || exit 0
"$programs/python" - <<'PYTHON'
import importlib.resources

import shardwright as sw

dataset = sw.compile({"train": "train.csv", "test": "test.csv"}, "again")
assert dataset.manifest == sw.open("out").manifest
assert sum(len(batch["row"]) for batch in dataset.loader("train", shuffle=True)) == 2
assert (importlib.resources.files(sw) / "_native.pyi").is_file()
PYTHON
