"""Each command prints what the library gives for the same table."""

import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.cli.commands import program

FIT = "fit data.csv --formula 'through ~ speed + zone' --model logistic"


@pytest.fixture
def data(shots):
    shots = shots.dropna().set_axis(range(2, len(shots) + 1))
    shots.to_csv("data.csv", index=False)
    return shots


@pytest.fixture
def model(run, data):
    run(f"{FIT} --save m")
    return gf.load("m")


def printed(result):
    assert result.status == 0, result.err
    return result.out


def sheets(path):
    return pd.read_excel(path, None, engine="openpyxl")


def test_fit_answers_several_questions_in_print_and_in_a_workbook(run, data, model):
    out = printed(
        run(f"{FIT} --anova --inverse SPEED --probability 0.1 --by zone --output a.xlsx --plot a.svg")
    )
    tests, speeds = (
        gf.anova(model, data),
        gf.inverse_predict(model, data, "speed", probability=[0.1], by="zone"),
    )
    assert out == f"{model.summary()}\n\n{tests}\n\n{speeds}\n"
    found = sheets("a.xlsx")
    np.testing.assert_allclose(found["ANOVA"]["p_value"], tests.table["p_value"])
    np.testing.assert_allclose(found["Inverse prediction"]["estimate"], speeds.table["estimate"])
    assert "<svg" in Path("a.svg").read_text()


def test_fit_takes_a_kind_of_errors_and_a_level(run, data, model):
    printed(run(f"{FIT} --cov HC3 --level 0.8 --output a.csv"))
    np.testing.assert_allclose(
        pd.read_csv("a.csv")["lower"], model.summary(data, cov="HC3", level=0.8).table["lower"]
    )


def test_fit_audits_held_out_predictions_by_a_column_that_is_no_predictor(run, data, model):
    held_out = gf.cross_validate(model, data[["speed", "zone", "through"]])
    audit = gf.audit(model, data, by="lot", predictions=held_out.predictions)
    assert printed(run(f"{FIT} --audit --by lot")).endswith(f"{held_out}\n\n{audit}\n")


def test_fit_lists_the_alternatives(run, data):
    model = gf.LinearRegression().fit(X := data[["speed", "zone", "lot"]], data["depth"])
    out = printed(
        run("fit data.csv --target depth --drop day,through --model linear --alternatives --tolerance 0.1")
    )
    assert out.endswith(f"{gf.alternatives(model, X, data['depth'], 0.1)}\n")


def test_compare_saves_a_readable_model_that_decides_by_the_costs(run, data):
    options = "--costs Yes=4 --readable-only --time-limit 2 --save m --report r.html --by zone"
    assert "mean cost" in printed(run(f"compare data.csv --formula 'through ~ speed' {options}"))
    assert gf.load("m").threshold == pytest.approx(0.2)
    assert all(words in Path("r.html").read_text("utf-8") for words in ("data.csv", "zone"))


def test_classes_take_their_order(run, data):
    data.assign(grade=pd.qcut(data["depth"], 3, ["dent", "crack", "hole"])).to_csv("data.csv", index=False)
    printed(run("fit data.csv --formula 'grade ~ speed' --model ordinal --order dent,Crack,hole --save m"))
    assert {"dent|crack", "crack|hole"} <= set(gf.load("m").summary().table.index)


def test_a_saved_model_is_shown_audited_and_exported(run, data, model):
    assert printed(run("show m --output m.xlsx")) == f"{model.summary()}\n"
    np.testing.assert_allclose(sheets("m.xlsx")["Model"]["estimate"], model.summary().table["estimate"])
    assert printed(run("audit m data.csv --by lot,zone")) == f"{gf.audit(model, data, by=['lot', 'zone'])}\n"
    with closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("shots", database)
        scores = database.execute(f"SELECT {printed(run('sql m'))} FROM shots").fetchall()
    np.testing.assert_allclose(np.ravel(scores), model.predict_proba(data)[:, 1])


def test_cases_are_chosen_by_their_lines(run, data, model):
    case = data.loc[[line := data["speed"].idxmin()]]
    expected = gf.counterfactual(model, case, "Yes", ["speed"], {"speed": (None, 1000)})
    assert (
        printed(run(f"counterfactual m data.csv --line {line} --to Yes --vary speed --bounds speed=:1000"))
        == f"{expected}\n"
    )
    both = gf.counterfactual(model, case, "Yes", ["speed", "zone"])
    assert printed(run(f"counterfactual m data.csv --line {line} --to Yes --vary speed,zone")) == f"{both}\n"
    change = gf.contrast(model, data.loc[[9]], data.loc[[4]])
    assert printed(run("contrast m data.csv --before 9 --after 4")) == f"{change}\n"
    data.loc[[9, 4]].to_csv("two.csv", index=False)
    assert printed(run("contrast m two.csv")) == f"{change}\n"


def test_proofs_take_a_region(run, model):
    region = {"speed": (700, 800), "zone": ["01", "10"]}
    words = "prove m --region speed=700:800 --region zone=01,10"
    assert printed(run(words)) == f"{gf.prediction_bounds(model, region)}\n"
    assert (
        printed(run(f"{words} --falls-with speed")) == f"{gf.check_monotone(model, 'speed', region, False)}\n"
    )


def test_survival_curves_and_the_test_of_hazards(run, data):
    data["failed"] = data["through"] == "Yes"
    curves = gf.kaplan_meier("depth", "failed", "zone", data=data)
    lives = "data.csv --target depth --event through --failed Yes"
    assert printed(run(f"survival {lives} --by zone --quantile 0.1 --at 17 --output a.xlsx")).startswith(
        str(curves)
    )
    np.testing.assert_allclose(sheets("a.xlsx")["Quantile 0.1"]["estimate"], curves.quantile(0.1)["estimate"])
    np.testing.assert_allclose(sheets("a.xlsx")["Survival"]["survival"], curves.at(17)["survival"])
    cox = gf.CoxRegression(formula="depth ~ speed").fit(data, event="failed")
    out = printed(run(f"fit {lives} --formula '~ speed' --model cox --test-hazards"))
    assert out.endswith(f"{cox.test_proportional_hazards(data)}\n")


@pytest.mark.parametrize("outcomes", [[], [0, 0], [0, 1, 0, 1, 1, 0]])
def test_next_runs_continue_a_test_from_its_first_shot(run, outcomes):
    speeds = pd.DataFrame({"speed": [800, 950, 870, 860, 1000, 750][: len(outcomes)]})
    speeds.assign(hit=outcomes, remark="windy").to_csv("shots.csv", index=False)
    found = run(f"next {'shots.csv' * bool(outcomes)} --target hit --goal 0.5 --factor speed=700:1100").table
    expected = gf.next_runs(
        gf.LogisticRegression(), speeds, outcomes, goal=0.5, region={"speed": (700, 1100)}
    )
    assert found["speed"].tolist() == expected["speed"].tolist()
    assert list(found) == ["speed", "hit"]


def test_the_power_of_a_sheet_is_that_of_its_plan(run):
    test = "--formula 'speed * plate' --effect 2"
    planned = printed(
        run(f"plan --factor speed=800:1200 --factor plate=A,B --runs 8 {test} --output runs.xlsx")
    )
    assert printed(run(f"power runs.xlsx {test}")) in planned
    assert "a power of 0.9 or more" in printed(run(f"power runs.xlsx {test} --power 0.9"))


@pytest.fixture
def demand(run, rng):
    months = pd.date_range("2020-01", periods=40, freq="MS")
    table = pd.DataFrame({"month": months, "part_name": "A7", "demand": 50 + rng.normal(size=40).cumsum()})
    table[:-1].to_csv("old.csv", index=False, date_format="%d/%m/%Y")
    return table


FORECAST = "forecast old.csv --target demand --time month --by part_name --date-order dmy --horizon 2"


def test_a_forecast_comes_with_its_backtest_and_its_reasons(run, demand):
    model = gf.Forecaster().fit(demand[:-1], "demand", time="month", by="part_name")
    out = printed(run(f"{FORECAST} --backtest --why 2023-05 --against 2023-04 --series A7 --output f.xlsx"))
    assert out.endswith(f"{model.backtest(2)}\n\n{model.why('2023-05', '2023-04')}\n")
    np.testing.assert_allclose(sheets("f.xlsx")["Forecasts"]["upper"], model.predict(2)["upper"])


def test_an_update_is_read_as_the_first_file_was_and_explains_its_revision(run, demand):
    printed(run(f"{FORECAST} --save m"))
    new = demand[-1:].rename(columns={"part_name": "Part Name"})
    new.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    updated = (earlier := gf.load("m")).update(demand[-1:])
    result = run("forecast new.csv --update m --horizon 2 --why 2023-05 --previous m")
    np.testing.assert_allclose(result.table["forecast"], updated.predict(2)["forecast"])
    assert result.err.endswith(f"{updated.why('2023-05', previous=earlier)}\n")


def test_advice_names_only_options_that_the_command_has(run, demand):
    Path("old.csv").write_text(Path("old.csv").read_text().replace("01/06/2020", "soon"))
    advised = set(re.findall(r"--[\w-]+|\w+=", run(FORECAST).err))
    assert advised == {"--missing", "--skip-lines"}


@pytest.mark.parametrize("name", program().commands)
def test_the_examples_in_the_help_use_options_that_exist(run, name):
    examples = re.findall(rf"(?m)^  glassfit {name} (.*)", printed(run(f"{name} --help")))
    flags = {flag for option in program(name).commands[name].params for flag in option.opts}
    assert examples
    assert {word for line in examples for word in shlex.split(line) if word.startswith("--")} <= flags
