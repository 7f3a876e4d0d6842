"""The other models that were tried, and what choosing this one costs, in the target's own units."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from glassfit.analysis.validation.cross_validation import cross_validate
from glassfit.base.protocol import roles_of
from glassfit.base.registry import NULL, entries, entry_of
from glassfit.data.roles import FAMILY_ROLES
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence, held_out
from glassfit.reporting.page import Figure, Note, Section, Table
from glassfit.reporting.wording import Scale, beside, quantile_of, share, short

#: A model that comes without a comparison is set against boosting, on a table within these limits.
_FEWEST_ROWS, _MOST_CELLS = 500, 250_000
_YARDSTICK = "boosting"


@dataclass(frozen=True, eq=False)
class Rivals:
    #: By name, on the same held-out rows.
    evaluations: dict[str, Evaluation]
    chosen: str
    #: The best opaque model if `chosen` is readable, and otherwise the best readable one.
    other: str | None
    is_readable: bool


def rivals_of(evidence: Evidence) -> Rivals | None:
    if (board := evidence.comparison) is None:
        return _against_boosting(evidence)
    data, chosen = board._data, board.recommended_name or board.best_name
    whole = Evaluation(evidence.model, data, np.zeros(0), np.arange(len(data)), evidence.rule)
    evaluations = {name: held_out(whole, validation) for name, validation in board.validations.items()}
    is_readable = chosen not in board.opaque
    other = board.best_opaque_name if is_readable else board.best_readable_name
    return Rivals(evaluations, chosen, None if other == NULL else other, is_readable)


def _against_boosting(evidence: Evidence) -> Rivals | None:
    data, validation, entry = evidence.fitted_to, evidence.validation, entry_of(evidence.own)
    if data is None or validation is None or evidence.evaluation is None or entry is None or entry.is_opaque:
        return None
    is_plain = FAMILY_ROLES.keys().isdisjoint(roles_of(evidence.model)) and not evidence.evaluation.lives
    is_sized = _FEWEST_ROWS <= len(data) <= _MOST_CELLS // data.X.shape[1]
    if not (is_plain and is_sized) or quantile_of(evidence.model) or data.fold_maker.counts is not None:
        return None
    if evidence.own is None or evidence.own._formula_offset(data.X) is not None:
        return None
    n_jobs = getattr(evidence.own, "n_jobs", None)
    boosting = entries("compare")[_YARDSTICK].build(classify=evidence.rule is not None, n_jobs=n_jobs)
    roles = {"time": False} | data.response.roles
    with suppress(ValueError):
        theirs = cross_validate(boosting, data.X, data.response.y, validation.splits, **roles)
        other = replace(evidence.evaluation, outputs=theirs.outputs[evidence.evaluation.positions])
        return Rivals({"": evidence.evaluation, _YARDSTICK: other}, "", _YARDSTICK, is_readable=True)
    return None


def price(evidence: Evidence, rivals: Rivals | None) -> str:
    """Of readability."""
    if rivals is None or rivals.chosen == NULL:
        return ""
    if rivals.other is None:
        if rivals.is_readable:
            return "No opaque model was tried, so it is not known whether one would predict better."
        return "Nobody can read this model as a whole, and no readable model did better than guessing."
    own, other = rivals.evaluations[rivals.chosen], rivals.evaluations[rivals.other]
    readable, opaque = (own, other) if rivals.is_readable else (other, own)
    where = "" if evidence.validation else "In the comparison, "
    if rivals.is_readable:
        rival = "the best opaque model" if evidence.comparison else "an opaque model fitted for comparison"
        said = f"{where}this model {_result(own)}, and {rival} (“{rivals.other}”) {_result(other)}."
        return f"{said[0].upper()}{said[1:]} {_gap(readable, opaque, 'Being able to read it')}"
    assert evidence.comparison is not None
    return (
        f"The best readable model is “{rivals.other}”, {evidence.comparison.descriptions[rivals.other]}. "
        f"{where}{'it' if where else 'It'} {_result(other)}, where “{rivals.chosen}” {_result(own)}. "
        f"{_gap(readable, opaque, 'Choosing it')}"
    )


def _measure(evaluation: Evaluation) -> tuple[str, str]:
    """Its name, and its value."""
    if evaluation.lives:
        return "Pairs ranked rightly", share(evaluation.lifetime_score())
    loss = float(np.average(evaluation.losses, weights=evaluation.weights))
    if evaluation.rule is not None and evaluation.costs is None:
        return "Classified rightly", f"{1 - loss:.1%}"
    return "Average error" if evaluation.rule is None else "Average cost", short(loss)


def _result(evaluation: Evaluation) -> str:
    name, value = _measure(evaluation)
    return {
        "Pairs ranked rightly": f"ranks {value} of pairs rightly",
        "Classified rightly": f"gets {value} right",
        "Average error": f"is off by {value} on average",
        "Average cost": f"costs {value} a case",
    }[name]


def _gap(readable: Evaluation, opaque: Evaluation, choice: str) -> str:
    if readable.lives:
        return ""
    gap = readable.difference(readable.losses - opaque.losses)
    if gap.value <= 0:
        return f"{choice} costs nothing on this measure."
    is_rate = readable.rule is not None and readable.costs is None

    def write(value: float) -> str:
        return Scale("", [], True, False).size(value, gap.value) if is_rate else beside(value, gap.value)

    unit = (
        "more mistakes in 100 cases"
        if is_rate
        else "more a case"
        if readable.rule
        else "more in average error"
    )
    chance = ", which could be chance" * gap.may_be_zero
    return f"{choice} costs {write(gap.value)} {unit}{gap.interval(write)}{chance}."


def section(evidence: Evidence, rivals: Rivals | None) -> Section:
    result = Section("The models that were tried")
    if (board := evidence.comparison) is None or rivals is None:
        return result
    rows: list[list[str | Figure]] = []
    for name, size in board.table["size"].items():
        if (evaluation := rivals.evaluations.get(str(name))) is None:
            cells = [Figure("did not finish"), Figure("")]
        else:
            parts = "too many" if name in board.opaque else "" if np.isnan(size) else f"{size:,.0f}"
            cells = [Figure(_measure(evaluation)[1]), Figure(parts)]
        title = "no model" if name == NULL else str(name)
        rows.append(
            [title + " (chosen)" * (name == board.recommended_name), board.descriptions[str(name)], *cells]
        )
    own = rivals.evaluations[rivals.chosen]
    headings = ["Model", "What it is", _measure(own)[0], "Parts to read"]
    result.blocks += [
        "All were tested on the same unseen rows. They are listed from the easiest to read to the hardest.",
        Table(headings, rows, board.table.index.get_loc(rivals.chosen)),  # type: ignore[arg-type]
    ]
    if own.costs is None:
        result.blocks.append(
            Note(
                "The choice rests on a finer measure than this one, so a model may score a little better "
                "here than the chosen one. That measure is under “Technical details”."
            )
        )
    return result
