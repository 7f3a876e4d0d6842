import pytest

import glassfit as gf
import simulated


def test_all_thresholds(timed, curved_table):
    X, y = curved_table(4_000, classes=True)
    timed(gf.OptimalTreeClassifier(thresholds="all").fit, X[:, :6], y)


def test_many_classes_at_depth_two(timed, curved_table):
    X, y = curved_table(20_000)
    timed(gf.OptimalTreeClassifier(max_depth=2, thresholds="all").fit, X, simulated.in_classes(y, 5))


def test_binary_columns(timed, curved_table):
    X, y = curved_table(5_000, classes=True)
    timed(gf.OptimalTreeClassifier(max_depth=5).fit, X[:, :20] < 0.4, y)


@pytest.mark.parametrize("cls", [gf.OptimalTreeRegressor, gf.OptimalTreeClassifier])
def test_defaults(timed, curved_table, cls):
    timed(cls().fit, *curved_table(10_000, classes=cls is gf.OptimalTreeClassifier))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_time_limit(timed, curved_table):
    """The time should be the limit."""
    model = gf.OptimalTreeClassifier(max_depth=6, thresholds="all", time_limit=0.2)
    timed(model.fit, *curved_table(2000, classes=True))
