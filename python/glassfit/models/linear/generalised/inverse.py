"""The value of a column at which a probability is reached, such as the V50 of an armour test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
from glassfit.data.design import VALUE
from glassfit.data.schema import UNKNOWN_LEVEL, Schema, assemble
from glassfit.messages import joined, quoted, warn
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import real

_PURPOSE = "inverse_predict"
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False)
class InversePrediction(PrintsAsSummary):
    """In the column's own units; dates for a column of dates.

    Attributes
    ----------
    estimate, lower, upper
        The limits are from the profile of the likelihood, or Fieller's if the model has robust errors.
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
    y: VectorLike,
    column: str | int,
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
        Its training rows, with such arguments of `fit` as `trials` and `sample_weight`.
    at : dict by column, or one row, optional
        Where to hold the other columns. Any that it omits is held at its training average.
    level : float, default 0.95
    """
    model, position, term = _checked(model, column)
    real(0, 1, ends="()").check("probability", probability)
    schema, name, covariance = model.schema_, model.schema_.name(position), model._covariance()
    held, notes = _held_values(model, at, position)
    rows = model._rows(_PURPOSE, GivenRows(X, y, roles))
    score = float(model._family.score(probability)) * model._sign(_PURPOSE)
    fit = model._unpenalised(_PURPOSE)
    if not covariance.is_robust:
        estimate, error, lower, upper = _profile(model, rows, held, position, term, score, level)
    else:
        estimate, error, lower, upper = _fieller(model, held, position, score, covariance, level)
        if fit.separating is not None:
            # Separated rows leave no residuals, and so robust errors that are too small.
            _, plain_error, *limits = _profile(model, rows, held, position, term, score, level)
            error, lower, upper = max(error, plain_error), min(limits[0], lower), max(limits[1], upper)

    tested = schema.profile.min[position], schema.profile.max[position]
    cautions = _warnings(schema, position, (estimate, lower, upper), tested)
    for caution in cautions:
        warn(caution)
    if fit.uses_firth:
        notes.append("The estimate and its interval use Firth's correction, as the model does.")
    if rows.response.score_offsets is not None:
        notes.append("Held at an exposure of 1 and an offset of 0.")
    shares = rows.response.per_trial().target
    coding, reach = schema.coding(position), tested[1] - tested[0]
    ends = np.clip([*tested, estimate, lower, upper], tested[0] - reach, tested[1] + reach)
    ends = ends[np.isfinite([*tested, estimate, lower, upper])]
    grid = np.linspace(ends.min() - reach / 30, ends.max() + reach / 30, _CURVE_POINTS)
    curve = _response(model, _terms_along(model, held, position, grid), covariance, level)
    outcomes = {
        "value": coding.decode(rows.table.column(position)),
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
        "Fieller" if covariance.is_robust else "profile",
        model._subject,
        pd.DataFrame({"value": coding.decode(grid)} | curve),
        pd.DataFrame(outcomes),
        notes + cautions,
    )


def _checked(given: Any, column: str | int) -> tuple[GeneralisedModel, int, int]:
    """The model, and the positions of the column and of its term."""
    model = require_own(given, _PURPOSE)
    if not (isinstance(model, GeneralisedModel) and model._family.takes_trials):
        raise TypeError(
            f"{_PURPOSE} needs a LogisticRegression, or a GeneralizedLinearRegression of the binomial "
            f"family, but got {type(model).__name__}."
        )
    model._sign(_PURPOSE)
    position = model.schema_.position(column)
    name, terms = model.schema_.name(position), model.terms_
    found = np.flatnonzero((terms.owners == position) & (terms.levels == VALUE))
    if not len(found):
        raise ValueError(f"column must hold numbers or dates, but {name!r} holds labels. Put it in `at`.")
    if model._testable(_PURPOSE).estimates.aliased[found[0]] or model.coef_.ravel()[found[0]] == 0:
        raise ValueError(
            f"Column {name!r} has no effect of its own in this model, so no value of it will do."
        )
    return model, position, int(found[0])


def _held_values(model: GeneralisedModel, at: Any, varied: int) -> tuple[FloatArray, list[str]]:
    """An encoded value for every column, and a note on them."""
    schema, given = model.schema_, _by_position(model.schema_, at)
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


def _by_position(schema: Schema, at: Any) -> dict[int, Any]:
    if at is None or isinstance(at, Mapping | pd.Series):
        given: dict[Any, Any] = {} if at is None else dict(at.items())
        return {schema.position(name, "at"): value for name, value in given.items()}
    row = read_table([at] if np.ndim(at) == 1 else at)
    if row.n_rows != 1 or (row.names is None and row.n_columns != schema.n_columns):
        raise ValueError("at must be a dict by column, or one row of X.")
    names = row.names or schema.names
    return {schema.position(name, "at"): row.series(j).iloc[0] for j, name in enumerate(names)}


def _terms_along(model: GeneralisedModel, held: FloatArray, position: int, values: FloatArray) -> _core.Table:
    columns = [values if j == position else np.full(len(values), cell) for j, cell in enumerate(held)]
    return model._design(assemble(columns, model.schema_.codings, len(values)))


def _profile(
    model: GeneralisedModel,
    rows: TrainingRows,
    held: FloatArray,
    position: int,
    term: int,
    score: float,
    level: float,
) -> tuple[float, float, float, float]:
    """The estimate, its error, and the limits of the values at which a likelihood ratio accepts `score`."""
    fit, cov, problem = model._unpenalised(_PURPOSE), model._covariances[0], model._problem(_PURPOSE, rows)
    one_row, places = _terms_along(model, held, position, held[[position]]), problem.view.places().tolist()
    at_terms = [float(one_row.column(place)[0]) for place in places]
    crossing = {"at": at_terms, "term": places.index(term), "score": score}
    estimate, error, lower, upper = _core.invert_generalised(
        problem.posed, crossing, fit.critical_root(level, cov), model._runner()
    )
    return estimate, error * float(np.sqrt(fit.scale(cov)[0])), lower, upper


def _fieller(
    model: GeneralisedModel,
    held: FloatArray,
    position: int,
    score: float,
    covariance: Covariance,
    level: float,
) -> tuple[float, float, float, float]:
    """The estimate, its error, and the limits of the values at which Wald's test accepts `score`."""
    runner, step = model._runner(), float(model.schema_.profile.deviation[position])
    pair = _terms_along(model, held, position, held[position] + np.array([0, step]))
    here, further = _core.linear_scores(pair, model._coefficients(), runner)[0]
    slope = further - here
    estimate = held[position] + step * (score - here) / slope
    around = _terms_along(model, held, position, estimate + step * np.array([-1.0, 0.0, 1.0]))
    before, variance, after = covariance.score_variances(around, runner)
    critical = critical_value(level, np.broadcast_to(covariance.score_df(around, runner), 3)[1])
    # In steps from the estimate, the squared gap in the score and its variance are both quadratic.
    square, linear = (slope / critical) ** 2 - (before + after) / 2 + variance, (after - before) / 2
    error = step * np.sqrt(variance) / abs(slope)
    if not square > 0:
        return estimate, error, -np.inf, np.inf
    lower, upper = (linear + np.array([-1, 1]) * np.sqrt(linear**2 + 4 * square * variance)) / (2 * square)
    return estimate, error, estimate + step * lower, estimate + step * upper


def _response(
    model: GeneralisedModel, design: _core.Table, covariance: Covariance, level: float
) -> dict[str, Any]:
    runner = model._runner()
    scores = _core.linear_scores(design, model._coefficients(), runner)[0] * model._sign(_PURPOSE)
    critical = critical_value(level, covariance.score_df(design, runner))
    margins = critical * np.sqrt(covariance.score_variances(design, runner))
    sides = {"probability": 0, "lower": -1, "upper": 1}
    return {name: model._family.mean(scores + side * margins) for name, side in sides.items()}


def _warnings(
    schema: Schema, position: int, found: tuple[float, float, float], tested: tuple[float, float]
) -> list[str]:
    (estimate, lower, upper), name, cautions = found, schema.name(position), []
    if np.isinf(lower):
        cautions.append(
            f"The effect of {name!r} cannot be told from 0 at this level, so the interval has no limits."
        )
    elif np.isnan(lower + upper):
        cautions.append("The search for a limit of the interval did not converge.")
    if not tested[0] <= estimate <= tested[1]:
        low, high = (schema.show(position, end) for end in tested)
        cautions.append(f"The estimate is an extrapolation: {name!r} was only seen from {low} to {high}.")
    return cautions
