"""Every estimator answers through its predictor, which is all that the services need to know of it."""

import numpy as np
import pytest

import glassfit as gf
from catalogue import classifies, each, make, mixed_table, output


@each()
def test_the_predictor_gives_the_models_answers(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    (inner, columns), predictor = model._predicting, model.predictor_
    asked = inner._encode(X.iloc[:9, columns]), inner.schema_, inner._runner()
    scores, parts = predictor.scores(*asked), predictor.contributions(*asked)
    answers = predictor.probabilities(scores, asked[2]) if classifies(cls) else predictor.means(scores[:, 0])
    np.testing.assert_array_equal(answers, output(model, X[:9]))
    np.testing.assert_allclose(parts.base + parts.values.sum(axis=1), scores, atol=1e-9)
    assert predictor.form in ("linear", "mixed", "tables", "trees", "rules", "network")
    assert predictor.size >= 1


def test_assigned_coefficients_are_those_that_predict():
    model = gf.LinearRegression().fit(np.eye(4, 2), [1.0, 2, 4, 8])
    model.coef_, model.intercept_ = [2, -1], 10
    assert model.predict([[3.0, 1.0]]) == pytest.approx([15])
