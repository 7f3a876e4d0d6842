import numpy as np
import pandas as pd
import pytest

import glassfit as gf

FORMULAS = {
    "labels": "y ~ site * shift + x",
    "slopes": "y ~ site * x",
    "curves": "y ~ shift * log(x) + ns(x, 4) + poly(z, 3)",
}


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 200_000
    frame = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.normal(size=n), "y": rng.normal(size=n)})
    return frame.assign(
        site=pd.Categorical(rng.integers(50, size=n)), shift=pd.Categorical(rng.integers(4, size=n))
    )


@pytest.mark.parametrize("name", FORMULAS)
def test_fit(benchmark, rows, name):
    benchmark(gf.LinearRegression(formula=FORMULAS[name]).fit, rows)


@pytest.mark.parametrize("name", FORMULAS)
def test_predict(benchmark, rows, name):
    benchmark(gf.LinearRegression(formula=FORMULAS[name]).fit(rows).predict, rows)
