"""The smallest allowed change that gets a wanted answer."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.base.parameters import NONE, Rule
from glassfit.base.tasks import Classifier, decide
from glassfit.data.codings import Levels
from glassfit.data.containers import is_sparse, one_row
from glassfit.data.vectors import find_class
from glassfit.messages import joined
from glassfit.proofs.costs import change_costs
from glassfit.proofs.domains import Domain, read_domains, trained_domain
from glassfit.proofs.provers import Goal
from glassfit.proofs.subject import TIME_LIMIT, Subject
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_END = NONE | Rule(
    "a number", lambda value: isinstance(value, int | float | np.number) and not math.isnan(value)
)
_MEANINGS = {
    "optimal": "No allowed change costs less.",
    "feasible": "The search ended before it could prove that no allowed change costs less.",
    "impossible": "No allowed change reaches the target.",
    "unknown": (
        "The search ended with neither a change nor a proof that there is none. Try a longer time_limit."
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual(PrintsAsSummary):
    """What would have to differ.

    Attributes
    ----------
    status : {"optimal", "feasible", "impossible", "unknown"}
    row : DataFrame or None
        The given row with the changes made; None if none was found.
    changes : DataFrame
        For each changed column, its value `before` and `after`, and the `cost`.
    before, after : float
        The prediction, or the probability, of the given row and of the changed one.
    """

    status: str
    row: pd.DataFrame | None
    changes: pd.DataFrame
    before: float
    after: float
    subject: str
    target: str
    #: Each change in words.
    moves: list[str]
    notes: list[str]

    @property
    def cost(self) -> float:
        return np.nan if self.row is None else float(self.changes["cost"].sum())

    def summary(self) -> Summary:
        table = pd.DataFrame({"change": self.moves, "cost": self.changes["cost"]}, self.changes.index)
        notes = [_MEANINGS[self.status], *self.notes]
        if self.moves:
            notes.insert(0, f"The {self.subject} goes from {number(self.before)} to {number(self.after)}.")
            notes.append("This changes the model's answer. It need not change the outcome.")
        elif self.row is not None:
            notes = ["The row is there already."]
        return Summary(f"To reach {self.target}", table, {"status": self.status, "cost": self.cost}, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glassfit.plots.bars import bars

        if not self.moves:
            return bars(pd.Series({"no change": 0.0}), self.summary().notes[0], ax)
        names = [f"{name}: {move}" for name, move in zip(self.changes.index, self.moves, strict=True)]
        return bars(self.changes["cost"].set_axis(names), "Cost (standard deviations; 1 for a label)", ax)


@dataclass(frozen=True, eq=False)
class _Target:
    goals: list[Goal]
    is_met: Callable[[FloatArray], bool]
    class_position: int | None
    description: str


def counterfactual(
    model: Any,
    row: Any,
    target: Any,
    vary: Any = None,
    bounds: Any = None,
    *,
    label: Any = None,
    time_limit: float | None = 10.0,
) -> Counterfactual:
    """The change of least cost, Σ|Δ|/SD and 1 for each label, that takes a row to `target`.

    Parameters
    ----------
    target : a class, or (low, high)
        A range is of the prediction, or of the probability of `label` (by default `pos_label`).
        Either end may be None.
    vary : columns, optional
        Those that may change; by default all. A missing number stays missing.
    bounds : dict by column, optional
        A range or the allowed labels; by default the training range, and the row's own value.
    """
    TIME_LIMIT.check("time_limit", time_limit)
    subject, given = Subject(model, "counterfactual"), one_row(row, "row")
    schema, table = subject.schema, subject.own._encode(given)
    start = np.array([table.column(j)[0] for j in range(schema.n_columns)])
    wanted = _read_target(subject, target, label)
    domains, notes = _allowed(subject, start, vary, bounds)
    found, status = _search(subject, wanted, start, domains, time_limit)
    cells = start if found is None else found
    costs = np.array([change_costs(schema, j, start[j], cells[j : j + 1])[0] for j in range(len(start))])
    changed = np.flatnonzero(costs).tolist()
    both = subject.frame(np.array([start, cells]))
    result = pd.DataFrame(given.toarray() if is_sparse(given) else given).copy()
    for j in changed:
        is_named = schema.given_names and schema.name(j) in result.columns.astype(str)
        result.isetitem(
            list(map(str, result.columns)).index(schema.name(j)) if is_named else j,
            both.iloc[1:, j].to_numpy(),
        )
    changes = both.iloc[:, changed].astype(object).T.set_axis(["before", "after"], axis="columns")
    before, after = subject.predictions(np.array([start, cells]), wanted.class_position).tolist()
    return Counterfactual(
        status=status,
        row=None if found is None else result,
        changes=changes.set_axis(pd.Index([schema.name(j) for j in changed], name="column")).assign(
            cost=costs[changed]
        ),
        before=before,
        after=np.nan if found is None else after,
        subject=subject.name(wanted.class_position),
        target=wanted.description,
        moves=[_in_words(subject, j, start[j], cells[j]) for j in changed],
        notes=notes,
    )


def _read_target(subject: Subject, target: Any, label: Any) -> _Target:
    if isinstance(target, tuple | list) and len(target) == 2:
        return _range_target(subject, target, subject.class_position(label))
    model = subject.structure.model
    if not isinstance(model, Classifier):
        raise ValueError(f"target must be a range (low, high) of the prediction, but it is {target!r}.")
    wanted, positive = find_class(model.classes_, target, "target"), model._positive
    if positive is None:
        # A tie goes to the earlier class.
        goals = [Goal(lead, 0.0, k < wanted) for k, lead in enumerate(subject.leads(wanted))]
    else:
        scale, sign = subject.scale(positive), 1 if wanted == positive else -1
        assert scale is not None
        goals = [Goal(sign * scale.weights, sign * scale.score(model.threshold), wanted == positive)]

    def is_met(rows: FloatArray) -> bool:
        return bool(decide(subject.outputs(rows), positive, model.threshold)[0] == wanted)

    return _Target(goals, is_met, wanted, f"{model.target_name_} = {target}")


def _range_target(subject: Subject, ends: Iterable[Any], position: int | None) -> _Target:
    for end in ends:
        _END.check("Each end of target", end)
    low, high = (
        default if end is None else float(end) for end, default in zip(ends, (-np.inf, np.inf), strict=True)
    )
    if low > high:
        raise ValueError(f"target is empty: it runs from {low:g} down to {high:g}.")
    if (scale := subject.scale(position)) is None:
        raise ValueError("With more than two classes, target must be a class for this kind of model.")
    slack = 1e-9 * abs(low) if low == high else 0.0

    def is_met(rows: FloatArray) -> bool:
        return bool(low - slack <= subject.predictions(rows, position)[0] <= high + slack)

    goals = [Goal(scale.weights, scale.score(low)), Goal(-scale.weights, -scale.score(high))]
    limits = joined(
        f"{word} {number(end)}" for word, end in (("at least", low), ("at most", high)) if np.isfinite(end)
    )
    return _Target(goals, is_met, position, f"a {subject.name(position)} of {limits or 'any size'}")


def _allowed(subject: Subject, start: FloatArray, vary: Any, bounds: Any) -> tuple[list[Domain], list[str]]:
    schema = subject.schema
    named = None if vary is None else [vary] if isinstance(vary, str | int) else vary
    free = range(schema.n_columns) if named is None else {schema.position(column, "vary") for column in named}
    limits, domains, stuck = read_domains(schema, bounds, "bounds"), [], []
    for j, cell in enumerate(start.tolist()):
        usual = trained_domain(schema, j)
        if j in free and np.isnan(cell) and not isinstance(schema.coding(j), Levels):
            stuck.append(schema.name(j))
        if j not in free or schema.name(j) in stuck:
            domains.append(Domain.of([cell]))
        elif usual.choices is None:
            domains.append(limits.get(j) or Domain(min(usual.low, cell), max(usual.high, cell)))
        else:
            domains.append(limits.get(j) or Domain.of([*usual.choices[~np.isnan(usual.choices)], cell]))
    notes = [f"Missing in the row, and left so: {joined(stuck)}."] if stuck else []
    if any(domains[j].choices is None and j not in limits for j in free):
        notes.append("Columns without `bounds` were kept within their training range.")
    return domains, notes


def _search(
    subject: Subject, wanted: _Target, start: FloatArray, domains: list[Domain], seconds: float | None
) -> tuple[FloatArray | None, str]:
    # Columns that the model does not use move only if their bounds demand it.
    closest = np.array(
        [
            _closest(subject, j, cell, domain)
            for j, (cell, domain) in enumerate(zip(start.tolist(), domains, strict=True))
        ]
    )
    used, goals = subject.used(domains), [goal for goal in wanted.goals if goal.floor > -np.inf]
    if wanted.is_met(closest[None]):
        return closest, "optimal"
    if not goals or any(goal.floor == np.inf for goal in goals):
        return None, "impossible"
    began = time.monotonic()
    for is_retry in (False, True):
        left = seconds and max(seconds - (time.monotonic() - began), 0.01)
        cells, is_proved = subject.prover.nearest(
            goals, start[subject.structure.columns], used, left, is_retry=is_retry
        )
        if cells is None:
            return None, "impossible" if is_proved else "unknown"
        if wanted.is_met(subject.widened(cells[None], closest)):
            return subject.widened(cells, closest), "optimal" if is_proved else "feasible"
    return None, "unknown"


def _closest(subject: Subject, position: int, cell: float, domain: Domain) -> float:
    if domain.choices is None:
        return float(np.clip(cell, domain.low, domain.high))
    return float(domain.choices[change_costs(subject.schema, position, cell, domain.choices).argmin()])


def _in_words(subject: Subject, position: int, old: float, new: float) -> str:
    """A value that lies a hair below a threshold would print as the threshold itself."""
    schema = subject.schema
    above = float(np.nextafter(new, np.inf))
    is_hair = (
        new < old
        and not isinstance(schema.coding(position), Levels)
        and len(repr(above)) + 3 < len(repr(float(new)))
    )
    return f"{schema.show(position, old)} → {'just under ' if is_hair else ''}{schema.show(position, new)}"
