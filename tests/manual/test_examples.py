"""The worked examples run, give R's numbers (r_figures.R), and bear out what their pages say."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from manual.pages import EXAMPLES, code_of, run, run_commands

R = json.loads(Path(__file__).with_name("r_figures.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::glassfit.DataWarning")


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: run(EXAMPLES / f"{name}.md")


def assert_contrasts(found, expected, rtol):
    for ours, theirs in {"estimate": "estimate", "std_error": "SE", "p_value": "p.value"}.items():
        assert_allclose(found[ours], expected[theirs], rtol=rtol)


@pytest.mark.parametrize("page", sorted(EXAMPLES.glob("*.md")), ids=lambda page: page.stem)
def test_a_job_takes_at_most_ten_lines(page):
    lines = (code_of(page) + code_of(page, "sh")).splitlines()
    assert 0 < sum(bool(line) and not line.startswith("import ") for line in lines) <= 10


def test_designed_test(example):
    found = example("designed-test")
    assert_allclose(found["tests"].table["p_value"], R["teeth"]["p_values"], rtol=1e-6)
    assert_contrasts(found["pairs"], R["teeth"]["pairs"], 1e-6)


def test_dose_response(example):
    table = example("dose-response")["doses"].table
    for column, expected in R["moths"].items():
        assert_allclose(table[column], expected, rtol=1e-6)


def test_reliability(example):
    found, expected = example("reliability"), R["capacitors"]
    assert_allclose(found["model"].summary().table["std_error"], expected["std_error"], rtol=1e-6)
    assert_allclose(found["lives"]["estimate"], expected["lives"], rtol=1e-6)
    assert_allclose(found["reliability"]["estimate"], expected["reliability"], rtol=1e-6)


def test_demand(example):
    found = example("demand")
    errors, why = found["backtest"].summary().table, found["why"]
    assert len(found["forecasts"]) == 46 * 6
    assert errors.loc["combination", "error"] < 0.9 * errors.loc["seasonal naive", "error"]
    assert errors.loc["combination", "coverage"] == pytest.approx(0.9, abs=0.03)
    assert why.contributions.sum() == pytest.approx(why.change)
    assert why.contributions["season"] / why.change > 0.85


def test_insurance(example):
    found, expected = example("insurance"), R["policies"]
    table = found["rating"].table.query("not is_base")
    assert_allclose(table["ratio"], expected["ratios"], rtol=1e-6)
    assert_allclose(table["lower"], expected["lower"], rtol=1e-6)
    assert_allclose(found["tests"].table["p_value"], expected["p_values"], rtol=1e-6)
    assert_allclose(found["rate"], expected["rate"], rtol=1e-6)
    assert found["rating"].table.loc["Age"].index.tolist() == ["<25", "25-29", "30-35", ">35"]


def test_repeated_measures(example):
    found, expected = example("repeated-measures"), R["children"]
    # lmerTest differentiates numerically for its degrees of freedom.
    assert_allclose(np.log(found["tests"].table["p_value"]), np.log(expected["p_values"]), rtol=1e-4)
    assert_contrasts(found["gaps"], expected["gaps"], 1e-4)


def test_credit(example):
    found = example("credit")
    card, loans = found["card"], found["loans"]
    by_hand = sum(line.points * loans.eval(line.condition) for line in card.card_.itertuples())
    odds = np.divide(*card.predict_proba(loans)[:, ::-1].T)
    assert_allclose(np.log2(odds / odds[0]), (by_hand - by_hand[0]) / 20, atol=1e-9)
    assert len(card.card_) == 10
    assert found["auc"].mean == pytest.approx(0.82, abs=0.01)
    assert found["reasons"].words.iloc[0].str.contains("Status = bad").all()
    assert card.predict(found["change"].row).tolist() == ["good"]


@pytest.mark.slow
def test_command_line(example):
    example("command-line")
    run_commands(EXAMPLES / "command-line.md")
    queues, classes = pd.read_excel("queues.xlsx", engine="openpyxl"), np.array(["F", "L", "M", "VF"])
    chances = queues[[f"probability_{name}" for name in classes]].to_numpy()
    expected_costs = chances @ (np.array([[1], [4], [2], [1]]) * (1 - np.eye(4)))
    assert queues["prediction"].tolist() == classes[expected_costs.argmin(axis=1)].tolist()
    assert (queues["prediction"] == queues["class"]).mean() > 0.6
    assert queues["reason_1"].notna().mean() > 0.9
    assert "Where not to trust it" in Path("jobs.html").read_text(encoding="utf-8")
