"""Targets, weights and folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from glassfit import DataWarning, _core
from glassfit.data.training import read_training_data

X = pd.DataFrame({"x": [1.0, 2.0, 3.0, 4.0]}, index=list("abcd"))


def read(X, y, weights=None, *, classes=False, seed=0):
    return read_training_data(X, y, weights, has_classes=classes, seed=seed, runner=_core.Runner())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, pd.Series([1, None, 3, None], X.index)), r"y is missing \(NaN\) in 2 rows, first in row 'b'"),
        ((X, [1, 2, np.inf, 4]), "y holds infinity in 1 row, first in row 2"),
        ((X, [1, 2, 3]), "y has 3 values, but there are 4 rows"),
        ((X, list("abab")), "use a classifier"),
        ((X, [1, 2, 3, 4], [1, -1, 1, 1]), "sample_weight is negative in 1 row, first in row 1"),
        ((X, [1, 2, 3, 4], [0, 0, 0, 0]), "Every sample_weight is zero"),
        ((X.replace(3.0, -np.inf), [1, 2, 3, 4]), "'x' holds infinity in 1 row, first in row 'c'"),
        (([[1.0], [2.0], [np.inf]], [1, 2, 3], [0, 1, 1]), "'x0' holds infinity in 1 row, first in row 2"),
        ((X, pd.Series([1, 2, 3, 4], list("dcba"))), "X and y share labels, but in different orders"),
        ((X, [1, 2, 3, 4], pd.Series([1, 2, 3, 4], list("dcba"))), "X and sample_weight share labels"),
        ((X * 1e200, [1, 2, 3, 4]), "'x' holds values beyond"),
    ],
)
def test_bad_rows_are_refused_with_their_place(arguments, message):
    with pytest.raises(ValueError, match=message):
        read(*arguments)


def test_an_unrelated_index_is_matched_by_position():
    assert read(X, pd.Series([4, 3, 2, 1])).target.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", "b", "b"], ["a", "b"]),
        (pd.Categorical(["b", "a", "b", "b"], ["b", "unused", "a"]), ["a", "b"]),
        (pd.array([True, False, True, True], dtype="boolean"), [False, True]),
        ([10.0, 9.0, 10.0, 10.0], [9.0, 10.0]),
    ],
)
def test_classes_are_sorted(y, classes):
    data = read(X, y, classes=True)
    assert data.classes.tolist() == classes
    assert data.target.tolist() == [1, 0, 1, 1]


def test_a_class_with_only_zero_weights_is_not_a_class():
    assert read(X, list("abca"), [1, 1, 0, 1], classes=True).classes.tolist() == ["a", "b"]


def test_folds_are_seeded_stratified_partitions():
    y = np.repeat([0, 1, 2], [50, 10, 1])
    data = read(np.zeros((61, 1)), y, classes=True)
    folds = data.folds(5)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(61))
    assert all(sorted([*train, *test]) == list(range(61)) for train, test in folds)
    assert all(np.bincount(y[test])[:2].tolist() == [10, 2] for _, test in folds)
    assert folds[0][1].tolist() == data.folds(5)[0][1].tolist()
    assert folds[0][1].tolist() != read(np.zeros((61, 1)), y, classes=True, seed=1).folds(5)[0][1].tolist()


def test_given_splits_follow_their_rows_past_zero_weights():
    data = read(X, [10, 20, 30, 40], [1, 0, 1, 1])
    splits = [(data.target[a].tolist(), data.target[b].tolist()) for a, b in data.folds(TimeSeriesSplit(3))]
    assert splits == [([10], [30]), ([10, 30], [40])]


def test_splits_outside_the_table_are_refused():
    with pytest.raises(ValueError, match="cv must hold row positions from 0 to 3"):
        read(X, [1, 2, 3, 4]).folds([([0, 1], [4])])


def test_a_splitter_that_needs_groups_is_refused_with_a_way_out():
    with pytest.raises(ValueError, match=r"GroupKFold.*Pass groups too"):
        read(X, [1, 2, 3, 4]).folds(GroupKFold(2))


def test_a_class_for_nearly_every_row_warns():
    with pytest.warns(DataWarning, match="30 classes in 40 rows.*regressor"):
        read(np.zeros((40, 1)), np.arange(40) % 30, classes=True)
