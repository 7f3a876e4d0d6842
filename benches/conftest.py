"""Tables and timing for the benchmarks. `--scale` multiplies every row count."""

import threading

import psutil
import pytest

import simulated


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1.0, help="multiplies the rows of every benchmark")


@pytest.fixture
def rows(request):
    """Scales a row count."""
    return lambda n: max(int(n * request.config.getoption("--scale")), 200)


@pytest.fixture
def linear_table(rows):
    """At any scale, a tall table stays tall."""

    def make(n_rows, n_columns, **options):
        return simulated.linear(max(rows(n_rows), min(n_rows, 2 * n_columns)), n_columns, **options)

    return make


@pytest.fixture
def curved_table(rows):
    return lambda n_rows, **options: simulated.curved(rows(n_rows), **options)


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
def timed(benchmark, record_property):
    """Runs a call once for its peak memory, then times it three times."""

    def measure(call, *arguments):
        if benchmark.enabled:
            benchmark.extra_info["extra_mb"] = extra_megabytes(lambda: call(*arguments))
            record_property("extra_mb", benchmark.extra_info["extra_mb"])
        return benchmark.pedantic(call, arguments, rounds=3)

    return measure


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.stats.get("passed", [])
    if measured := [
        (r.nodeid, value) for r in reports for name, value in r.user_properties if name == "extra_mb"
    ]:
        terminalreporter.section("peak extra memory")
        for name, megabytes in measured:
            terminalreporter.line(f"{megabytes:10,.1f} MB  {name}")
