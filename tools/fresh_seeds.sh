#!/bin/bash
# The long check: runs the property tests again and again, each time with a seed that is drawn at random.
# A plain `cargo test` always uses the same seed.
#
#     tools/fresh_seeds.sh [ROUNDS] [TEST_FILTER...]      (10 rounds of all unit tests and the loader's, by default)
set -euo pipefail
cd "$(dirname "$0")/.."

rounds=${1:-10}
filters=("${@:2}")

check() {
    cargo test --quiet "$@" && return
    echo "To replay this failure: SHARDWRIGHT_TEST_SEED=$SHARDWRIGHT_TEST_SEED cargo test $*" >&2
    exit 1
}

for round in $(seq "$rounds"); do
    SHARDWRIGHT_TEST_SEED=$(od -An -N4 -tu4 /dev/urandom | tr -d ' \n')
    export SHARDWRIGHT_TEST_SEED
    echo "== round $round of $rounds, seed $SHARDWRIGHT_TEST_SEED"
    check --lib -- ${filters[@]+"${filters[@]}"}
    [ ${#filters[@]} -gt 0 ] || check --test cli -- loading::every_row_comes_once
done
