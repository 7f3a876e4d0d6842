"""Fitting to a CSV file and predicting from it, beside Arrow's bare reading of the same file."""

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import glassfit as gf
import simulated
from glassfit.cli import main

FIT = ["fit", "data.csv", "--target", "y", "--model", "linear", "--save", "model.glassfit"]
JOBS = {
    "arrow": lambda: pyarrow.csv.read_csv("data.csv").to_pandas(),
    "fit": lambda: main(FIT),
    "predict": lambda: main(["predict", "model.glassfit", "data.csv", "--output", "scored.csv"]),
    "reasons": lambda: main(["predict", "model.glassfit", "data.csv", "--reasons", "--output", "scored.csv"]),
}


@pytest.mark.parametrize("job", JOBS)
def test_csv_file(timed, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = simulated.curved(200_000)
    sites = np.random.default_rng(0).choice(["north", "south", "east"], len(y))
    pyarrow.csv.write_csv(
        pyarrow.table(pd.DataFrame(X[:, :8]).add_prefix("x").assign(site=sites, y=y)), "data.csv"
    )
    assert main(FIT) == 0
    timed(JOBS[job])


def test_workbook(timed, tmp_path):
    X, y = simulated.curved(20_000)
    table = pd.DataFrame(X[:, :8]).add_prefix("x").assign(site="north", y=y)
    timed(lambda: gf.to_excel(table, tmp_path / "table.xlsx"))
