"""Proofs against sampling and enumeration, for every family that has them."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from catalogue import classifies, each, is_a, make, mixed_table, output, takes_many_classes, target_for

provable = each(lambda cls: not cls.__name__.startswith("MLP"))
EXACT = {"rounded": False, "min_rows": 1}
REGION = {"size": (35, 90), "site": ["south", "west"], "day": ("2024-03-01", "2024-10-01"), "worn": True}


def predicted(model, X):
    outputs = output(model, X)
    return outputs if outputs.ndim == 1 else outputs[:, 1]


def sample_of_region(rng, n_rows=3000):
    return pd.DataFrame(
        {
            "size": rng.choice([35, 90, *rng.uniform(35, 90, 50)], n_rows),
            "count": rng.uniform(0, 8, n_rows),
            "site": rng.choice(REGION["site"], n_rows),
            "grade": rng.choice(["low", "mid", "high"], n_rows),
            "worn": True,
            "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 214 * 24, n_rows), "h"),
        }
    )


def assert_in_region(rows):
    assert rows["size"].between(*REGION["size"]).all()
    assert rows["day"].between(*REGION["day"]).all()
    assert rows["site"].isin(REGION["site"]).all()
    assert rows["worn"].astype(bool).all()


@provable
def test_bounds_hold_and_are_attained(cls, rng):
    model = make(cls, n_estimators=6).fit(*mixed_table(cls))
    bounds, sampled = gf.prediction_bounds(model, REGION), predicted(model, sample_of_region(rng))
    witnesses = pd.concat([bounds.argmin, bounds.argmax])
    assert bounds.exact
    assert bounds.lower - 1e-12 <= sampled.min() <= sampled.max() <= bounds.upper + 1e-12
    np.testing.assert_allclose(predicted(model, witnesses), [bounds.lower, bounds.upper], rtol=1e-12)
    assert_in_region(witnesses)
    assert "Proved" in str(bounds)


@each(lambda cls: takes_many_classes(cls) and not cls.__name__.startswith("MLP"))
def test_bounds_and_counterfactuals_with_many_classes(cls, rng):
    X, y = mixed_table(cls)
    model = make(cls, n_estimators=6).fit(
        X, np.where(X["count"] + rng.uniform(-3, 3, len(X)) > 6, "maybe", y)
    )
    bounds, sampled = (
        gf.prediction_bounds(model, REGION, label="no"),
        model.predict_proba(sample_of_region(rng))[:, 1],
    )
    assert bounds.lower - 1e-12 <= sampled.min() <= sampled.max() <= bounds.upper + 1e-12
    assert bounds.exact == np.allclose(
        model.predict_proba(pd.concat([bounds.argmin, bounds.argmax]))[:, 1],
        [bounds.lower, bounds.upper],
        rtol=1e-11,
        atol=0,
    )
    with pytest.raises(ValueError, match="Pass label to say"):
        gf.prediction_bounds(model, REGION)
    if cls is gf.OrdinalRegression:
        with pytest.raises(ValueError, match="For OrdinalRegression, target is a range"):
            gf.counterfactual(model, X.iloc[0], "no")
        return
    for label in set(model.predict(X)):
        assert model.predict(gf.counterfactual(model, X.iloc[0], label, time_limit=1).row) == [label]


def test_bounds_still_hold_when_time_runs_out(rng):
    X = rng.normal(size=(500, 8))
    model = gf.RandomForestRegressor(n_estimators=20).fit(X, rng.normal(size=500))
    bounds = gf.prediction_bounds(model, time_limit=0)
    assert not bounds.exact
    assert bounds.lower < model.predict(X).min() < model.predict(X).max() < bounds.upper
    assert "may be wide" in str(bounds)


@provable
@pytest.mark.parametrize("increasing", [True, False])
def test_monotone_verdicts_are_true(cls, increasing, rng):
    model = make(cls, n_estimators=6).fit(*mixed_table(cls))
    sign = 1 if increasing else -1
    result = gf.check_monotone(model, "size", REGION, increasing)
    if result.holds:
        rows = sample_of_region(rng)
        later = rows.assign(size=rng.uniform(rows["size"], 90))
        assert (sign * (predicted(model, later) - predicted(model, rows)) >= -1e-12).all()
    else:
        pair = result.counterexample
        assert_in_region(pair)
        assert pair.nunique().drop("size").eq(1).all()
        assert pair["size"][0] < pair["size"][1]
        assert sign * np.diff(predicted(model, pair))[0] < 0
    assert result.plot().get_xlabel() == "size"


@pytest.mark.parametrize(
    "cls", [gf.GradientBoostingRegressor, gf.GradientBoostingClassifier, gf.AdditiveRegressor]
)
def test_a_constraint_is_proved_and_its_opposite_refuted(cls):
    model = cls(monotonic_cst={"size": 1}).fit(*mixed_table(cls))
    assert gf.check_monotone(model, "size", {"size": (-1e6, 1e6)}).holds is True
    assert gf.check_monotone(model, "size", increasing=False).holds is False
    assert gf.check_monotone(model, "worn").holds is False


def test_one_small_dip_is_found():
    X = pd.DataFrame(itertools.product(range(40), range(40)), columns=["speed", "angle"])
    y = X["speed"] - 1.5 * ((X["speed"] == 17) & (X["angle"] == 31))
    model = gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, y)
    assert gf.check_monotone(model, "speed").predictions == (16, 15.5)
    assert gf.check_monotone(model, "speed", {"angle": (0, 30)}).holds


def small_table(cls):
    """Whole numbers, so that every threshold is a half or a whole number."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.integers(0, 7, 400), "b": rng.integers(0, 5, 400), "c": rng.choice(list("xyz"), 400)}
    )
    return X, target_for(cls, X["a"] + X["b"] * (1 + (X["a"] > 3)) + 3 * (X["c"] == "y"))


@provable
def test_counterfactuals_match_enumeration(cls):
    X, y = small_table(cls)
    model = make(cls, n_estimators=6, alpha=0.01).fit(X, y)
    steps = [
        np.r_[np.arange(0, top + 0.01, 0.025), np.arange(0.5, top + 0.1, 0.5) - 1e-9].round(9)
        for top in (6, 3)
    ]
    grid = pd.MultiIndex.from_product([*steps, list("xyz")], names=list("abc")).to_frame(index=False)
    answers, spread = model.predict(grid), X[["a", "b"]].std(ddof=0)
    for _, row in X.head(5).iterrows():
        target = (
            ({"no", "yes"} - {model.predict(X.loc[[row.name]])[0]}).pop() if classifies(cls) else (11.5, 13)
        )
        reaches = answers == target if classifies(cls) else (answers >= 11.5) & (answers <= 13)
        costs = ((grid[["a", "b"]] - row[["a", "b"]].astype(float)).abs() / spread).sum(axis=1) + (
            grid["c"] != row["c"]
        )
        result = gf.counterfactual(model, row, target, bounds={"b": (0, 3)}, whole=[], **EXACT)
        # Along several of an additive model's slopes the cheapest row is found, but not proved.
        found = ["optimal", "feasible"] if is_a(cls, "additive") else ["optimal"]
        assert result.status in (found if reaches.any() else ["impossible"])
        if reaches.any():
            # The answer of a model with slopes lies between the grid's points.
            has_slopes = model.predictor_.form != "trees"
            assert (
                costs[reaches].min() - (0.02 if has_slopes else 1e-8)
                <= result.cost
                <= costs[reaches].min() + 1e-8
            )
            answer = model.predict(result.row)[0]
            assert answer == target if classifies(cls) else 11.5 <= answer <= 13
            assert 0 <= result.row["b"].item() <= 3


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.GradientBoostingClassifier, gf.AdditiveClassifier])
def test_only_the_named_columns_vary(cls):
    X, y = mixed_table(cls)
    model = make(cls, threshold=0.7, pos_label="no").fit(X, y)
    row = X[model.predict(X) == "yes"].head(1).assign(note="kept")
    result = gf.counterfactual(model, row, "no", vary=["size", "site"])
    assert model.predict_proba(result.row)[0, 0] > 0.7
    pd.testing.assert_frame_equal(
        result.row.drop(columns=result.changes.index), row.drop(columns=result.changes.index)
    )
    assert set(result.changes.index) <= {"size", "site"}
    assert gf.counterfactual(model, row, "no", vary=[]).status == "impossible"
    assert gf.counterfactual(model, row, "yes").cost == 0


def test_any_pair_is_a_range_and_a_flag_has_no_middle():
    X = pd.DataFrame({"x": np.linspace(0, 3, 200), "flag": np.arange(200) % 2})
    tree = gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, np.sin(X["x"]))
    assert gf.prediction_bounds(tree, {"x": X["x"].quantile([0.05, 0.95])}).upper > 0.999
    line = gf.Ridge(1e-9).fit(X, X["x"] / 100 + X["flag"])
    assert gf.counterfactual(line, X.iloc[0], (0.4, None)).row["flag"].item() == 1


def test_a_date_lands_on_the_right_side_of_its_threshold():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60, freq="7h", tz="Asia/Tokyo")})
    model = gf.DecisionTreeClassifier().fit(X, np.arange(60) >= 23)
    for start, label in ((0, True), (59, False)):
        assert model.predict(gf.counterfactual(model, X.iloc[start], label).row) == [label]


@provable
def test_counts_stay_whole_and_match_enumeration(cls):
    X, y = small_table(cls)
    model = make(cls, n_estimators=6, alpha=0.01).fit(X, y)
    grid = pd.DataFrame(itertools.product(range(7), range(4), "xyz"), columns=list("abc"))
    answers, spread = model.predict(grid), X[["a", "b"]].std(ddof=0)
    for at in range(4):
        row = X.iloc[[at]]
        target = ({"no", "yes"} - set(model.predict(row))).pop() if classifies(cls) else (11.5, 11.8)
        reaches = answers == target if classifies(cls) else (answers >= 11.5) & (answers <= 11.8)
        costs = ((grid[["a", "b"]] - row[["a", "b"]].iloc[0]).abs() / spread).sum(axis=1)
        costs += grid["c"] != row["c"].item()
        result = gf.counterfactual(model, row, target, bounds={"b": (0, 3.7)}, min_rows=1)
        assert result.status == ("optimal" if reaches.any() else "impossible")
        if reaches.any():
            assert result.cost == pytest.approx(costs[reaches].min())
            assert reaches[grid.reset_index().merge(result.row)["index"].item()]


@pytest.mark.parametrize("scale", [1, 10**3, 10**5, 10**8])
def test_a_count_of_any_size_takes_the_least_whole_step(scale, rng):
    X = pd.DataFrame({"parts": rng.integers(0, 50 * scale, 100), "other": rng.normal(size=100)})
    model = gf.Ridge(1e-12).fit(X, 3 * X["parts"] + 1e-3 * X["other"])
    result = gf.counterfactual(
        model, {"parts": 0, "other": 0.0}, (60 * scale + 1, None), whole="parts", **EXACT
    )
    # The solver's cost is within 1e-6 of the least.
    assert 0 <= result.row["parts"].item() - (20 * scale + 1) <= 1e-6 * X["parts"].std()
    assert result.row["parts"].dtype == np.int64
    measured = gf.counterfactual(
        model, {"parts": 0, "other": 0.0}, (60 * scale + 1, None), vary="parts", whole=[], **EXACT
    )
    assert measured.row["parts"].item() == pytest.approx(20 * scale + 1 / 3, rel=1e-5)


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.GradientBoostingClassifier, gf.MLPClassifier])
def test_the_printed_values_reach_the_target(cls, rng):
    X = pd.DataFrame({"speed": rng.normal(1e6, 3, 150), "angle": rng.normal(size=150)})
    model = make(cls).fit(X, target_for(cls, X["speed"] / 3 + X["angle"]))
    for at, answer in enumerate(model.predict(X.head(6))):
        other = "yes" if answer == "no" else "no"
        printed = re.findall(r"(speed|angle) +\S+ → (\S+)", str(gf.counterfactual(model, X.iloc[at], other)))
        assert printed
        assert model.predict(X.iloc[[at]].assign(**{name: float(text) for name, text in printed})) == [other]


def test_a_network_is_searched_nearly_as_well_as_its_linear_twin_is_solved():
    X, y = mixed_table(gf.MLPClassifier)
    network = gf.MLPClassifier(hidden_layer_sizes=()).fit(X, y)
    # Without a hidden layer its log-odds are linear, so least squares recovers them.
    twin = gf.LinearRegression().fit(X, network.decision_function(X))
    for _, row in X[network.predict(X) == "no"].head(4).iterrows():
        found, least = (
            gf.counterfactual(network, row, "yes", **EXACT),
            gf.counterfactual(twin, row, (0, None), **EXACT).cost,
        )
        assert (found.status, network.predict(found.row)[0]) == ("feasible", "yes")
        assert least - 1e-4 <= found.cost <= 1.01 * least
    assert gf.counterfactual(network, row, "yes", vary=[]).status == "impossible"
    assert gf.check_monotone(network, "size").holds is None
    assert gf.check_monotone(network, "size", increasing=False).holds is False
    with pytest.raises(TypeError, match="not MLPClassifier"):
        gf.prediction_bounds(network)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda m: gf.prediction_bounds(m, {"Size": (1, 2)}),
            ValueError,
            "region names 'Size'.*Did you mean 'size'",
        ),
        (lambda m: gf.prediction_bounds(m, {"size": (60, 30)}), ValueError, r"region\['size'\] is empty"),
        (lambda m: gf.prediction_bounds(m, {"site": []}), ValueError, r"region\['site'\] is empty"),
        (lambda m: gf.prediction_bounds(m, {"site": ["east"]}), ValueError, "has 'east', but the labels are"),
        (lambda m: gf.prediction_bounds(m, {"size": None}), ValueError, "cannot predict with 'size' missing"),
        (lambda m: gf.check_monotone(m, "site"), ValueError, "'site' have no order"),
        (
            lambda m: gf.counterfactual(m, mixed_table(type(m))[0].iloc[0], 3),
            ValueError,
            "target must be a range",
        ),
        (lambda m: gf.prediction_bounds(object()), TypeError, "needs a fitted glassfit model"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(gf.LinearRegression().fit(*mixed_table(gf.LinearRegression)))
