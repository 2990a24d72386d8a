name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  suite:
    name: All tests, ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
      - name: Quick tests
        run: python -m pytest -n auto -m quick
      - name: Slow tests, and the interpreted ones compiled
        run: python -m pytest -n auto -m "slow or interpreted" --compiled

  extras:
    name: Every extra, ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.versions }} versions
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", versions: lowest-direct}
          - {os: ubuntu-latest, python: "3.12", versions: highest}
          - {os: macos-latest, python: "3.13", versions: highest}
          - {os: windows-latest, python: "3.13", versions: highest}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv
      - run: >-
          uv pip install --system --resolution ${{ matrix.versions }} -r pyproject.toml
          --extra bayes --extra torch --extra atari --extra cluster
      - run: uv pip install --system -e . openpyxl pytest pytest-xdist
      - run: python -m pytest tests/test_smoke.py tests/deep/test_torch.py

  manual:
    name: The manual and its tutorials
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[docs]"
      - run: sphinx-build -W docs build/manual
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: build/manual

  style:
    name: Style, types and import layers
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[lint]"
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: lint-imports
