#!/bin/bash
# Proves that this tree keeps the promises of the first release.
#
#     tools/compare_release.sh [--quick] [outputs] [library] [checks] [speed]      (the first three by default)
#
#   outputs   both compile the same recipes to the same rows, ids, vocabularies and seeded batches
#   library   the release's examples/library.rs builds against this tree, and prints the same
#   checks    the release's Python checks pass against this tree; PYTEST_ADDOPTS can choose among them
#   speed     times compiles and the loader in both
#   --quick   cuts each corpus to its first rows
#
# SHARDWRIGHT_DATA   the folder of corpora; required
# RELEASE_BUILD      a cargo output folder of the release, such as target/release; else it is built and cached
# TREE_BUILD         likewise for this tree, with the Python module in it; else it is built
# CHECKS_ENV         the Python environments that .ci/install makes; else they are made and cached
set -euo pipefail
release=f8888a3

tree=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/shardwright
SHARDWRIGHT_DATA=$(realpath "${SHARDWRIGHT_DATA:?set it to the folder of corpora}")
export SHARDWRIGHT_DATA

steps=() flags=()
for argument; do
    case $argument in
    --quick) flags+=(--quick) ;;
    outputs | library | checks | speed) steps+=("$argument") ;;
    *) echo "usage: $0 [--quick] [outputs] [library] [checks] [speed]" >&2 && exit 2 ;;
    esac
done
[ ${#steps[@]} -gt 0 ] || steps=(outputs library checks)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

source=$cache/release-$release/source
if [ ! -d "$source" ]; then
    mkdir -p "$source.partial"
    git -C "$tree" archive $release | tar -x -C "$source.partial"
    mv "$source.partial" "$source"
fi
if [ -z "${RELEASE_BUILD:-}" ]; then
    cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$source/../target"
    RELEASE_BUILD=$source/../target/release
fi
if [ -z "${TREE_BUILD:-}" ]; then
    target=${CARGO_TARGET_DIR:-$tree/target}
    PYO3_BUILD_EXTENSION_MODULE=1 cargo build --release --workspace --manifest-path "$tree/Cargo.toml" --target-dir "$target"
    TREE_BUILD=$target/release
fi
if [ -z "${CHECKS_ENV:-}" ]; then
    CHECKS_ENV=$cache/ci/$(cd "$tree" && cat .ci/install .ci/requirements*.txt | sha256sum | cut -c1-12)
    bash "$tree/.ci/install" "$CHECKS_ENV"
fi
old=$(realpath "$RELEASE_BUILD") new=$(realpath "$TREE_BUILD") environments=$(realpath "$CHECKS_ENV")

# Usage: link_against BUILD SOURCE PROGRAM. Cargo would build the library again for a program outside it.
link_against() {
    rustc --edition 2024 -C opt-level=1 --extern "shardwright=$1/libshardwright.rlib" -L "dependency=$1/deps" "$2" -o "$3" "${@:4}"
}

outputs() {
    link_against "$old" "$tree/tools/batch_digests.rs" "$work/old-digests"
    link_against "$new" "$tree/tools/batch_digests.rs" "$work/new-digests"
    "$environments/checks/bin/python" "$tree/tools/compare_release.py" "${flags[@]}" \
        --old "$old/shardwright" "$work/old-digests" --new "$new/shardwright" "$work/new-digests"
}

speed() {
    for build in old new; do
        # Both get the allocator of the command and of the Python module. Linking finds the copy that a build used.
        for allocator in "${!build}"/deps/libmimalloc-*.rlib; do
            link_against "${!build}" "$tree/tools/epoch_seconds.rs" "$work/$build-epoch" --extern "mimalloc=$allocator" && break
        done
    done
    "$environments/checks/bin/python" "$tree/benches/release.py" \
        --old "$old/shardwright" "$work/old-epoch" --new "$new/shardwright" "$work/new-epoch"
}

library() {
    for build in old new; do
        link_against "${!build}" "$source/examples/library.rs" "$work/$build-library"
        "$work/$build-library" "$source/examples/reviews_train.csv" "$work/$build-out" >"$work/$build.txt"
    done
    diff "$work/old.txt" "$work/new.txt"
}

# They run in a copy of this tree, because some of them call its tools and its Rust tests. The manual and the
# examples are the release's, so that what it told users to do is what gets run.
checks() {
    mkdir "$work/tree"
    git -C "$tree" ls-files -z | tar -c -C "$tree" --null -T - | tar -x -C "$work/tree"
    cd "$work/tree"
    rm -r checks docs
    cp -r "$source"/{checks,docs,examples,README.md} .
    # Two checks compare manifests that differ in shards or paths, and so now in the digest that covers those.
    # The card, which is the first of the files, holds a digest of the shards too.
    sed -i -E 's/\*\*([^{}]+\.manifest), "shards": 0/&, "digest": 0, "files": \1["files"][1:]/g' checks/test_ray.py
    sed -i '/^    far\[MANIFEST\] = /a\    near[MANIFEST], far[MANIFEST] = (it[MANIFEST].split(b"\\"digest")[0] for it in (near, far))' \
        checks/test_object_storage.py
    # They call the API of another release of `tokenizers` than our checks do.
    "$environments/checks/bin/python" -m uv --quiet pip install --no-deps --target "$work/packages" \
        "$(grep '^tokenizers==' "$source/.ci/requirements.txt")"
    # Cargo would take what it builds of this copy for a build of the tree itself.
    trap 'rm -rf "$(dirname "$new")"/debug/.fingerprint/shardwright-*' EXIT
    cp "$new/lib_native.so" python/shardwright/_native.abi3.so
    CARGO_TARGET_DIR=$(dirname "$new") SHARDWRIGHT_BIN=$new/shardwright PYTHONPATH=$PWD/python:$work/packages \
        SPACY2_PYTHON=$environments/spacy2/bin/python LD_PRELOAD=$environments/checks/lib/libstdc++.so.6 \
        "$environments/checks/bin/pytest" checks --tb short -ra --fail-on-skip
}

for step in "${steps[@]}"; do
    echo "== $step"
    ("$step")
done
echo "== this tree agrees with $release"
