import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats
from sklearn import linear_model, metrics, svm

import glassfit as gf


def people(rng, n_rows):
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "sex": rng.choice(["f", "m", None], n_rows)})
    return X, pd.Series(
        np.where(rng.random(n_rows) < special.expit(2 * X["x"] - 1), "bad", "good"), name="loan"
    )


@pytest.fixture
def lender(rng):
    X, y = people(rng, 500)
    return gf.LogisticRegression(pos_label="bad", threshold=0.3).fit(X[["x"]], y)


def covered(table, name, truth):
    known = table.dropna(subset=f"{name}_lower")
    return ((known[f"{name}_lower"] <= truth) & (truth <= known[f"{name}_upper"])).mean()


def test_rates_and_their_intervals_agree_with_scikit_learn_and_scipy(lender, rng):
    X, y = people(rng, 400)
    result = gf.audit(lender, X, y, "sex")
    assert result.table.index.tolist() == ["f", "m", "missing"]
    for group, own in result.table.iterrows():
        rows = X["sex"].fillna("missing") == group
        (tn, fp), (fn, tp) = metrics.confusion_matrix(y[rows] == "bad", lender.predict(X[rows]) == "bad")
        n = rows.sum()
        counts = {"flagged": (fp + tp, n), "error": (fp + fn, n), "fnr": (fn, fn + tp), "fpr": (fp, fp + tn)}
        for name, (hits, size) in counts.items():
            expected = [hits / size, *stats.binomtest(hits, size).proportion_ci()]
            assert own[[name, f"{name}_lower", f"{name}_upper"]].tolist() == pytest.approx(expected)
        assert own["calibration"] == pytest.approx(lender.predict_proba(X[rows])[:, 0].mean() - (fn + tp) / n)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert result.overall["error"] == pytest.approx(1 - lender.score(X, y))


@pytest.mark.parametrize(("size", "spread", "cluster"), [(15, 0, 1), (80, 0, 1), (80, 0.8, 1), (80, 0, 8)])
def test_intervals_hold_their_level(lender, rng, size, spread, cluster):
    """Each of 1,000 groups is one repetition, so a coverage of 95% is measured to ±0.7%."""
    n_rows = 1000 * size
    by, clusters = np.arange(n_rows) // size, np.arange(n_rows) // cluster
    roles = {"sample_weight": rng.lognormal(0, spread, n_rows), "groups": clusters if cluster > 1 else None}
    x, noise = ((rng.normal(size=n_rows)[clusters] + rng.normal(size=n_rows)) / np.sqrt(2) for _ in range(2))
    X = pd.DataFrame({"x": x})
    labels = np.where(special.ndtr(noise) < special.expit(2 * x - 1.5), "bad", "good")
    line = gf.LinearRegression().fit(X[:9], x[:9])
    skewed = x + stats.expon.ppf(special.ndtr(noise))
    for model, y, names in (
        (lender, labels, "calibration flagged error fnr fpr"),
        (line, skewed, "calibration mae"),
    ):
        result = gf.audit(model, X, y, pd.Categorical(by), **roles)
        for name in names.split():
            assert covered(result.table, name, result.overall[name]) > 0.93, name
            assert (
                size < 80 or spread or cluster > 1 or covered(result.table, name, result.overall[name]) < 0.99
            )


def test_findings_name_a_real_difference_and_seldom_a_chance_one(lender, rng):
    alarms = 0
    for _ in range(40):
        X, y = people(rng, 300)
        truth = special.expit(2 * X["x"] - 1)
        findings = gf.audit(lender, X, y, rng.integers(0, 6, 300), predictions=truth).findings
        alarms += not all(sentence.startswith("No ") for sentence in findings)
    assert alarms <= 4
    X, y = people(rng, 2000)
    text = " ".join(gf.audit(lender, X, y.mask((X["sex"] == "m") & (X["x"] < 0), "bad"), "sex").findings)
    assert "probability of loan = bad is too low on average" in text
    assert "The error rate differs between groups" in text
    assert "The share flagged as loan = bad differs" not in text


def test_weights_are_ratios_or_copies(lender, rng):
    X, y = people(rng, 200)
    weights = rng.integers(0, 4, len(X))
    plain, scaled = (gf.audit(lender, X, y, "sex", sample_weight=weights * k).table for k in (1, 100))
    pd.testing.assert_frame_equal(plain, scaled)
    rows = X.index.repeat(weights)
    copies = gf.audit(lender, X.loc[rows].reset_index(), y[rows].to_numpy(), "sex").table
    counted = gf.audit(
        lender, X.assign(w=weights), y, "sex", sample_weight="w", weight_type="frequency"
    ).table
    pd.testing.assert_frame_equal(counted, copies)


def test_groups_come_in_many_forms(lender, rng):
    X, y = people(rng, 300)
    X["age"] = rng.integers(18, 80, len(X))
    by_name = gf.audit(lender, X, y, "sex").table
    for by in (X["sex"], X["sex"].tolist(), X[["sex"]], ["sex"], X["sex"].to_numpy()):
        np.testing.assert_array_equal(gf.audit(lender, X, y, by).table, by_name)
    np.testing.assert_array_equal(gf.audit(lender, pl.from_pandas(X), y.to_numpy(), "sex").table, by_name)
    both = gf.audit(lender, X, y, ["sex", X["x"] > 0]).table
    assert both["n"].tolist() == X.groupby(["sex", X["x"] > 0], dropna=False).size().tolist()
    days = np.resize(["Fri", "Mon", "Tue", "Tue"], len(X))
    assert list(gf.audit(lender, X, y, days).table["n"].items()) == [("Mon", 75), ("Tue", 150), ("Fri", 75)]
    ages = gf.audit(lender, X, y, "age").table
    assert len(ages) == 5
    assert ages["n"].iloc[0] == (X["age"] < int(ages.index[0].removeprefix("under "))).sum()
    for by, message in ((None, "by must name"), ("sx", "Did you mean 'sex'"), (np.ones(3), "by has 3")):
        with pytest.raises(ValueError, match=message):
            gf.audit(lender, X, y, by)


def test_numbers_with_an_exposure_and_of_a_quantile(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "years": rng.uniform(1, 5, 300)})
    y, by = rng.poisson(X["years"] * np.exp(X["x"] / 2)), X["x"] > 0
    model = gf.PoissonRegression().fit(X, y, exposure="years")
    errors = pd.Series(model.predict(X) - y)
    result = gf.audit(model, X, y, by)
    expected = [
        errors.groupby(by).mean(),
        errors.abs().groupby(by).mean(),
        (errors**2).groupby(by).mean() ** 0.5,
    ]
    np.testing.assert_allclose(result.table[["calibration", "mae", "rmse"]].T, expected)
    assert "training rows" in str(result).replace("\n ", "")
    assert result.plot().has_data()
    upper = gf.QuantileRegression(quantile=0.9).fit(X, y)
    assert gf.audit(upper, X, y, by).overall["calibration"] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    "model", [linear_model.LogisticRegression(), svm.LinearSVC(), gf.LogisticRegression()], ids=repr
)
def test_several_classes_and_other_libraries(model, rng):
    X, _ = people(rng, 300)
    y = pd.qcut(X["x"] + rng.normal(size=len(X)), 3, ["a", "b", "c"]).astype(str)
    predicted, women = model.fit(X[["x"]], y).predict(X[["x"]]), X["sex"] == "f"
    result = gf.audit(model, X, y, "sex")
    assert result.table.loc["f", "error"] == pytest.approx((predicted != y)[women].mean())
    assert result.table.loc["f", "fnr[b]"] == pytest.approx((predicted != "b")[women & (y == "b")].mean())
    one = gf.audit(model, X, y, "sex", label="b")
    np.testing.assert_array_equal(one.table["fnr"], result.table["fnr[b]"])
    assert ("calibration" in one.table) == hasattr(model, "predict_proba")
    assert "fnr[b]" in str(result)
    assert one.plot().has_data()


def test_rows_without_a_held_out_prediction_are_left_out(lender, rng):
    X, y = people(rng, 200)
    held_out = np.where(X.index < 50, np.nan, lender.predict_proba(X)[:, 0])
    result = gf.audit(lender, X, y, "sex", predictions=held_out)
    pd.testing.assert_frame_equal(result.table, gf.audit(lender, X[50:], y[50:], "sex").table)
    with pytest.raises(ValueError, match="predictions must be probabilities"):
        gf.audit(lender, X, y, "sex", predictions=X["x"])
