import numpy as np
import pytest

import glassfit as gf


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [400, 4_000])
def test_all_thresholds(timed, curved_table, n_rows, n_jobs):
    X, y = curved_table(n_rows, classes=True)
    timed(gf.OptimalTreeClassifier(thresholds="all", n_jobs=n_jobs).fit, X[:, :6], y)


@pytest.mark.parametrize("n_rows", [5_000, 50_000])
def test_many_classes_at_depth_two(timed, curved_table, n_rows):
    X, y = curved_table(n_rows)
    labels = np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))
    timed(gf.OptimalTreeClassifier(max_depth=2, thresholds="all").fit, X, labels)


@pytest.mark.parametrize("n_rows", [500, 5_000])
def test_binary_columns(timed, curved_table, n_rows):
    X, y = curved_table(n_rows, classes=True)
    timed(gf.OptimalTreeClassifier(max_depth=5).fit, X[:, :20] < 0.4, y)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("n_rows", [1_000, 10_000])
def test_defaults(timed, curved_table, n_rows, classes):
    model = gf.OptimalTreeClassifier() if classes else gf.OptimalTreeRegressor()
    timed(model.fit, *curved_table(n_rows, classes=classes))


@pytest.mark.parametrize("seconds", [0.1, 1.0])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_time_limit(timed, curved_table, seconds):
    """The time should be the limit."""
    model = gf.OptimalTreeClassifier(max_depth=6, thresholds="all", time_limit=seconds)
    timed(model.fit, *curved_table(600, classes=True))
