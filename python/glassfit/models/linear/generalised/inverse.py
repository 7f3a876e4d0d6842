"""The value of a column at which a probability is reached, such as the V50 of an armour test."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import Covariance, critical_value
from glassfit.base.estimator import require_own
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.tasks import Classifier
from glassfit.data.codings import LeftOut, Levels
from glassfit.data.containers import read_table
from glassfit.data.roles import SCORE_ROLES
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.data.sizes import dense_cells
from glassfit.messages import joined, quoted, warn
from glassfit.models.linear.generalised.axis import Axis, roots
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import real

_PURPOSE = "inverse_predict"
_CURVE_POINTS = 200
#: An estimate, its error, and its lower and upper limits.
_Found: TypeAlias = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False, repr=False)
class InversePrediction(PrintsAsSummary):
    """In the column's own units; dates for a column of dates.

    Attributes
    ----------
    estimate, lower, upper
        The limits are from the profile of the likelihood, or Fieller's if the model has robust errors.
        Along a curve, such as a polynomial, they are where Wald's band crosses the probability.
        They are infinite if the column's effect might be 0.
    std_error : float
        By the delta method, as from R's `dose.p`.
    curve : DataFrame
        The `probability` at each `value`, with pointwise `lower` and `upper` limits.
    outcomes : DataFrame
        Each training row's `value`, and whether it `is_positive`; with trials, the share that are.
    """

    estimate: Any
    lower: Any
    upper: Any
    std_error: float
    column: str
    probability: float
    level: float
    method: str
    subject: str
    curve: pd.DataFrame
    outcomes: pd.DataFrame
    notes: list[str]

    def summary(self) -> Summary:
        cells = {name: [getattr(self, name)] for name in ("estimate", "std_error", "lower", "upper")}
        title = (
            f"Where the probability of {self.subject} is {self.probability:g}, "
            f"with a {100 * self.level:g}% {self.method} interval"
        )
        return Summary(title, pd.DataFrame(cells, [self.column]), {}, self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The response curve and the training outcomes, with the estimate and its interval."""
        from glassfit.models.linear.plots.response import plot_response

        return plot_response(self, ax)


def inverse_predict(
    model: GeneralisedModel,
    X: TableLike,
    y: VectorLike = None,
    column: str | int | None = None,
    probability: float = 0.5,
    at: Any = None,
    level: float = 0.95,
    **roles: Any,
) -> InversePrediction:
    """The value of `column` at which the probability of a success, or of `pos_label`, is `probability`.

    Parameters
    ----------
    model : LogisticRegression or GeneralizedLinearRegression
        Fitted to two classes or in the binomial family, with any link and without a penalty.
    X, y, **roles
        Its training rows, with such arguments of `fit` as `trials` and `sample_weight`. A formula may name y.
    column : column name or position
        One of the user's, however a formula transforms it.
    at : dict by column, or one row, optional
        Where to hold the other columns. Any that it omits is held at its training average.
    level : float, default 0.95
    """
    if column is None and isinstance(y, str):
        y, column = None, y
    model, position = _checked(model, column)
    real(0, 1, ends="()").check("probability", probability)
    schema, covariance = model.schema_.source, model._covariance()
    held, notes = _held_values(model, at, position)
    axis, rows = Axis(model, held, position), model._rows(_PURPOSE, GivenRows(X, y, roles))
    name, tested, fit = axis.name, axis.tested, model._unpenalised(_PURPOSE)
    if not np.ptp(axis.scores(axis.inner_grid)):
        raise ValueError(
            f"Column {name!r} has no effect of its own in this model, so no value of it will do."
        )
    score = float(model._family.score(probability)) * model._sign(_PURPOSE)
    method = "Wald" if not axis.has_scale else "Fieller" if covariance.is_robust else "profile"
    if method == "profile":
        estimate, error, lower, upper = _profile(axis, rows, score, level)
    else:
        estimate, error, lower, upper = (_fieller if axis.has_scale else _band)(
            axis, score, covariance, level
        )
        if fit.separating is not None and axis.has_scale:
            # Separated rows leave no residuals, and so robust errors that are too small.
            _, plain_error, *limits = _profile(axis, rows, score, level)
            error, lower, upper = max(error, plain_error), min(limits[0], lower), max(limits[1], upper)
    cautions = _warnings(schema, position, (estimate, lower, upper), tested)
    for caution in cautions:
        warn(caution)
    if fit.uses_firth:
        notes.append("The estimate and its interval use Firth's correction, as the model does.")
    if model.roles_.keys() & SCORE_ROLES:
        notes.append("Held at an exposure of 1 and an offset of 0.")
    shares = rows.response.per_trial().target
    coding, reach = schema.coding(position), tested[1] - tested[0]
    ends = np.clip([*tested, estimate, lower, upper], tested[0] - reach, tested[1] + reach)
    ends = ends[np.isfinite([*tested, estimate, lower, upper])]
    grid = np.linspace(ends.min() - reach / 30, ends.max() + reach / 30, _CURVE_POINTS)
    curve = _response(axis, grid := grid[axis.is_defined(grid)], covariance, level)
    outcomes = {
        "value": coding.decode(_counted_cells(model, X, position, roles)),
        "is_positive": shares == model._positive if isinstance(model, Classifier) else shares,
    }
    found = coding.decode(np.array([estimate, lower, upper])).tolist()
    return InversePrediction(
        found[0],
        found[1],
        found[2],
        error,
        name,
        float(probability),
        level,
        method,
        model._subject,
        pd.DataFrame({"value": coding.decode(grid)} | curve),
        pd.DataFrame(outcomes),
        notes + cautions,
    )


def _counted_cells(model: GeneralisedModel, X: TableLike, position: int, roles: dict[str, Any]) -> FloatArray:
    """In the rows of a weight above 0."""
    raw = read_table(X)
    if (
        weights := model._read_roles(raw, sample_weight=roles.get("sample_weight")).get("sample_weight")
    ) is not None:
        raw = raw.take_rows(np.flatnonzero(weights))
    return model._encode_source(raw).column(position)


def _checked(given: Any, column: str | int | None) -> tuple[GeneralisedModel, int]:
    """The model, and the position of the column among the user's."""
    model = require_own(given, _PURPOSE)
    if not (isinstance(model, GeneralisedModel) and model._family.takes_trials):
        raise TypeError(
            f"{_PURPOSE} needs a LogisticRegression, or a GeneralizedLinearRegression of the binomial "
            f"family, but got {type(model).__name__}."
        )
    model._sign(_PURPOSE)
    if column is None:
        raise TypeError(f"{_PURPOSE} needs column: the one whose value is sought.")
    model._testable(_PURPOSE)
    schema = model.schema_.source
    if isinstance(schema.coding(position := schema.position(column)), Levels | LeftOut):
        name = schema.name(position)
        raise ValueError(f"column must hold numbers or dates, but {name!r} holds labels. Put it in `at`.")
    return model, position


def _held_values(model: GeneralisedModel, at: Any, varied: int) -> tuple[FloatArray, list[str]]:
    """An encoded value for every column, and a note on them."""
    schema, given = model.schema_.source, _by_position(model.schema_.source, at, model.formula is not None)
    held, stated, averaged = schema.profile.mean.copy(), [], []
    for j, name in enumerate(schema.names):
        if j == varied or isinstance(schema.coding(j), LeftOut):
            continue
        if j in given:
            held[j] = schema.encode_column(pd.Series([given[j]]), j, UNKNOWN_LEVEL)[0]
            if np.isinf(held[j]) or (np.isnan(held[j]) and not model._accepts_missing):
                raise ValueError(
                    f"at gives {given[j]!r} for {name!r}. Give a value, or leave the column out."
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
        given: dict[Any, Any] = {} if at is None else dict(at.items())
        return {schema.position(name, "at"): value for name, value in given.items()}
    row = read_table([at] if np.ndim(at) == 1 else at)
    if row.n_rows != 1 or (row.names is None and row.n_columns != schema.n_columns):
        raise ValueError("at must be a dict by column, or one row of X.")
    names = row.names or schema.names
    wanted = [(j, name) for j, name in enumerate(names) if name in schema.names or not ignores_others]
    return {schema.position(name, "at"): row.series(j).iloc[0] for j, name in wanted}


class _Line(NamedTuple):
    """The terms at a point of an axis's scale, and their change in one `step` along it."""

    start: float
    step: float
    at: FloatArray
    direction: FloatArray
    offset: float

    @classmethod
    def of(cls, axis: Axis) -> "_Line":
        values = axis.inner_grid[[len(axis.inner_grid) // 2, -1]]
        terms, (start, end) = axis.terms(values), axis.on_scale(values).tolist()
        first, second = dense_cells(terms, range(terms.n_columns), "Two rows")
        return cls(start, end - start, first, second - first, float(axis.offsets(values)[0]))

    def terms(self, steps: FloatArray) -> _core.Table:
        return _core.Table.dense(len(steps), [self.at + np.outer(steps, self.direction)])

    def in_column(self, axis: Axis, found: Sequence[float]) -> _Found:
        """From an estimate, its error and its limits in steps."""
        estimate, *limits = (axis.from_scale(self.start + self.step * found[k]) for k in (0, 2, 3))
        if not np.isfinite(estimate):
            raise _never_reached(axis)
        stretch = 1.0 if axis.is_straight else _slope(axis, axis.on_scale, estimate)
        lower, upper = limits[::-1] if limits[0] > limits[1] else limits
        return estimate, found[1] * abs(self.step / stretch), lower, upper


def _profile(axis: Axis, rows: TrainingRows, score: float, level: float) -> _Found:
    """The limits are of the values at which a likelihood ratio accepts `score`."""
    model, line = axis.model, _Line.of(axis)
    fit, cov, problem = model._unpenalised(_PURPOSE), model._covariances[0], model._problem(_PURPOSE, rows)
    places = problem.view.places()
    crossing = {
        "at": line.at[places].tolist(),
        "direction": line.direction[places].tolist(),
        "score": score - line.offset,
    }
    estimate, error, *limits = _core.invert_generalised(
        problem.posed, crossing, fit.critical_root(level, cov), model._runner()
    )
    return line.in_column(axis, [estimate, error * float(np.sqrt(fit.scale(cov)[0])), *limits])


def _fieller(axis: Axis, score: float, covariance: Covariance, level: float) -> _Found:
    """The limits are of the values at which Wald's test accepts `score`."""
    runner, line = axis.model._runner(), _Line.of(axis)
    here, further = _core.linear_scores(line.terms(np.arange(2.0)), axis.model._coefficients(), runner)[0]
    slope = further - here
    estimate = (score - line.offset - here) / slope
    around = line.terms(estimate + np.array([-1.0, 0.0, 1.0]))
    before, variance, after = covariance.score_variances(around, runner)
    critical = critical_value(level, np.broadcast_to(covariance.score_df(around, runner), 3)[1])
    # In steps from the estimate, the squared gap in the score and its variance are both quadratic.
    square, linear = (slope / critical) ** 2 - (before + after) / 2 + variance, (after - before) / 2
    limits = np.array([-np.inf, np.inf])
    if square > 0:
        limits = (linear + np.array([-1, 1]) * np.sqrt(linear**2 + 4 * square * variance)) / (2 * square)
    return line.in_column(axis, [estimate, np.sqrt(variance) / abs(slope), *(estimate + limits)])


def _band(axis: Axis, score: float, covariance: Covariance, level: float) -> _Found:
    """Along a curve: the limits are the nearest values at which Wald's test rejects `score`."""

    def gaps(values: FloatArray) -> FloatArray:
        return axis.scores(values) - score

    found = roots(gaps, axis.inner_grid) or roots(gaps, axis.grid)
    if len(found) > 1:
        values = joined(axis.model.schema_.source.show(axis.position, value) for value in found)
        raise ValueError(f"That probability is reached more than once: where {axis.name!r} is {values}.")
    if not found:
        raise _never_reached(axis)
    [estimate], grid = found, np.union1d(axis.grid, found)
    ends = np.array(roots(lambda x: np.abs(gaps(x)) - _margins(axis, x, covariance, level), grid))
    variance = covariance.score_variances(axis.terms(np.array(found)), axis.model._runner())[0]
    error = float(np.sqrt(variance)) / abs(_slope(axis, gaps, estimate))
    return (
        estimate,
        error,
        ends[ends < estimate].max(initial=-np.inf),
        ends[ends > estimate].min(initial=np.inf),
    )


def _slope(axis: Axis, function: Callable[[FloatArray], FloatArray], value: float) -> float:
    step = 1e-6 * min(abs(value) or np.inf, np.ptp(axis.tested))
    return float(np.diff(function(value + np.array([-step, step])))[0] / (2 * step))


def _never_reached(axis: Axis) -> ValueError:
    return ValueError(f"No value of {axis.name!r} gives that probability in this model.")


def _margins(axis: Axis, values: FloatArray, covariance: Covariance, level: float) -> FloatArray:
    design, runner = axis.terms(values), axis.model._runner()
    critical = critical_value(level, covariance.score_df(design, runner))
    return np.asarray(critical * np.sqrt(covariance.score_variances(design, runner)))


def _response(axis: Axis, values: FloatArray, covariance: Covariance, level: float) -> dict[str, Any]:
    scores, margins = (
        axis.scores(values) * axis.model._sign(_PURPOSE),
        _margins(axis, values, covariance, level),
    )
    sides = {"probability": 0, "lower": -1, "upper": 1}
    return {name: axis.model._family.mean(scores + side * margins) for name, side in sides.items()}


def _warnings(
    schema: Schema, position: int, found: tuple[float, float, float], tested: tuple[float, float]
) -> list[str]:
    (estimate, lower, upper), name, cautions = found, schema.name(position), []
    if np.isinf(lower) != np.isinf(upper):
        cautions.append("The data set the interval a limit on one side only.")
    elif np.isinf(lower):
        cautions.append(
            f"The effect of {name!r} cannot be told from 0 at this level, so the interval has no limits."
        )
    elif np.isnan(lower + upper):
        cautions.append("The search for a limit of the interval did not converge.")
    if not tested[0] <= estimate <= tested[1]:
        low, high = (schema.show(position, end) for end in tested)
        cautions.append(f"The estimate is an extrapolation: {name!r} was only seen from {low} to {high}.")
    return cautions
