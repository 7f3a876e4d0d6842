"""Forecasts of one series or many, in parts that a planner knows."""

from glassfit.models.forecast.forecaster import Forecaster

__all__ = ["Forecaster"]
