"""Reasons and audits of a million rows."""

import pytest

import glassfit as gf
import simulated


@pytest.fixture(scope="module")
def scored():
    X, y = simulated.curved(1_000_000, classes=True)
    return gf.LogisticRegression().fit(X[:5000], y[:5000]), X, y


def test_reasons(timed, scored):
    model, X, _ = scored
    timed(gf.reasons, model, X)


def test_audit(timed, scored):
    model, X, y = scored
    timed(gf.audit, model, X, y, X[:, 21])
