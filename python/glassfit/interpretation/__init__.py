"""What a fitted model relies on, and why it said what it said."""

from glassfit.interpretation.contrast import contrast
from glassfit.interpretation.dependence import partial_dependence
from glassfit.interpretation.importance import permutation_importance
from glassfit.interpretation.support import support

__all__ = ["contrast", "partial_dependence", "permutation_importance", "support"]
