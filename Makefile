PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(abspath $(BIN))/python

.PHONY: demo test test-all test-oldest lint docs pictures check-wheel check-packages bench bench-peers build

demo: build
	$(BIN)/python examples/demo.py $(if $(DATA),"$(DATA)") $(if $(TARGET),"$(TARGET)")

# The workers fill the cores, so each has one thread unless a test passes n_jobs. Work stealing keeps a
# module's tests together, and so builds its fixtures once or twice.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
test: build $(VENV)/test.installed
	cargo test --release --locked
	$(PYTEST) -m "not slow" --junitxml build/tests.xml

test-all: test
	$(PYTEST) -m slow --junitxml build/slow-tests.xml

# With the lowest version that pyproject.toml allows of each dependency. TESTS=tests runs the whole suite.
TESTS ?= tests/manual tests/data tests/files tests/cli tests/contract/test_protocol.py \
	tests/large/test_cluster.py tests/saving/test_released.py tests/trees/test_rules.py tests/validation/test_lags.py
# Old matplotlib calls names that pyparsing has deprecated, and old Dask warns when a test sets its client aside.
OLD_WARNINGS := -W ignore::pyparsing.PyparsingDeprecationWarning -W "ignore:Running on a single-machine scheduler"
test-oldest: build $(VENV)-oldest/installed
	PYTHONPATH="$(CURDIR)/python" $(VENV)-oldest/bin/pytest $(OLD_WARNINGS) $(TESTS)

$(VENV)-oldest/installed: pyproject.toml $(VENV)/oldest.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --all-extras --output-file $(@D)/pins.txt $<
	$(BIN)/uv pip install --quiet --python $(@D) --requirements $(@D)/pins.txt --group test
	touch $@

lint: build $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --allowlist .ci/stubtest-allowlist glassfit._core
	$(BIN)/python .ci/notices.py | diff --brief THIRD-PARTY-NOTICES -
	$(BIN)/lint-imports --no-cache
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo fmt --all --check
	rustfmt --edition 2024 --check rust/core/src/family/distributions/*.rs

docs: build $(VENV)/docs.installed
	rm -rf docs/reference build/doctrees build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/site
	@echo "The manual is in build/site/index.html."

pictures: build
	$(BIN)/python tests/manual/pages.py

check-wheel: build
	rm -rf dist
	$(BIN)/maturin build --release --out dist
	$(BIN)/python .ci/check_package.py dist/*.whl

# The last two compile the core anew, and the git URL gives the last commit.
check-packages: check-wheel
	$(BIN)/maturin sdist --out dist
	$(BIN)/python .ci/check_package.py dist/*.tar.gz
	$(BIN)/python .ci/check_package.py "git+file://$(CURDIR)"

# Every run is saved, and fails if it is slower than the first. Delete .benchmarks to start anew.
BENCH_OPTIONS ?= --benchmark-autosave $(if $(wildcard .benchmarks/*/0001_*),--benchmark-compare=0001 --benchmark-compare-fail=min:30%)
bench: build $(VENV)/test.installed
	$(BIN)/pytest benches $(BENCH_OPTIONS)

bench-peers: build $(VENV)-peers/installed $(VENV)-old-numpy/installed $(VENV)-specialists/installed \
  $(VENV)-risk-scores/installed
	$(BIN)/python benches/peers.py --peers $(VENV)-peers/bin/python \
	  --old-numpy $(VENV)-old-numpy/bin/python --specialists $(VENV)-specialists/bin/python \
	  --risk-scores $(VENV)-risk-scores/bin/python

# Peers get environments of their own, because they pin other versions of numpy.
$(VENV)-%/installed: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --group $*
	touch $@

build: $(VENV)/demo.installed
	$(BIN)/maturin develop --release

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --group $*
	touch $@

# Dependency groups need pip 25.1.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
