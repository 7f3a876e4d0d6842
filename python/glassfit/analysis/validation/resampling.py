"""Fits to rows that are drawn with replacement."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import IntArray
from glassfit.base.estimator import Estimator
from glassfit.data.codings import LeftOut
from glassfit.data.sizes import ensure_cells
from glassfit.data.vectors import are_counts


class Draws:
    """How often each row is in each resample."""

    def __init__(self, units: IntArray, copies: IntArray | None = None) -> None:
        """Rows of one unit are drawn together. Each of a unit's `copies` is drawn by itself."""
        self._units = units
        self._copies = np.ones(units.max(initial=-1) + 1, dtype=np.intp) if copies is None else copies
        self.size = int(self._copies.sum())
        if np.count_nonzero(self._copies) < 2:
            raise ValueError("Resampling needs at least two rows, or two groups.")

    @classmethod
    def of(cls, data: Dataset) -> "Draws":
        return cls(np.arange(len(data)) if data.response.groups is None else data.response.groups)

    @property
    def original(self) -> IntArray:
        return self._copies[self._units]

    def resamples(self, count: int, seed: int) -> Iterator[IntArray]:
        generator, chances = np.random.default_rng(seed), self._copies / self.size
        for _ in range(count):
            yield generator.multinomial(self.size, chances)[self._units]


def as_copies(data: Dataset) -> tuple[Dataset, Draws]:
    """Whole weights become copies of rows, which a resample can part."""
    if (
        data.response.weights is None
        or data.response.groups is not None
        or not are_counts(data.response.weights)
    ):
        return data, Draws.of(data)
    return data.with_response(weights=None, has_frequency_weights=True), Draws(
        np.arange(len(data)), data.response.weights.astype(np.intp)
    )


def without_identifiers(data: Dataset, fitted: Any) -> Dataset:
    """Blanks the columns that `fitted` left out. In a resample they repeat, and would pass for labels."""
    codings = fitted.schema_.codings if isinstance(fitted, Estimator) else {}
    positions = [j for j, coding in codings.items() if isinstance(coding, LeftOut)]
    if not positions:
        return data
    X = pd.DataFrame(data.X).copy()
    for position in positions:
        X.isetitem(position, np.full(len(X), ""))
    return replace(data, X=X)


def fit_drawn(data: Dataset, estimator: Any, counts: IntArray) -> Any:
    """glassfit takes the counts as weights, so that copies of a row cannot straddle an inner fold."""
    if not isinstance(estimator, Estimator):
        ensure_cells((int(counts.sum()),), "Listing the rows of a resample")
        return data.take(np.repeat(np.arange(len(data)), counts)).fit(estimator)
    weights = counts.astype(np.float64) if data.response.weights is None else counts * data.response.weights
    return data.with_response(weights=weights).take(np.flatnonzero(counts)).fit(estimator)
