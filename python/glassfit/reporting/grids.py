"""The round values at which a column's effect is worked out and drawn, and the share of the rows at each."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from glassfit.arrays import FloatArray
from glassfit.base.withholding import FEWEST_ROWS
from glassfit.data.codings import Dates, Durations, LeftOut, Levels, Numbers
from glassfit.data.level_order import natural_order
from glassfit.data.schema import Schema
from glassfit.reporting.calculator.inputs import slider_stops
from glassfit.reporting.disclosure import FEWEST_SHOWN
from glassfit.reporting.wording import with_minus

_MOST_LABELS, _MOST_DISTINCT, _MOST_STEPS = 14, 12, 24
#: The share of the rows that may lie beyond each end of a grid.
_TAIL = 0.02
#: A column is skewed if one side of its median is this many times as long as the other.
_SKEW = 4
_FEWEST_MISSING = 20
_YEARS = (1500, 2200)
_LOG_STEPS = ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1])


@dataclass(frozen=True, eq=False)
class Grid:
    """Of one column. Values are in the core's numbers, and none is taken from a single row."""

    schema: Schema
    position: int
    values: FloatArray
    #: Of the rows at or nearest to each value; 0 where they are too few to show.
    shares: FloatArray
    scale: Literal["labels", "linear", "log", "rank"]
    #: The places in `values` of the column's 10th and 90th percentiles.
    usual: tuple[int, int]
    has_missing: bool

    @classmethod
    def of(
        cls, schema: Schema, position: int, cells: FloatArray, weights: FloatArray, sizes: FloatArray
    ) -> Self | None:
        """`sizes` are the numbers of cases in the rows. None if fewer than two values may be shown."""
        coding, is_known = schema.coding(position), ~np.isnan(cells)
        has_missing = bool(sizes[~is_known].sum() >= _FEWEST_MISSING and schema.profile.n_missing[position])
        cells, weights, sizes = cells[is_known], weights[is_known] / weights.sum(), sizes[is_known]
        if isinstance(coding, LeftOut) or not weights.any():
            return None
        if isinstance(coding, Levels):
            totals = np.bincount(cells.astype(np.intp), weights, len(coding.labels))
            totals[list(coding.withheld)] = 0
            common = set(np.argsort(-totals, kind="stable")[:_MOST_LABELS].tolist())
            order = range(len(totals)) if coding.ordered else natural_order(coding.labels)
            codes = np.array([code for code in order if code in common and totals[code]], np.intp)
            shares = totals[codes].astype(np.float64)
            grid = cls(
                schema, position, codes.astype(np.float64), shares, "labels", (0, len(codes) - 1), has_missing
            )
            return grid if len(codes) > 1 else None
        values, scale = _values(schema, position, cells, sizes)
        if len(values) < 2:
            return None
        places = np.log(values) if scale == "log" else values
        middles = (places[:-1] + places[1:]) / 2
        edges = np.r_[2 * places[0] - middles[0], middles, 2 * places[-1] - middles[-1]]
        edges = np.exp(edges) if scale == "log" else edges
        shares, counts = (np.histogram(cells, edges, weights=each)[0] for each in (weights, sizes))
        ends = np.quantile(cells, [0.1, 0.9], weights=weights, method="inverted_cdf")
        low, high = np.searchsorted(edges[1:-1], ends).tolist()
        usual = (low, high) if low < high else (0, len(values) - 1)
        return cls(schema, position, values, shares * (counts >= FEWEST_SHOWN), scale, usual, has_missing)

    @property
    def name(self) -> str:
        return self.schema.name(self.position)

    @property
    def tried(self) -> FloatArray:
        """`values`, and then NaN if many rows lack a value."""
        return np.append(self.values, [np.nan] * self.has_missing)

    @property
    def texts(self) -> list[str]:
        return [shown(self.schema, self.position, value) for value in self.values.tolist()]


def shown(schema: Schema, position: int, value: float) -> str:
    """As `Schema.show`, with separators of thousands except in years, and no time of day in a long span."""
    if isinstance(schema.coding(position), Numbers) and np.isfinite(value):
        profile = schema.profile
        separator = "" if _YEARS[0] <= profile.min[position] and profile.max[position] <= _YEARS[1] else ","
        return with_minus(f"{value:{separator}.12g}")
    text, span = schema.show(position, value), schema.profile.max[position] - schema.profile.min[position]
    return text.partition(" ")[0] if isinstance(schema.coding(position), Dates) and span > 60 else text


def _values(
    schema: Schema, position: int, cells: FloatArray, sizes: FloatArray
) -> tuple[FloatArray, Literal["linear", "log", "rank"]]:
    distinct, places = np.unique(cells, return_inverse=True)
    counts, coding = np.bincount(places, sizes), schema.coding(position)
    upto = counts.cumsum() / counts.sum()

    def quantiles(shares: list[float] | FloatArray) -> FloatArray:
        return np.asarray(distinct[np.searchsorted(upto, shares).clip(max=len(distinct) - 1)])

    fewest = min((FEWEST_SHOWN - 0.5) / counts.sum(), 0.2)
    low, median, high = quantiles([tail := max(_TAIL, fewest), 0.5, 1 - tail])
    if low == high:
        low, high = quantiles([tail := fewest, 1 - fewest])
    below, above = median - low, high - median
    is_skewed = isinstance(coding, Numbers) and max(below, above) > _SKEW * min(below, above)
    is_log = is_skewed and above > below and 0 < 10 * low <= high
    is_shared = counts >= FEWEST_ROWS
    if (
        len(distinct) <= _MOST_DISTINCT
        and is_shared.sum() > 1
        and counts[is_shared].sum() > 0.9 * counts.sum()
    ):
        is_usual = is_shared & (distinct >= low) & (distinct <= high)
        own = distinct[is_usual if is_usual.sum() > 1 and counts.sum() * _TAIL > FEWEST_SHOWN else is_shared]
        if isinstance(coding, Numbers):
            own = np.unique([float(f"{value:.7g}") if value % 1 else value for value in own.tolist()])
        return own, "log" if is_log and own[0] > 0 else "linear"
    if low == high:
        return np.zeros(0), "linear"
    is_whole = bool(schema.profile.is_whole[position])
    if is_log:
        return _log_steps(low, high, is_whole=is_whole), "log"
    if is_skewed and len(distinct) > _MOST_STEPS and not (is_whole and high - low <= 2 * _MOST_STEPS):
        # A value that most rows share would otherwise take most of the steps.
        evened = np.minimum(counts, counts.sum() / _MOST_STEPS) * ((distinct >= low) & (distinct <= high))
        upto = evened.cumsum() / evened.sum()
        picked = np.unique([low, *quantiles(np.linspace(0, 1, _MOST_STEPS)[1:-1]), high])
        if len(picked) > 4:
            steps = 10 ** np.floor(np.log10(np.gradient(picked)))
            found = np.unique([float(f"{each:.12g}") for each in np.round(picked / steps) * steps])
            return found[(found >= distinct[0]) & (found <= distinct[-1])], "rank"
    # Short spans of time go in minutes.
    units = 1440 if isinstance(coding, Dates | Durations) and high - low < 4 else 1
    is_whole = is_whole or isinstance(coding, Dates | Durations)
    multiples = [1, 3, 6] if units > 1 else [1, 2, 5, 10]
    locator = MaxNLocator(_MOST_STEPS, steps=multiples, integer=is_whole, min_n_ticks=1)
    steps = (
        np.array([float(f"{each:.13g}") for each in locator.tick_values(units * low, units * high)]) / units
    )
    return steps[(steps >= low) & (steps <= high)], "linear"


def _log_steps(low: float, high: float, *, is_whole: bool) -> FloatArray:
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    for multiples in _LOG_STEPS:
        steps = np.array([float(f"{multiple}e{power}") for power in powers for multiple in multiples])
        steps = steps[(steps >= low) & (steps <= high) & ((steps % 1 == 0) | (not is_whole))]
        if len(steps) <= _MOST_STEPS:
            break
    return steps[:: len(steps) // (_MOST_STEPS + 1) + 1]


def typical_values(schema: Schema) -> FloatArray:
    """Each column's commonest label or a round middle value, from which the case calculator starts too."""
    profile, values = schema.profile, np.full(schema.n_columns, np.nan)
    for j in range(schema.n_columns):
        if isinstance(coding := schema.coding(j), Levels):
            values[j] = coding.shares.argmax() if len(coding.labels) else np.nan
        elif not schema.was_empty(j):
            low, high, mean, deviation = (
                float(each[j]) for each in (profile.min, profile.max, profile.mean, profile.deviation)
            )
            stops, middle = slider_stops(low, high, mean, deviation, is_whole=bool(profile.is_whole[j]))
            values[j] = stops[np.abs(stops - middle).argmin()]
    return values


def decoded(schema: Schema, rows: FloatArray) -> pd.DataFrame:
    """Rows × columns of the core's numbers, in the user's own terms."""
    return pd.DataFrame({name: schema.coding(j).decode(rows[:, j]) for j, name in enumerate(schema.names)})
