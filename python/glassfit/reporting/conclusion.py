"""The first screen: the question, the answer, how sure it is, what it costs and when not to trust it."""

import numpy as np

from glassfit.base.registry import NULL, entry_of
from glassfit.messages import counted, joined
from glassfit.reporting import accuracy, cautions
from glassfit.reporting.drivers import describe
from glassfit.reporting.effects import Effects
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Entry, Figures, Points, Section
from glassfit.reporting.wording import quantile_of, share, short

_MOST_NAMED, _MOST_CLASSES_NAMED, _MOST_DRIVERS = 3, 6, 2
_DO_NOT_RELY = "Do not rely on this model."


def section(
    evidence: Evidence, effects: Effects, findings: Findings, price: str, found: list[str]
) -> Section:
    """`found` are the cautions that are particular to this model."""
    advice = [*_choice(evidence), _decision(evidence)]
    if findings.question and evidence.comparison is None:
        # The question is not about predicting cases, so only a rule that somebody chose is worth stating.
        rule = evidence.rule
        advice = [_decision(evidence)] if rule and (rule.costs is not None or rule.threshold != 0.5) else []
    # Advice against the model must come before any of its figures, and before how to use it.
    is_rejected = _DO_NOT_RELY in advice or (
        evidence.comparison is not None and evidence.comparison.recommended_name in (None, NULL)
    )
    said = [*advice, *findings.answers] if is_rejected else [*findings.answers, *advice]
    answer = [*filter(None, said)] or ["The data does not answer this."]
    drivers = [describe(curve).sentence for curve in effects.curves[:_MOST_DRIVERS]]
    limits = [*found[:2], cautions.ranges(evidence, effects)][:2]
    return Section(
        "Conclusion",
        [
            Entry("The question", [findings.question or _question(evidence, effects)]),
            Entry("The answer", [answer[0], " ".join(answer[1:]), Figures(findings.figures)]),
            Points(cautions.alarms(evidence), is_warning=True),
            Entry("How sure", _sureness(evidence, findings)),
            Entry("What it costs", [price]),
            Entry("What drives it", [Points(drivers)]),
            Entry("Take care", [Points(limits)]),
        ],
    )


def _question(evidence: Evidence, effects: Effects) -> str:
    target, classes, rule = evidence.scale.target, evidence.classes, evidence.rule
    names = list(dict.fromkeys([*effects.importances.index, *evidence.schema.names[: 2 * _MOST_NAMED]]))
    rest = evidence.schema.n_columns - _MOST_NAMED
    known = joined(names if rest <= 1 else [*names[:_MOST_NAMED], counted(rest, "other column")])
    if (quantile := quantile_of(evidence.model)) not in (None, 0.5):
        asked = f"what level will {target} stay within for {share(quantile or 0)} of such cases"
    elif rule is None:
        asked = (
            f"what is {evidence.scale.subjects[0]}"
            if evidence.scale.is_probability
            else f"what will {target} be"
        )
    elif len(classes) > _MOST_CLASSES_NAMED:
        asked = f"which of {len(classes):,} values will {target} have"
    else:
        asked = f"will {target} be {joined((f'“{classes[k]}”' for k in evidence.class_order), 'or')}"
    return f"Given a case's {known}, {asked}?"


def _choice(evidence: Evidence) -> list[str]:
    """Which model to use, and why."""
    if (board := evidence.comparison) is None:
        entry = entry_of(evidence.own)
        what = f"The model is {entry.description if entry else 'a ' + evidence.class_name}."
        if evidence.validation is None:
            return [what]
        if evidence.validation.shortfalls:
            return [_DO_NOT_RELY, what]
        return ["Use this model: it is clearly better than guessing.", what]
    chosen, tried = board.recommended_name, f"the {counted(len(board.validations), 'model')} that were tried"
    if chosen is None:
        return [
            f"None of {tried} is good enough.",
            f"This page describes the best of them, “{board.best_name}”.",
        ]
    if chosen == NULL:
        return [
            "Give every case the same answer.",
            f"Of {tried}, none that uses the columns is enough better.",
        ]
    if chosen in board.opaque:
        readable = board.best_readable_name
        instead = f" If a person has to check or defend each answer, use “{readable}” instead." * (
            readable != NULL
        )
        return [
            f"For the best predictions, use the “{chosen}” model.{instead}",
            f"This page describes “{chosen}”, which is {board.descriptions[chosen]}.",
        ]
    if chosen == board.best_name:
        reason = f"It is the best of {tried}."
    elif board.readable_only and chosen == board.best_readable_name:
        reason = f"Of {tried}, it is the best that a person can read."
    else:
        reason = f"Of {tried}, it is the easiest to read that is good enough."
    return [f"Use the “{chosen}” model, {board.descriptions[chosen]}.", reason]


def _decision(evidence: Evidence) -> str:
    """What to do with a case."""
    if evidence.rule and not hasattr(evidence.model, "predict_proba"):
        return ""
    if evidence.comparison and evidence.comparison.recommended_name == NULL:
        return _constant_answer(evidence)
    if (rule := evidence.rule) is None:
        tested = evidence.evaluation
        if (
            tested is None
            or tested.lives
            or tested.is_probability
            or quantile_of(evidence.model) not in (None, 0.5)
        ):
            return ""
        error = short(tested.error_of_nine_in_ten)
        return f"Allow for an error of {error} either way, which covered 9 cases in 10."
    classes = evidence.classes
    if rule.positive is None:
        if rule.costs is None:
            return "Give each case its likeliest class, which counts all mistakes as equally bad."
        actual, decided = np.unravel_index(rule.costs.argmax(), rule.costs.shape)
        return (
            "Give each case the class of least expected cost. The dearest mistake is to take "
            f"“{classes[actual]}” for “{classes[decided]}”, at {short(rule.costs.max())}."
        )
    said = (
        f"Flag a case as “{classes[rule.positive]}” when its chance of that is above {share(rule.threshold)}."
    )
    if rule.costs is None:
        return said + " This counts a miss and a false alarm as equally bad." * (rule.threshold == 0.5)
    miss, false_alarm = (
        rule.costs[rule.positive, 1 - rule.positive],
        rule.costs[1 - rule.positive, rule.positive],
    )
    return f"{said} That is cheapest when a miss costs {short(miss)} and a false alarm {short(false_alarm)}."


def _constant_answer(evidence: Evidence) -> str:
    if (tested := evidence.evaluation) is None or tested.lives or tested.response.score_offsets is not None:
        return ""
    average = np.average(tested.outputs, axis=0, weights=tested.weights)
    if evidence.rule is None:
        return f"That answer is {evidence.scale.value(float(average))}."
    return f"That answer is “{evidence.classes[evidence.rule.decide(average[None])[0]]}”."


def _sureness(evidence: Evidence, findings: Findings) -> list[Block]:
    if not evidence.has_columns and findings.grounds:
        return [" ".join(findings.grounds)]
    if (evaluation := evidence.evaluation) is None:
        return [" ".join([*findings.grounds, "It has not been tested here on rows that it has not seen."])]
    figures = {} if findings.figures else accuracy.headline(evidence, evaluation)
    return [Figures(figures), " ".join([*findings.grounds, accuracy.verdict(evidence, evaluation)])]
