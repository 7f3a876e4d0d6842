"""One offline HTML page for a reader who does not program."""

from glassfit.reporting.report import report

__all__ = ["report"]
