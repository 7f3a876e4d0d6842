import numpy as np
import pandas as pd
import pytest

import glassfit as gf


def graded(rng, labels, n_rows=400):
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    return X, pd.qcut(X["a"] + rng.normal(size=n_rows), len(labels), labels).astype(str)


@pytest.mark.parametrize(
    "costs",
    [
        {"bad": 5},
        {("bad", "good"): 10, "good": 2},
        {"miss": 5, "false_alarm": 1},
        (5, 1),
        [[0, 5], [1, 0]],
        {"bad": {"good": 4, "bad": -1}},
        pd.DataFrame({"good": [0, 5], "bad": [1, 0]}, ["good", "bad"]),
    ],
    ids=str,
)
def test_every_spelling_of_two_costs_is_one_threshold(rng, costs, tmp_path):
    X, y = graded(rng, ["good", "bad"])
    gf.save(gf.LogisticRegression(pos_label="bad", costs=costs).fit(X, y), tmp_path / "model")
    model = gf.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(X) == "bad", model.predict_proba(X)[:, 0] > 1 / 6)


def test_several_classes_get_the_least_expected_cost(rng):
    X, y = graded(rng, ["a", "b", "c"])
    matrix = pd.DataFrame(rng.uniform(1, 9, (3, 3)) * (1 - np.eye(3)), list("abc"), list("abc"))
    model = gf.LogisticRegression(costs=matrix.iloc[::-1]).fit(X, y)
    probabilities = model.predict_proba(X)
    cheapest = [min("abc", key=lambda answer: row @ matrix[answer]) for row in probabilities]
    assert model.predict(X).tolist() == cheapest
    paid = np.mean([matrix.loc[pair] for pair in zip(y, cheapest, strict=True)])
    assert gf.metrics.classification(y, probabilities, costs=matrix).cost == pytest.approx(paid)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {"bda": 5}}, "costs names 'bda'.*Did you mean 'bad'"),
        ({"costs": {"bad": np.nan}}, "finite numbers"),
        ({"costs": {"bad": -1}}, "cheaper to call 'bad' 'good' than to be right"),
        ({"costs": (0, 0)}, "every mistake free"),
        ({"costs": [1, 2, 3]}, "a row and a column for each"),
        ({"costs": 5}, "costs must be"),
        ({"costs": (5, 1), "threshold": 0.3}, "only one of the two"),
    ],
)
def test_wrong_costs_are_refused(rng, settings, message):
    with pytest.raises(ValueError, match=message):
        gf.LogisticRegression(**settings).fit(*graded(rng, ["good", "bad"], 40))
