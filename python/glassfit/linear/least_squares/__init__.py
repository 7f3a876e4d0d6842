"""Least squares, and the collinearity that troubles it."""

from glassfit.linear.least_squares.dependence import collinearity
from glassfit.linear.least_squares.regression import LinearRegression

__all__ = ["LinearRegression", "collinearity"]
