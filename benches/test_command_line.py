"""Each command, and Arrow's bare reading of the same CSV file."""

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import glassfit as gf
from glassfit.cli import main

FIT = "fit data.csv --target y --model linear --save model.glassfit"
ON_A_TABLE = {
    "fit": FIT,
    "anova": "fit data.csv --target y --model linear --anova --means site",
    "predict": "predict model.glassfit data.csv --output scored.csv",
    "reasons": "predict model.glassfit data.csv --reasons --output scored.csv",
    "parquet": "predict model.glassfit data.csv --output scored.parquet",
    "audit": "audit model.glassfit data.csv --by site",
    "contrast": "contrast model.glassfit data.csv --before 14 --after 15",
    "counterfactual": "counterfactual model.glassfit data.csv --line 7 --at-least 20",
    "survival": "survival data.csv --target x0 --by site",
    "show": "show model.glassfit",
    "sql": "sql model.glassfit",
    "prove": "prove model.glassfit --region x0=0:0.5",
}
PLAN = "plan --factor speed=800:1200 --factor plate=steel,ceramic --runs 24 --output runs.csv --overwrite"
ON_SMALL_FILES = {
    "plan": PLAN,
    "power": "power runs.csv --formula speed*plate --effect 1",
    "next": "next shots.csv --target through --goal 0.5 --factor speed=700:1100",
    "forecast": "forecast demand.csv --target demand --time month --horizon 12",
}


def run(command):
    assert main(command.split()) == 0


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(curved_table):
    X, y = curved_table(200_000)
    sites = np.random.default_rng(0).choice(["north", "south", "east"], len(y))
    table = pd.DataFrame(X[:, :8]).add_prefix("x").assign(site=sites, y=y)
    pyarrow.csv.write_csv(pyarrow.table(table), "data.csv")
    return table


def test_arrow_reads_the_file(timed, table):
    timed(lambda: pyarrow.csv.read_csv("data.csv").to_pandas())


@pytest.mark.parametrize("job", ON_A_TABLE)
def test_csv_file(timed, table, job):
    run(FIT)
    timed(run, ON_A_TABLE[job])


@pytest.mark.parametrize("job", ON_SMALL_FILES)
def test_small_file(timed, job):
    t, months = np.arange(48), pd.date_range("2021-01-01", periods=48, freq="MS")
    shots = pd.DataFrame({"speed": 850 + 2 * t, "through": t + t % 2 * 9 > 28})
    shots.to_csv("shots.csv", index=False)
    pd.DataFrame({"month": months, "demand": 50 + t % 12 + t % 5}).to_csv("demand.csv", index=False)
    run(PLAN)
    timed(run, ON_SMALL_FILES[job])


def test_write_a_workbook(timed, table):
    timed(gf.to_excel, table[: len(table) // 10], "data.xlsx")


def test_read_a_workbook(timed, table):
    gf.to_excel(table[: len(table) // 10], "data.xlsx")
    timed(run, FIT.replace(".csv", ".xlsx"))
