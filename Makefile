PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(abspath $(BIN))/python

.PHONY: demo test lint bench build

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/test.installed
	cargo test --release --locked
	$(BIN)/pytest

lint: build $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo fmt --all --check

bench: build $(VENV)/test.installed
	$(BIN)/pytest benches $(BENCH_OPTIONS)

build: $(VENV)/demo.installed
	$(BIN)/maturin develop --release --locked

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --group $*
	touch $@

# Dependency groups need pip 25.1.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
