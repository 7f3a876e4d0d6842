import numpy as np
import pandas as pd
import pytest

import glassfit as gf


@pytest.fixture
def panel(rows):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(rows(10_000)), 20)
    x, item = rng.normal(size=len(unit)), rng.integers(0, 500, len(unit))
    levels, slopes, of_items = rng.normal(size=(3, max(unit[-1] + 1, 500)))
    y = levels[unit] + (1 + slopes[unit] / 2) * x + of_items[item] / 2 + rng.logistic(size=len(unit))
    return pd.DataFrame({"x": x, "unit": unit, "item": item, "y": y, "hit": y > 0})


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + (x | unit)", "gaussian"),
        ("y ~ x + (1 | unit) + (1 | item)", "gaussian"),
        ("hit ~ x + (x | unit)", "binomial"),
    ],
    ids=["slopes", "crossed", "binomial"],
)
def test_mixed_model(timed, panel, formula, family):
    timed(gf.MixedRegression(formula=formula, family=family).fit, panel)


@pytest.mark.parametrize(("target", "family"), [("y", "gaussian"), ("hit", "binomial")])
def test_prediction_intervals(timed, panel, target, family):
    model = gf.MixedRegression(formula=f"{target} ~ x + (1 | unit)", family=family).fit(panel)
    timed(model.predict_interval, panel)
