"""The card is the model: its conditions run, its points add up, and the total gives the risk."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, logit

import glassfit as gf


@pytest.fixture(scope="module")
def table():
    rng, n_rows = np.random.default_rng(0), 2500
    X = pd.DataFrame(
        {
            "dose [mg], day": np.where(rng.random(n_rows) < 0.15, np.nan, rng.lognormal(3, 1, n_rows)),
            "class": rng.choice(np.array(["it's", 'say "no"', "a\\b", None]), n_rows),
            "seen": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D"),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n_rows), ["low", "mid", "high"], True),
            "worn": rng.random(n_rows) < 0.3,
            "width": rng.random(n_rows).astype(np.float32),
            "count": pd.array(rng.poisson(3, n_rows), "Int64"),
        }
    )
    X.loc[::9, "count"] = pd.NA
    parts = [
        ~(X["dose [mg], day"] < 30),
        X["class"].isin(["it's", 'say "no"']),
        X["seen"] > "2024-05-01",
        X["grade"] == "high",
        X["worn"],
        X["width"] > 0.7,
        X["count"].isna(),
    ]
    score = np.array(parts, float).T @ [1.5, -1, 1, 1.2, -1.5, 1, 2]
    return X, pd.Series(np.where(rng.random(n_rows) < expit(score - 1), "fail", "pass"), name="result")


def by_hand(card, X):
    return sum(row.points * X.index.isin(X.query(row.condition).index) for row in card.itertuples())


@pytest.mark.parametrize("settings", [{}, {"max_points": 2}, {"points_to_double": 20, "pos_label": "fail"}])
def test_the_points_of_the_queries_add_up_and_give_the_probability(table, settings):
    X, y = table
    model = gf.ScorecardClassifier(8, **settings).fit(X, y)
    card, points = model.card_, model.points(X)
    assert card.columns.tolist() == ["column", "condition", "points"]
    assert set(card["column"]) == set(X)
    assert card["points"].abs().between(1, settings.get("max_points", 100)).all()
    np.testing.assert_array_equal(points, by_hand(card, X))
    risks = model.predict_proba(X)[:, 0 if "pos_label" in settings else 1]
    np.testing.assert_array_equal(model.risk_table_.set_index("points")["probability"][points], risks)
    doubling = settings.get("points_to_double", model.points_to_double_)
    np.testing.assert_allclose(logit(risks), model.intercept_ + np.log(2) * points / doubling, atol=1e-9)


def test_the_queries_also_hold_for_what_training_lacked(table):
    X, y = table
    model = gf.ScorecardClassifier().fit(X, y)
    new = X[:200].assign(**{"class": "other", "width": np.nan, "seen": pd.NaT, "grade": None})
    with pytest.warns(gf.DataWarning):
        np.testing.assert_array_equal(model.points(new), by_hand(model.card_, new))


@pytest.mark.parametrize("pos_label", ["fail", "pass"])
def test_monotone_constraints_are_about_pos_label(table, pos_label):
    X, y = table
    directions = {"width": 1, "worn": 1, "grade": -1}
    model = gf.ScorecardClassifier(monotonic_cst=directions, pos_label=pos_label).fit(X, y)
    for name, direction in directions.items():
        values = X[name].drop_duplicates().sort_values()
        steps = np.diff(model.points(X.iloc[[0] * len(values)].assign(**{name: values.array})))
        assert (direction * steps >= 0).all()
    assert ("width" in set(model.card_["column"])) == (pos_label == "fail")


def test_a_file_keeps_the_card(table, tmp_path):
    model = gf.ScorecardClassifier().fit(*table)
    gf.save(model, tmp_path / "card")
    loaded = gf.load(tmp_path / "card")
    np.testing.assert_array_equal(by_hand(loaded.card_, table[0]), model.points(table[0]))
    pd.testing.assert_frame_equal(loaded.risk_table_, model.risk_table_)


def test_the_bootstrap_shows_which_columns_keep_their_place(table):
    X, y = table[0][["worn"]].assign(noise=np.arange(2500) % 50), table[1]
    found = gf.bootstrap(gf.ScorecardClassifier(1), X, y, n_resamples=5)
    assert found.table["estimate"].to_dict() == {"worn": 1, "noise": 0}


def test_the_pictures_show_the_points_and_the_risks(table):
    model = gf.ScorecardClassifier(4).fit(*table)
    bars = model.plot(Figure().add_subplot()).patches
    assert [bar.get_width() for bar in bars] == model.card_["points"].tolist()
    np.testing.assert_array_equal(
        model.plot_risk(Figure().add_subplot()).lines[0].get_xydata(), model.risk_table_
    )


def test_a_card_without_conditions_gives_the_base_rate():
    X, y = np.ones((40, 2)), np.arange(40) < 10
    model = gf.ScorecardClassifier().fit(X, y)
    assert model.card_.empty
    assert not model.points(X).any()
    assert model.risk_table_.to_numpy().tolist() == [[0, pytest.approx(0.25)]]
    assert "No condition" in str(model.summary())


def test_three_classes_are_refused_and_not_compared(table):
    X, y = table[0][["width", "worn"]][:300], np.arange(300) % 3
    with pytest.raises(ValueError, match=r"ScorecardClassifier .* two classes, but '.*' has 3"):
        gf.ScorecardClassifier().fit(X, y)
    assert "scorecard" in gf.compare(X, y > 0, families=["scorecard"]).table.index
