"""The value of a column at which a probability is reached."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import glassfit as gf


@pytest.fixture
def shots(rng):
    X = pd.DataFrame({"speed": rng.uniform(700, 1000, 90), "plate": rng.choice(["thick", "thin"], 90)})
    X["angle"] = rng.uniform(0, 30, 90)
    scores = (X["speed"] - 850) / 40 + (X["plate"] == "thin") - X["angle"] / 30
    return X, pd.Series(rng.logistic(size=90) < scores, name="through")


def test_the_estimate_and_error_are_those_of_r(workers, r):
    X, y = workers[0][["inc"]], workers[1]
    found = gf.inverse_predict(gf.LogisticRegression().fit(X, y), X, y, "inc")
    assert {"estimate": found.estimate, "std_error": found.std_error} == pytest.approx(
        r["workers_income_at_half"], rel=1e-7
    )


@pytest.mark.parametrize(("probability", "level"), [(0.5, 0.95), (0.9, 0.8)])
def test_the_limits_are_on_the_profile(shots, probability, level):
    X, y = shots
    model, at = gf.LogisticRegression().fit(X, y), {"plate": "thin", "angle": 10}
    found = gf.inverse_predict(model, X, y, "speed", probability, at, level)
    assert model.predict_proba(at | {"speed": found.estimate})[0, 1] == pytest.approx(probability)
    for limit in (found.lower, found.upper):
        about = np.column_stack([X["speed"] - limit, (X["plate"] == "thin") - 1.0, X["angle"] - 10])
        offset = np.full(90, special.logit(probability))
        held = sm.GLM(y * 1.0, about, sm.families.Binomial(), offset=offset).fit()
        assert held.deviance - model.summary().stats["deviance"] == pytest.approx(
            stats.chi2.ppf(level, 1), rel=1e-5
        )
    assert found.lower < found.estimate < found.upper


def test_at_takes_a_row_and_defaults_to_the_average(shots):
    X, y = shots
    model = gf.LogisticRegression().fit(X, y)
    rows = (X.iloc[0], X.head(1), X.iloc[0].to_dict(), X.iloc[0].tolist())
    assert len({gf.inverse_predict(model, X, y, "speed", at=at).estimate for at in rows}) == 1
    found = gf.inverse_predict(model, X, y, "speed")
    assert model.decision_function(X.assign(speed=found.estimate)).mean() == pytest.approx(0, abs=1e-9)
    assert "training average: 'plate' and 'angle'" in str(found)
    assert found.plot().get_ylabel() == "Probability of through = True"


def test_no_zone_of_mixed_results_still_gives_an_interval():
    X = pd.DataFrame({"speed": [780, 800, 815, 830, 842, 858, 870, 885, 900, 920]})
    with pytest.warns(gf.DataWarning, match="Separation"):
        model = gf.LogisticRegression().fit(X, X["speed"] > 850)
    found = gf.inverse_predict(model, X, X["speed"] > 850, "speed")
    assert found.estimate == pytest.approx(850)
    assert 750 < found.lower < 842
    assert found.upper - 850 == pytest.approx(850 - found.lower)


def test_a_doubtful_slope_gives_no_limits(shots):
    X, y = shots
    model = gf.LogisticRegression().fit(X, y)
    with pytest.warns(gf.DataWarning) as caught:
        found = gf.inverse_predict(model, X, y, "angle", 0.99, level=0.9999)
    assert ["no limits" in str(caught[0].message), "extrapolation" in str(caught[1].message)] == [True, True]
    assert (found.lower, found.upper) == (-np.inf, np.inf)
    assert np.isfinite(found.plot().get_xlim()).all()


@pytest.mark.parametrize("zero", [pd.Timestamp("2020-01-01"), pd.Timedelta(0)])
def test_times_stay_times(shots, zero):
    X, y = shots
    timed = X.assign(speed=zero + pd.to_timedelta(X["speed"], "D"))
    plain, found = (gf.inverse_predict(gf.LogisticRegression().fit(X, y), X, y, "speed") for X in (X, timed))
    assert (found.upper - zero) / pd.Timedelta(days=1) == pytest.approx(plain.upper)
    found.plot().figure.draw_without_rendering()


def test_mistakes_get_plain_messages(shots):
    X, y = shots
    model = gf.LogisticRegression().fit(X, y)
    for arguments, message in [
        ({"column": "sped"}, "Did you mean 'speed'"),
        ({"column": "plate"}, "holds labels"),
        ({"probability": 50}, "probability must be"),
        ({"at": {"angel": 3}}, "Did you mean 'angle'"),
        ({"at": {"angle": np.nan}}, "Give a value"),
        ({"at": X}, "one row"),
        ({"X": X[:50], "y": y[:50]}, "these differ"),
        ({"model": gf.LogisticRegression(alpha=0.01).fit(X, y)}, "alpha=0"),
    ]:
        with pytest.raises(ValueError, match=message):
            gf.inverse_predict(**{"model": model, "X": X, "y": y, "column": "speed"} | arguments)
    with pytest.raises(TypeError, match="needs a LogisticRegression"):
        gf.inverse_predict(gf.LinearRegression().fit(X, y), X, y, "speed")


def test_the_rows_that_it_asks_for_include_those_of_weight_zero(rng):
    X, y, weights = rng.normal(size=(60, 1)), np.arange(60) % 2, np.arange(60) >= 10
    model = gf.LogisticRegression().fit(X, y, sample_weight=weights)
    with pytest.raises(ValueError, match="the same 60 rows of X and y, with their sample_weight"):
        gf.inverse_predict(model, X, y, 0)


def test_several_probabilities_and_groups_give_a_table_of_the_single_estimates(shots):
    X, y = shots
    model = gf.LogisticRegression().fit(X, y)
    found = gf.inverse_predict(model, X, y, "speed", [0.5, 0.7], at={"angle": 10}, by="plate")
    assert found.table.index.tolist() == [("thick", 0.5), ("thick", 0.7), ("thin", 0.5), ("thin", 0.7)]
    for (plate, probability), row in found.table.iterrows():
        one = gf.inverse_predict(model, X, y, "speed", probability, at={"angle": 10, "plate": plate})
        assert row.tolist() == [one.estimate, one.std_error, one.lower, one.upper]
        assert one.outcomes["is_shown"].tolist() == (X["plate"] == plate).tolist()
    assert "Held at angle = 10." in str(found)
    assert [text.get_text() for text in found.plot().get_legend().texts] == ["plate = thick", "plate = thin"]
    with pytest.raises(ValueError, match="by must name columns of labels, but 'angle'"):
        gf.inverse_predict(model, X, y, "speed", by="angle")
    with pytest.warns(gf.DataWarning, match="For probability 0.9999: The estimate is an extrapolation"):
        gf.inverse_predict(model, X, y, "speed", [0.5, 0.9999])
