"""The scores of an additive model: its tables of values, looked up and added."""

from collections.abc import Sequence

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part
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
            value = _look_up(term["values"][k], axes, literal(term["at_new_label"][k]), columns)
            if value != literal(0):
                parts.append(columns.part(value, term["columns"]))
        scores.append(parts)
    return scores


def _look_up(values: FloatArray, axes: Sequence[Axis], unknown: str, columns: Columns) -> str:
    """`values` has a dimension for each of `axes`, whose last bin is for missing cells."""
    if not axes:
        return columns.dialect.literal(float(values))
    position, thresholds = axes[0]
    *bins, missing = (_look_up(own, axes[1:], unknown, columns) for own in values)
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
