"""Folds depend on what the rows hold, keep copies together, and leave natural repeats alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassfit as gf
from glassfit import _core
from glassfit.data.repeats import joint_ranks, ranks
from glassfit.data.training import read_training_data


def data_of(X, y, **options):
    has_classes = np.asarray(y).dtype.kind in "bOU"
    return read_training_data(X, y, has_classes=has_classes, runner=_core.Runner(1), **options)


def fold_of(X, y, **options):
    return data_of(X, y, **options).fold_maker.assign(5)[0]


def mixed(rng, n_rows=120):
    return pd.DataFrame(
        {
            "site": rng.choice(["a", "b", "c"], n_rows, p=[0.6, 0.3, 0.1]),
            "count": rng.poisson(3, n_rows),
            "x": rng.normal(size=n_rows).round(1),
            "z": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)),
        }
    )


@pytest.mark.parametrize("target", ["numbers", "counts", "classes"])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_folds_ignore_order_units_and_spelling(rng, target, is_grouped):
    X, order = mixed(rng), rng.permutation(120)
    y = {"numbers": rng.normal(size=120), "counts": rng.poisson(2, 120), "classes": np.arange(120) % 2 == 0}
    y, groups = y[target], rng.integers(30, size=120) if is_grouped else None
    other = X.assign(site=X["site"].map({"a": "z", "b": "y", "c": "x"}), x=(X["x"] + 300) * 1e-9, one=1.0)
    found = fold_of(
        other.iloc[order, ::-1],
        (~y if target == "classes" else 1e3 * (y + 7.0))[order],
        groups=-groups[order] if is_grouped else None,
    )
    np.testing.assert_array_equal(found, fold_of(X, y, groups=groups)[order])
    assert not np.array_equal(found, fold_of(X, y, groups=groups, seed=1)[order])


@pytest.mark.parametrize("n_values", [3, 5000])
def test_ranks_put_missing_values_last(rng, n_values):
    values = np.r_[np.nan, -0.0, 0.0, rng.integers(n_values, size=5000), np.nan]
    np.testing.assert_array_equal(ranks(values), np.unique(values, return_inverse=True)[1])


COPIES = {
    "twice": lambda rng: np.tile(np.arange(200), 2),
    "a hundred times": lambda rng: np.repeat(np.arange(200), 100),
    "some": lambda rng: np.r_[np.arange(200), np.arange(30)],
    "resampled": lambda rng: rng.integers(200, size=400),
    "oversampled": lambda rng: np.r_[np.arange(200), np.tile(np.arange(10), 20)],
}


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("columns", [["z"], ["site", "count", "x"], ["site", "count", "x", "z"]])
@pytest.mark.parametrize("has_classes", [False, True])
def test_copies_stay_in_one_fold(rng, copies, columns, has_classes):
    X, y, rows = (
        mixed(rng, 200).fillna({"z": pd.Series(rng.random(200))}),
        rng.normal(size=200),
        COPIES[copies](rng),
    )
    if columns != ["z"]:
        X["x"] = rng.normal(size=200).round(3)
    folds = pd.Series(fold_of(X[columns].iloc[rows], (y > 0 if has_classes else y)[rows]))
    # Two different rows may agree in a few rounded columns by chance.
    assert (folds.groupby(rows).nunique() == 1).mean() >= 0.98


def test_a_discrete_table_entered_twice_keeps_its_pairs(rng):
    X, y = rng.integers(2, size=(200, 7)), rng.random(200) < 0.5
    rows = np.tile(np.arange(200), 2)
    counts = pd.DataFrame(X[rows]).assign(y=y[rows], fold=fold_of(X[rows], y[rows])).value_counts()
    assert (counts % 2 == 0).all()


@pytest.mark.parametrize("target", ["classes", "counts", "exact"])
@pytest.mark.parametrize("is_redundant", [False, True])
def test_natural_repeats_are_spread_over_the_folds(rng, target, is_redundant):
    """Redundant columns repeat together far more often than independent ones would."""
    state = rng.integers(8 if target == "exact" else 50, size=2000)
    X = pd.DataFrame({"state": state.astype(str).astype(object) + "s"})
    if is_redundant and target != "exact":
        X = X.join(pd.DataFrame(rng.normal(size=(50, 3))[state]).add_prefix("x"))
    y = {"classes": rng.random(2000) < 0.1 + state / 100, "counts": rng.poisson(2, 2000), "exact": state**2}
    assert len(np.unique(data_of(X, y[target]).fold_maker.units)) > 0.97 * 2000


@pytest.mark.parametrize(("weight_type", "scale"), [("frequency", 1), ("auto", 1), ("auto", 0.37)])
def test_a_table_of_counts_has_the_folds_of_its_rows(rng, weight_type, scale):
    X, y = pd.DataFrame({"dose": np.tile(np.arange(12.0) ** 2, 2)}), np.arange(24) < 12
    counts = rng.integers(3, 60, 24)
    rows = np.repeat(np.arange(24), counts)
    table = data_of(X, y, sample_weight=scale * counts, weight_type=weight_type)
    expected = pd.crosstab(fold_of(X.iloc[rows], y[rows]), rows).to_numpy()
    np.testing.assert_allclose(table.fold_maker.held_out_shares(5) * counts, expected)
    divided, splits = table.validation(5)
    held_out = [divided.weights[test].sum() / divided.weights.sum() for _, test in splits]
    np.testing.assert_allclose(held_out, expected.sum(axis=1) / counts.sum())


@pytest.mark.parametrize("weight_type", ["frequency", "auto"])
def test_the_weight_of_a_measured_row_is_not_divided(rng, weight_type):
    X, y = mixed(rng)[["site"]], rng.normal(size=120)
    data = data_of(X, y, sample_weight=rng.integers(50, 500, 120), weight_type=weight_type)
    assert data.fold_maker.held_out_shares(5) is None


def test_groups_and_time_reach_a_fits_own_folds(rng):
    X, y, groups, time = (
        mixed(rng),
        rng.normal(size=120),
        rng.integers(12, size=120),
        rng.integers(40, size=120),
    )
    for train, test in data_of(X, y, groups=groups).folds(4):
        assert not set(groups[train]) & set(groups[test])
    assert all(time[train].max() < time[test].min() for train, test in data_of(X, y, time=time).folds(4))


def test_a_tree_finds_nothing_in_noise_that_was_entered_twice(rng):
    X, y = rng.normal(size=(300, 4)), rng.normal(size=300)
    assert gf.DecisionTreeRegressor().fit(np.tile(X, (2, 1)), np.tile(y, 2)).get_n_leaves() <= 2


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize("disguise", ["row numbers", "new groups", "rare words"])
def test_copies_are_found_in_disguise(rng, has_classes, disguise):
    X, y, rows = pd.DataFrame(rng.normal(size=(200, 3))), rng.normal(size=200), np.tile(np.arange(200), 2)
    X, y, options = X.iloc[rows].add_prefix("x"), (y > 0 if has_classes else y)[rows], {}
    if disguise == "row numbers":
        X = X.assign(row=1000 + np.arange(400))
    elif disguise == "new groups":
        options = {"groups": np.arange(400) // 5}
    else:
        X = sparse.random(200, 3000, 0.003, format="csr", random_state=0)[rows]
    folds = fold_of(X, y, **options)
    np.testing.assert_array_equal(folds[:200], folds[200:])


def test_a_running_number_alone_makes_no_copies(rng):
    X = pd.DataFrame({"day": np.arange(200), "is_late": rng.random(200) < 0.5})
    assert len(np.unique(data_of(X, rng.random(200) < 0.3).fold_maker.units)) == 200
    assert len(np.unique(data_of(X[["day"]], rng.poisson(2, 200)).fold_maker.units)) == 200


def test_joint_ranks_order_by_each_column_in_turn_and_read_no_more_than_they_need(rng):
    first, columns = rng.integers(3, size=300), rng.choice([-np.inf, -2.5, -0.0, 0.0, 1.0, np.nan], (3, 300))
    cells = np.column_stack([first, *np.nan_to_num(columns + 0.0, nan=9, neginf=-9)])
    expected = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    np.testing.assert_array_equal(joint_ranks(first, columns), expected)
    remaining = iter([np.arange(300), np.zeros(300)])
    joint_ranks(first, remaining)
    assert len(list(remaining)) == 1
