"""The values that a counterfactual may give each column: those that the user allows and the data support."""

import math
from typing import Any

import numpy as np

from glassfit.analysis.proofs.domains import Domain, read_domains, trained_domain
from glassfit.analysis.proofs.rounding import round_step
from glassfit.arrays import FloatArray
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema, listed_columns
from glassfit.deferred import special
from glassfit.messages import joined, setting

#: Beyond this every float is a whole number.
_LARGEST_COUNT = 2**53
#: A change must rest on so many training rows, or in a small table on this share of them.
_ENOUGH_ROWS, _ENOUGH_SHARE = 10, 0.05


def default_min_rows(n_rows: int) -> int:
    return min(_ENOUGH_ROWS, math.ceil(_ENOUGH_SHARE * n_rows))


def _columns(schema: Schema, named: Any, parameter: str) -> set[int]:
    return {schema.position(column, parameter) for column in listed_columns(named)}


def whole_columns(schema: Schema, whole: Any) -> set[int]:
    if whole is not None:
        return _columns(schema, whole, "whole")
    return set(np.flatnonzero(schema.profile.is_whole).tolist())


def allowed_domains(
    schema: Schema, start: FloatArray, vary: Any, bounds: Any, whole: Any, n_rows: int, min_rows: int
) -> tuple[list[Domain], list[str]]:
    """With notes on the limits that the user did not set."""
    free = range(schema.n_columns) if vary is None else _columns(schema, vary, "vary")
    counts, limits = whole_columns(schema, whole), read_domains(schema, bounds, "bounds")
    domains, stuck = [], []
    for j, cell in enumerate(start.tolist()):
        has_labels = isinstance(schema.coding(j), Levels)
        if j not in free:
            domain = Domain.of([cell])
        elif np.isnan(cell) and not has_labels:
            domain = Domain.of([cell])
            stuck.append(schema.name(j))
        elif j in limits:
            domain = limits[j]
        else:
            n_values = max(n_rows - int(schema.profile.n_missing[j]), 1)
            may_be_fraction = whole is not None and j not in counts and not has_labels
            usual = _supported(schema, j, n_values, min_rows, may_be_fraction)
            if usual.choices is None:
                domain = Domain(min(usual.low, cell), max(usual.high, cell))
            else:
                domain = Domain.of([*usual.choices[~np.isnan(usual.choices)], cell])
        is_count = j in counts and cell.is_integer() and abs(cell) < _LARGEST_COUNT
        domains.append(domain.whole_numbers() if is_count else domain)
    notes = [f"These are missing in the row, and were left so: {joined(stuck)}."] if stuck else []
    if min_rows > 1:
        notes.append(
            f"Labels, extreme values and leaves with fewer than about {min_rows} training rows were not "
            f"relied on. To allow them, pass {setting('min_rows', 1)}."
        )
    elif any(domains[j].choices is None and j not in limits for j in free):
        notes.append(f"Columns without {setting('bounds')} were kept within their training range.")
    return domains, notes


def _supported(schema: Schema, position: int, n_values: int, min_rows: int, may_be_fraction: bool) -> Domain:
    """Without the labels, and the tails of a range, that hold fewer than `min_rows` values."""
    usual, coding, profile = trained_domain(schema, position), schema.coding(position), schema.profile
    low, high = float(profile.min[position]), float(profile.max[position])
    least_share = min_rows / n_values * (1 - 1e-9) if min_rows > 1 else 0.0
    if not low < high:
        return usual
    if isinstance(coding, Levels):
        is_usable = coding.shares >= least_share
        is_usable[list(coding.withheld)] = False
        return Domain.of(np.flatnonzero(is_usable))
    mean = (profile.mean[position] - low) / (high - low)
    if usual.choices is not None:
        ends = usual.choices[np.array([1 - mean, mean]) >= least_share]
        return Domain(low, high) if may_be_fraction else Domain.of(ends)
    if not least_share:
        return usual
    variance = (profile.deviation[position] / (high - low)) ** 2
    shares = _central_range(*_without_extremes(mean, variance, n_values), min(least_share, 0.25))
    step = round_step(schema, position, is_whole=bool(profile.is_whole[position]))
    inner = np.clip(step.multiples(np.round((low + (high - low) * shares) / step.size)), low, high)
    return Domain(*inner.tolist())


def _without_extremes(mean: float, variance: float, n_values: int) -> tuple[float, float]:
    """The moments of values from 0 to 1 without those two, since one outlier can be most of a variance.

    Weights or a rounded range can make that impossible, and the moments then stay as they are.
    """
    inner_mean = (n_values * mean - 1) / max(n_values - 2, 1)
    squares = n_values * (variance + (mean - inner_mean) ** 2) - inner_mean**2 - (1 - inner_mean) ** 2
    is_possible = 0 < inner_mean < 1 and squares > 0
    return (inner_mean, squares / max(n_values - 2, 1)) if is_possible else (mean, variance)


def _central_range(mean: float, variance: float, tail: float) -> FloatArray:
    """Of values from 0 to 1. A model keeps no quantiles, so these are of the beta with the same moments."""
    size = max(mean * (1 - mean) / variance - 1, 1e-9)
    low, high = special.betaincinv(mean * size, (1 - mean) * size, [tail, 1 - tail])
    # A few outliers squeeze the beta against the other end, but the long side is never the shorter one.
    return np.array([low, max(high, 2 * mean - low)] if mean < 0.5 else [min(low, 2 * mean - high), high])
