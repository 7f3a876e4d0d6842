"""The strata of a Cox model: columns that get a baseline hazard in place of coefficients."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import IntArray, TableLike, VectorLike
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.containers import read_table
from glassfit.data.design import Design
from glassfit.data.learning import marked_columns
from glassfit.data.schema import column_name, find_column
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError
from glassfit.models.lifetimes.base import LifetimeModel
from glassfit.progress import Reporter
from glassfit.rules import NONE, SEVERAL, Rule, whole

_STRATA = NONE | Rule("a column's name", lambda value: isinstance(value, str)) | whole(0) | SEVERAL


@estimator
class StratifiedModel(LifetimeModel):
    """Reads the strata's columns as labels, and leaves them out of the terms.

    Parameters
    ----------
    strata : column name or list of them, optional
        Each combination of their values has a baseline hazard of its own, and they have no coefficients.

    Attributes
    ----------
    strata_ : list of int
        The positions of the strata's columns.
    """

    strata: Any = parameter(default=None, rule=_STRATA, kw_only=False)

    strata_: list[int] = fitted(
        "strata", check=lambda model: set(model.strata_) <= model.schema_.label_counts.keys()
    )

    @property
    def _strata_names(self) -> list[Any]:
        is_several = isinstance(self.strata, Iterable) and not isinstance(self.strata, str)
        return [] if self.strata is None else list(self.strata) if is_several else [self.strata]

    def _read_training(
        self, X: TableLike, y: VectorLike, report: Reporter | None, **given: Any
    ) -> TrainingData:
        """The strata are columns of labels, whether or not a formula names them."""
        if not self._strata_names:
            return super()._read_training(X, y, report, **given)
        raw = read_table(X)
        names = [column_name(raw.names, j) for j in range(raw.n_columns)]
        strata = [find_column(name, names, "strata") for name in self._strata_names]
        given["categorical_features"] = sorted({*marked_columns(self.categorical_features, raw), *strata})
        if self.formula is not None:
            given["formula"] = " + ".join([self.formula, *(f"`{names[j]}`" for j in strata)])
        data = super()._read_training(raw, y, report, **given)
        for name in (names[j] for j in strata if names[j] not in data.schema.names):
            raise ParameterError("strata", f"names {name!r}, which has another role.")
        self.strata_ = [data.schema.position(names[j]) for j in dict.fromkeys(strata)]
        return data

    def _learn_design(self, data: TrainingData) -> Design:
        self.strata_ = vars(self).get("strata_", [])
        for j in (j for j in self.strata_ if data.schema.profile.n_missing[j]):
            raise ParameterError(
                "strata", f"names {data.schema.name(j)!r}, which has missing values. Give them a label."
            )
        return data.learn_design(fills_missing=self._accepts_missing, without=self.strata_)

    @property
    def _strata_shape(self) -> list[int]:
        return [self.schema_.label_counts[j] for j in self.strata_]

    def _strata(self, table: _core.Table) -> IntArray:
        """A number for each row's stratum; −1 for a label that training did not have."""
        if not self.strata_:
            return np.zeros(table.n_rows, np.intp)
        codes = np.nan_to_num([table.column(j) for j in self.strata_], nan=-1).astype(np.intp)
        return np.where(
            (codes < 0).any(axis=0), -1, np.ravel_multi_index(tuple(codes), self._strata_shape, "clip")
        )
