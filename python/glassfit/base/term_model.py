"""Estimators that see the columns as numeric terms: linear models and the network."""

from functools import cached_property
from typing import Any, ClassVar

from glassfit import _core
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, parameter
from glassfit.data.design import Design
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.rules import one_of

MISSING = one_of("error", "indicator")


@estimator
class TermModel(Estimator):
    """A model that uses treatment coding, and cannot use missing values unless they are filled.

    Parameters
    ----------
    missing : {"error", "indicator"}, default "error"
        ``"indicator"`` fills a missing value with its column's mean and adds an "is missing" term.

    Attributes
    ----------
    term_names_ : list of str
        Such as ``age``, ``famhist[Present]`` and ``income is missing``.
    terms_ : Design
        Each term's column, level and training mean.
    """

    missing: str = parameter(default="error", rule=MISSING)

    _has_contrasts: ClassVar[bool] = True
    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's training mean."

    @cached_property
    def terms_(self) -> Design:
        """A fit sets it before there is a predictor to hold it."""
        predictor: Any = self.predictor_
        design: Design = predictor.design
        return design

    @property
    def term_names_(self) -> list[str]:
        return self.terms_.names(self.schema_)

    @property
    def _accepts_missing(self) -> bool:
        return self.terms_.fills_missing if "predictor_" in vars(self) else self.missing == "indicator"

    def _design(self, table: _core.Table) -> _core.Table:
        """The terms of an encoded table."""
        return self.terms_.view(table, self.schema_, self._runner())
