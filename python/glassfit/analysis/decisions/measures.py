"""What an audit measures in each group, and what it says of the differences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.messages import joined
from glassfit.metrics.group_means import GroupedRows, GroupMeans
from glassfit.results.text import number, percent

#: Errors this small beside the target are rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Measure:
    #: As it reads in a sentence after "the".
    title: str
    estimates: FloatArray
    _interval: Callable[[float], FloatArray] | None
    is_share: bool
    #: Whether groups are compared with each other, or with 0; None for a measure that only describes them.
    test: str | None = "groups"

    def interval(self, level: float) -> FloatArray:
        """The lower and the upper limits; no rows for a measure without an interval."""
        return np.empty((0, len(self.estimates))) if self._interval is None else self._interval(level)

    def show(self, value: float) -> str:
        if np.isnan(value):
            return ""
        if not self.is_share:
            return number(value, 3)
        return f"{100 * value:+.1f}" if self.test == "zero" else percent(value)


def _share(title: str, means: GroupMeans, test: str | None = "groups") -> Measure:
    return Measure(title, means.mean, means.share_interval, True, test)


def _calibration(
    rows: GroupedRows, happened: FloatArray, predicted: FloatArray, observed: GroupMeans, title: str
) -> Measure:
    """The observed share's interval, narrowed by the part of its variance that the predictions explain.

    One unexplained case is added to both variances, since a group with few events shows neither.
    """
    errors = rows.mean(predicted - happened)
    one_case = 1 / observed.size**2
    ratio = (errors.variance + one_case) / (observed.variance + one_case)

    def interval(level: float) -> FloatArray:
        return np.asarray(errors.mean + observed.mean - observed.share_interval(level, ratio)[::-1])

    return Measure(title, errors.mean, interval, True, "zero")


def of_one_class(
    rows: GroupedRows, happened: FloatArray, flagged: FloatArray, predicted: FloatArray | None, subject: str
) -> dict[str, Measure]:
    """`predicted` is None for a model without probabilities."""
    observed = rows.mean(happened)
    measures = {"observed": _share(f"actual share of {subject}", observed, None)}
    if predicted is not None:
        means = rows.mean(predicted)
        measures["predicted"] = Measure(
            f"mean probability of {subject}",
            means.mean,
            lambda level: means.interval(level).clip(0, 1),
            True,
            None,
        )
        measures["calibration"] = _calibration(
            rows, happened, predicted, observed, f"probability of {subject}"
        )
    return measures | {
        "flagged": _share(f"share flagged as {subject}", rows.mean(flagged)),
        "error": _share("error rate", rows.mean(np.abs(flagged - happened))),
        "fnr": _share(f"share of {subject} that is missed", rows.mean(1 - flagged, happened)),
        "fpr": _share(
            f"share of the others that is wrongly flagged as {subject}", rows.mean(flagged, 1 - happened)
        ),
    }


def of_all_classes(
    rows: GroupedRows, actual: IntArray, decided: IntArray, by_class: dict[str, dict[str, Measure]]
) -> dict[str, Measure]:
    measures = {"error": _share("error rate", rows.mean((actual != decided).astype(np.float64)))}
    for name in ("flagged", "fnr", "calibration"):
        measures |= {f"{name}[{label}]": own[name] for label, own in by_class.items() if name in own}
    return measures


def of_numbers(
    rows: GroupedRows, actual: FloatArray, predicted: FloatArray, name: str, quantile: float | None
) -> dict[str, Measure]:
    """A model of a `quantile` is calibrated if that share of the rows lies at or below its predictions."""
    noise = _ROUNDING * np.abs(actual).max()
    errors = np.where(np.abs(predicted - actual) > noise, predicted - actual, 0)
    observed, expected, bias, absolute, squared = map(
        rows.mean, (actual, predicted, errors, np.abs(errors), errors**2)
    )
    calibration = Measure(
        f"prediction of {name}",
        np.where(np.abs(bias.mean) > noise, bias.mean, 0),
        bias.interval,
        False,
        "zero",
    )
    if quantile is not None:
        below = rows.mean((errors >= 0).astype(np.float64))
        title = f"share of {name} at or below its predicted quantile"
        calibration = Measure(
            title, below.mean - quantile, lambda level: below.share_interval(level) - quantile, True, "zero"
        )
    return {
        "observed": Measure(f"mean of {name}", observed.mean, observed.interval, False, None),
        "predicted": Measure(f"mean prediction of {name}", expected.mean, expected.interval, False, None),
        "calibration": calibration,
        "mae": Measure("mean absolute error", absolute.mean, absolute.size_interval, False),
        # No interval for a mean of squares holds its level when the errors have long tails.
        "rmse": Measure("root mean squared error", np.sqrt(squared.mean), None, False, None),
    }


def findings(measures: dict[str, Measure], names: list[str], level: float) -> list[str]:
    """The differences that are clear, with Bonferroni's allowance for all the measures and groups."""
    tested, said, unclear = [each for each in measures.values() if each.test], [], []
    alpha = (1 - level) / len(tested)
    for measure in tested:
        if measure.test == "zero":
            said += _biases(measure, names, alpha / len(names))
        elif len(names) > 1 and (gap := _gap(measure, names, alpha / (len(names) * (len(names) - 1) / 2))):
            said.append(gap)
        elif len(names) > 1:
            unclear.append(f"the {measure.title}")
    if unclear:
        are_all = len(unclear) == sum(each.test == "groups" for each in tested)
        which = "any of these measures" if are_all else "the other measures"
        which = unclear[0] if len(unclear) == 1 else which
        said.append(f"No two groups differ by more than chance explains in {which}.")
    calibrations = [each for each in tested if each.test == "zero"]
    if calibrations and not any(_biases(each, names, alpha / len(names)) for each in calibrations):
        said.append("No group's predictions are clearly too high or too low on average.")
    return said


def _biases(measure: Measure, names: list[str], alpha: float) -> list[str]:
    (lower, upper), said = measure.interval(1 - alpha), []
    factor, digits, unit = (100, 2, " percentage points") if measure.is_share else (1, 3, "")
    sizes = factor * np.abs(measure.estimates)
    for word, is_clear in (("high", lower > 0), ("low", upper < 0)):
        amounts = [
            f"by {number(sizes[k], digits)}{unit} for {names[k]}"
            for k in sorted(np.flatnonzero(is_clear).tolist(), key=lambda k: -sizes[k])
        ]
        said += [f"The {measure.title} is too {word} on average, {joined(amounts)}."] if amounts else []
    return said


def _gap(measure: Measure, names: list[str], alpha: float) -> str | None:
    """Of the two groups whose limits lie furthest apart, by Newcombe's (1998) interval for a difference."""
    values, (lower, upper) = measure.estimates, measure.interval(1 - alpha)
    high, low = np.nan_to_num(lower, nan=-np.inf).argmax(), np.nan_to_num(upper, nan=np.inf).argmin()
    if not values[high] - values[low] > np.hypot(values[high] - lower[high], upper[low] - values[low]):
        return None
    return (
        f"The {measure.title} differs between groups by more than chance: it is {measure.show(values[high])} "
        f"for {names[high]}, and {measure.show(values[low])} for {names[low]}."
    )
