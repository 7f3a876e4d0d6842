"""Every family on the same folds, and the most interpretable one that is accurate enough."""

from glassfit.analysis.comparison.compare import compare

__all__ = ["compare"]
