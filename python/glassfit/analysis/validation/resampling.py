"""Rows that are drawn with replacement."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import IntArray
from glassfit.base.estimator import Estimator
from glassfit.data.codings import LeftOut
from glassfit.data.containers import read_table
from glassfit.data.folds import part_of_weights, runs
from glassfit.data.repeats import ranks

_FEWEST_RUNS = 5


class Draws:
    """How often each entry of a table is in each resample. An entry is a row, or one count of a row."""

    def __init__(self, units: IntArray, entries: IntArray | None = None) -> None:
        """Rows of one unit are drawn together, and those of unit -1 never.

        In a table of counts, each of a unit's `entries` is drawn by itself.
        """
        self._units, self._has_counts = units, entries is not None
        self._entries = np.ones(units.max(initial=-1) + 1, dtype=np.intp) if entries is None else entries
        self.size = int(self._entries.sum())
        if len(self._entries) < 2:
            raise ValueError("Resampling needs at least two rows, or two groups.")

    @classmethod
    def of(cls, data: Dataset, *, splits_frequencies: bool) -> Self:
        """By group, by run of periods, or by row with its copies.

        Frequencies are drawn one by one on request, and otherwise only where folds would divide them.
        """
        maker, units = data.fold_maker, np.full(len(data), -1)
        units[data.counted], time = maker.units, maker.response.time
        if time is not None and maker.response.groups is None:
            units[data.counted] = time_blocks(time)
        elif maker.counts is not None and (splits_frequencies or maker.held_out_shares(2) is not None):
            order = np.lexsort((maker.counts, maker.copies))
            units[data.counted[order]] = np.arange(len(order))
            # The weights of a cross table of classes are trials, even if they have a common factor.
            weights, has_classes = data.response.weights, data.response.classes is not None
            factor = weights.sum() / maker.counts.sum() if weights is not None and has_classes else 1
            return cls(units, maker.counts[order] * int(np.clip(round(factor), 1, 2**31)))
        return cls(units)

    def resamples(self, count: int, seed: int) -> Iterator[IntArray]:
        generator, chances = np.random.default_rng(seed), self._entries / self.size
        for _ in range(count):
            yield np.append(generator.multinomial(self.size, chances), 0)[self._units]

    def entries(self) -> IntArray:
        """Of each row."""
        return np.append(self._entries, 0)[self._units]

    def take(self, data: Dataset, counts: IntArray) -> Dataset:
        """A group that is drawn twice keeps its label, so that it stays in one fold of a model's own."""
        if not self._has_counts:
            return data.take(np.repeat(np.arange(len(data)), counts))
        rows = np.flatnonzero(counts)
        return data.take(rows, part_of_weights(data.response.take(rows), counts[rows] / self.entries()[rows]))


def time_blocks(time: IntArray) -> IntArray:
    """Runs of periods that are long enough to be nearly independent of one another."""
    return runs(time, max(math.ceil(np.cbrt(ranks(time).max() + 1)), _FEWEST_RUNS))


def without_identifiers(data: Dataset, fitted: Any) -> Dataset:
    """Blanks the columns that `fitted` left out. In a resample they repeat, and would pass for labels."""
    codings = fitted.schema_.source.codings if isinstance(fitted, Estimator) else {}
    positions = [j for j, coding in codings.items() if isinstance(coding, LeftOut)]
    if not positions:
        return data
    X = pd.DataFrame(data.X).copy()
    if (names := read_table(X).names) and fitted.schema_.given_names:
        left_out = set(map(fitted.schema_.source.name, positions))
        positions = [j for j, name in enumerate(names) if name in left_out]
    for position in positions:
        X.isetitem(position, np.full(len(X), ""))
    return replace(data, X=X)
