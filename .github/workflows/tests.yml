name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.targets }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, targets: test lint }
          - { os: ubuntu-24.04, targets: test-oldest }
          - { os: ubuntu-24.04-arm, targets: test }
          - { os: macos-15, targets: test }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make --keep-going ${{ matrix.targets }}

  # The Makefile needs a POSIX system, and some of the other tests' packages need the GIL.
  portable:
    name: Python ${{ matrix.python }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-2025, python: "3.11" }
          - { os: windows-2025, python: "3.14" }
          - { os: ubuntu-24.04, python: "3.14t" }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install . --group test-portable
      - run: python -m pytest "@tests/release/portable.txt"
