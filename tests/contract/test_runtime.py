"""Threads and interruptions."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassfit as gf
from catalogue import each, make, mixed_table, output
from glassfit import progress

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@each()
def test_many_threads_predict_and_explain_from_one_model(cls):
    """The model is fresh, so that they also race to whatever a first call prepares."""
    X, y = mixed_table(cls)
    model, tables = make(cls).fit(X, y), [X.sample(n, replace=True, random_state=0) for n in (1, 50, 4000)]
    start = threading.Barrier(6)

    def answers(table):
        return output(model, table), model.explain(table[:200]).values

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda table: (start.wait(60), answers(table))[1], 2 * tables))
    np.testing.assert_equal(together, 2 * [answers(table) for table in tables])


@pytest.fixture(autouse=True)
def _heed_ctrl_c():
    """A shell starts its background jobs with the signal ignored, and an endless fit would then not end."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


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
