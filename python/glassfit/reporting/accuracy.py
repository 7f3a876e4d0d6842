"""How often the model is right, or how far off it is: overall, by class and at other thresholds."""

import numpy as np

from glassfit.messages import counted
from glassfit.reporting.disclosure import FEWEST_SHOWN
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Block, Figure, Figures, Heading, Note, Pictures, Section, Table
from glassfit.reporting.plots import binned_outcomes, survival_by_predicted_life
from glassfit.reporting.wording import Estimate, quantile_of, share, short
from glassfit.results.plots.svg import picture
from glassfit.results.text import number

_MOST_CLASSES = 30
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_FEWEST_FOR_THRESHOLDS = 100


def headline(evidence: Evidence, evaluation: Evaluation) -> dict[str, Figure]:
    if evaluation.lives:
        concordance = evaluation.lifetime_score()
        return (
            {} if np.isnan(concordance) else {"of pairs of units ranked rightly": Figure(share(concordance))}
        )
    if (rule := evaluation.rule) is None:
        return _headline_of_numbers(evaluation)
    right, figures = evaluation.share(1 - evaluation.errors), {}
    if rule.costs is not None:
        figures["average cost of a case"] = evaluation.mean(evaluation.losses).headline(short)
    figures["of all cases classified rightly"] = right.headline(share)
    if rule.positive is not None:
        name, is_positive = evidence.classes[rule.positive], evaluation.actual == rule.positive
        rates = {
            f"of the “{name}” cases caught": is_positive,
            "of the other cases wrongly flagged": ~is_positive,
        }
        flagged = evaluation.decided == rule.positive
        return figures | {
            text: evaluation.share(flagged, among).headline(share)
            for text, among in rates.items()
            if among.any()
        }
    k, caught = weakest_class(evaluation)
    return figures | {
        f"of the “{evidence.classes[k]}” cases caught, the fewest of any class": caught.headline(share)
    }


def _headline_of_numbers(evaluation: Evaluation) -> dict[str, Figure]:
    name = evaluation.response.name
    if (quantile := quantile_of(evaluation.model)) is not None:
        below = evaluation.share(evaluation.response.target <= evaluation.outputs)
        return {
            f"of actual values were at or below the estimate; the aim is {share(quantile)}": below.headline(
                share
            )
        }
    figures = {
        f"average error in {name}": evaluation.mean(evaluation.errors).headline(short),
        "or less was the error in 9 cases of 10": Figure(short(evaluation.error_of_nine_in_ten)),
    }
    # With an exposure, the size of the rows alone would explain most of it.
    explained = (
        getattr(evaluation.measures, "r2", np.nan) if evaluation.response.score_offsets is None else np.nan
    )
    return figures | ({} if np.isnan(explained) else {"of the variation explained": Figure(share(explained))})


def weakest_class(evaluation: Evaluation) -> tuple[int, Estimate]:
    """Of those with enough rows to tell, the class that is caught least often, and how often."""
    actual = evaluation.actual
    sizes, totals = np.bincount(actual, evaluation.counts), np.bincount(actual, evaluation.weights)
    missed = np.bincount(actual, evaluation.weights * evaluation.errors) / np.where(totals, totals, 1)
    k = int(np.where(sizes >= min(FEWEST_SHOWN, sizes.max()), missed, -1).argmax())
    return k, evaluation.share(1 - evaluation.errors, actual == k)


def verdict(evidence: Evidence, evaluation: Evaluation) -> str:
    """The model beside an answer that uses no column."""
    rows = evaluation.rows
    if evaluation.lives:
        if np.isnan(concordance := evaluation.lifetime_score()):
            return f"On {rows}, too few units failed to tell whether it ranks their lives rightly."
        return (
            f"On {rows}, it said rightly which of two units would fail first in {share(concordance)} of "
            "the pairs where that is known. Guessing would get 50%."
        )
    loss = float(np.average(evaluation.losses, weights=evaluation.weights))
    if (quantile := quantile_of(evaluation.model)) not in (None, 0.5):
        below = np.average(evaluation.response.target <= evaluation.outputs, weights=evaluation.weights)
        return (
            f"Its estimate is a level that {share(quantile or 0)} of cases should not exceed, and not an "
            f"average. On {rows}, {share(float(below))} stayed within it."
        )
    if evaluation.rule is None:
        guess = "their mean" if evaluation.response.exposure is None else "the overall rate"
        return (
            f"On {rows}, its estimates of {evaluation.response.name} were off by {number(loss, 3)} on "
            f"average. Always guessing {guess} would be off by {number(evaluation.error_of_guessing, 3)}."
        )
    shares, right = evaluation.class_shares, 1 - np.average(evaluation.errors, weights=evaluation.weights)
    opening = f"On {rows}, it classified {share(float(right))} rightly"
    if np.count_nonzero(shares) == 1:
        return f"{opening}. They are all of one class, so this says nothing of how it classifies any other."
    if evaluation.costs is None:
        commonest = evidence.classes[shares.argmax()]
        return f"{opening}. Always answering “{commonest}” would get {share(shares.max())}."
    constant = shares @ evaluation.costs
    return (
        f"{opening}, at an average cost of {short(loss)} a case. Always answering "
        f"“{evidence.classes[constant.argmin()]}” would cost {short(constant.min())}."
    )


def section(evidence: Evidence, *, has_headline: bool) -> Section:
    """`has_headline` is for a page whose conclusion has other figures in their place."""
    result = Section("How well it predicts")
    if (evaluation := evidence.evaluation) is None or not evidence.has_columns:
        return result
    result.blocks.append(f"These results are for {evaluation.rows}. {evaluation.method}")
    has_headline |= quantile_of(evidence.model) is not None
    result.blocks.append(Figures(headline(evidence, evaluation) if has_headline else {}))
    if evaluation.rule is not None:
        result.blocks += _by_class(evidence, evaluation) + _by_threshold(evidence, evaluation)
    if len(evaluation) >= FEWEST_SHOWN and hasattr(
        evidence.model, "predict_proba" if evaluation.rule else "predict"
    ):
        result.blocks += _against_outcomes(evidence, evaluation)
    return result


def _by_class(evidence: Evidence, evaluation: Evaluation) -> list[Block]:
    actual, decided, classes = evaluation.actual, evaluation.decided, evidence.classes
    sizes = np.bincount(actual, evaluation.counts, len(classes))
    largest = set(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES].tolist())
    rows: list[list[str | Figure]] = []
    for k in (k for k in evidence.class_order if k in largest and sizes[k]):
        row: list[str | Figure] = [str(classes[k]), Figure(f"{sizes[k]:,.0f}")]
        row.append(evaluation.share(decided == k, actual == k).cell(share))
        row.append(
            evaluation.share(actual == k, decided == k).cell(share) if k in decided else Figure("never given")
        )
        mistakes = np.bincount(decided, evaluation.weights * (actual == k) * evaluation.errors)
        rows.append(
            [*row, str(classes[mistakes.argmax()]) if mistakes.any() else ""][: 4 + (len(classes) > 2)]
        )
    headings = [
        evidence.scale.target,
        "Cases",
        "Caught",
        "Right when it gives this answer",
        "Most often taken for",
    ]
    left_out = f" Only the {_MOST_CLASSES} largest classes are listed." * bool(
        np.count_nonzero(sizes) > _MOST_CLASSES
    )
    return [
        Heading("By class"),
        Table(headings[: 4 + (len(classes) > 2)], rows),
        Note(
            "“Caught” is the share of a class that the model named. Small figures are 95% "
            f"intervals.{left_out}"
        ),
    ]


def _by_threshold(evidence: Evidence, evaluation: Evaluation) -> list[Block]:
    rule, weights = evaluation.rule, evaluation.weights
    if rule is None or rule.positive is None or len(evaluation) < _FEWEST_FOR_THRESHOLDS:
        return []
    chances, is_positive = evaluation.outputs[:, rule.positive], evaluation.actual == rule.positive
    if is_positive.all() or not is_positive.any() or np.isin(chances, (0, 1)).all():
        return []
    # For a rare class the usual thresholds would all flag nothing.
    near = [float(f"{factor * evaluation.class_shares[rule.positive]:.1g}") for factor in (0.5, 1, 2)]
    others = {*_THRESHOLDS, *(each for each in near if each < _THRESHOLDS[0])}
    thresholds = sorted({rule.threshold, *(each for each in others if share(each) != share(rule.threshold))})
    rows: list[list[str | Figure]] = []
    for threshold in thresholds:
        flagged = chances > threshold
        rates = (np.average(flagged, weights=weights * among) for among in (True, is_positive, ~is_positive))
        row: list[str | Figure] = [share(threshold) + " (in use)" * (threshold == rule.threshold)]
        row += [Figure(share(float(rate))) for rate in rates]
        if rule.costs is not None:
            paid = rule.costs[evaluation.actual, (flagged == bool(rule.positive)).astype(np.intp)]
            row.append(Figure(short(float(np.average(paid, weights=weights)))))
        rows.append(row)
    name = evidence.classes[rule.positive]
    headings = [
        "Flag above",
        "Cases flagged",
        f"“{name}” cases caught",
        "Others wrongly flagged",
        "Average cost",
    ]
    return [
        Heading("With another threshold"),
        f"A lower threshold catches more of the “{name}” cases, and raises more false alarms.",
        Table(headings[: len(rows[0])], rows, thresholds.index(rule.threshold)),
    ]


def _against_outcomes(evidence: Evidence, evaluation: Evaluation) -> list[Block]:
    if evaluation.lives:
        caption = (
            "Units are grouped by their predicted life. The further apart the lines, the better the model."
        )
        drawn = picture(lambda ax: survival_by_predicted_life(evaluation, ax), caption)
    elif quantile_of(evidence.model) not in (None, 0.5):
        return []
    elif evidence.shows_rows and evaluation.rule is None:
        caption = (
            f"Each dot is one of {counted(min(len(evaluation), 1000), 'row')}. Exact predictions "
            "lie on the line."
        )
        drawn = picture(lambda ax: evaluation.measures.plot(ax, kind="actual"), caption)
    else:
        caption = (
            "Each dot is a group of cases with like predictions. Dots on the line were right on average."
        )
        caption += "" if evaluation.is_probability else " A bar covers about two thirds of the group's cases."
        drawn = picture(lambda ax: binned_outcomes(evaluation, ax), caption)
    return [Heading("Predictions against what happened"), Pictures([drawn])]
