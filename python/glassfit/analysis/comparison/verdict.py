"""Which model to recommend, and why, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glassfit.analysis.validation.folds import Score, first_best, rounding_error
from glassfit.base.registry import NULL
from glassfit.messages import quoted
from glassfit.results.text import number


@dataclass(frozen=True)
class Verdict:
    best: str
    recommended: str | None
    reason: str


def decide(
    scores: dict[str, Score],
    scoring: str,
    tolerance: float | None,
    require: float | None,
    unscored: Sequence[str] = (),
) -> Verdict:
    """`scores` runs from the most interpretable model to the least."""
    caveat = [f"There is no score for {quoted(unscored)}, which might do better."] if unscored else []
    means = {name: score.value for name, score in scores.items()}
    best = list(means)[first_best(means.values())]

    def reaches(name: str, value: float) -> bool:
        return means[name] >= value - rounding_error(value)

    def is_enough(name: str) -> bool:
        if require is not None:
            return means[name] >= require
        allowed = np.nan_to_num((scores[best] - scores[name]).std_error) if tolerance is None else tolerance
        return reaches(name, means[best] - allowed - 1e-9 * abs(means[best] - means[NULL]))

    enough = next(filter(is_enough, scores), None)
    if enough is None:
        reason = (
            f"No model reaches the required {scoring} of {number(require)}. The best, {best!r}, "
            f"scores {number(means[best])}."
        )
        return Verdict(best, None, " ".join([reason, *caveat]))
    # A model can be within chance only because its folds vary, and yet score below a simpler one.
    chosen = next(
        name for name in scores if reaches(name, means[enough]) and (require is None or is_enough(name))
    )
    if require is not None:
        standard = f"reaches the required {scoring} of {number(require)}"
    else:
        standard = (
            "is within chance of the best"
            if tolerance is None
            else f"is within {number(tolerance)} of the best"
        )
    if chosen != enough:
        said = [
            f"{chosen!r} is recommended: it is easier to read than {enough!r}, which {standard}, and scores "
            "no worse."
        ]
    elif chosen == best and require is None:
        said = [
            f"{chosen!r} is recommended: it is the most accurate, and nothing easier to read "
            f"{standard.replace('the best', 'it')}."
        ]
    else:
        said = [f"{chosen!r} is recommended: it is the easiest model to read that {standard}."]
    said.append(f"Its {scoring} on unseen rows is {number(means[chosen])}")
    if chosen == best:
        said[-1] += "." if chosen == NULL else f", against {number(means[NULL])} for using no columns."
    else:
        lost = means[best] - means[chosen]
        said[-1] += f", against {number(means[best])} for the most accurate, {best!r}."
        share = lost / (means[best] - means[NULL])
        cost = (
            ""
            if chosen == NULL
            else f", or {100 * share:.{int(share < 0.1)}f}% of what that model gains over using no columns"
        )
        said.append(f"The choice costs {number(lost, 2)}{cost}.")
    if chosen == NULL and not unscored:
        said.append("On this evidence the columns add nothing that is needed.")
    return Verdict(best, chosen, " ".join(said + caveat))
