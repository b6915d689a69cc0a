#!/bin/bash
# Tries other systems from x86-64 Linux. Further arguments go to cargo.
#
#     tools/other_systems/run.sh check-macos     type-checks the crate, its tests and the Python binding
#     tools/other_systems/run.sh check-windows   the same for Windows with Microsoft's linker
#     tools/other_systems/run.sh test-windows    builds with MinGW, and runs the tests under Wine
#     tools/other_systems/run.sh test-arm        builds for 64-bit Arm Linux, and runs the unit tests under QEMU
#
# Needs micromamba. On Debian, the tests need these packages:
#     test-windows   wine wine64 gcc-mingw-w64-x86-64-win32
#     test-arm       qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cd "$here/../.."

rust=1.96.0
cache=${XDG_CACHE_HOME:-$HOME/.cache}/shardwright/other-systems
toolchain=$cache/rust-$rust
[ -x "$toolchain/bin/cargo" ] || micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge \
    {rust,rust-src,rust-std-aarch64-apple-darwin,rust-std-x86_64-pc-windows-msvc}=$rust
export PATH=$toolchain/bin:$PATH CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/other-systems
# conda-forge has no standard library of this release for the emulated systems, so cargo builds one. That is unstable.
export RUSTC_BOOTSTRAP=1

check() {
    local target=$1
    shift
    # Nothing is linked, so the C code of dependencies is skipped, and the system's headers are not needed.
    export TARGET_{CC,CXX,CC_MASM_ASM,AR}="$here/no_compiler.sh" PYO3_BUILD_EXTENSION_MODULE=1 PYO3_NO_PYTHON=1
    cargo check --locked --target "$target" --workspace --all-targets "$@"
}

emulate() {
    local target=$1
    shift
    cargo test -Zbuild-std --locked --target "$target" --no-fail-fast "$@"
}

test_windows() {
    local target=x86_64-pc-windows-gnu
    local objects=$toolchain/lib/rustlib/$target/lib
    # Cargo builds the standard library without the two objects that every MinGW program starts and ends with.
    if [ ! -e "$objects/rsend.o" ]; then
        mkdir -p "$objects"
        for name in rsbegin rsend; do
            rustc --target $target --emit obj -o "$objects/$name.o" \
                "$toolchain/lib/rustlib/src/rust/library/rtstartup/$name.rs"
        done
    fi
    export WINEPREFIX=$cache/wine WINEDEBUG=-all CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine LC_ALL=C.UTF-8
    [ -d "$WINEPREFIX" ] || wine wineboot --init
    local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ -e "$library" ] || x86_64-w64-mingw32-gcc -shared -o "$library" "$here/bcryptprimitives.c"
    emulate $target --tests "$@"
}

test_arm() {
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64 QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
    # The other tests start the program themselves, which the kernel would have to hand to QEMU.
    emulate aarch64-unknown-linux-gnu --lib "$@"
}

case ${1:-} in
check-macos) check aarch64-apple-darwin "${@:2}" ;;
check-windows) check x86_64-pc-windows-msvc "${@:2}" ;;
test-windows) test_windows "${@:2}" ;;
test-arm) test_arm "${@:2}" ;;
*) sed -n '2,/^set /s/^# \?//p' "$here/run.sh" >&2 && exit 2 ;;
esac
