"""``glassfit plan``, and the fit of its sheet."""

import io
import shlex
from functools import partial

import openpyxl
import pandas as pd
import pytest

import glassfit as gf
from glassfit.cli import main

FACTORS = "--factor speed=800:1200 --factor plate=01,02,03"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx"])
def test_a_filled_sheet_is_fitted_and_extended(run, name):
    assert run(f"plan {FACTORS} --runs 12 --blocks 2 --target depth --output {name}")[0] == 0
    is_csv = name.endswith("csv")
    sheet = (pd.read_csv if is_csv else partial(pd.read_excel, engine="openpyxl"))(name, dtype={"plate": str})
    assert sheet.columns.tolist() == ["block", "speed", "plate", "depth"]
    assert sheet["depth"].isna().all()
    sheet["depth"] = sheet["speed"] / 100 + 3 * (sheet["plate"] == "03") + (sheet["block"] == "B2")
    (sheet.to_csv if is_csv else sheet.to_excel)(name, index=False)
    status, _, err = run(f"fit {name} --target depth --model linear --save model.glassfit")
    assert status == 0, err
    assert gf.load("model.glassfit").coef_ == pytest.approx([1, 0.01, 0, 3], abs=1e-9)
    status, _, err = run(f"plan {FACTORS} --output {name}")
    assert (status, "--overwrite" in err) == (2, True)
    status, out, err = run(f"plan {FACTORS} --runs 6 --existing {name}")
    assert pd.read_csv(io.StringIO(out))["block"].tolist() == ["B3"] * 6
    assert "12 runs already made" in err


def test_an_effect_decides_the_number_of_runs(run):
    _, out, err = run("plan --factor plate=A,B --formula 'log(life) ~ plate' --effect 1")
    sheet = pd.read_csv(io.StringIO(out))
    assert (len(sheet), sheet.columns.tolist()) == (34, ["plate", "life"])
    assert "Power of 34 runs" in err


def test_constraints_and_whole_plots(run):
    options = "--factor oven=1,2,4 --hard-to-change oven --whole-plots 4 --allowed 'speed * oven <= 4000'"
    sheet = pd.read_csv(io.StringIO(run(f"plan {FACTORS} {options} --runs 12 --criterion i")[1]))
    assert sheet.groupby("whole_plot")["oven"].nunique().tolist() == [1] * 4
    assert (sheet["speed"] * sheet["oven"]).max() == 4000


def test_labels_stay_text_in_a_workbook(run):
    assert run("plan --factor 'sum==1+1,@x' --runs 2 --output runs.xlsx")[0] == 0
    cells = openpyxl.load_workbook("runs.xlsx").active["A"]
    assert {(cell.value, cell.data_type) for cell in cells} == {("sum", "s"), ("=1+1", "s"), ("@x", "s")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--runs 3", "--runs is 3, but the formula has 4 terms"),
        ("--factor angle=45", "neither a range"),
        ("--factor speed=1:2", "given twice"),
        ("--whole-plots 3", "needs --hard-to-change"),
        ("--output runs.pdf", ".csv or .xlsx"),
        ("--effect 1 --family binomial", "--effect must be a pair of probabilities"),
    ],
)
def test_a_mistake_gets_one_line(run, options, message):
    status, out, err = run(f"plan {FACTORS} {options}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_existing_whole_plots_need_their_factors(run, tmp_path):
    sheet = tmp_path / "made.csv"
    assert not run(f"plan {FACTORS} --hard-to-change plate --runs 8 --output '{sheet}'")[0]
    assert "with --hard-to-change" in run(f"plan {FACTORS} --runs 4 --existing '{sheet}'")[2]
