"""The case calculator: a form whose script is the model itself, as the exporter writes it."""

from glassfit.reporting.calculator.assembly import Calculator, calculator

__all__ = ["Calculator", "calculator"]
