# Builds the wheels, tests each on its own platform, and publishes those of a tag.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # SLEEF's source comes from Debian.
    container: python:3.12-bookworm
    strategy:
      matrix:
        platform: [linux, aarch64, windows]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -qq && tools/wheels ${{ matrix.platform }}
      - if: matrix.platform == 'linux'
        run: pip install build && python -m build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.platform }}
          path: dist

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: pip install numpy llvmlite scipy && pip install --no-index --only-binary omnum --find-links dist omnum
      - run: python tests/installed/whole_engine.py
      - run: omnum selftest cpu
      - run: omnum bench --runs 1 fused small

  publish:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
