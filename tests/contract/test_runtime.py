"""Threads, forks and interruptions."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassfit as gf
from catalogue import each, make, numeric_table, output
from glassfit.base import progress

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@each()
@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits(cls):
    X, y = numeric_table(cls, n_rows=1000)
    expected = output(make(cls, n_jobs=2).fit(X, y), X)

    def fit_again():
        sys.exit(not np.array_equal(output(make(cls, n_jobs=2).fit(X, y), X), expected))

    child = multiprocessing.get_context("fork").Process(target=fit_again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@each()
def test_many_threads_predict_from_one_model(cls):
    X, y = numeric_table(cls)
    model, many = make(cls).fit(X, y), np.tile(X, (50, 1))
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: output(model, many), range(8)):
            np.testing.assert_array_equal(result, output(model, many))


def endless_fit(rng):
    """Hours of work, unless it is stopped."""
    X = rng.normal(size=(50_000, 20))
    model = gf.RandomForestRegressor(n_estimators=100_000, max_depth=6)
    return model, lambda: model.fit(X, X[:, 0])


@posix_only
def test_ctrl_c_stops_a_fit_which_does_not_hold_the_gil(rng):
    model, fit = endless_fit(rng)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit()
    assert not hasattr(model, "n_features_in_")


@posix_only
@pytest.mark.parametrize("watched", [True, False])
def test_progress_shows_only_when_watched(rng, monkeypatch, capsys, watched):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    _, fit = endless_fit(rng)
    threading.Timer(1.0, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit()
    assert ("RandomForestRegressor" in capsys.readouterr().err) == watched


def test_import_loads_no_plotting_or_cluster_library():
    code = "import sys, glassfit; sys.exit(bool({'matplotlib', 'dask'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
