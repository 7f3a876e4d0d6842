"""Scorecards: whole points for a few conditions, and a risk for each total."""

from glassfit.base.registry import Entry, register
from glassfit.models.scorecard.estimator import ScorecardClassifier

__all__ = ["ScorecardClassifier"]

register(
    Entry(
        name="scorecard",
        description="whole points for a few conditions, which add up to a risk",
        readability_rank=2.5,
        classifier=ScorecardClassifier,
        fit_order=3,
        suits=lambda response, scoring: response.classes is not None and len(response.classes) == 2,
    )
)
