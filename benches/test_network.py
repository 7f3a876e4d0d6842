import numpy as np
import pandas as pd
import pytest

import glassfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def network(hidden=(64, 32), **settings):
    return gf.MLPRegressor(hidden, batch_size=200, max_iter=5, early_stopping=False, **settings)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_fit(timed, curved_table, activation):
    timed(network(activation=activation).fit, *curved_table(100_000))


def test_fit_wide_layers(timed, curved_table):
    timed(network((256, 256)).fit, *curved_table(10_000))


def test_thousands_of_levels(timed, rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(3000, size=rows(20_000))
    timed(network((16,)).fit, pd.DataFrame({"part": pd.Categorical(codes)}), rng.standard_normal(3000)[codes])
