"""Reasons, audits and costs for a million rows, and a counterfactual for one."""

import pytest

import glassfit as gf


@pytest.fixture
def scored(curved_table):
    X, y = curved_table(1_000_000, classes=True)
    return gf.LogisticRegression().fit(X[:5000], y[:5000]), X, y


def test_reasons(timed, scored):
    model, X, _ = scored
    timed(gf.reasons, model, X)


def test_audit(timed, scored):
    model, X, y = scored
    timed(gf.audit, model, X, y, X[:, 21])


def test_decisions_by_cost(timed, curved_table):
    X, y = curved_table(1_000_000, classes=True)
    timed(gf.LogisticRegression(costs={0: 1, 1: 5}).fit(X[:5000], y[:5000]).predict, X)


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.DecisionTreeClassifier])
def test_counterfactual(timed, curved_table, cls):
    X, y = curved_table(5000, classes=True)
    model = cls().fit(X, y)
    timed(gf.counterfactual, model, X[0], 1 - model.predict(X[:1])[0])
