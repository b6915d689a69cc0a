#!/bin/sh
# Installs the last commit in each of the four supported ways, and runs the main job after each from an
# empty folder. It makes four release builds of the crate; its dependencies are built once or twice.
#
#     tools/check_installs.sh [wheel] [pip-git] [cargo-git] [crate]      (all four by default)
#
# Needs git, cargo and python3 with venv. Set CARGO_TARGET_DIR to keep the builds between runs, and
# PROFILE=dev for quicker, unoptimized ones of all but the wheel.
set -eu

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}
case $CARGO_TARGET_DIR in /*) ;; *) CARGO_TARGET_DIR=$PWD/$CARGO_TARGET_DIR ;; esac
export CARGO_TARGET_DIR PIP_DISABLE_PIP_VERSION_CHECK=1
profile=${PROFILE:-release}
export MATURIN_PEP517_ARGS="--profile $profile"
unset PYTHONPATH

# A clone holds only what is committed, as a user's would.
source=$work/source
git clone --quiet "$checkout" "$source"

install_wheel() {
    python3 -m venv "$1"
    "$source/tools/build_wheel.sh" --quiet --out "$work/wheels"
    "$1/bin/pip" install --quiet "$work"/wheels/shardwright-*.whl
}

install_pip_git() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet "git+file://$source"
}

install_cargo_git() {
    cargo install --quiet --locked --profile "$profile" --root "$1" --git "file://$source"
}

install_crate() {
    (cd "$source" && cargo package --quiet --locked --no-verify --target-dir "$work/packed")
    mkdir "$work/crate"
    tar -xzf "$work"/packed/package/shardwright-*.crate -C "$work/crate" --strip-components 1
    cargo install --quiet --locked --profile "$profile" --root "$1" --path "$work/crate"
}

[ $# -gt 0 ] || set -- wheel pip-git cargo-git crate
for way in "$@"; do
    started=$(date +%s)
    cd "$work"
    "install_$(echo "$way" | tr - _)" "$work/$way.root"
    "$source/tools/run_main_job.sh" "$work/$way.root/bin"
    echo "$way: ok in $(($(date +%s) - started)) s"
done
