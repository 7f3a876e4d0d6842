"""R's formulas: from text to terms, and from terms to columns. No text is ever run as code."""

from glassfit.data.formula.factors import Factor
from glassfit.data.formula.terms import Bar, Formula, parse

__all__ = ["Bar", "Factor", "Formula", "parse"]
