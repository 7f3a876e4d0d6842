"""A fitted model as one SQL expression."""

from glassfit.sql.export import to_sql

__all__ = ["to_sql"]
