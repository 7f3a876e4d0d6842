"""A whole-number weight equals that many copies of the row, in everything that judges a model."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import glassfit as gf


@pytest.fixture
def shots(rng):
    X = pd.DataFrame({"speed": rng.normal(size=80).round(1)})
    return X, pd.Series(X["speed"] + rng.logistic(size=80) > 0, name="through"), rng.integers(0, 5, 80)


def test_measures_equal_those_of_the_copies(shots):
    X, y, weights = shots
    chance, copies = 1 / (1 + np.exp(-X["speed"])), np.repeat(X.index, weights)
    found = gf.metrics.classification(y, chance, sample_weight=weights, weight_type="frequency")
    expected = gf.metrics.classification(y[copies], chance[copies])
    assert str(found) == str(expected)
    assert found.auc_interval == pytest.approx(expected.auc_interval)
    for table in ("confusion", "roc", "calibration"):
        pd.testing.assert_frame_equal(getattr(found, table), getattr(expected, table))
    pd.testing.assert_frame_equal(
        gf.metrics.choose_threshold(y, chance, 3, sample_weight=weights, weight_type="frequency").table,
        gf.metrics.choose_threshold(y[copies], chance[copies], 3).table,
    )


def test_the_unit_of_weights_does_not_matter(shots, rng):
    X, y, _ = shots
    chance, weights = 1 / (1 + np.exp(-X["speed"])), rng.integers(1, 9, len(y))
    small, large = (gf.metrics.classification(y, chance, sample_weight=k * weights) for k in (1e-6, 1000))
    assert small.auc == pytest.approx(metrics.roc_auc_score(y, chance, sample_weight=weights))
    assert small.auc_interval == pytest.approx(large.auc_interval)
    pd.testing.assert_frame_equal(small.calibration, large.calibration)


def test_a_row_of_weight_zero_is_in_no_fold(shots):
    X, y, weights = shots
    kept = weights > 0
    found = gf.cross_validate(gf.LogisticRegression(), X, y, sample_weight=weights)
    expected = gf.cross_validate(gf.LogisticRegression(), X[kept], y[kept], sample_weight=weights[kept])
    np.testing.assert_allclose(found.scores, expected.scores)
    assert np.isnan(found.predictions[~kept]).all()


def test_the_bootstrap_draws_each_copy_by_itself():
    X, y = pd.DataFrame({"armour": [0, 0, 1, 1]}), [0, 1, 0, 1]
    counts = np.array([300, 100, 150, 250])
    table = gf.bootstrap(gf.LogisticRegression(), X, y, sample_weight=counts, n_resamples=200).table
    # Woolf's standard error of a log odds ratio. That of 200 resamples is itself 5% uncertain.
    assert table.loc["armour", "std_error"] == pytest.approx(np.sqrt((1 / counts).sum()), rel=0.15)


def test_the_report_counts_the_copies(shots):
    X, y, weights = shots
    model = gf.LogisticRegression().fit(X, y)
    right = metrics.accuracy_score(y, model.predict(X), sample_weight=weights)
    assert (
        f"it classified {right:.0%} rightly"
        in gf.report(model, X, y, unseen=True, sample_weight=weights).html
    )
