"""Each kind of table, under the models that do least beside reading it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassfit as gf
import simulated


def with_labels(X):
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(**{name: "level " + frame[name].astype(str) for name in ("x21", "x25")})


FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": pl.DataFrame,
    "labels": with_labels,
}


@pytest.mark.parametrize("form", FORMS)
def test_reading(timed, curved_table, form):
    X, y = curved_table(500_000)
    X = FORMS[form](X)
    timed(lambda: gf.NullRegressor().fit(X, y).predict(X))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.benchmark(group="one row", max_time=0.2)
def test_one_row(benchmark, form):
    X, y = simulated.curved(2000)
    X, model = (
        FORMS[form](X),
        gf.GradientBoostingRegressor(n_estimators=200, max_leaf_nodes=31, max_depth=None),
    )
    benchmark(model.set_params(early_stopping=False).fit(X, y).predict, X[:1])
