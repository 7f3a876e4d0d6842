PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(abspath $(BIN))/python

.PHONY: demo test lint bench bench-peers build

demo: build
	$(BIN)/python examples/demo.py $(if $(DATA),"$(DATA)") $(if $(TARGET),"$(TARGET)")

test: build $(VENV)/test.installed
	cargo test --release --locked
	$(BIN)/pytest

lint: build $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo fmt --all --check

# Every run is saved, and fails if it is slower than the first. Delete .benchmarks to start anew.
BENCH_OPTIONS ?= --benchmark-autosave $(if $(wildcard .benchmarks/*/0001_*),--benchmark-compare=0001 --benchmark-compare-fail=min:30%)
bench: build $(VENV)/test.installed
	$(BIN)/pytest benches $(BENCH_OPTIONS)

bench-peers: build $(VENV)-peers/installed $(VENV)-adelie/installed
	$(BIN)/python benches/peers.py --peers $(VENV)-peers/bin/python --adelie $(VENV)-adelie/bin/python

# Peers get environments of their own, because they pin other versions of numpy.
$(VENV)-%/installed: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --group $*
	touch $@

build: $(VENV)/demo.installed
	$(BIN)/maturin develop --release --locked

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --group $*
	touch $@

# Dependency groups need pip 25.1.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
