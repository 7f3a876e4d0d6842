import numpy as np
import pandas as pd
import pytest

import glassfit as gf


@pytest.fixture
def trial(rows):
    rng, n_rows = np.random.default_rng(0), rows(200_000)
    table = pd.DataFrame(
        {name: pd.Categorical(rng.integers(n, size=n_rows)) for name, n in {"a": 3, "b": 4, "c": 10}.items()}
    )
    return table.assign(x=rng.normal(size=n_rows), y=rng.poisson(3, n_rows))


@pytest.mark.parametrize("cls", [gf.LinearRegression, gf.PoissonRegression])
def test_anova(timed, trial, cls):
    timed(gf.anova, cls(formula="y ~ a * b + c + x").fit(trial), trial)


def test_marginal_means_and_pairs(timed, trial):
    model = gf.LinearRegression(formula="y ~ a * b + c + x").fit(trial)
    timed(lambda: gf.marginal_means(model, ["b", "c"], by="a").pairs())
