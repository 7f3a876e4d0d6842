import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.base.registry import entries

FIT_DEPTH = "fit data.csv --target depth --drop through --model linear"
FIT_THROUGH = "fit data.csv --target through --drop depth --model logistic"


def test_fit_prints_what_the_library_gives_from_any_kind_of_file(run, shots):
    model = gf.LinearRegression(missing="indicator").fit(
        shots[["speed", "zone", "day", "lot"]], shots["depth"]
    )
    shots.to_csv("german.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    shots.to_excel("data.xlsx", index=False)
    shots.to_parquet("data.parquet")
    for name in ("data.csv", "german.csv", "data.xlsx", "data.parquet"):
        assert run(FIT_DEPTH.replace("data.csv", name)) == (0, f"{model.summary()}\n", "")


CASES = [
    (name, target)
    for name, model in entries("fit").items()
    for target, kind in (("depth", model.regressor), ("through", model.classifier))
    if kind
]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_every_model_is_fitted_saved_and_predicts(run, shots, name, target):
    shots[["speed", "zone", target]].to_csv("data.csv", index=False)
    assert run(f"fit data.csv --target {target} --model {name} --save m").status == 0
    table, model = run("predict m data.csv --explain").table, gf.load("m")
    assert hasattr(model, "classes_") == (target == "through")
    assert table["prediction"].tolist() == model.predict(shots).tolist()
    total = table["base_value"] + table["share_speed"] + table["share_zone"]
    np.testing.assert_allclose(total, model.explain(shots).output, atol=1e-9)


def test_predict_keeps_rows_and_reads_columns_as_the_model_did(run, shots):
    run(f"{FIT_THROUGH} --categorical lot --positive no --save m")
    Path("new.csv").write_text("id;LOT;zone;day;speed\n007;2;10;05.01.2024;2000,5\n=A1;3;10;06.01.2024;800\n")
    days = pd.to_datetime(["2024-01-05", "2024-01-06"])
    new = pd.DataFrame({"speed": [2000.5, 800], "zone": "10", "day": days, "lot": [2, 3]})
    result, model = run("predict m new.csv"), gf.load("m")
    table = result.table
    assert (model.pos_label, model.categorical_features) == ("No", ["lot"])
    assert list(table)[:6] == ["id", "LOT", "zone", "day", "speed", "prediction"]
    assert table["id"].tolist() == ["007", "'=A1"]
    np.testing.assert_array_equal(table[["probability_No", "probability_Yes"]], model.predict_proba(new))
    assert table["supported"].tolist() == [False, True]
    assert result.err.count("\n") == 1
    assert "line 2: speed is 2000.5, outside" in result.err
    assert run("predict m new.csv --threshold 1").table["prediction"].tolist() == ["Yes", "Yes"]


def test_predict_writes_a_file_that_can_be_predicted_again(run, shots):
    run(f"{FIT_DEPTH} --save m")
    assert run("predict m data.csv --output out.csv") == (0, "", "")
    table = run("predict m out.csv").table
    assert table["prediction"].tolist() == table["input_prediction"].tolist()


def test_predict_carries_any_column_of_parquet_along(run, shots):
    run(f"{FIT_DEPTH} --save m")
    shots[:2].assign(tags=[[1], [2, 3]], key=[b"\xff", b"a"], serial=[2**62 + 1, 3]).to_parquet("new.parquet")
    table = run("predict m new.parquet").table
    assert (table["key"].tolist(), table["serial"].tolist()) == (["ff", "a"], [2**62 + 1, 3])
    assert table["tags"].notna().all()


def test_with_more_classes_each_row_is_explained_for_its_prediction(run, shots):
    run("fit data.csv --target zone --model forest --set n_estimators=20 --save m")
    table = run("predict m data.csv --explain").table
    total = table["base_value"] + table.filter(like="share_").sum(axis=1)
    np.testing.assert_allclose(total, table.filter(like="probability_").max(axis=1), atol=1e-9)


def test_a_model_without_column_names_takes_columns_in_order(run, shots):
    X = shots[["lot", "depth"]]
    model = gf.LinearRegression().fit(X.to_numpy(), np.arange(len(X)))
    gf.save(model, "m")
    X.to_csv("new.csv", index=False)
    np.testing.assert_allclose(run("predict m new.csv").table["prediction"], model.predict(X.to_numpy()))


def test_compare_saves_its_recommendation_and_a_report(run, shots):
    result = run("compare data.csv --target depth --drop through,lot --time day --save m --report r.html")
    assert result.status == 0
    assert "boosting" in result.out
    assert gf.load("m").schema_.names == ("speed", "zone")
    assert "speed" in Path("r.html").read_text()


def test_fit_takes_weights_and_writes_a_report(run, shots):
    assert run(f"{FIT_DEPTH} --weight lot --groups zone --save m --report r.html").status == 0
    model = gf.LinearRegression(missing="indicator").fit(
        shots[["speed", "day"]], shots["depth"], shots["lot"], groups=shots["zone"]
    )
    pd.testing.assert_frame_equal(gf.load("m").summary().table, model.summary().table)
    assert "speed" in Path("r.html").read_text()


def test_what_is_left_out_is_told_in_plain_lines(run, shots):
    shots.assign(name=[f"shot-{n}" for n in range(len(shots))], notes=None).to_csv("data.csv")
    result = run("fit data.csv --target speed --model linear --skip-missing-target")
    lines = result.err.splitlines()
    assert result.status == 0
    assert all(line.startswith("Warning: ") for line in lines)
    for line, words in zip(lines, ["column 1", "line 5", "'notes'", "--categorical"], strict=True):
        assert words in line


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit data.csv --target dept --model tree", "Did you mean 'depth'?"),
        ("fit data.csv --target depth --model forrest", "Did you mean 'forest'?"),
        ("fit data.csv --target Yes --model tree", "no column 'Yes'"),
        ("fit data.csv --target depth", "--model"),
        ("fit dta.csv --target depth --model tree", "Did you mean 'data.csv'?"),
        ("fit data.csv --traget depth --model tree", "--target"),
        ("predit m data.csv", "'predict'"),
        ("compare data.csv --target depth --time dya", "Did you mean 'day'?"),
        ("compare data.csv --target depth --time depth", "both --target and --time"),
        ("compare data.csv --target day", "holds dates"),
        ("fit data.csv --target speed --model tree", "line 5: the target 'speed' has no value"),
        ("fit data.csv --target through --model linear", "--model logistic"),
        ("fit data.csv --target depth --model logistic", "too many for classes"),
        ("fit data.csv --target depth --model tree --set max_dept=2", "Did you mean 'max_depth'?"),
        ("fit data.csv --target depth --model tree --set max_depth=deep", "max_depth must be"),
        (f"{FIT_THROUGH} --positive Yess", "Did you mean 'Yes'?"),
        (f"{FIT_THROUGH} --task regression", "is for classification"),
        (f"{FIT_DEPTH} --positive 1", "--positive is for classes"),
        (f"{FIT_DEPTH} --skip-lines 9-3", "span of lines"),
        (f"{FIT_DEPTH} --encoding klingon", "not an encoding"),
        (f"{FIT_DEPTH} --save ./data.csv", "it is an input"),
        (f"{FIT_DEPTH} --save link.csv", "it is an input"),
        (f"{FIT_DEPTH} --save out --report out", "also given to"),
        (f"{FIT_DEPTH} --save out --report nowhere/r.html", "folder does not exist"),
        (f"{FIT_DEPTH} --save .", "a folder"),
        (f"{FIT_DEPTH} --exposure lot", "--exposure is for --model"),
        (f"{FIT_DEPTH} --relativities r.csv", "--relativities is for --model"),
        ("fit data.csv --target depth --model glm --save out --relativities r.csv", "log or the logit link"),
        (f"{FIT_DEPTH} --family gamma", "--family is for --model"),
        (f"{FIT_DEPTH} --set n_jobs=0", "--jobs must be"),
        (f"{FIT_DEPTH} --by zone", "--by is for --means"),
        (f"{FIT_DEPTH} --audit", "with --by"),
        (f"{FIT_DEPTH} --costs Yes=5", "--costs is not for a LinearRegression"),
        (f"{FIT_THROUGH} --costs Yess=5", "--costs names 'Yess'"),
        (f"{FIT_THROUGH} --costs 5", "such as bad=5,good=1"),
        (f"{FIT_THROUGH} --inverse sped", "--inverse names 'sped'"),
        (f"{FIT_THROUGH} --inverse speed --probability 2", "--probability must"),
        (f"{FIT_THROUGH} --inverse zone", "--inverse must hold numbers"),
        (f"{FIT_THROUGH} --order No", "each class once"),
        (f"{FIT_DEPTH} --means zone --level 95", "--level must"),
        (f"{FIT_DEPTH} --anova --in-batches", "--anova needs the rows"),
        (f"{FIT_DEPTH} --test-hazards", "is for --model cox"),
        (f"{FIT_DEPTH} --plot a.doc", ".png, .svg or .pdf"),
        ("predict m data.csv --interval 1", "--interval must"),
        ("predict m data.csv --quantile 2", "--quantile must"),
        ("predict m data.csv --reasons --against Yes", "--against"),
        ("audit m lacking.csv --by zone", "no column 'speed'"),
        ("contrast m data.csv", "Pass --before and --after"),
        ("counterfactual m data.csv --line 1 --at-least 3", "line 1 holds no case"),
        ("counterfactual m data.csv --line 2 --to Yes", "--to is for classes"),
        ("counterfactual m data.csv --line 2 --at-least 3 --vary sped", "--vary names 'sped'"),
        ("prove m --region zone=7", "--region"),
        ("sql m --label Yes", "--label is for classifiers"),
        ("predict m data.csv --offset lot", "fitted without"),
        ("predict m data.csv --interval-kind confidence", "needs --interval"),
        ("predict data.csv data.csv", "data.csv"),
        ("predict m data.csv --output m", "it is an input"),
        ("predict m data.csv --output out.xls", "writes CSV, .xlsx or .parquet"),
        ("predict m data.csv --threshold 0.2", "is for classes"),
        ("predict m lacking.csv --output out.csv", "no column 'speed', which the model needs"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, shots, line, words):
    run(f"{FIT_DEPTH} --save m")
    Path("link.csv").symlink_to("data.csv")
    shots.drop(columns="speed").to_csv("lacking.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert words in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_wrong_costs_of_numbered_classes_are_refused_before_saving(run, shots):
    shots.assign(through=1 * (shots["through"] == "Yes")).to_csv("data.csv", index=False)
    result = run(f"{FIT_THROUGH} --costs Yes=5 --save m")
    assert (result.status, Path("m").exists()) == (2, False)
    assert "--costs names 'Yes'" in result.err


def test_the_module_runs_as_a_program(shots):
    command = [sys.executable, "-m", "glassfit", "fit", "data.csv", "--target", "dept", "--model", "tree"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("reading", ["--in-memory --report page.html", "--in-batches"])
def test_a_model_of_rates_is_fitted_and_predicts_counts(run, shots, rng, reading):
    shots["hours"] = rng.integers(10, 500, len(shots))
    shots["faults"] = rng.poisson(shots["hours"] * shots["lot"] / 100)
    shots[["lot", "hours", "faults"]].to_csv("data.csv", index=False)
    model = gf.PoissonRegression().fit(shots[["lot"]], shots["faults"], exposure=shots["hours"])
    assert (
        run(f"fit data.csv --target faults --model poisson --exposure hours --save m {reading}").status == 0
    )
    shots[["lot"]].assign(use=shots["hours"]).to_csv("new.csv", index=False)
    counts, rates = run("predict m data.csv"), run("predict m new.csv")
    assert run("predict m new.csv --exposure use").table["prediction"].equals(counts.table["prediction"])
    np.testing.assert_allclose(counts.table["prediction"], model.predict(shots, shots["hours"]), rtol=1e-7)
    np.testing.assert_array_equal(counts.table["rate"], rates.table["prediction"])
    assert "--exposure" in rates.err


def test_notes_name_options_and_not_parameters(run, shots):
    shots.assign(max_depth=[f"unit {k}" for k in range(len(shots))]).to_csv("data.csv", index=False)
    printed = " ".join(run(f"{FIT_THROUGH} --set max_iter=1").out.split())
    assert "Column 'max_depth' was left out" in printed
    assert "in --categorical to keep it" in printed
    assert "--set max_iter" in printed
    assert "categorical_features" not in printed


def test_a_requirement_that_nothing_meets_saves_nothing(run, shots):
    shots[["lot", "day", "depth"]].to_csv("data.csv", index=False)
    result = run("compare data.csv --target depth --require 0.99 --time-limit 0.1 --save m")
    assert (result.status, Path("m").exists()) == (2, False)
    assert "No model reaches --require" in result.err


def test_a_label_that_a_word_processor_changed_is_named(run, shots):
    shots.assign(site=["O'Hare", "O\u2019Hare", "mid-west", "mid\u2013west"] * 30).to_csv(
        "data.csv", index=False
    )
    assert run(FIT_DEPTH).err.count(" / ") == 2


def test_predict_reads_a_file_as_the_training_file_was_read(run):
    rows = (
        f"{p // 1000}.{p % 1000:03};{p % 7}%;{1 + p % 12}/{1 + p % 11}/2024;{p}\n"
        for p in range(1000, 9000, 77)
    )
    Path("d.csv").write_text("price;rate;day;y\n-999;1%;1/1/2024;5000\n" + "".join(rows))
    assert not run(
        "fit d.csv --target y --model tree --decimal comma --date-order dmy --missing -999 --save m"
    ).status

    def predicted(*lines):
        Path("n.csv").write_text("\n".join(lines))
        return run("predict m n.csv")

    table = predicted("price;rate;day", "2.500;3%;1/2/2024", "-999;3%;1/2/2024").table
    assert table["price"].fillna(0).tolist() == [2500, 0]
    assert str(table["day"][0]).startswith("2024-02-01")
    assert (
        predicted("price;rate;day", "2500;0.03;2024-02-01").table["prediction"][0] == table["prediction"][0]
    )
    assert "--decimal" in predicted("price,rate,day", "2.500,3%,2024-02-01").err
    assert "without per cent signs" in predicted("price,rate,day", "2500,3,2024-02-01").err


def test_predict_gives_the_same_in_any_batches_and_nothing_after_a_mistake(run, shots, monkeypatch):
    run(f"{FIT_THROUGH} --save m")
    whole = run("predict m data.csv --explain")
    monkeypatch.setattr("glassfit.data.files.delimited._BATCH_CHARACTERS", 1500)
    assert run("predict m data.csv --explain") == whole
    Path("data.csv").write_text(Path("data.csv").read_text() + "fast,01,2024-01-01,1,1,No\n")
    assert (run("predict m data.csv").out, run("predict m data.csv --output o.csv").status) == ("", 2)
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "m"]


def test_a_word_for_no_value_is_no_class_unless_the_user_says(run, shots):
    shots.assign(through=shots["through"].mask(shots.index < 9)).to_csv("data.csv", index=False, na_rep="n/a")
    assert "line 2: the target 'through' has no value" in run(FIT_THROUGH).err
    shots[["lot"]].assign(through=shots["through"].mask(shots.index < 9, "?")).to_csv("data.csv", index=False)
    assert "'?' among its classes" in run("fit data.csv --target through --model tree").err
    assert not run("fit data.csv --target through --model tree --categorical through").status


def test_intervals_are_those_of_the_model(run, shots):
    run(f"{FIT_DEPTH} --save m")
    for kind in ("prediction", "confidence"):
        table = run(f"predict m data.csv --interval 0.9 --interval-kind {kind}").table
        expected = gf.load("m").predict_interval(shots, 0.9, kind=kind)
        np.testing.assert_allclose(table[["lower", "upper"]], expected)
    tree = gf.Conformal(gf.DecisionTreeRegressor()).fit(shots[["speed"]], shots["depth"])
    gf.save(tree, "m")
    table = run("predict m data.csv --interval 0.8").table
    np.testing.assert_allclose(table[["lower", "upper"]], tree.predict_interval(shots, 0.8))
    gf.save(tree.estimator_, "m")
    assert "DecisionTreeRegressor has none" in run("predict m data.csv --interval 0.8").err


def test_weights_are_copies_on_request(run, shots):
    for option, n in (("", len(shots)), ("--weight-type frequency", shots["lot"].sum())):
        run(f"{FIT_DEPTH} --weight lot {option} --save m")
        assert gf.load("m").summary().stats["n"] == n
        table = run("predict m data.csv --interval 0.9").table
        np.testing.assert_allclose(table[["lower", "upper"]], gf.load("m").predict_interval(shots, 0.9))


@pytest.mark.parametrize("reading", ["--in-memory", "--in-batches"])
@pytest.mark.parametrize(
    ("options", "settings", "roles"),
    [
        ("--trials n --link probit", {"family": "binomial", "link": "probit"}, {"trials": "n"}),
        ("--offset n --family poisson", {"family": "poisson"}, {"offset": "n"}),
        ("--exposure n", {"family": "poisson"}, {"exposure": "n"}),
        ("--family gamma --weight n", {"family": "gamma"}, {"sample_weight": "n"}),
    ],
)
def test_families_and_their_roles_reach_the_fit_and_its_predictions(
    run, rng, reading, options, settings, roles
):
    X = pd.DataFrame({"x": rng.normal(size=80), "n": rng.integers(3, 6, 80)})
    y = 1 + rng.binomial(X["n"] - 1, 0.4)
    X.assign(y=y).to_csv("data.csv", index=False)
    result = run(f"fit data.csv --target y --model glm {options} {reading} --save m")
    assert result.status == 0, result.err
    model = gf.GeneralizedLinearRegression(**settings).fit(X, y, **roles)
    table = run("predict m data.csv --interval 0.9").table
    np.testing.assert_allclose(table["prediction"], model.predict(X), rtol=1e-6)
    np.testing.assert_allclose(table[["lower", "upper"]], model.predict_interval(X, 0.9), rtol=1e-5)


@pytest.mark.parametrize(
    "command", ["fit --model boosting", "fit --model additive", "compare --time-limit 1"]
)
def test_trials_make_any_model_binomial(run, rng, command):
    x, n = rng.normal(size=100), rng.integers(5, 20, 100)
    pd.DataFrame({"x": x, "n": n, "y": rng.binomial(n, 1 / (1 + np.exp(-x)))}).to_csv("data.csv", index=False)
    result = run(f"{command} data.csv --target y --trials n --save m")
    assert result.status == 0, result.err
    assert run("predict m data.csv").table["prediction"].between(0, 1).all()


def test_relativities_are_written_as_a_table(run, shots):
    assert run(f"{FIT_THROUGH} --save m --relativities r.csv").status == 0
    written, expected = pd.read_csv("r.csv"), gf.load("m").relativities().table.reset_index()
    assert list(written) == list(expected)
    np.testing.assert_allclose(
        written.select_dtypes("float")[["lower", "upper"]], expected[["lower", "upper"]]
    )
