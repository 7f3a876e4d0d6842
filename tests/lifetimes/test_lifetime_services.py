"""Lifetimes in additive and boosted models, validation, reports, files, pictures and the command line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf
from glassfit.cli import main

each_model = pytest.mark.parametrize("cls", [gf.LifetimeRegression, gf.CoxRegression])


@pytest.fixture
def bearings(rng):
    """Half are censored. The Weibull's shape is 2, and life falls on both sides of the best load."""
    X = pd.DataFrame({"load": rng.uniform(-2, 2, 1500), "lot": rng.choice(["a", "b"], 1500)})
    medians = 100 * np.exp(-0.4 * X["load"] ** 2 + 0.5 * (X["lot"] == "b"))
    lives, ends = medians * rng.weibull(2, 1500) / np.sqrt(np.log(2)), rng.uniform(1, 180, 1500)
    return X.assign(failed=lives <= ends), np.minimum(lives, ends).rename("hours"), medians


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor])
def test_the_weibull_loss_finds_the_median_and_the_shape(cls, bearings):
    X, y, medians = bearings
    model = cls(loss="weibull").fit(X, y, event="failed")
    errors = np.log(model.predict(X) / medians)
    assert abs(errors.mean()) < 0.05
    assert errors.std() < 0.15
    assert model.shape_ == pytest.approx(2, rel=0.1)
    np.testing.assert_allclose(
        model.predict_exceedance(X, model.predict_quantile(X, 0.1)["estimate"])["estimate"], 0.9
    )
    assert model.score(X, y) > 0.7
    with pytest.raises(ValueError, match=r"event is for lifetimes\. Pass loss='weibull'"):
        cls().fit(X, y, event="failed")


def test_validation_scores_the_censored_likelihood_and_the_order(lung):
    X, y, died = lung[["age", "ph.ecog"]], lung["time"].to_numpy(), lung["died"].to_numpy()
    found = gf.cross_validate(make_pipeline(StandardScaler(), gf.LifetimeRegression()), X, y, event=died)
    shapes = np.zeros(len(y))
    for train, test in found.splits:
        shapes[test] = gf.LifetimeRegression().fit(X.iloc[train], y[train], event=died[train]).shape_
    hazards = np.log(2) * (y / found.predictions) ** shapes
    assert found.mean == pytest.approx(np.mean(died * np.log(shapes * hazards / y) - hazards))
    is_known = died[:, None] & ((y[:, None] < y) | ((y[:, None] == y) & ~died))
    agreement = (1 + np.sign(found.predictions - found.predictions[:, None])) / 2
    assert found.lifetime_scores["concordance"] == pytest.approx(agreement[is_known].mean())
    by_order = gf.cross_validate(gf.CoxRegression(), X, y, scoring="concordance", event=died)
    assert by_order.table["score"].tolist() == [pytest.approx(0.6, abs=0.03), 0.5]


def test_compare_and_its_report(bearings):
    X, y, _ = bearings
    board = gf.compare(X[:500], y[:500], event="failed", families=["weibull", "cox", "additive", "forest"])
    scores = board.table["score"]
    assert board.recommended_name == "additive"
    assert scores["cox"] == pytest.approx(scores["weibull"], abs=0.05)
    assert board.table["concordance"]["null"] < board.table["concordance"]["additive"]
    assert "'forest'" in " ".join(board.notes)
    assert "pairs of units ranked rightly" in gf.report(board).html


def test_compare_chooses_a_distribution_without_predictors(rng):
    lives = rng.lognormal(size=400)
    assert (
        gf.compare(pd.DataFrame({"failed": lives < 5}), lives.clip(max=5), event="failed").best_name
        == "lognormal"
    )


def test_only_a_cox_model_takes_a_time_of_zero(lung):
    board = gf.compare(lung[["sex"]], lung["months"] - 1, event=lung["died"], families=["weibull", "cox"])
    assert board.table["score"].notna().to_dict() == {"null": True, "weibull": False, "cox": True}


@each_model
def test_other_services(cls, lung):
    X, y = lung[["age", "sex", "died"]], lung["time"]
    model = cls().fit(X, y, event="died")
    resampled = gf.bootstrap(model, X, y, n_resamples=60).table.loc["sex[m]"]
    assert resampled["std_error"] == pytest.approx(model.summary().table["std_error"]["sex[m]"], rel=0.35)
    assert gf.permutation_importance(model, X, y, n_repeats=2).importances.idxmax() == "sex"
    assert np.isfinite(gf.learning_curve(model, X, y, sizes=[0.5, 1.0], cv=2).train_scores).all()
    assert len(gf.fit_groups(cls(), X, y, "sex", event="died").table) == 2
    means = gf.marginal_means(model, "sex").table["estimate"]
    np.testing.assert_allclose(
        means, model.predict(pd.DataFrame({"age": X["age"].mean(), "sex": ["f", "m"]}))
    )
    for refused in (
        lambda: gf.bias_variance(model, X, y),
        lambda: gf.StepwiseSelector(cls()).fit(X, y),
        lambda: gf.Conformal(model).fit(X, y),
        lambda: gf.fit_large(model, "a.csv", "time"),
    ):
        with pytest.raises(ValueError, match="is not for a model of lifetimes"):
            refused()
    with pytest.raises(ValueError, match="'log_likelihood', 'concordance'"):
        gf.cross_validate(model, X, y, scoring="r2")


def test_a_file_keeps_the_intervals_of_a_parametric_model(motors, tmp_path):
    model = gf.LifetimeRegression(formula="hours ~ celsius").fit(motors, event="failed")
    gf.save(model, tmp_path / "model.glassfit")
    assert (
        gf.load(tmp_path / "model.glassfit")
        .predict_quantile(motors, 0.1)
        .equals(model.predict_quantile(motors, 0.1))
    )


def test_a_file_keeps_no_single_failure_of_a_cox_model(bearings, tmp_path):
    X, y, _ = bearings
    model = gf.CoxRegression("lot").fit(X, y, event="failed")
    gf.save(model, tmp_path / "model.glassfit")
    loaded = gf.load(tmp_path / "model.glassfit")
    assert loaded.baseline()["n_failures"].min() >= 5
    assert not np.isin(loaded.baseline()["time"], y).any()
    np.testing.assert_allclose(loaded.predict_exceedance(X, 60), model.predict_exceedance(X, 60), atol=0.03)


def test_pictures(motors, lung):
    model = gf.LifetimeRegression(formula="hours ~ I(1 / (celsius + 273.15))").fit(motors, event="failed")
    ax = model.plot_probability(motors)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        f"celsius = {t}" for t in (150, 170, 190, 220)
    ]
    b10 = model.plot_life("celsius", motors, reach=130).lines[0].get_xydata()[0]
    assert b10[1] == pytest.approx(
        model.predict_quantile(pd.DataFrame({"celsius": [130]}), 0.1)["estimate"].item()
    )
    ax = gf.kaplan_meier("time", "died", "sex", data=lung).plot()
    assert {"Number at risk", "90", "136"} <= {text.get_text() for text in ax.texts}
    inspected = gf.LifetimeRegression().fit(None, lung["low"], upper=lung["high"])
    points = inspected.plot_probability(None, lung["low"], upper=lung["high"]).lines[0].get_xydata()
    assert 1 - np.exp(-np.exp(points[0, 1])) == pytest.approx(np.mean(lung["high"] == 100), abs=0.01)
    cox = gf.CoxRegression("sex", formula="time ~ age + ecog").fit(lung, event="died")
    assert len(cox.plot_survival(lung[5:8]).lines) == 3
    assert cox.test_proportional_hazards(lung).plot(term="age").get_ylabel() == "Coefficient of age"


def test_the_command_line(lung, tmp_path, capsys):
    lung[["time", "status", "age", "sex"]].to_csv(coded := tmp_path / "lung.csv", index=False)
    saved, out = str(tmp_path / "model.glassfit"), str(tmp_path / "out.csv")
    command = ["fit", str(coded), "--target", "time", "--event", "status", "--model"]
    assert main([*command, "weibull"]) != 0
    assert "--failed 2" in capsys.readouterr().err
    assert not main([*command, "cox", "--failed", "2", "--save", saved])
    assert gf.load(saved).coef_ == pytest.approx(
        gf.CoxRegression(formula="time ~ age + sex").fit(lung, event="died").coef_
    )
    assert not main(["predict", saved, str(coded), "--quantile", "0.1", "--output", out])
    written = pd.read_csv(out)[["quantile", "quantile_lower", "quantile_upper"]]
    np.testing.assert_allclose(written, gf.load(saved).predict_quantile(lung, 0.1))
    lung[["low", "high"]].to_csv(bounds := tmp_path / "bounds.csv", index=False)
    assert not main(["fit", str(bounds), "--target", "low", "--upper", "high", "--model", "lognormal"])
    assert "failed between two bounds" in " ".join(capsys.readouterr().out.split())


def test_the_command_line_reads_strata_that_the_formula_does_not_name(lung, tmp_path):
    lung.to_csv(table := tmp_path / "lung.csv", index=False)
    saved = str(tmp_path / "model.glassfit")
    options = ["--formula", "time ~ age", "--event", "died", "--set", "strata=sex", "--save", saved]
    assert not main(["fit", str(table), "--model", "cox", *options])
    expected = gf.CoxRegression("sex", formula="time ~ age").fit(lung, event="died")
    assert gf.load(saved).coef_ == pytest.approx(expected.coef_)
