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
from glassfit.base.predictors import MixedPredictor
from glassfit.base.protocol import last_step
from glassfit.data.codings import LeftOut
from glassfit.data.containers import read_table
from glassfit.data.folds import part_of_weights, runs
from glassfit.data.formula.schema import with_names
from glassfit.data.labels import factorize_values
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
        """The number of entries that each row stands for."""
        return np.append(self._entries, 0)[self._units]

    def take(self, data: Dataset, counts: IntArray) -> Dataset:
        """A group that is drawn twice keeps its label, so that it stays in one fold of a model's own."""
        if not self._has_counts:
            return data.take(np.repeat(np.arange(len(data)), counts))
        rows = np.flatnonzero(counts)
        return data.take(rows, part_of_weights(data.response.take(rows), counts[rows] / self.entries()[rows]))


class GroupDraws(Draws):
    """For a mixed model: its outermost groups, of which each draw is a new group with labels of its own."""

    def __init__(self, data: Dataset, fitted: Estimator, predictor: MixedPredictor) -> None:
        rows, outer, self._codes = data.counted, data.response.groups, {}
        if predictor.reads_groups:
            raw = with_names(read_table(data.X))
            kept = [each for each in predictor.levels(raw, len(data)) if each.max() >= 0]
            outer = outer if outer is not None else kept[-1] if kept else np.arange(len(data))
            of_effects = (each.schema for grouping in predictor.groupings for each in grouping.effects)
            fixed = {name for schema in (fitted.schema_, *of_effects) for name in schema.source.names}
            free = {j: name for j, name in enumerate(predictor.groups[0].names) if name not in fixed}
            if any(free.keys().isdisjoint(each.columns) for each in predictor.groupings) or any(
                pd.Series(outer[rows]).groupby(levels[rows]).nunique().max() > 1 for levels in kept
            ):
                raise ValueError(
                    f"bootstrap draws the groups of a {type(fitted).__name__} whole, which needs them to be "
                    "nested, and to be no fixed terms as well. Use the intervals of its summary."
                )
            positions = [(raw.names or ()).index(name) for name in free.values()]
            self._codes = {j: factorize_values(raw.series(j), "groups")[0] for j in positions}
        assert outer is not None
        units = np.full(len(data), -1)
        units[rows] = ranks(outer[rows])
        super().__init__(units)

    def take(self, data: Dataset, counts: IntArray) -> Dataset:
        rows = np.repeat(np.arange(len(data)), counts)
        copies = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        taken = data.take(rows)
        X = pd.DataFrame(taken.X).copy() if self._codes else taken.X
        for position, codes in self._codes.items():
            X.isetitem(position, codes[rows] + len(data) * copies)
        return replace(taken, X=X).with_response(groups=self._units[rows] + len(data) * copies)


def draws_for(data: Dataset, fitted: Any) -> Draws:
    predictor = getattr(last_step(fitted), "predictor_", None)
    if isinstance(predictor, MixedPredictor) and predictor.groupings:
        return GroupDraws(data, last_step(fitted), predictor)
    return Draws.of(data, splits_frequencies=True)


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
