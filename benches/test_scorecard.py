import pytest

import glassfit as gf


@pytest.mark.parametrize("settings", [{}, {"points_to_double": 20}], ids=["default", "credit"])
def test_scorecard(timed, curved_table, settings):
    timed(gf.ScorecardClassifier(**settings).fit, *curved_table(50_000, classes=True))


@pytest.mark.parametrize(
    "model",
    [gf.LogisticRegression(), gf.ScorecardClassifier(5), gf.OptimalTreeClassifier(max_depth=2)],
    ids=["subsets", "scorecards", "trees"],
)
def test_alternatives(timed, curved_table, model):
    X, y = curved_table(5_000, classes=True)
    timed(gf.alternatives, model.fit(X[:, :10], y), X[:, :10], y, 0.02)
