"""The smallest allowed change that gets a wanted answer."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.proofs.allowed import allowed_domains, default_min_rows, whole_columns
from glassfit.analysis.proofs.costs import change_costs
from glassfit.analysis.proofs.domains import Domain, nearest_row
from glassfit.analysis.proofs.linear import LinearProver
from glassfit.analysis.proofs.model import TIME_LIMIT, ProofModel
from glassfit.analysis.proofs.rounding import round_choices, rounded_row
from glassfit.analysis.proofs.sampled import SampledSearch
from glassfit.analysis.proofs.targets import Target, read_target
from glassfit.arrays import AnyArray, Axes, FloatArray
from glassfit.base.estimator import require_own
from glassfit.data.codings import Numbers
from glassfit.data.containers import is_sparse, one_row
from glassfit.data.schema import Schema
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import FLAG, NONE
from glassfit.rules import whole as whole_number

#: Goals that only come close to a target are raised by these log-odds until it is met.
_WIDENING = [(margin, False) for margin in (0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)]
_MEANINGS = {
    "optimal": "No allowed change costs less, apart from the rounding of its values.",
    "feasible": "The search ended before it could prove that no allowed change costs less.",
    "impossible": "No allowed change reaches the target.",
    "unknown": "The search ended with neither a change nor a proof that there is none.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual(PrintsAsSummary):
    """What `counterfactual` gives: what would have to differ.

    Attributes
    ----------
    status : {"optimal", "feasible", "impossible", "unknown"}
        A change was found, and is or is not proved the cheapest; or none was, and that there is none
        is or is not proved.
    row : DataFrame or None
        The given row with the changes made; None if none was found.
    changes : DataFrame
        For each changed column, its value `before` and `after`, and the `cost`.
    cost : float
        Their sum; NaN if no change was found.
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

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for the cost of each change."""
        from glassfit.results.plots.bars import bars

        if not self.moves:
            return bars(pd.Series({"no change": 0.0}), self.summary().notes[0], ax)
        names = [f"{name}: {move}" for name, move in zip(self.changes.index, self.moves, strict=True)]
        return bars(self.changes["cost"].set_axis(names), "Cost (standard deviations; 1 for a label)", ax)


def counterfactual(
    model: Any,
    row: Any,
    target: Any,
    vary: Any = None,
    bounds: Any = None,
    *,
    whole: Any = None,
    rounded: bool = True,
    min_rows: int | None = None,
    label: Any = None,
    time_limit: float | None = 10.0,
) -> Counterfactual:
    """The change of least cost, Σ|Δ|/SD and 1 for each label, that takes a row to `target`.

    It proposes round values that the training data support, and the proposed row truly reaches the target.
    For a network the change is searched for and not proved least, so it is at best ``"feasible"``.

    Parameters
    ----------
    model : fitted glassfit estimator
    row : a series, a dict or a table of one row
    target : a class, or (low, high)
        A range is of the prediction, or of a probability. Either end may be None.
    vary : columns, optional
        Those that may change; by default all. A missing number stays missing.
    bounds : dict by column, optional
        A range or the allowed labels; by default those that `min_rows` allows, and the row's own value.
    whole : columns, optional
        Those that must stay whole numbers. By default, all whose training values were whole, and dates
        without a time.
    rounded : bool, default True
        Whether values are round, which adds at most 0.1 to the cost of each. Otherwise they only just reach
        the target.
    min_rows : int, optional
        The fewest training rows that a change may rest on: in a label, beyond a value, or in the leaf of a
        tree. It is 10 by default, or a twentieth of a smaller table. 1 allows all that training had.
    label : class, optional
        The one whose probability a range is of; by default `pos_label`.
    time_limit : float or None, default 10
        Seconds. When they run out, the status is ``"feasible"`` or ``"unknown"``.

    Returns
    -------
    Counterfactual
    """
    TIME_LIMIT.check("time_limit", time_limit)
    FLAG.check("rounded", rounded)
    (NONE | whole_number(0)).check("min_rows", min_rows)
    n_rows = require_own(model, "counterfactual")._n_rows_seen
    min_rows = default_min_rows(n_rows) if min_rows is None else min_rows
    subject, given = ProofModel(model, "counterfactual", min_rows), one_row(row, "row")
    schema, table = subject.schema, subject.own._encode_source(given)
    start = np.array([table.column(j)[0] for j in range(schema.n_columns)])
    if isinstance(given, pd.DataFrame):
        subject.hold_roles(given.iloc[0].to_dict())
    wanted = read_target(subject, target, label)
    domains, notes = allowed_domains(schema, start, vary, bounds, whole, n_rows, min_rows)
    counts = whole_columns(schema, whole) if rounded else None
    found, status = _search(subject, wanted, start, domains, counts, time_limit)
    cells = start if found is None else found
    costs = np.array([change_costs(schema, j, start[j], cells[j : j + 1])[0] for j in range(len(start))])
    changed = np.flatnonzero(costs).tolist()
    both = subject.frame(np.array([start, cells])).iloc[:, changed]
    names = pd.Index([schema.name(j) for j in changed], name="column")
    changes = both.astype(object).T.set_axis(names).set_axis(["before", "after"], axis="columns")
    before, after = subject.predictions(np.array([start, cells]), wanted.class_position).tolist()
    return Counterfactual(
        status=status,
        row=None if found is None else _with_cells(given, both.iloc[1:], changed),
        changes=changes.assign(cost=costs[changed]),
        before=before,
        after=np.nan if found is None else after,
        subject=subject.name(wanted.class_position),
        target=wanted.description,
        moves=[_in_words(schema, j, start[j], cells[j]) for j in changed],
        notes=notes,
    )


def _with_cells(given: Any, new: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    """The user's row with some columns replaced, found by name if it has them."""
    row = pd.DataFrame(given.toarray() if is_sparse(given) else given).copy()
    places = {str(label): j for j, label in enumerate(row.columns)}
    for position, (name, cell) in zip(positions, new.items(), strict=True):
        place = places.get(str(name), position)
        dtype = row.dtypes.iloc[place]
        stays_whole = dtype.kind in "iu" and cell.dtype.kind == "f" and cell.iloc[0].is_integer()
        row.isetitem(place, cell.to_numpy(np.int64 if stays_whole and abs(cell.iloc[0]) < 2**63 else None))
    return row


def _search(
    subject: ProofModel,
    wanted: Target,
    start: FloatArray,
    domains: list[Domain],
    whole: set[int] | None,
    seconds: float | None,
) -> tuple[FloatArray | None, str]:
    """`whole` is None if the values are not to be rounded."""
    # Columns that the model does not use move only if their bounds demand it.
    closest, schema = nearest_row(start, domains), subject.schema
    goals = [goal for goal in wanted.goals if goal.floor > -np.inf]
    if wanted.is_met(closest[None])[0]:
        return closest, "optimal"
    if all(domain.choices is not None and len(domain.choices) == 1 for domain in subject.used(domains)):
        return None, "impossible"
    if not goals or any(goal.floor == np.inf for goal in goals):
        return None, "impossible" if wanted.is_exact else "unknown"
    end = time.monotonic() + (np.inf if seconds is None else seconds)

    def accepts(rows: FloatArray) -> AnyArray:
        return np.asarray(wanted.is_met(rows) & subject.is_supported(goals, rows))

    def nearest(within: list[Domain]) -> tuple[FloatArray | None, bool]:
        for margin, is_retry in [(0.0, False), (0.0, True)] if wanted.is_exact else _WIDENING:
            raised = [replace(goal, floor=goal.floor + margin) for goal in goals]
            left = None if seconds is None else max(end - time.monotonic(), 0.01)
            cells, is_proved = subject.prover.nearest(
                subject.for_prover(raised),
                start[subject.columns],
                subject.used(within),
                left,
                is_retry=is_retry,
            )
            if cells is None or wanted.is_met((cells := subject.widened(cells, closest))[None])[0]:
                return cells, is_proved and wanted.is_exact
        return None, False

    found, is_proved = None, True
    if whole is not None and not isinstance(subject.prover, LinearProver | SampledSearch):
        # Between thresholds that lie close together, the cheapest row could be one that nobody can type.
        found, is_proved = nearest(
            [round_choices(schema, j, own, start[j], is_whole=j in whole) for j, own in enumerate(domains)]
        )
    if found is None and is_proved:
        found, is_proved = nearest(domains)
    if found is None:
        return None, "impossible" if is_proved else "unknown"
    if whole is not None:
        found = rounded_row(schema, start, found, domains, whole, accepts)
    return found, "optimal" if is_proved else "feasible"


def _in_words(schema: Schema, position: int, before: float, after: float) -> str:
    """A new number has all its digits, so that it still reaches the target when it is typed in."""
    is_number = isinstance(schema.coding(position), Numbers) and not np.isnan(after)
    text = repr(float(after)).removesuffix(".0") if is_number else schema.show(position, after)
    return f"{schema.show(position, before)} → {text}"
