import numpy as np
import pandas as pd
import pytest

import glassfit as gf

FORMULAS = {
    "labels": "y ~ site * shift + x",
    "slopes": "y ~ site * x",
    "curves": "y ~ shift * log(x) + ns(x, 4) + poly(z, 3)",
}


@pytest.fixture
def table(rows):
    rng, n = np.random.default_rng(0), max(rows(200_000), 2000)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.normal(size=n), "y": rng.normal(size=n)})
    return frame.assign(
        site=pd.Categorical(rng.integers(50, size=n)), shift=pd.Categorical(rng.integers(4, size=n))
    )


@pytest.mark.parametrize("name", FORMULAS)
def test_fit(timed, table, name):
    timed(gf.LinearRegression(formula=FORMULAS[name]).fit, table)


@pytest.mark.parametrize("name", FORMULAS)
def test_predict(timed, table, name):
    timed(gf.LinearRegression(formula=FORMULAS[name]).fit(table).predict, table)


def test_predict_row_by_row(timed, table):
    model, cases = gf.LinearRegression(formula=FORMULAS["curves"]).fit(table), table[:200].to_dict("records")
    timed(lambda: [model.predict(case) for case in cases])
