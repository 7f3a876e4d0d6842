import numpy as np
import pandas as pd
import pytest

import glassfit as gf


def wavy_table(rng, n_rows=400):
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=[*"abcd"])
    signal = np.sin(3 * X["a"]) + X["a"] * X["b"] + X["b"] * X["c"] * X["d"] + X["a"] - X["b"]
    return X, signal.to_numpy() + rng.normal(size=n_rows)


def curves(predict, X, column):
    """Rows × a rising grid of the column's values."""
    grid = np.linspace(-3, 3, 50)
    rows = X.loc[X.index.repeat(len(grid))].assign(**{column: np.tile(grid, len(X))})
    return predict(rows).reshape(len(X), -1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile", "poisson"])
def test_monotone_everywhere(seed, loss):
    rng = np.random.default_rng(seed)
    X, y = wavy_table(rng)
    X = X.mask(rng.random(X.shape) < 0.1).assign(level=rng.choice([*"pqrs"], len(X)))
    settings = {"quantile": 0.8, "n_estimators": 30, "monotonic_cst": {"a": 1, 1: -1}, "subsample": 0.8}
    model = gf.GradientBoostingRegressor(loss, **settings).fit(X, y - y.min())
    for column, direction in (("a", 1), ("b", -1)):
        steps = direction * np.diff(curves(model.predict, X[:60], column))
        assert steps.min() >= 0
        assert steps.sum(axis=1).mean() > 1


def test_smoothing_never_breaks_a_constraint():
    """Two leaves of unequal size are drawn towards their parent by different amounts."""
    for seed in range(20):
        X, y = wavy_table(np.random.default_rng(seed), 150)
        model = gf.GradientBoostingRegressor(n_estimators=10, path_smoothing=30, monotonic_cst={"a": 1})
        assert np.diff(curves(model.fit(X, y).predict, X[:40], "a")).min() >= 0


def test_a_constraint_is_about_the_positive_label(rng):
    X, y = wavy_table(rng)
    settings = {"n_estimators": 20, "pos_label": "low", "monotonic_cst": [0, 1, 0, 0]}
    model = gf.GradientBoostingClassifier(**settings).fit(X, np.where(y > 0, "raised", "low"))
    steps = np.diff(curves(lambda rows: model.predict_proba(rows)[:, 0], X[:40], "b"))
    assert steps.min() >= 0 < steps.max()
    assert model.summary().table.loc["b", "constraint"] == "rises"


def test_booleans_and_ordered_levels_can_be_constrained(rng):
    X = pd.DataFrame({"worn": rng.random(200) < 0.5, "grade": pd.cut(rng.random(200), 4, labels=[*"dcba"])})
    y = -(X["worn"] + X["grade"].cat.codes)
    model = gf.GradientBoostingRegressor(n_estimators=10, monotonic_cst=[1, 1]).fit(X, y)
    assert np.ptp(model.predict(X)) == 0


def interaction(model, X, columns):
    """The mixed difference of the prediction in the columns, between two sets of rows."""
    total, (first, second) = 0, (X[:100], X[100:200])
    for corner in np.ndindex(*[2] * len(columns)):
        moved = {
            name: second[name].to_numpy() for name, is_moved in zip(columns, corner, strict=True) if is_moved
        }
        total = total + (-1) ** sum(corner) * model.predict(first.assign(**moved))
    return np.abs(total).max()


@pytest.mark.parametrize(
    ("constraint", "allowed", "barred"),
    [
        ([["a", "b"]], ["ab", "cd"], ["ac", "bc", "bd"]),
        ([{0, 1}, ("b", "c")], ["ab", "bc", "d"], ["ac", "cd", "abc"]),
        ("pairwise", ["ab", "cd"], ["bcd", "abc"]),
        ("no_interactions", ["a", "b"], ["ab", "cd"]),
    ],
)
def test_only_columns_of_a_group_interact(rng, constraint, allowed, barred):
    X, y = wavy_table(rng)
    model = gf.GradientBoostingRegressor(n_estimators=40, interaction_cst=constraint).fit(X, y)
    assert min(interaction(model, X, columns) for columns in allowed) > 0.01
    assert max(interaction(model, X, columns) for columns in barred) < 1e-12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"sise": 1}}, "Did you mean 'size'"),
        ({"monotonic_cst": {"size": 2}}, "for 'size' it is 2"),
        ({"monotonic_cst": [1]}, "1 value for 2 columns"),
        ({"monotonic_cst": {"site": 1}}, "labels of 'site' have none"),
        ({"monotonic_cst": {"size": 1}}, "for two classes"),
        ({"interaction_cst": ["size", "site"]}, "list of groups"),
        ({"interaction_cst": [[0, 5]]}, "names 5"),
    ],
)
def test_bad_constraints_are_named(settings, message):
    X = pd.DataFrame({"size": range(12), "site": [*"ab"] * 6})
    with pytest.raises(ValueError, match=message):
        gf.GradientBoostingClassifier(**settings).fit(X, [0, 1, 2] * 4)
