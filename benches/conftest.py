"""Tables and timing for the benchmarks.

A benchmark names its full size and passes its work to `timed`. It then runs under each of `LOADS`.
"""

import threading
import time
from functools import lru_cache
from typing import NamedTuple

import psutil
import pytest

import simulated


class Load(NamedTuple):
    share_of_rows: float
    threads: int


FULL = Load(1.0, 2)
LOADS = {"tenth": Load(0.1, 2), "full": FULL, "one thread": Load(1.0, 1)}
#: Quick work is repeated for about this long, and slow work twice.
SECONDS = 0.3


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1.0, help="multiplies the rows of every benchmark")


def is_timing(config):
    return not config.getoption("--benchmark-disable")


def pytest_ignore_collect(collection_path, config):
    """Fits from files need minutes and gigabytes of disk, so they are timed only when named."""
    return (collection_path.name == "test_large.py" and is_timing(config)) or None


def pytest_generate_tests(metafunc):
    if "timed" in metafunc.fixturenames and is_timing(metafunc.config):
        metafunc.parametrize("load", LOADS.values(), ids=LOADS)


@pytest.fixture
def load():
    return FULL


@pytest.fixture
def scale(request, load):
    return load.share_of_rows * request.config.getoption("--scale")


@pytest.fixture
def rows(scale):
    """Scales a row count."""
    return lambda n: max(int(n * scale), 200)


@lru_cache(maxsize=3)
def made(make, *size, **options):
    return make(*size, **options)


@pytest.fixture
def linear_table(rows):
    """At any scale, a tall table stays tall."""

    def make(n_rows, n_columns, **options):
        fewest = 2 * n_columns if n_rows >= 2 * n_columns else 0
        return made(simulated.linear, max(rows(n_rows), fewest), n_columns, **options)

    return make


@pytest.fixture
def curved_table(rows):
    return lambda n_rows, **options: made(simulated.curved, rows(n_rows), **options)


def extra_megabytes(call):
    """How far resident memory rises during a call, sampled every 2 ms."""
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        finished.set()
        watcher.join()
    return round((max(sizes) - sizes[0]) / 1e6, 1)


@pytest.fixture
def timed(benchmark, load, monkeypatch, record_property, request):
    """Runs a call once for its peak memory, then times it. Returns what the call does."""

    def measure(call, *arguments):
        if not benchmark.enabled:
            return benchmark(call, *arguments)
        # The default of every `n_jobs` follows it.
        monkeypatch.setenv("OMP_NUM_THREADS", str(load.threads))
        start = time.perf_counter()
        benchmark.extra_info["extra_mb"] = extra_megabytes(lambda: call(*arguments))
        rounds = max(int(SECONDS / (time.perf_counter() - start)), 2)
        record_property("extra_mb", benchmark.extra_info["extra_mb"])
        benchmark.group = f"{request.path.stem}: {request.node.originalname}"
        return benchmark.pedantic(call, arguments, rounds=rounds)

    return measure


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.stats.get("passed", [])
    if measured := [
        (r.nodeid, value) for r in reports for name, value in r.user_properties if name == "extra_mb"
    ]:
        terminalreporter.section("peak extra memory")
        for name, megabytes in measured:
            terminalreporter.line(f"{megabytes:10,.1f} MB  {name}")
