"""What a page may show of the training data, so that it gives away no row."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import MixedPredictor
from glassfit.base.withholding import FEWEST_ROWS, without_labels, without_mentions
from glassfit.data.codings import Dates, Durations, Levels, Numbers
from glassfit.data.schema import Schema

#: No picture or table describes a smaller group of rows.
FEWEST_SHOWN = 5
#: A column of more labels may hold identifiers. Of one with no more, smaller groups are named too.
_FEW_LABELS = 8
#: Whole numbers that range no further, such as months or grades, are shared by many rows.
_WIDEST_SMALL_COUNT = 20
#: By the days that a range exceeds, the unit that its dates are rounded to.
_DATE_UNITS = {1500: "Y", 120: "M", 3: "D", -1: "h"}


def disclosed_model(model: Estimator, label_sizes: Mapping[str, FloatArray]) -> Estimator:
    """A copy to summarise and to plot, and not to predict with."""
    # `copy.copy` would go through the file format, and so round other things.
    shown = object.__new__(type(model))
    shown.__dict__.update(vars(model))
    shown.schema_ = disclosed_schema(model._schema_in_file(), model.n_training_rows_, label_sizes)
    shown.notes_ = without_mentions(model.notes_, model.schema_, shown.schema_)
    shown._fewest_rows_shown = FEWEST_SHOWN
    if isinstance(predictor := vars(model).get("predictor_"), MixedPredictor):
        # The labels of many groups are likely to name people.
        disclosed = partial(disclosed_schema, n_rows=model.n_training_rows_, label_sizes={})
        groups = tuple(disclosed(with_few_labels(each, model.n_training_rows_)) for each in predictor.groups)
        shown.__dict__["predictor_"] = replace(predictor.with_effect_schemas(disclosed), groups=groups)
    if isinstance(inner := vars(model).get("estimator_"), Estimator):
        shown.__dict__["estimator_"] = disclosed_model(inner, label_sizes)
    return shown


def with_few_labels(schema: Schema, n_rows: int) -> Schema:
    """For a model that does not say which labels it uses."""
    codes = {j: range(count) for j, count in schema.label_counts.items()}
    return without_labels(schema, codes, codes, n_rows)


def disclosed_schema(schema: Schema, n_rows: int, label_sizes: Mapping[str, FloatArray]) -> Schema:
    """With placeholders for the labels of few rows, and with ranges rounded outwards.

    A column that `label_sizes` does not count is judged by its labels' shares of the weight.
    """
    if schema.source is not schema:
        schema = schema.with_source(disclosed_schema(schema.source, n_rows, label_sizes))
    codings, profile = dict(schema.codings), schema.profile
    for j, levels in schema.codings.items():
        if isinstance(levels, Levels):
            fewest = FEWEST_SHOWN if len(levels.labels) > _FEW_LABELS else FEWEST_ROWS
            if len(sizes := label_sizes.get(schema.name(j), np.empty(0))) != len(levels.labels):
                sizes = np.round(levels.shares * (n_rows - profile.n_missing[j]))
            codings[j] = levels.withholding(np.flatnonzero(sizes < fewest).tolist())
    ranges = np.array(
        [rounded_outwards(schema, j, profile.min[j], profile.max[j]) for j in range(schema.n_columns)]
    )
    return replace(schema, codings=codings, profile=replace(profile, min=ranges[:, 0], max=ranges[:, 1]))


def is_small_count(schema: Schema, position: int) -> bool:
    profile = schema.profile
    is_narrow = profile.max[position] - profile.min[position] <= _WIDEST_SMALL_COUNT
    return isinstance(schema.coding(position), Numbers) and bool(profile.is_whole[position] and is_narrow)


def rounded_outwards(schema: Schema, position: int, low: float, high: float) -> tuple[float, float]:
    """To steps of at most a quarter of the range."""
    coding = schema.coding(position)
    if (
        not low < high
        or not isinstance(coding, Numbers | Dates | Durations)
        or is_small_count(schema, position)
    ):
        return low, high
    if isinstance(coding, Dates):
        unit = next(unit for days, unit in _DATE_UNITS.items() if high - low > days)
        ends = Dates().decode(np.array([low, high])).to_numpy()
        floors = ends.astype(f"datetime64[{unit}]")
        floors[1] += int(floors[1] < ends[1])
        first, last = (floors - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        return first, last
    # Durations of a few days are rounded in hours.
    units = 24 if isinstance(coding, Durations) and high - low < 4 else 1
    step = 10 ** np.floor(np.log10(units * (high - low) / 4)) / units
    return np.floor(low / step) * step + 0.0, np.ceil(high / step) * step + 0.0


def bin_numbers(scores: FloatArray, most: int) -> IntArray:
    """Each row's bin, in the order of the scores. Equal scores share one, and none is too small to show."""
    distinct, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    size = max(FEWEST_SHOWN * (1 + (len(scores) >= 8 * FEWEST_SHOWN)), len(scores) / most)
    upto, ends = counts.cumsum(), [0]
    while (end := np.searchsorted(upto, (upto[ends[-1] - 1] if ends[-1] else 0) + size)) < len(distinct):
        if len(scores) - upto[end] < FEWEST_SHOWN:
            break
        ends.append(int(end) + 1)
    return np.searchsorted(ends, places, side="right") - 1
