"""Which model to recommend, and why, in words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from glassfit.analysis.validation.folds import Score, first_best, rounding_error
from glassfit.base.registry import NULL
from glassfit.messages import quoted
from glassfit.results.text import number
from glassfit.rules import FLAG, NONE, real


@dataclass(frozen=True)
class Standard:
    """What a model must be to be recommended. The fields are arguments of `compare`."""

    tolerance: float | None = None
    require: float | None = None
    readable_only: bool = False

    def __post_init__(self) -> None:
        (NONE | real(0)).check("tolerance", self.tolerance)
        (NONE | real()).check("require", self.require)
        FLAG.check("readable_only", self.readable_only)


@dataclass(frozen=True)
class Verdict:
    best: str
    best_readable: str
    best_opaque: str | None
    recommended: str | None
    reason: str


def decide(
    scores: dict[str, Score],
    scoring: str,
    standard: Standard,
    unscored: Sequence[str] = (),
    opaque: Collection[str] = (),
) -> Verdict:
    """`scores` runs from the easiest model to read to the hardest."""
    readable = {name: score for name, score in scores.items() if name not in opaque}
    hidden = {name: score for name, score in scores.items() if name in opaque}
    best_readable, best_opaque = _best(readable), _best(hidden) if hidden else None
    if standard.readable_only:
        chosen, said = _choose(readable, scoring, standard, "readable ")
        said += [_against_opaque(scores, chosen or best_readable, best_opaque)] if best_opaque else []
    else:
        chosen, said = _choose(scores, scoring, standard, "")
    if unscored:
        said.append(f"There is no score for {quoted(unscored)}, which might do better.")
    elif chosen == NULL and not standard.readable_only:
        said.append("On this evidence the columns add nothing that is needed.")
    return Verdict(_best(scores), best_readable, best_opaque, chosen, " ".join(said))


def _best(scores: dict[str, Score]) -> str:
    return list(scores)[first_best(score.value for score in scores.values())]


def _choose(
    scores: dict[str, Score], scoring: str, standard: Standard, kind: str
) -> tuple[str | None, list[str]]:
    """`kind` is the adjective of the models in `scores`, with a space, or empty if they are all there are."""
    means, best = {name: score.value for name, score in scores.items()}, _best(scores)
    tolerance, require = standard.tolerance, standard.require

    def reaches(name: str, value: float) -> bool:
        return means[name] >= value - rounding_error(value)

    def is_enough(name: str) -> bool:
        if require is not None:
            return means[name] >= require
        # A few wild predictions inflate a model's standard error, which must not earn it more leeway.
        errors = [np.nan_to_num((scores[best] - scores[each]).std_error) for each in (name, NULL)]
        allowed = min(errors) if tolerance is None else tolerance
        return reaches(name, means[best] - allowed - 1e-9 * abs(means[best] - means[NULL]))

    if (enough := next(filter(is_enough, scores), None)) is None:
        return None, [
            f"No {kind}model reaches the required {scoring} of {number(require)}.",
            f"The best, {best!r}, scores {number(means[best])}.",
        ]
    # A model can be within chance only because its folds vary, and yet score below a simpler one.
    chosen = next(
        name for name in scores if reaches(name, means[enough]) and (require is None or is_enough(name))
    )
    within = f"is within {'chance' if tolerance is None else number(tolerance)} of"
    test = f"{within} the best{f' {kind}model' if kind else ''}"
    test = test if require is None else f"reaches the required {scoring} of {number(require)}"
    accurate = f"the most accurate{f' {kind}model' if kind else ''}"
    if chosen != enough:
        why = f"it is easier to read than {enough!r}, which {test}, and scores no worse"
    elif chosen == best and require is None:
        why = f"it is {accurate}" + f", and nothing easier to read {within} it" * (chosen != NULL)
    else:
        why = f"it is the easiest model to read that {test}"
    said = [f"{chosen!r} is recommended: {why}.", f"Its {scoring} on unseen rows is {number(means[chosen])}"]
    if chosen == best:
        said[-1] += "." if chosen == NULL else f", against {number(means[NULL])} for using no columns."
    else:
        said[-1] += f", against {number(means[best])} for {accurate}, {best!r}."
        said.append(f"The choice costs {_loss(scores, chosen, best)}.")
    return chosen, said


def _loss(scores: dict[str, Score], chosen: str, better: str) -> str:
    lost = scores[better].value - scores[chosen].value
    if chosen == NULL or scores[chosen].value < scores[NULL].value:
        return number(lost, 2)
    share = lost / (scores[better].value - scores[NULL].value)
    percentage = f"{100 * share:.{int(share < 0.1)}f}%"
    return f"{number(lost, 2)}, or {percentage} of what that model gains over using no columns"


def _against_opaque(scores: dict[str, Score], chosen: str, opaque: str) -> str:
    start = f"The best opaque model, {opaque!r}, scores {number(scores[opaque].value)}"
    if scores[opaque].value <= scores[chosen].value + rounding_error(scores[chosen].value):
        return f"{start}, so keeping to readable models costs nothing."
    chance = "more than" if scores[opaque].is_clearly_above(scores[chosen]) else "within"
    return f"{start}. Against it {chosen!r} loses {_loss(scores, chosen, opaque)}, which is {chance} chance."
