"""`inverse_predict`: its arguments, and the values at which it holds the other columns."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, overload

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.estimator import require_own
from glassfit.base.inference.quantiles import read_probabilities
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.tasks import Classifier
from glassfit.data.codings import LeftOut, Levels
from glassfit.data.containers import read_table
from glassfit.data.roles import SCORE_ROLES
from glassfit.data.schema import UNKNOWN_LEVEL, Schema, listed_columns
from glassfit.messages import ParameterError, joined, quoted, setting, warn
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.models.linear.generalised.inverse.axis import Axis
from glassfit.models.linear.generalised.inverse.limits import PURPOSE, crossing, response_curve
from glassfit.models.linear.generalised.inverse.results import COLUMNS, InversePrediction, InversePredictions

_CURVE_POINTS = 200
_MOST_GROUPS = 200


@overload
def inverse_predict(
    model: GeneralisedModel,
    X: TableLike,
    y: VectorLike = None,
    column: str | int | None = None,
    probability: float = 0.5,
    at: Any = None,
    level: float = 0.95,
    *,
    by: None = None,
    **roles: Any,
) -> InversePrediction: ...
@overload
def inverse_predict(model: GeneralisedModel, X: TableLike, *args: Any, **options: Any) -> Any: ...
def inverse_predict(
    model: GeneralisedModel,
    X: TableLike,
    y: VectorLike = None,
    column: str | int | None = None,
    probability: float | Sequence[float] = 0.5,
    at: Any = None,
    level: float = 0.95,
    *,
    by: Any = None,
    **roles: Any,
) -> InversePrediction | InversePredictions:
    """The value of `column` at which the probability of a success, or of `pos_label`, is `probability`.

    With a list of probabilities, or with `by`, the result is a table of such values.

    Parameters
    ----------
    model : LogisticRegression or GeneralizedLinearRegression
        Fitted to two classes or in the binomial family, with any link and without a penalty.
    X, y, **roles
        Its training rows, with such arguments of `fit` as `trials` and `sample_weight`. A formula may name y.
    column : column name or position
        One of the user's, however a formula transforms it.
    probability : float or list of floats, default 0.5
    at : dict by column, or one row, optional
        Where to hold the other columns. Any that it omits is held at its training average.
    level : float, default 0.95
    by : column name or names, optional
        Columns of labels. Each combination of their labels gets its own estimates.
    """
    if column is None and isinstance(y, str):
        y, column = None, y
    model, position = _checked(model, column)
    schema, probabilities = model.schema_.source, read_probabilities("probability", probability)
    grouping = [schema.position(name, "by") for name in listed_columns(by)]
    held, notes = _held_values(model, at, [position, *grouping])
    if model._unpenalised(PURPOSE).uses_firth:
        notes.append("The estimate and its interval use Firth's correction, as the model does.")
    if model.roles_.keys() & SCORE_ROLES:
        notes.append("Held at an exposure of 1 and an offset of 0.")
    rows, table = model._rows(PURPOSE, GivenRows(X, y, roles)), _counted_rows(model, X, roles)
    estimates, keys, groups, cautions = [], [], [], []
    for codes in _groups(schema, grouping):
        held[grouping] = codes
        axis, labels = Axis(model, held.copy(), position), list(zip(grouping, codes, strict=True))
        group = ", ".join(f"{schema.name(j)} = {schema.show(j, code)}" for j, code in labels)
        for each in probabilities:
            estimates.append(found := _estimate(axis, rows, table, each, level, notes))
            keys.append((*(schema.coding(j).decode(np.array([code]))[0] for j, code in labels), each))
            groups.append(group)
            case = ", ".join(filter(None, [group, f"probability {each:g}"]))
            cautions += [f"For {case}: {caution}" for caution in found.notes[len(notes) :]]
    is_single = not grouping and np.ndim(probability) == 0
    for caution in estimates[0].notes[len(notes) :] if is_single else cautions:
        warn(caution)
    if is_single:
        return estimates[0]
    names = [*map(schema.name, grouping), "probability"]
    index = (
        pd.MultiIndex.from_tuples(keys, names=names) if grouping else pd.Index(probabilities, name=names[0])
    )
    cells = {name: [getattr(found, name) for found in estimates] for name in COLUMNS}
    return InversePredictions(pd.DataFrame(cells, index), estimates, notes + cautions, groups)


def _groups(schema: Schema, grouping: list[int]) -> list[tuple[int, ...]]:
    """The codes of every combination of those columns' labels."""
    for j in grouping:
        if j not in schema.label_counts:
            raise ValueError(
                f"by must name columns of labels, but {schema.name(j)!r} is none. Put it in {setting('at')}."
            )
    counts = [schema.label_counts[j] for j in grouping]
    if math.prod(counts) > _MOST_GROUPS:
        raise ValueError(f"by gives {math.prod(counts):,} groups, and the limit is {_MOST_GROUPS}.")
    return list(product(*map(range, counts)))


def _estimate(
    axis: Axis, rows: TrainingRows, table: _core.Table, probability: float, level: float, notes: list[str]
) -> InversePrediction:
    model, schema, (low, high) = axis.model, axis.model.schema_.source, axis.tested
    method, (estimate, error, lower, upper) = crossing(axis, rows, probability, level)
    coding, found = schema.coding(axis.position), np.array([estimate, lower, upper])
    has_log_axis = axis.has_scale and not axis.is_straight and 0 < 10 * low <= high
    # The curve reaches the limits, but goes at most one tested range beyond the data.
    ends = np.array([low, high, *found[np.isfinite(found)]])
    ends = np.log(ends[ends > 0]) if has_log_axis else ends
    reach = ends[1] - ends[0]
    ends = ends.clip(ends[0] - reach, ends[1] + reach)
    grid = np.linspace(ends.min() - reach / 30, ends.max() + reach / 30, _CURVE_POINTS)
    grid = np.exp(grid) if has_log_axis else grid
    curve = response_curve(axis, grid := grid[axis.is_defined(grid)], model._covariance(), level)
    shares, is_shown = rows.response.per_trial().target, np.ones(table.n_rows, bool)
    for j in schema.label_counts:
        if axis.held[j] >= 0:
            is_shown &= table.column(j) == axis.held[j]
    outcomes = {
        "value": coding.decode(table.column(axis.position)),
        "is_positive": shares == model._positive if isinstance(model, Classifier) else shares,
        "is_shown": is_shown,
    }
    decoded = coding.decode(found).tolist()
    return InversePrediction(
        estimate=decoded[0],
        lower=decoded[1],
        upper=decoded[2],
        std_error=error,
        column=axis.name,
        probability=probability,
        level=level,
        method=method,
        subject=model._subject,
        curve=pd.DataFrame({"value": coding.decode(grid)} | curve),
        outcomes=pd.DataFrame(outcomes),
        notes=notes + _warnings(schema, axis.position, (estimate, lower, upper), (low, high)),
        has_log_axis=has_log_axis,
    )


def _counted_rows(model: GeneralisedModel, X: TableLike, roles: dict[str, Any]) -> _core.Table:
    """The rows that have a weight above 0."""
    raw = read_table(X)
    if (
        weights := model._read_roles(raw, sample_weight=roles.get("sample_weight")).get("sample_weight")
    ) is not None:
        raw = raw.take_rows(np.flatnonzero(weights))
    return model._encode_source(raw)


def _checked(given: Any, column: str | int | None) -> tuple[GeneralisedModel, int]:
    """The model, and the position of the column among the user's."""
    model = require_own(given, PURPOSE)
    if not (isinstance(model, GeneralisedModel) and model._family.takes_trials):
        raise TypeError(
            f"{PURPOSE} needs a LogisticRegression, or a GeneralizedLinearRegression of the binomial "
            f"family, but got {type(model).__name__}."
        )
    model._sign(PURPOSE)
    if column is None:
        raise TypeError(f"{PURPOSE} needs column: the one whose value is sought.")
    model._testable(PURPOSE)
    schema = model.schema_.source
    if isinstance(schema.coding(position := schema.position(column)), Levels | LeftOut):
        name = schema.name(position)
        raise ParameterError(
            "column", f"must hold numbers or dates, but {name!r} holds labels. Put it in `at`."
        )
    return model, position


def _held_values(model: GeneralisedModel, at: Any, varied: list[int]) -> tuple[FloatArray, list[str]]:
    """An encoded value for every column, and a note on those that are not `varied`."""
    schema, given = model.schema_.source, _by_position(model.schema_.source, at, model.formula is not None)
    held, stated, averaged = schema.profile.mean.copy(), [], []
    for j, name in enumerate(schema.names):
        if j in varied or isinstance(schema.coding(j), LeftOut):
            continue
        if j in given:
            held[j] = schema.encode_column(pd.Series([given[j]]), j, UNKNOWN_LEVEL)[0]
            if np.isinf(held[j]) or (np.isnan(held[j]) and not model._accepts_missing):
                raise ParameterError(
                    "at", f"gives {given[j]!r} for {name!r}. Give a value, or leave the column out."
                )
            stated.append(f"{name} = {schema.show(j, held[j])}")
        else:
            # A label that training never saw is scored at the average effect of its column.
            held[j] = UNKNOWN_LEVEL if isinstance(schema.coding(j), Levels) else held[j]
            averaged.append(name)
    notes = [f"Held at {joined(stated)}."] if stated else []
    return held, notes + ([f"Held at the training average: {quoted(averaged)}."] if averaged else [])


def _by_position(schema: Schema, at: Any, ignores_others: bool) -> dict[int, Any]:
    if at is None or isinstance(at, Mapping | pd.Series):
        return {} if at is None else schema.by_column(at, "at")
    row = read_table([at] if np.ndim(at) == 1 else at)
    if row.n_rows != 1 or (row.names is None and row.n_columns != schema.n_columns):
        raise ParameterError("at", "must be a dict by column, or one row of X.")
    names = row.names or schema.names
    wanted = [(j, name) for j, name in enumerate(names) if name in schema.names or not ignores_others]
    return {schema.position(name, "at"): row.series(j).iloc[0] for j, name in wanted}


def _warnings(
    schema: Schema, position: int, found: tuple[float, float, float], tested: tuple[float, float]
) -> list[str]:
    (estimate, lower, upper), name, cautions = found, schema.name(position), []
    if np.isinf(lower) != np.isinf(upper):
        cautions.append("The data bound the interval on one side only.")
    elif np.isinf(lower):
        cautions.append(
            f"The effect of {name!r} is not significant at this level, so the interval has no limits."
        )
    elif np.isnan(lower + upper):
        cautions.append("The search for a limit of the interval did not converge.")
    if not tested[0] <= estimate <= tested[1]:
        low, high = (schema.show(position, end) for end in tested)
        cautions.append(f"The estimate is an extrapolation: {name!r} was only seen from {low} to {high}.")
    return cautions
