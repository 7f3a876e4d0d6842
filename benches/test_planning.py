import numpy as np
import pandas as pd
import pytest

import glassfit as gf

FACTORS = {f"x{j}": (-1, 1) for j in range(10)}
SQUARES = " + ".join([".", *(f"I({name}^2)" for name in FACTORS)])


@pytest.mark.parametrize("criterion", ["D", "I"])
def test_forty_runs_of_ten_factors(timed, criterion):
    timed(gf.plan_runs, FACTORS, SQUARES, 40, criterion)


def test_simulated_power(timed):
    timed(gf.power, gf.plan_runs(FACTORS, runs=64), None, (0.5, 0.8), 0.05, "binomial")


def test_next_shot(timed):
    X = pd.DataFrame({"speed": np.linspace(850, 950, 23)})
    timed(gf.next_runs, gf.LogisticRegression(), X, np.arange(23) + np.resize([0, 5], 23) > 13, 1, 0.5)


def test_runs_needed(timed):
    timed(gf.runs_needed, FACTORS)


@pytest.mark.parametrize("goal", ["precision", "maximum"])
def test_next_runs(timed, goal):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (40, len(FACTORS))), columns=list(FACTORS))
    timed(gf.next_runs, gf.LinearRegression(formula=SQUARES), X, np.cos(X).sum(axis=1), 4, goal)
