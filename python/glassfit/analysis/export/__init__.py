"""A fitted model as one SQL expression."""

from glassfit.analysis.export.export import to_sql

__all__ = ["to_sql"]
