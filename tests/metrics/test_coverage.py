"""Intervals hold their level in simulations. A share of 600 trials varies by 0.009."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

import glassfit as gf

N_TRIALS = 600


def binormal(rng, n_positive, n_negative, distance, *, weighted=False, group_size=1):
    """Positives score higher by `distance`. The rows of a group share their class and half their noise."""
    groups = np.arange(n_positive + n_negative) // group_size
    y = np.arange(len(groups)) < n_positive
    noise = (rng.normal(size=len(y)) + rng.normal(size=len(y))[groups]) / np.sqrt(2)
    options = {"sample_weight": rng.integers(50, 500, len(y))} if weighted else {}
    options |= {"groups": groups} if group_size > 1 else {}
    return gf.metrics.classification(y, expit(noise + distance * y), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "options"),
    [
        ((10, 1000, 1.8), {}),
        ((20, 20, 2.5), {}),
        ((200, 200, 1.0), {}),
        ((30, 200, 1.2), {"weighted": True}),
        ((100, 150, 1.0), {"group_size": 5}),
    ],
)
def test_the_interval_of_the_auc_covers(rng, design, options):
    low, high = np.array([binormal(rng, *design, **options).auc_interval for _ in range(N_TRIALS)]).T
    truth = ndtr(design[2] / np.sqrt(2))
    assert 0.93 <= np.mean((low <= truth) & (truth <= high)) <= 0.97


def test_a_perfect_ranking_of_few_cases_is_not_certain():
    low, high = gf.metrics.classification([0, 0, 0, 1, 1, 1], np.arange(6) / 6).auc_interval
    assert 0.4 < low < 0.7
    assert high == 1


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_intervals_of_calibration_cover(rng, is_weighted):
    covered = []
    for _ in range(150):
        chance, weights = rng.random(500), rng.integers(50, 500, 500) if is_weighted else None
        table = gf.metrics.classification(rng.random(500) < chance, chance, sample_weight=weights).calibration
        covered += table["predicted"].between(table["lower"], table["upper"]).tolist()
    assert 0.93 <= np.mean(covered) <= 0.97
