import pytest

import glassfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def network(hidden=(64, 32), **settings):
    return gf.MLPRegressor(hidden, batch_size=200, max_iter=5, early_stopping=False, **settings)


@pytest.mark.parametrize("n_rows", [10_000, 100_000])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_fit(timed, curved_table, n_rows, activation):
    timed(network(activation=activation).fit, *curved_table(n_rows))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_fit_wide_layers(timed, curved_table, n_jobs):
    timed(network((256, 256), n_jobs=n_jobs).fit, *curved_table(10_000))


@pytest.mark.parametrize(("method", "n_rows"), [("predict", 500_000), ("explain", 2_000)])
def test_use(timed, curved_table, method, n_rows):
    timed(getattr(network().fit(*curved_table(2_000)), method), curved_table(n_rows)[0])
