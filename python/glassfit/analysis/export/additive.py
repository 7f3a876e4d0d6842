"""The scores of an additive model: its tables of values, looked up and added."""

from collections.abc import Sequence

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part, total
from glassfit.arrays import FloatArray
from glassfit.data.codings import LeftOut

#: A long curve is searched in blocks of this many steps, and then within one.
_BLOCK = 16

Axis = tuple[int, FloatArray | None]


def additive_parts(model: _core.Additive, columns: Columns) -> list[list[Part]]:
    literal, terms = columns.dialect.literal, model.terms()
    scores = []
    for k, intercept in enumerate(model.intercepts):
        parts = [Part(literal(intercept))]
        for term in terms:
            axes = list(zip(term["columns"], term["thresholds"], strict=True))
            slopes = [] if term["slopes"] is None else term["slopes"][:, k]
            numbers = np.stack([term["values"][k], *slopes], axis=-1)
            value = _look_up(numbers, axes, [], literal(term["at_new_label"][k]), columns)
            if value != literal(0):
                parts.append(columns.part(value, term["columns"]))
        scores.append(parts)
    return scores


def _piece(numbers: FloatArray, distances: Sequence[str], columns: Columns) -> str:
    """A cell's value, followed in `numbers` by any slopes along each of `distances` and their product."""
    literal = columns.dialect.literal
    factors = [*distances, " * ".join(distances)]
    rises = [f"{literal(slope)} * {by}" for slope, by in zip(numbers[1:], factors, strict=False) if slope]
    return total([literal(float(numbers[0])), *rises])


def _look_up(
    numbers: FloatArray, axes: Sequence[Axis], distances: list[str], unknown: str, columns: Columns
) -> str:
    """`numbers` has a dimension for each of `axes`, whose last bin is for missing cells, and one more."""
    if not axes:
        return _piece(numbers, distances, columns)
    position, thresholds = axes[0]
    # The first bin, the last bin of values and the missing one have no slope, and so need no distance.
    from_starts = [columns.dialect.literal(0)] * len(numbers)
    if thresholds is not None and columns.labels(position) is None and numbers.shape[-1] > 1:
        cell = columns.value(position)
        from_starts[1:-2] = [f"({cell} - {columns.dialect.literal(start)})" for start in thresholds[:-1]]
    *bins, missing = (
        _look_up(own, axes[1:], [*distances, distance], unknown, columns)
        for own, distance in zip(numbers, from_starts, strict=True)
    )
    if isinstance(columns.schema.coding(position), LeftOut):
        return bins[0]
    if (labels := columns.labels(position)) is not None:
        if thresholds is not None:
            bins = [bins[at] for at in np.searchsorted(thresholds, np.arange(len(labels)), side="right")]
        return columns.by_label(position, bins, missing=missing, unknown=unknown)
    assert thresholds is not None
    cell, dialect = columns.value(position), columns.dialect
    steps = [
        (f"{cell} < {dialect.literal(threshold)}", value)
        for threshold, value, after in zip(thresholds, bins, bins[1:], strict=False)
        if value != after
    ]
    if len(steps) > 2 * _BLOCK:
        blocks = [steps[at : at + _BLOCK] for at in range(0, len(steps), _BLOCK)]
        steps = [(last, dialect.case(before, value)) for *before, (last, value) in blocks]
    return dialect.case([(dialect.is_null(cell), missing), *steps], bins[-1])
