"""The intervals that the calculator shows: the model's own, and those from its errors on unseen rows."""

import numpy as np

from glassfit.analysis.export.javascript.answers import Answer
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, array
from glassfit.analysis.export.javascript.intervals import Interval
from glassfit.base.lifetimes import DISTRIBUTIONS
from glassfit.base.protocol import decisions_of, is_of_lifetimes
from glassfit.metrics.intervals import effective_size, wilson_interval
from glassfit.reporting.disclosure import bin_numbers
from glassfit.reporting.evaluation import Evaluation
from glassfit.results.text import percent, significant

_HELD_OUT_LEVEL = 0.9
#: With fewer rows, a limit at that level would be the largest error or beyond it.
_FEWEST_ROWS = 40
_ROWS_A_BIN, _MOST_BINS = 50, 10


def ranges(answer: Answer, own: Interval | None, evaluation: Evaluation | None) -> list[str]:
    """Arrays of a label, a lower limit and an upper limit."""
    model, found = answer.members[0].inner, []
    if own is not None:
        about = "a new outcome" if own.kind == "prediction" else "this estimate"
        found.append(_labelled(f"{own.level:.0%} interval for {about}", own.limits))
    if own is not None and (own.kind == "prediction" or answer.choice or "trials" in model.roles_):
        return found
    if is_of_lifetimes(model):
        return found or _of_weibull_lives(answer)
    if evaluation is None or len(evaluation) < _FEWEST_ROWS:
        return found
    return [*found, (_of_classes if answer.choice else _of_numbers)(answer, evaluation)]


def _labelled(label: str, limits: str) -> str:
    return f"[{JAVASCRIPT.data(label)}, ...{limits}]"


def _of_weibull_lives(answer: Answer) -> list[str]:
    """Censored rows have no errors, but the loss has a distribution."""
    if (shape := getattr(answer.members[0].inner, "_weibull_shape", None)) is None:
        return []
    law = DISTRIBUTIONS["weibull"]
    ratios = np.exp((law.standard.quantile(np.array([0.05, 0.95])) - law.median) / shape)
    label = "90% of such units fail within this range, if the fitted Weibull distribution is exact"
    return [_labelled(label, f"{JAVASCRIPT.numbers(ratios)}.map(ratio => ratio * {answer.outputs[0]})")]


def _of_numbers(answer: Answer, evaluation: Evaluation) -> str:
    """Quantiles of the errors, as multiples of that power of the prediction which they follow best."""
    predicted, actual, weights = evaluation.outputs, evaluation.response.target, evaluation.weights
    errors, estimate = actual - predicted, answer.outputs[0]

    def spread(power: float) -> float:
        """It falls as the likelihood of Laplace errors of this scale rises."""
        typical = np.exp(power * np.average(np.log(predicted), weights=weights))
        return float(np.average(np.abs(errors) / predicted**power, weights=weights) * typical)

    power = min((0, 0.5, 1), key=spread) if predicted.min() > 0 else 0
    tail = (1 - _HELD_OUT_LEVEL) / 2 - 1 / (len(errors) + 1)
    ends = np.quantile(errors / predicted**power, [tail, 1 - tail], weights=weights, method="inverted_cdf")
    low, high = 0 if actual.min() >= 0 else -np.inf, np.inf if evaluation.data.response.trials is None else 1
    bounds = f"{JAVASCRIPT.literal(low)}, {JAVASCRIPT.literal(high)}"
    limit = f"CLIP({estimate} + error * ABS({estimate}) ** {power}, {bounds})"
    # Unrounded, each would be the error of one row.
    limits = f"{JAVASCRIPT.numbers(significant(ends, 3))}.map(error => {limit})"
    return _labelled(f"{_HELD_OUT_LEVEL:.0%} range for a new outcome, from the errors on unseen rows", limits)


def _of_classes(answer: Answer, evaluation: Evaluation) -> str:
    """How often the class came true among the unseen rows that were given a similar probability of it."""
    outputs, response = evaluation.outputs, evaluation.response
    if answer.positive is None:
        followed = decisions_of(evaluation.model, outputs, response.classes)
        chance = f"{array(answer.outputs)}[{answer.choice}]"
    else:
        followed, chance = np.full(len(outputs), answer.positive), answer.outputs[answer.positive]
    chances, came_true = outputs[np.arange(len(outputs)), followed], response.target == followed
    bins, branches = bin_numbers(chances, min(max(len(outputs) // _ROWS_A_BIN, 1), _MOST_BINS)), []
    for k in range(bins.max() + 1):
        rows = bins == k
        weights, above = evaluation.weights[rows], chances[bins > k]
        size = effective_size(weights, are_frequencies=response.has_frequency_weights)
        limits = wilson_interval(float(np.average(came_true[rows], weights=weights)), size, 0.95)
        given = " to ".join(dict.fromkeys(map(percent, (chances[rows].min(), chances[rows].max()))))
        label = f"How often chances of {given} came true on unseen rows (95% interval)"
        end = (chances[rows].max() + above.min()) / 2 if len(above) else np.inf
        branches.append(
            (f"{chance} < {JAVASCRIPT.literal(end)}", _labelled(label, JAVASCRIPT.numbers(limits)))
        )
    return JAVASCRIPT.case(branches[:-1], branches[-1][1])
