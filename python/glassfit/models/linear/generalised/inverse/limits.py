"""Where a response curve crosses a probability, with confidence limits: profile, Fieller's or Wald's."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.covariance import Covariance, critical_value
from glassfit.base.inference.rows import TrainingRows
from glassfit.data.sizes import dense_cells
from glassfit.messages import joined
from glassfit.models.linear.generalised.inverse.axis import Axis, roots

PURPOSE = "inverse_predict"
#: An estimate, its error, and its lower and upper limits.
Found: TypeAlias = tuple[float, float, float, float]


def crossing(axis: Axis, rows: TrainingRows, probability: float, level: float) -> tuple[str, Found]:
    """The name of the method that suits the model, and what it finds."""
    model, covariance = axis.model, axis.model._covariance()
    if not np.ptp(axis.scores(axis.inner_grid)):
        raise ValueError(
            f"Column {axis.name!r} has no effect of its own in this model, so no value of it will do."
        )
    score = float(model._family.score(probability)) * model._sign(PURPOSE)
    if not axis.has_scale:
        return "Wald", _band(axis, score, covariance, level)
    if not covariance.is_robust:
        return "profile", _profile(axis, rows, score, level)
    estimate, error, lower, upper = _fieller(axis, score, covariance, level)
    if model._unpenalised(PURPOSE).separating is not None:
        # Separated rows leave no residuals, and so robust errors that are too small.
        _, plain_error, *limits = _profile(axis, rows, score, level)
        error, lower, upper = max(error, plain_error), min(limits[0], lower), max(limits[1], upper)
    return "Fieller", (estimate, error, lower, upper)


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

    def in_column(self, axis: Axis, found: Sequence[float]) -> Found:
        """Converts an estimate, its error and its limits from steps to the column's units."""
        estimate, *limits = (axis.from_scale(self.start + self.step * found[k]) for k in (0, 2, 3))
        if not np.isfinite(estimate):
            raise _never_reached(axis)
        stretch = 1.0 if axis.is_straight else _slope(axis, axis.on_scale, estimate)
        lower, upper = limits[::-1] if limits[0] > limits[1] else limits
        return estimate, found[1] * abs(self.step / stretch), lower, upper


def _profile(axis: Axis, rows: TrainingRows, score: float, level: float) -> Found:
    """Profile limits: they bound the values at which a likelihood-ratio test accepts `score`."""
    model, line = axis.model, _Line.of(axis)
    fit, cov, problem = model._unpenalised(PURPOSE), model._covariances[0], model._problem(PURPOSE, rows)
    places = problem.view.places()
    point = {
        "at": line.at[places].tolist(),
        "direction": line.direction[places].tolist(),
        "score": score - line.offset,
    }
    estimate, error, *limits = _core.invert_generalised(
        problem.posed, point, fit.critical_root(level, cov), model._runner()
    )
    return line.in_column(axis, [estimate, error * float(np.sqrt(fit.scale(cov)[0])), *limits])


def _fieller(axis: Axis, score: float, covariance: Covariance, level: float) -> Found:
    """Fieller's limits: they bound the values at which a Wald test accepts `score`."""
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


def _band(axis: Axis, score: float, covariance: Covariance, level: float) -> Found:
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
    return covariance.score_margins(axis.terms(values), level, axis.model._runner())


def response_curve(axis: Axis, values: FloatArray, covariance: Covariance, level: float) -> dict[str, Any]:
    scores, margins = (
        axis.scores(values) * axis.model._sign(PURPOSE),
        _margins(axis, values, covariance, level),
    )
    sides = {"probability": 0, "lower": -1, "upper": 1}
    return {name: axis.model._family.mean(scores + side * margins) for name, side in sides.items()}
