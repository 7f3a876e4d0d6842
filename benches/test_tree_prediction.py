import pytest

import glassfit as gf

MODELS = {
    "boosted": gf.GradientBoostingRegressor(n_estimators=200, max_leaf_nodes=31, early_stopping=False),
    "forest": gf.RandomForestRegressor(n_estimators=20),
}


@pytest.fixture(params=MODELS)
def model(request, curved_table):
    return MODELS[request.param].fit(*curved_table(10_000))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("method", "n_rows"), [("predict", 100_000), ("predict", 1_000_000), ("explain", 500), ("explain", 5_000)]
)
def test_many_rows(timed, curved_table, model, method, n_rows, n_jobs):
    timed(getattr(model.set_params(n_jobs=n_jobs), method), curved_table(n_rows, seed=1)[0])


def test_one_row(benchmark, curved_table, model):
    benchmark(model.predict, curved_table(200, seed=1)[0][:1])
