"""Fits to rows that are drawn with replacement."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from glassfit.arrays import IntArray
from glassfit.base.estimator import Estimator
from glassfit.validation.study import Study


def draws(units: IntArray, n_resamples: int, seed: int) -> Iterator[IntArray]:
    """How often each row is drawn. Rows of one unit are drawn together."""
    generator, n_units = np.random.default_rng(seed), int(units.max()) + 1
    for _ in range(n_resamples):
        yield np.bincount(generator.integers(n_units, size=n_units), minlength=n_units)[units]


def fit_drawn(study: Study, estimator: Any, counts: IntArray) -> Any:
    """glassfit takes the counts as weights, so that copies of a row cannot straddle an inner fold."""
    if not isinstance(estimator, Estimator):
        return study.take(np.repeat(np.arange(len(study)), counts)).fit(estimator)
    weights = counts.astype(np.float64) if study.weights is None else counts * study.weights
    return replace(study, weights=weights).take(np.flatnonzero(counts)).fit(estimator)


def units_of(study: Study) -> IntArray:
    return np.arange(len(study)) if study.groups is None else study.groups
