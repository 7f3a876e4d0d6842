"""Sequential plans, against brute force and in simulated tests."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import glassfit as gf
from glassfit.messages import held_warnings

REGION = {"speed": (600, 1200)}


def next_speed(speeds, hits, goal=0.5, region=REGION, model=None, **options):
    X = pd.DataFrame({"speed": speeds})
    return gf.next_runs(model or gf.LogisticRegression(), X, hits, 1, goal, region, **options)["speed"].item()


def shoot(hit, n_shots, **options):
    speeds, hits = [], []
    for shot in range(n_shots):
        speeds.append(next_speed(speeds, hits, **options))
        hits.append(hit(shot, speeds[-1]))
    return np.array(speeds), np.array(hits)


def test_a_test_starts_in_the_middle_and_moves_towards_the_other_outcome():
    assert next_speed([], []) == pytest.approx(900, abs=40)
    assert next_speed([900], [0]) > 950
    assert next_speed([900], [True]) < 850
    assert next_speed([900], [1], increasing=False) > 950
    assert 900 < next_speed([900, 1050], [0, 1]) < 1050
    assert 900 < next_speed([700, 800, 900, 1050, 1150], [1, 1, 1, 0, 0]) < 1050
    assert next_speed([900], ["held"], model=gf.LogisticRegression(pos_label="through")) > 950
    assert next_speed([850, 900], [0, 0], region=None) > 900


def test_a_column_that_never_varies_is_kept():
    X = pd.DataFrame({"speed": [800, 900], "plate": "A"})
    runs = gf.next_runs(gf.LogisticRegression(), X, [0, 0], goal=0.5, region=REGION)
    assert runs.to_numpy().tolist() == [[next_speed([800, 900], [0, 0]), "A"]]


def test_a_threshold_beyond_the_region_is_said():
    with pytest.warns(gf.DataWarning, match="Widen region"):
        speeds, _ = shoot(lambda shot, speed: 0, 9)
    assert speeds.max() == 1200


@pytest.mark.slow
def test_shots_beat_even_spacing_and_the_up_and_down_method(rng):
    """All meet the same targets. The up-and-down step is a twelfth of the region, or else the true spread."""
    errors = []
    for _ in range(12):
        limits = rng.uniform(700, 1100) + 12 * rng.logistic(size=24)
        chosen = shoot(lambda shot, speed, limits=limits: speed > limits[shot], 24)[0]
        methods = (chosen, np.linspace(600, 1200, 24), up_and_down(limits, 50), up_and_down(limits, 22))
        errors.append([squared_error(speeds, speeds > limits) for speeds in methods])
    chosen, even, guessed_step, ideal_step = np.mean(errors, axis=0)
    assert chosen < min(even / 2, guessed_step)
    # With the ideal step the two tie, and twelve tests tell their ratio to about 5%.
    assert chosen < 1.15 * ideal_step


def up_and_down(limits, step):
    speeds = [900.0]
    for limit in limits[:-1]:
        speeds.append(speeds[-1] + (-step if speeds[-1] > limit else step))
    return np.array(speeds)


def squared_error(speeds, hits):
    """Of the fitted V50, averaged over the true ones that could have given these hits."""
    with held_warnings():
        model = gf.LogisticRegression().fit(speeds[:, None], hits)
    truths = np.linspace(700, 1100, 401)
    likelihoods = special.expit(np.where(hits, 1, -1) * (speeds - truths[:, None]) / 12).prod(axis=1)
    return np.average((truths + model.intercept_[0] / model.coef_[0, 0]) ** 2, weights=likelihoods)


def test_other_probabilities_and_logarithms_of_doses(rng):
    doses = pd.DataFrame({"dose": np.geomspace(0.01, 100, 9), "n": 30})
    doses["dead"] = rng.binomial(30, special.expit(2 * np.log(doses["dose"] / 0.2)))
    model = gf.GeneralizedLinearRegression("binomial", formula="dead ~ log(dose)").fit(doses, trials="n")
    for probability in (0.2, 0.5, 0.8):
        runs = gf.next_runs(model, doses, n=6, goal=probability)
        assert runs.columns.tolist() == ["dose"]
        assert np.log(runs["dose"] / 0.2).mean() == pytest.approx(special.logit(probability) / 2, abs=0.4)


def test_each_label_is_shot_at_its_own_threshold(rng):
    X = pd.DataFrame({"plate": np.repeat(["A", "B"], 40), "speed": rng.uniform(600, 1200, 80)})
    thresholds = {"A": 780, "B": 1020}
    y = X["speed"] + 20 * rng.logistic(size=80) > X["plate"].map(thresholds)
    runs = gf.next_runs(gf.LogisticRegression(), pl.from_pandas(X), y.to_numpy(), 10, 0.5)
    assert runs.groupby("plate")["speed"].mean().to_dict() == pytest.approx(thresholds, abs=40)
    assert set(gf.next_runs(gf.LogisticRegression(), X, y, 3, 0.5, {"plate": "B"})["plate"]) == {"B"}


def test_precision_completes_a_factorial():
    X = pd.DataFrame({"a": [0, 0, 1], "b": ["x", "y", "x"]})
    runs = gf.next_runs(gf.LinearRegression(formula="a * b"), X, [1.0, 2.0, 4.0])
    assert runs.to_numpy().tolist() == [[1, "y"]]


def test_precision_of_a_generalised_model_is_locally_optimal(rng):
    X = pd.DataFrame({"x": np.linspace(0, 10, 30), "hours": rng.uniform(1, 2, 30)})
    y = rng.poisson(X["hours"] * np.exp(0.5 * X["x"] - 1))
    model = gf.PoissonRegression().fit(X, y, exposure="hours")

    def log_det(new):
        runs = pd.concat([X, pd.DataFrame({"x": new, "hours": np.exp(np.log(X["hours"]).mean())})])
        terms = np.column_stack([np.ones(len(runs)), runs["x"]])
        return np.linalg.slogdet(terms.T * model.predict(runs) @ terms)[1]

    found = gf.next_runs(model, X, y, 2, region={"x": {0, 4, 6, 8, 10}})["x"].tolist()
    assert log_det(found) == pytest.approx(max(map(log_det, map(list, product([0, 4, 6, 8, 10], repeat=2)))))


@pytest.mark.parametrize(("goal", "sign"), [("maximum", -1), ("minimum", 1)])
def test_runs_gather_at_the_optimum(rng, goal, sign):
    data = pd.DataFrame(list(product([0, 5, 10], repeat=2)) * 2, columns=["a", "b"])
    data["y"] = sign * ((data.a - 7) ** 2 + (data.b - 3) ** 2) + rng.normal(size=18)
    model = gf.LinearRegression(formula="y ~ a * b + I(a^2) + I(b^2)")
    assert np.abs(gf.next_runs(model, data, n=3, goal=goal) - [7, 3]).max(axis=None) <= 1
    limited = gf.next_runs(model, data, goal=goal, region={"a": (0, 4)}, allowed="b >= 5")
    assert limited.to_numpy().tolist() == [[4, 5]]


def test_the_optimum_of_a_probability_and_of_any_model(rng):
    X = pd.DataFrame({"x": np.linspace(0, 10, 200)})
    y = np.where(X["x"] + rng.logistic(size=200) > 5, "yes", "no")
    assert (
        gf.next_runs(gf.LogisticRegression(pos_label="no"), X, y, goal="maximum", region={"x": (4, 12)})[
            "x"
        ].item()
        == 4
    )
    model, y = gf.DecisionTreeRegressor(max_depth=4), -np.abs(X["x"] - 6) + rng.normal(0, 0.1, 200)
    assert gf.next_runs(model, X, y, goal="maximum")["x"].item() == pytest.approx(6, abs=1)


def test_the_longest_life_is_sought_by_its_prediction(rng):
    data = pd.DataFrame(
        {"load": np.resize([1.0, 2, 3], 30), "failed": np.resize([True, True, False, True], 30)}
    )
    data["hours"] = rng.weibull(3, 30) * 100 / data["load"]
    model = gf.LifetimeRegression(formula="hours ~ load")
    assert gf.next_runs(model, data, goal="maximum", event="failed")["load"].item() == 1
    with pytest.raises(ValueError, match="not LifetimeRegression"):
        gf.next_runs(model, data, event="failed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "maximise"}, "Did you mean 'maximum'"),
        ({"goal": 50}, "goal must be"),
        ({"model": gf.LinearRegression()}, "0.5 needs LogisticRegression"),
        ({"model": gf.DecisionTreeClassifier(), "goal": "precision"}, "not DecisionTreeClassifier"),
        ({"X": None, "region": None}, "region is needed"),
        ({"X": pd.DataFrame({"speed": [900, 900]}), "region": None}, "must give 'speed' a range"),
        ({"region": {"sped": (1, 2)}}, "Did you mean 'speed'"),
        ({"y": ["held", "held"]}, "pos_label"),
        ({"y": [0, None]}, "missing"),
        ({"y": [0]}, "y"),
        ({"n": 0}, "n must be"),
    ],
)
def test_errors_name_the_cause(arguments, message):
    given = {"model": gf.LogisticRegression(), "X": pd.DataFrame({"speed": [800, 900]}), "y": [0, 1]}
    with pytest.raises(ValueError, match=message):
        gf.next_runs(**given | {"goal": 0.5, "region": REGION} | arguments)


def test_the_highest_hazard_is_not_taken_for_the_longest_life():
    runs = pd.DataFrame({"load": [1, 2, 3, 4, 5, 6], "hours": [9, 5, 8, 3, 4, 1]})
    with pytest.raises(ValueError, match="CoxRegression predicts a hazard"):
        gf.next_runs(gf.CoxRegression(formula="hours ~ load"), runs, goal="maximum")
