"""Linear models and networks store a column of very many levels sparsely."""

import numpy as np
import pandas as pd
import pytest

from catalogue import each, fills_missing, make, mixed_table, output
from glassfit import DataWarning
from glassfit.data import design as terms


@each(fills_missing)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_stored_levels_give_the_same_model(cls, fit_intercept, monkeypatch):
    X, y = mixed_table(cls)
    X = X.drop(columns=["grade", "worn"]).assign(size=X["size"].mask(X.index % 9 == 0))
    X["site"] = X["site"].mask(X.index % 11 == 1)
    model = make(cls, missing="indicator", fit_intercept=fit_intercept, hidden_layer_sizes=())
    new = pd.concat([X[:2], X[:1].assign(site="east")])
    with pytest.warns(DataWarning, match="new labels"):
        viewed = output(model.fit(X, y), new)
    monkeypatch.setattr(terms, "_MANY_TERMS", 0)
    monkeypatch.setattr(terms, "_MANY_FOR_A_COLUMN", 0)
    np.testing.assert_allclose(output(model.fit(X, y), new[:2]), viewed[:2], atol=1e-5)
    with pytest.warns(DataWarning, match="new labels"):
        np.testing.assert_allclose(output(model, new), viewed, atol=1e-5)
