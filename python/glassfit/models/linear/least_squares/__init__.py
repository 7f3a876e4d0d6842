"""Least squares, and the collinearity that troubles it."""

from glassfit.models.linear.least_squares.inflation import collinearity
from glassfit.models.linear.least_squares.regression import LinearRegression

__all__ = ["LinearRegression", "collinearity"]
