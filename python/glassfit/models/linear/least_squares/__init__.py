"""Least squares, and diagnostics of collinearity."""

from glassfit.models.linear.least_squares.inflation import collinearity
from glassfit.models.linear.least_squares.regression import LinearRegression

__all__ = ["LinearRegression", "collinearity"]
