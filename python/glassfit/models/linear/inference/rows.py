"""The training rows, given again for what a fitted model cannot keep."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.covariance import SampleSize
from glassfit.base.tasks import Classifier
from glassfit.data import vectors
from glassfit.data.containers import RawTable, read_table
from glassfit.messages import counted
from glassfit.models.linear.base import LinearModel

_SAME = 1e-6


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Without the rows of weight 0."""

    table: _core.Table
    design: _core.Table
    target: FloatArray
    weights: FloatArray | None
    given: RawTable
    kept: IntArray

    @classmethod
    def read(
        cls,
        model: LinearModel,
        sample_size: SampleSize,
        purpose: str,
        X: TableLike,
        y: VectorLike,
        weights: VectorLike,
    ) -> Self:
        """`purpose` says in an error what the rows are needed for."""
        if X is None or y is None:
            raise ValueError(f"{purpose} needs the training rows again. Pass X and y.")
        given = read_table(X)
        series = vectors.read_vector(y, "y", given.n_rows, given.index)
        numbers = vectors.read_weights(weights, given.n_rows, given.index)
        kept = np.arange(given.n_rows) if numbers is None else np.flatnonzero(numbers)
        table = model._encode(given if len(kept) == given.n_rows else given.take_rows(kept))
        target = (
            vectors.positions_in(series.iloc[kept], model.classes_)
            if isinstance(model, Classifier)
            else vectors.finite_numbers(series.iloc[kept], "y")
        )
        rows = cls(
            table, model._design(table), target, None if numbers is None else numbers[kept], given, kept
        )
        if not rows._match(model, sample_size):
            needed = "X and y" + ", with their sample_weight" * (
                model.had_weights_ or sample_size.n_rows < model.n_training_rows_
            )
            raise ValueError(
                f"{purpose} needs the rows that the model was fitted to, and these differ. Pass the same "
                f"{counted(model.n_training_rows_, 'row')} of {needed}."
            )
        return rows

    def _match(self, model: LinearModel, sample_size: SampleSize) -> bool:
        if len(self.target) != sample_size.n_rows:
            return False
        training = model.schema_.profile
        found = np.append(
            self.table.profile(self.weights, model._runner())["mean"],
            [self.row_weights.sum(), np.average(self.target, weights=self.weights)],
        )
        expected = np.append(training.mean, [sample_size.total_weight, sample_size.target_mean])
        spreads = np.append(training.deviation, [0, np.ptp(self.target)])
        return bool((np.abs(found - expected) <= _SAME * (np.abs(expected) + spreads)).all())

    @property
    def row_weights(self) -> FloatArray:
        return np.ones(len(self.target)) if self.weights is None else self.weights

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.kept) if self.given.index is None else self.given.index[self.kept]

    def sample(self, design: _core.Table) -> _core.Sample:
        return _core.Sample(design, self.target, self.weights)

    def per_row(self, values: VectorLike, name: str) -> pd.Series:
        """A further argument, aligned with the rows that count."""
        return vectors.read_vector(values, name, self.given.n_rows, self.given.index).iloc[self.kept]
