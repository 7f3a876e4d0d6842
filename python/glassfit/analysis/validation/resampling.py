"""Fits to rows that are drawn with replacement."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.study import Study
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
    def of(cls, study: Study) -> "Draws":
        return cls(np.arange(len(study)) if study.groups is None else study.groups)

    @property
    def original(self) -> IntArray:
        return self._copies[self._units]

    def resamples(self, count: int, seed: int) -> Iterator[IntArray]:
        generator, chances = np.random.default_rng(seed), self._copies / self.size
        for _ in range(count):
            yield generator.multinomial(self.size, chances)[self._units]


def as_copies(study: Study) -> tuple[Study, Draws]:
    """Whole weights become copies of rows, which a resample can part."""
    if study.weights is None or study.groups is not None or not are_counts(study.weights):
        return study, Draws.of(study)
    return replace(study, weights=None), Draws(np.arange(len(study)), study.weights.astype(np.intp))


def without_identifiers(study: Study, fitted: Any) -> Study:
    """Blanks the columns that `fitted` left out. In a resample they repeat, and would pass for labels."""
    codings = fitted.schema_.codings if isinstance(fitted, Estimator) else {}
    positions = [j for j, coding in codings.items() if isinstance(coding, LeftOut)]
    if not positions:
        return study
    X = pd.DataFrame(study.X).copy()
    for position in positions:
        X.isetitem(position, np.full(len(X), ""))
    return replace(study, X=X)


def fit_drawn(study: Study, estimator: Any, counts: IntArray) -> Any:
    """glassfit takes the counts as weights, so that copies of a row cannot straddle an inner fold."""
    if not isinstance(estimator, Estimator):
        ensure_cells((int(counts.sum()),), "Listing the rows of a resample")
        return study.take(np.repeat(np.arange(len(study)), counts)).fit(estimator)
    weights = counts.astype(np.float64) if study.weights is None else counts * study.weights
    return replace(study, weights=weights).take(np.flatnonzero(counts)).fit(estimator)
