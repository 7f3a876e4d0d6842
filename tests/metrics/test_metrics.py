import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

import glassfit as gf


@pytest.fixture
def cases(rng):
    """Probabilities with many ties."""
    probability = rng.integers(1, 20, 300) / 20
    return pd.Series(np.where(rng.random(300) < probability, "fail", "pass"), name="test"), probability


def test_regression_measures():
    result = gf.metrics.regression([1, 2, 3, 6], [2, 2, 5, 5])
    assert (result.bias, result.mae) == (0.5, 1.0)
    assert result.rmse == pytest.approx(np.sqrt(6 / 4))
    assert result.r2 == pytest.approx(1 - 6 / 14)


def test_a_row_of_no_weight_needs_no_prediction():
    """As `cross_validate` leaves it."""
    y, predicted, weights = [0, 1, 1, 0], [0.2, np.nan, 0.6, 0.7], [1, 0, 2, 1]
    assert gf.metrics.regression(y, predicted, weights).mae == pytest.approx((0.2 + 0.8 + 0.7) / 4)
    assert gf.metrics.classification(y, predicted, sample_weight=weights).accuracy == 0.75


def test_weights_are_copies():
    weighted = gf.metrics.regression([1, 2, 6], [2, 2, 4], sample_weight=[2, 1, 1])
    copied = gf.metrics.regression([1, 1, 2, 6], [2, 2, 2, 4])
    np.testing.assert_allclose(weighted.summary().table["value"], copied.summary().table["value"])


def test_classification_measures_are_about_pos_label(cases):
    y, probability = cases
    result = gf.metrics.classification(y, probability, threshold=0.3, pos_label="fail")
    called = np.where(probability > 0.3, "fail", "pass")
    np.testing.assert_array_equal(result.confusion, peer.confusion_matrix(y, called))
    assert result.tpr == pytest.approx(peer.recall_score(y, called, pos_label="fail"))
    assert result.fpr == pytest.approx(1 - peer.recall_score(y, called, pos_label="pass"))
    assert result.auc == pytest.approx(peer.roc_auc_score(y == "fail", probability))
    assert result.auc == pytest.approx(np.trapezoid(result.roc["tpr"], result.roc["fpr"]))
    assert result.log_loss == pytest.approx(peer.log_loss(y == "fail", probability))
    assert result.brier == pytest.approx(peer.brier_score_loss(y == "fail", probability))
    assert "test = fail" in str(result)
    for threshold, fpr, tpr in result.roc.to_numpy():
        above = probability > threshold
        assert (fpr, tpr) == pytest.approx((above[y == "pass"].mean(), above[y == "fail"].mean()))


def test_the_whole_output_of_predict_proba_is_accepted(cases):
    y, probability = cases
    both = gf.metrics.classification(y, np.c_[probability, 1 - probability], pos_label="fail")
    assert str(both) == str(gf.metrics.classification(y, probability, pos_label="fail"))


def test_the_auc_interval_is_rs(workers, r):
    X, y = workers
    result = gf.metrics.classification(y, gf.LogisticRegression().fit(X, y).predict_proba(X)[:, 1])
    low, high = result.auc_interval
    np.testing.assert_allclose([low, result.auc, high], r["workers_auc_delong"], rtol=1e-9)


def test_calibrated_probabilities_lie_in_their_intervals(rng):
    probability = rng.random(20_000)
    table = gf.metrics.classification(rng.random(20_000) < probability, probability).calibration
    assert table["n"].tolist() == [2000] * 10
    assert table["predicted"].between(table["lower"], table["upper"]).sum() >= 8


def test_many_classes(rng):
    probabilities = rng.dirichlet([1, 1, 1], 90)
    y = rng.choice(["a", "b", "c"], 90)
    result = gf.metrics.classification(y, probabilities)
    assert result.log_loss == pytest.approx(peer.log_loss(y, probabilities))
    assert result.accuracy == np.mean(np.array(["a", "b", "c"])[probabilities.argmax(axis=1)] == y)
    assert result.plot().get_ylabel() == "Actual"


@pytest.mark.parametrize("costs", [(1, 1), (10, 1), (1, 4), (500, 1)])
def test_the_chosen_threshold_is_the_cheapest(cases, costs):
    y, probability = cases
    failed = (y == "fail").to_numpy()

    def cost(threshold):
        called = probability > threshold
        return np.mean(costs[0] * (failed & ~called) + costs[1] * (~failed & called))

    choice = gf.metrics.choose_threshold(y, probability, *costs, pos_label="fail")
    assert choice.cost == pytest.approx(cost(choice.threshold))
    assert choice.cost == pytest.approx(min(map(cost, np.linspace(0, 1, 201))))
    assert (choice.always_yes, choice.always_no) == pytest.approx((cost(-1), cost(1)))


@pytest.mark.parametrize(("label", "known", "unknown"), [(0, "tnr", "tpr"), (1, "tpr", "tnr")])
def test_rows_of_one_class_have_the_measures_that_are_defined(label, known, unknown):
    y, probability = [label] * 4, np.array([0.1, 0.2, 0.4, 0.9])
    result = gf.metrics.classification(y, probability, classes=[0, 1])
    assert getattr(result, known) == result.accuracy == peer.accuracy_score(y, probability > 0.5)
    assert result.log_loss == pytest.approx(peer.log_loss(y, probability, labels=[0, 1]))
    assert np.isnan([getattr(result, unknown), result.auc]).all()
    assert "all of one class" in str(result)


def test_roc_curves_overlay(cases):
    y, probability = cases
    ax = gf.metrics.classification(y, probability).plot(label="_first")
    gf.metrics.classification(y, 1 - probability).plot(ax, label="second")
    assert [text.get_text().split(": ")[1] for text in ax.get_legend().get_texts()] == ["_first", "second"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 1], [0.2, 0.4]), "only one class, 1"),
        (([0, 1], [0.2]), "probability has 1 value, but there are 2 rows"),
        (([0, 1], [-2.0, 3.0]), "between 0 and 1"),
        (([0, 1], [0.2, np.nan]), "probability is missing"),
        ((["No", "Yes"], [0.2, 0.4], 0.5, "yes"), "Did you mean 'Yes'"),
        (([0, 1, 2], [0.2, 0.4, 0.1]), "3 classes, but probability has 1 column"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gf.metrics.classification(*arguments)


def test_a_constant_target_has_no_variation_to_explain():
    y = np.full(30, 0.1)
    assert (gf.metrics.regression(y, y + 0.01).r2, gf.metrics.regression(y, np.full(30, y.mean())).r2) == (
        0,
        1,
    )
