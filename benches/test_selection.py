import pytest

import glassfit as gf


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [10_000, 100_000])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise(timed, linear_table, direction, n_rows, n_jobs):
    selector = gf.StepwiseSelector(direction=direction, n_features_to_select=15, n_jobs=n_jobs)
    timed(selector.fit, *linear_table(n_rows, 60))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_columns", [48, 64])
def test_best_subsets(timed, linear_table, n_columns, n_jobs):
    timed(gf.BestSubsetRegression(n_jobs=n_jobs).fit, *linear_table(1_000, n_columns))


@pytest.mark.parametrize("n_rows", [10_000, 100_000])
def test_principal_components(timed, linear_table, n_rows):
    timed(gf.PrincipalComponentRegression().fit, *linear_table(n_rows, 200))
