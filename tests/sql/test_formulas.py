"""A formula's model gives the same answers in SQL."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glassfit as gf
from catalogue import make

SMALL = {"n_estimators": 3, "max_leaf_nodes": 20, "max_bins": 6, "interactions": 0}
TERMS = (
    "C(a, 'q') * flag + a:ns(x, 3) + poly(z, 2):log2(x) + I(x^2 / (1 + abs(z)) - -1) + I(x^-0.5 * flag)"
    " + sqrt(x):exp(z) + I(z >= 0) + I(x^z) + log1p(x) + log10(x)"
)


@pytest.fixture
def rows(rng):
    n = 150
    frame = pd.DataFrame(
        {"x": rng.uniform(1, 9, n), "z": rng.normal(size=n), "a": rng.choice(list("pqr"), n)}
    )
    frame["flag"] = rng.random(n) < 0.5
    return frame.assign(y=np.log(frame.x) * (1 + (frame.a == "q")) + frame.flag * frame.z + rng.random(n))


@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
@pytest.mark.parametrize("cls", [gf.LinearRegression, gf.RandomForestRegressor, gf.AdditiveRegressor])
def test_sql_has_the_models_terms(database, rows, cls):
    rows.loc[:5, "x"] = rows.loc[4:9, "a"] = None
    model = make(cls, formula=f"y ~ {TERMS}", missing="indicator", **SMALL).fit(rows)
    later = rows[:40].assign(x=rows.x[:40] * 1.3, a=rows.a[:40].mask(rows.index[:40] > 32, "new"))
    database.load(later)
    assert_allclose(database.predict(model), model.predict(later), rtol=1e-8)


def test_a_row_that_the_model_would_refuse_is_null(database, rows):
    model = gf.GeneralizedLinearRegression("gamma", formula="y ~ sqrt(x) + I(1 / z) + offset(log(x))")
    model.fit(rows.assign(y=np.exp(rows.y / 9)))
    database.load(pd.DataFrame({"x": [2.0, -1.0, 0.0, 2.0, None], "z": [1.0, 1.0, 1.0, 0.0, 1.0]}))
    assert_allclose(database.predict(model), [*model.predict({"x": 2.0, "z": 1.0}), *[np.nan] * 4])
