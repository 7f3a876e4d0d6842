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
  # Each package is built and tried on its own kind of machine. One abi3 wheel serves every Python from 3.11.
  package:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86-64, runner: ubuntu-24.04, manylinux: "2_28" }
          - { name: linux-arm, runner: ubuntu-24.04-arm, manylinux: "2_28" }
          - { name: macos-arm, runner: macos-latest }
          - { name: macos-x86-64, runner: macos-15-intel }
          - { name: windows-x86-64, runner: windows-latest }
          - { name: source, runner: ubuntu-24.04 }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: rustup update --no-self-update stable && rustup default stable
      - if: matrix.name != 'source'
        uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: ${{ matrix.manylinux }}
          rust-toolchain: stable
      - if: matrix.name == 'source'
        run: pipx run build --sdist
      - run: python .ci/check_package.py dist/*
      - name: The tests pass with the wheel
        if: matrix.name != 'source'
        env:
          PYTHONUTF8: "1"
        run: |
          python -m pip install "pip>=25.1"
          python -m pip install dist/*.whl --group test
          python -m pytest --numprocesses auto
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: The tag names the version that was built
        run: test -f "dist/glassfit-${GITHUB_REF_NAME#v}.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
