"""Choosing columns, or components of them."""

from glassfit.models.linear.selection.components import PrincipalComponentRegression
from glassfit.models.linear.selection.stepwise import StepwiseSelector
from glassfit.models.linear.selection.subsets import BestSubsetRegression

__all__ = ["BestSubsetRegression", "PrincipalComponentRegression", "StepwiseSelector"]
