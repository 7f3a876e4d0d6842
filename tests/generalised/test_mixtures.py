"""Quantiles of new observations, against scipy's and against a fine integral over the score's error."""

import numpy as np
import pytest
from scipy import stats

from glassfit import _core
from glassfit.base.families import Family
from glassfit.base.mixture import Observations

PROBABILITIES = [1e-6, 0.025, 0.5, 0.9, 1 - 1e-6]
MEANS = np.geomspace(1e-3, 1e9, 13)


def observations(family, means, dispersion, size=1.0):
    ones = np.ones(len(means))
    return Observations(Family.of(family), means, dispersion * ones, size * ones, _core.Runner(1))


@pytest.mark.parametrize(
    ("own", "peer"),
    [
        (observations("gaussian", -MEANS, 4.0), stats.norm(-MEANS, 2)),
        *(
            (observations("gamma", MEANS, d), stats.gamma(1 / d, scale=MEANS * d))
            for d in (1e-5, 0.01, 1, 30)
        ),
        (observations("poisson", MEANS[:9], 1.0), stats.poisson(MEANS[:9])),
        (observations("poisson", MEANS[:9], 5.0), stats.nbinom(MEANS[:9] / 4, 0.2)),
        *(
            (observations("binomial", p, 1.0, n), stats.binom(n, p))
            for n in (1, 7, 10_000)
            for p in [np.array([1e-9, 0.02, 0.4, 0.97, 1 - 1e-9])]
        ),
    ],
)
def test_quantiles_are_scipys_at_any_mean(own, peer):
    for probability in PROBABILITIES:
        np.testing.assert_allclose(own.quantile(probability) * own.sizes, peer.ppf(probability), rtol=1e-9)


@pytest.mark.parametrize("mean", [1e7, 1e9])
def test_a_far_quantile_of_a_huge_count_leaves_its_tail(mean):
    """scipy's tail is a third too small at such means, so the probabilities are summed here."""
    found = observations("poisson", np.array([mean]), 1.0).quantile(1 - 1e-6)[0]
    masses = stats.poisson.pmf(found + np.arange(6 * mean**0.5), mean)
    assert masses[1:].sum() == pytest.approx(1e-6, abs=1.1 * masses[0])


def test_a_tweedie_quantile_is_zero_only_within_the_mass_there():
    own = observations("tweedie", MEANS[:8], 2.0)
    for probability in PROBABILITIES[1:-1]:
        found, at_zero = own.quantile(probability), np.exp(-np.sqrt(own.means))
        assert ((found == 0) == (at_zero >= probability)).all()
        np.testing.assert_allclose(1 - own.exceedance(found), np.maximum(probability, at_zero), rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson"])
def test_averaged_quantiles_hold_their_probability_under_small_and_large_errors(family):
    errors, nodes = np.geomspace(1e-4, 0.5, 20), np.linspace(-7, 7, 701)[:, None]
    scores, shares = np.full(20, 6.0), stats.norm.pdf(nodes[:, 0]) * 0.02
    dispersion, rule = 1.0 if family == "poisson" else 0.01, Family.of(family)
    own, means = observations(family, rule.mean(scores), dispersion), rule.mean(scores + nodes * errors)
    for probability in (0.05, 0.95):
        found = own.averaged_quantiles(scores, errors, [probability])[:, 0]
        before = found - 1 if rule.is_discrete else found
        assert (shares @ rule.cdf(found, means, dispersion) > probability - 1e-4).all()
        assert (shares @ rule.cdf(before, means, dispersion) < probability + 1e-4).all()
