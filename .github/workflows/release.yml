# Builds a wheel and a program for each system, runs the main job from both, and drafts a release for a tag.
# It has been checked with actionlint, but it has never been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
      RUSTUP_TOOLCHAIN: 1.95.0
      # The program then needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update

      - name: Build for any Linux with glibc 2.17
        if: runner.os == 'Linux'
        run: |
          tools/build_wheel.sh
          python -m pip install cargo-zigbuild==0.24.0 ziglang==0.14.1
          cargo-zigbuild zigbuild --release --locked --target "$TARGET.2.17"
      - name: Build for this system
        if: runner.os != 'Linux'
        run: |
          python -m pip install maturin==1.17.3
          maturin build --release --locked --strip --target "$TARGET" --out dist
          cargo build --release --locked --target "$TARGET"

      - name: Run the main job from the wheel and from the program
        run: |
          python -m venv clean
          programs=clean/$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)
          "$programs/python" -m pip install dist/*.whl
          tools/run_main_job.sh "$programs"
          tools/run_main_job.sh "target/$TARGET/release"

      - name: Pack the program
        run: |
          name=shardwright-$TARGET
          program=shardwright$([ "$RUNNER_OS" != Windows ] || echo .exe)
          mkdir "$name"
          cp "target/$TARGET/release/$program" README.md CHANGELOG.md LICENSE NOTICE "$name"
          if [ "$RUNNER_OS" = Windows ]; then 7z a "dist/$name.zip" "$name"; else tar -czf "dist/$name.tar.gz" "$name"; fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft a release, with the newest section of the changelog as its notes
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum shardwright-* >SHA256SUMS)
          awk '/^## / { sections++; next } sections == 1' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file notes.md
