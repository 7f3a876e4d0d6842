"""Blocks, whose effects are fixed, and whole plots, whose effects are random."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.vectors import refuse_rows
from glassfit.deferred import linalg

#: The columns of a table of runs that hold them.
BLOCK, WHOLE_PLOT = "block", "whole_plot"
MOST_STRATA = 500


@dataclass(frozen=True, eq=False)
class Strata:
    """Both are further columns of the model matrix, as in Henderson's mixed-model equations."""

    #: Runs × contrasts of the blocks.
    blocks: FloatArray
    #: Runs × indicators of the whole plots.
    plots: FloatArray
    #: The variance between whole plots over that within them.
    variance_ratio: float

    @classmethod
    def of(cls, runs: pd.DataFrame, factors: Collection[str], variance_ratio: float) -> Self:
        """From the columns of `runs` that have their names, unless those are factors."""
        blocks, plots = np.zeros((2, len(runs), 0))
        if BLOCK in runs and BLOCK not in factors:
            codes = _codes(runs[BLOCK])
            blocks = linalg.helmert(codes.max() + 1).T[codes] * np.sqrt(codes.max() + 1)
        if WHOLE_PLOT in runs and WHOLE_PLOT not in factors:
            codes = _codes(runs[WHOLE_PLOT])
            plots = np.eye(codes.max() + 1)[codes]
        return cls(blocks, plots, variance_ratio)

    def beside(self, matrix: FloatArray) -> FloatArray:
        return np.hstack([matrix, self.blocks, self.plots])

    def precision(self, n_columns: int) -> FloatArray:
        """What is known of the columns of `beside` before any run."""
        known = np.full(self.plots.shape[1], 1 / self.variance_ratio)
        return np.diag(np.append(np.zeros(n_columns + self.blocks.shape[1]), known))

    def covariance(self, matrix: FloatArray) -> FloatArray:
        """Of the coefficients by generalised least squares, where the noise of a run has the variance 1."""
        whole, size = self.beside(matrix), matrix.shape[1]
        return np.asarray(np.linalg.inv(whole.T @ whole + self.precision(size))[:size, :size], np.float64)

    def degrees_of_freedom(self, matrix: FloatArray) -> tuple[AnyArray, int, int]:
        """Which columns are constant in each whole plot; those left between the plots; and those within."""
        fixed = np.hstack([matrix, self.blocks])
        if not self.plots.size:
            return np.zeros(matrix.shape[1], bool), 0, len(fixed) - fixed.shape[1]
        deviations = fixed - self.plots @ (self.plots.T @ fixed / self.plots.sum(axis=0)[:, None])
        n_within, n_plots = int(np.linalg.matrix_rank(deviations, tol=1e-7)), self.plots.shape[1]
        is_constant = np.abs(deviations[:, : matrix.shape[1]]).max(axis=0) < 1e-7
        return is_constant, n_plots - (fixed.shape[1] - n_within), len(fixed) - n_plots - n_within


def _codes(cells: pd.Series) -> IntArray:
    refuse_rows(cells.isna().to_numpy(), cells.index, f"Column {cells.name!r} is missing", "Fill it in.")
    codes, labels = pd.factorize(cells)
    if len(labels) > MOST_STRATA:
        raise ValueError(f"Column {cells.name!r} has {len(labels):,} labels; the limit is {MOST_STRATA}.")
    return codes


def even_sizes(total: int, n_parts: int) -> list[int]:
    return [total // n_parts + (part < total % n_parts) for part in range(n_parts)]


def labelled(prefix: str, sizes: Sequence[int], taken: Collection[object]) -> AnyArray:
    """A label for each run. They are text, so that no fit takes them for amounts."""
    labels = (f"{prefix}{number}" for number in count(len(taken) + 1))
    return np.repeat(list(islice((label for label in labels if label not in taken), len(sizes))), sizes)
