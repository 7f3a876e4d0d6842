"""Fits from files, each in a process of its own. Pass `-s` to see their times and peak memory."""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LinearRegression

import glassfit as gf

N_FILES = 10


@pytest.fixture
def folder(rows, tmp_path):
    """Writes ten Parquet files of uniform columns and a curved target, and removes them afterwards."""

    def write(n_rows, n_columns):
        rng = np.random.default_rng(0)
        for number in range(N_FILES):
            X = rng.random((n_columns, rows(n_rows) // N_FILES))
            y = 10 * X[0] * X[1] + X[2:9].sum(axis=0) + rng.standard_normal(X.shape[1])
            table = pa.table({f"x{j}": column for j, column in enumerate(X)} | {"y": y})
            with (tmp_path / f"{number}.parquet").open("wb") as file:
                pq.write_table(table, file, use_dictionary=False)
                # Or the system would still be writing during the timings.
                os.fsync(file.fileno())
        return sorted(tmp_path.iterdir())

    yield write
    for path in list(tmp_path.iterdir()):
        path.unlink()


def read(paths, options):
    for path in paths:
        for _ in pq.ParquetFile(path, **options).iter_batches():
            pass


def measure(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start, peak_bytes()


def peak_bytes():
    """Known on Linux only. `getrusage` would count the memory of the parent process."""
    status = Path("/proc/self/status")
    return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0]) if status.exists() else np.nan


def apart(*call):
    """`measure` in a new process, which runs this file."""
    output = subprocess.check_output([sys.executable, __file__], input=pickle.dumps(call))
    return json.loads(output)


def record(benchmark, model, paths, rounds=1, **beside):
    """With how many times as long the fit takes as one of a tenth, and as each call `beside` it.

    They take turns, and the least time of each counts.
    """
    calls = {
        "fit": (gf.fit_large, model, paths, "y"),
        "a_tenth": (gf.fit_large, model, paths[:1], "y"),
    } | beside
    found = {name: [] for name in calls}

    def each_once():
        for name, call in calls.items():
            found[name].append(apart(*call))

    benchmark.pedantic(each_once, rounds=rounds)
    seconds, peak = np.min(found["fit"], axis=0)[0], np.max(found.pop("fit"), axis=0)[1]
    figures = {f"times_{name}": seconds / min(runs)[0] for name, runs in found.items()}
    benchmark.extra_info.update(seconds=seconds, peak_gb=peak / 1e9, **figures)
    print(benchmark.name, {name: round(float(value), 2) for name, value in benchmark.extra_info.items()})


def test_least_squares_from_parquet(benchmark, folder):
    paths = folder(50_000_000, 20)
    readings = {"reading": ("read", paths, {}), "unbuffered_reading": ("read", paths, {"pre_buffer": False})}
    record(benchmark, gf.LinearRegression(), paths, rounds=3, **readings)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_boosting_from_parquet(benchmark, folder, early_stopping):
    model = gf.GradientBoostingRegressor(n_estimators=10, early_stopping=early_stopping)
    record(benchmark, model, folder(20_000_000, 30))


def test_groups(benchmark, linear_table, timed):
    X, y = linear_table(1_000_000, 5)
    X, by = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(0).permutation(len(y)) // 100

    def loop():
        cells = X.to_numpy()
        return [LinearRegression().fit(cells[own], y[own]) for own in X.groupby(by).indices.values()]

    def together():
        return gf.fit_groups(gf.LinearRegression(), X, y, by).table

    timed(together)
    benchmark.extra_info["times_faster_than_a_loop"] = measure(loop)[0] / measure(together)[0]


if __name__ == "__main__":
    work, *arguments = pickle.load(sys.stdin.buffer)
    print(json.dumps(measure(read if work == "read" else work, *arguments)))
