"""Choosing columns, or components of them."""

from glassfit.linear.selection.components import PrincipalComponentRegression
from glassfit.linear.selection.stepwise import StepwiseSelector
from glassfit.linear.selection.subsets import BestSubsetRegression

__all__ = ["BestSubsetRegression", "PrincipalComponentRegression", "StepwiseSelector"]
