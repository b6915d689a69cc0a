#!/bin/sh
# Builds a stripped wheel for any Linux with glibc 2.17 or later, into dist/. Arguments go to `maturin build`.
# Needs cargo, and python3 with venv.
set -eu
cd "$(dirname "$0")/.."

tools=${CARGO_TARGET_DIR:-$PWD/target}/wheel-tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
# Zig compiles the C code and links against the symbols of the old glibc, so no container is needed.
"$tools/bin/pip" install --quiet --disable-pip-version-check maturin==1.17.3 ziglang==0.14.1
case " $* " in *" --out "*) ;; *) set -- --out dist "$@" ;; esac
PATH=$tools/bin:$PATH exec maturin build --release --locked --strip --zig --compatibility manylinux2014 "$@"
