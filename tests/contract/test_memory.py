"""What cannot fit in memory is refused with the numbers, and what is done with is freed."""

import contextlib
import ctypes
import gc
import multiprocessing
import pickle
import platform
import re
import sys
import warnings
import weakref

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.model_selection import LeaveOneOut

import glassfit as gf
from catalogue import CLASSES, each, is_a, make, numeric_table, output

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs Linux's limits and counts")

MOST = 2**31 - 1
MILLION = 10**6
SMALL = np.random.default_rng(0).normal(size=(200, 3))


def fit(cls, X, n_classes=2, **settings):
    return make(cls, n_jobs=1, **settings).fit(X, np.arange(X.shape[0]) % n_classes)


def diagonal(n_rows, n_columns):
    cells = np.ones(n_columns), np.arange(n_columns) % n_rows, np.arange(n_columns + 1)
    return sparse.csc_array(cells, (n_rows, n_columns))


def levels(n_levels):
    return pd.DataFrame({"part": pd.Categorical(np.arange(2 * n_levels) // 2)})


def tall(n_rows):
    return np.arange(float(n_rows))[:, None]


def for_each(kinds, but=()):
    return [cls for cls in CLASSES if is_a(cls, *kinds) and not is_a(cls, *but)]


UNPENALISED = [gf.LinearRegression, gf.LogisticRegression, gf.PoissonRegression]
SELECTING = [gf.StepwiseSelector, gf.BestSubsetRegression, gf.PrincipalComponentRegression]
EVERY_CELL = for_each(["additive", "network"])
VALIDATED = [
    gf.LassoCV,
    gf.DecisionTreeRegressor,
    gf.GradientBoostingRegressor,
    gf.StepwiseSelector,
    *EVERY_CELL,
]
QUICKEST = {"max_iter": 1, "hidden_layer_sizes": 2, "interactions": 0, "cv": 2, "alphas": 2, "max_depth": 1}

#: Each needs hundreds of gigabytes or more: the request, and the estimators to make it of.
REQUESTS = {
    "two columns of many levels": (
        lambda cls: fit(cls, levels(100_000).eval("other = part")),
        [gf.LinearRegression, gf.LogisticRegression, gf.BestSubsetRegression],
    ),
    "terms": (lambda cls: fit(cls, diagonal(300_000, 300_000)), UNPENALISED + SELECTING + EVERY_CELL),
    "dense terms": (lambda cls: fit(cls, np.random.default_rng(0).random((4, 200_000))), SELECTING),
    "terms as they arrive": (
        lambda cls: cls().partial_fit(diagonal(9, 500_000), np.arange(9)),
        [gf.LinearRegression, gf.Ridge],
    ),
    "a hidden layer": (lambda cls: fit(cls, SMALL, hidden_layer_sizes=MOST), for_each(["network"])),
    "trees": (lambda cls: fit(cls, SMALL, n_estimators=MOST), for_each(["forest", "boosting"])),
    "classes": (
        lambda cls: fit(cls, tall(400_000), n_classes=200_000, hidden_layer_sizes=MILLION),
        for_each(["classifier"], but=["null", "scorecard"]),
    ),
    "alphas": (lambda cls: fit(cls, SMALL, alphas=MOST), [gf.LassoCV, gf.LogisticRegressionCV]),
    "alphas of many terms": (
        lambda cls: fit(cls, diagonal(20, 100_000), alphas=MILLION),
        [gf.RidgeCV, gf.ElasticNetCV],
    ),
    "a path": (
        lambda path: path(diagonal(20, MILLION), np.arange(20), alphas=MILLION),
        [gf.regularization_path],
    ),
    "folds": (lambda cls: fit(cls, tall(MILLION), cv=MILLION, early_stopping=True), VALIDATED),
    "splits": (lambda cls: fit(cls, tall(MILLION), cv=LeaveOneOut()), [gf.LassoCV]),
    "a pair": (
        lambda cls: fit(cls, levels(100_000).eval("other = part"), interactions=[(0, 1)]),
        for_each(["additive"]),
    ),
    "probabilities": (
        lambda cls: fit(cls, tall(600), 200, n_estimators=1, alpha=1.0, **QUICKEST).predict(
            diagonal(500 * MILLION, 1)
        ),
        for_each(["classifier"], but=["LogisticRegressionCV", "scorecard"]),
    ),
    "an explanation": (
        lambda cls: fit(cls, diagonal(20, 500), **QUICKEST).explain(diagonal(500 * MILLION, 500)),
        for_each(["regressor"], but=["BestSubsetRegression", "LifetimeRegression"]),
    ),
}


def outcome_under_a_limit(request, subject):
    """In a child that can take only 3 GB more, so that a request that is not refused harms nothing."""
    import resource

    def attempt():
        limit = psutil.Process().memory_info().vms + 3 * 10**9
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        warnings.simplefilter("ignore")
        try:
            request(subject)
            sender.send("granted")
        except (ValueError, MemoryError) as error:
            sender.send(repr(error))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=attempt, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(60)
    child.kill()
    return receiver.recv() if receiver.poll() else f"ended with status {child.exitcode}"


@pytest.mark.parametrize(
    ("name", "subject"), [(name, subject) for name, (_, subjects) in REQUESTS.items() for subject in subjects]
)
@pytest.mark.slow
def test_what_cannot_fit_is_refused_with_the_numbers(name, subject):
    outcome = outcome_under_a_limit(REQUESTS[name][0], subject)
    assert re.match(r"ValueError.* needs [\d.]+ GB of memory, and ", outcome), outcome


def bytes_in_use():
    """Of everything that allocates from the C library, the core included, and of Python's own objects."""

    class Counts(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    read = ctypes.CDLL(None).mallinfo2
    read.restype = Counts
    gc.collect()
    counts = read().counts
    mapped, allocated = counts[4], counts[7]
    return mapped + allocated + 64 * sys.getallocatedblocks()


@each()
@pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33"
)
def test_fits_failed_fits_and_loads_do_not_leak(cls):
    X, y = numeric_table(cls, n_rows=2000)
    small = {"n_estimators": 3, "hidden_layer_sizes": (), "interactions": 0, "alphas": 5, "max_depth": 2}

    def use():
        table = X.copy()
        model = make(cls, n_jobs=2, **small).fit(table, y)
        loaded = pickle.loads(pickle.dumps(model))
        output(loaded, table)
        loaded.explain(table[:200])
        with contextlib.suppress(ValueError):
            model.fit(np.where(table > 3, np.inf, table), y)
        return [weakref.ref(each) for each in (table, model, loaded)]

    gc.collect()
    gc.freeze()  # so that each collection is quick
    used, sizes = zip(*((use(), bytes_in_use()) for _ in range(7)), strict=True)
    assert not any(reference() is not None for references in used for reference in references)
    # The libraries' caches fill ever more slowly, but a leak grows alike every time.
    assert np.diff(sizes).min() < X[:, 0].nbytes
