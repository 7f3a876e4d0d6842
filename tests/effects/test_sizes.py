"""A request that no machine could hold is refused with its numbers."""

import numpy as np
import pytest
from scipy import sparse

import glassfit as gf

N = 1_000_000


@pytest.fixture(scope="module")
def wide():
    X = sparse.eye_array(N, format="csc")
    return gf.NullRegressor().fit(X[:3], [1, 2, 3]), X


@pytest.mark.parametrize(
    "request_",
    [
        lambda model, X: gf.permutation_importance(model, X, np.ones(N)),
        lambda model, X: model.explain(X),
        lambda model, X: gf.cross_validate(model, X, np.arange(N), cv="loo"),
    ],
)
def test_it_is_refused_with_the_numbers(wide, request_):
    with pytest.raises(ValueError, match=r"1,000,000 × 1,000,000.* GB"):
        request_(*wide)
