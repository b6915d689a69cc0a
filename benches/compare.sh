#!/usr/bin/env bash
# Builds Shardwright, installs the peers, and prints the side-by-side table: compare.sh FILE.csv...
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
peers=${XDG_CACHE_HOME:-$HOME/.cache}/shardwright/bench
target=$(realpath -m "${CARGO_TARGET_DIR:-$here/../target}")
cargo build --release --manifest-path "$here/../Cargo.toml" --target-dir "$target"
export SHARDWRIGHT_BIN=$target/release/shardwright
[ -x "$peers/bin/pip" ] || python3 -m venv "$peers"
"$peers/bin/pip" install --quiet polars duckdb scikit-learn pyarrow
exec "$peers/bin/python" "$here/compare.py" "$@"
