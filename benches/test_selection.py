import pytest

import glassfit as gf


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise(timed, linear_table, direction):
    timed(gf.StepwiseSelector(direction=direction, n_features_to_select=15).fit, *linear_table(100_000, 60))


def test_best_subsets(timed, linear_table):
    timed(gf.BestSubsetRegression().fit, *linear_table(10_000, 56))


def test_principal_components(timed, linear_table):
    timed(gf.PrincipalComponentRegression().fit, *linear_table(100_000, 200))
