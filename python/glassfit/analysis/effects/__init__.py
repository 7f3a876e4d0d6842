"""What a fitted model relies on, and why it said what it said."""

from glassfit.analysis.effects.contrast import contrast
from glassfit.analysis.effects.dependence import partial_dependence
from glassfit.analysis.effects.importance import permutation_importance
from glassfit.analysis.effects.support import support

__all__ = ["contrast", "partial_dependence", "permutation_importance", "support"]
