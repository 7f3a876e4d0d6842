"""The smallest allowed change that gets a wanted answer."""

import decimal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.proofs.costs import change_costs
from glassfit.analysis.proofs.domains import Domain, nearest_row, read_domains, trained_domain
from glassfit.analysis.proofs.model import TIME_LIMIT, ProofModel
from glassfit.analysis.proofs.targets import Target, read_target
from glassfit.arrays import Axes, FloatArray
from glassfit.data.codings import Dates, Levels, Numbers
from glassfit.data.containers import is_sparse, one_row
from glassfit.data.schema import Schema
from glassfit.messages import joined
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number

#: Beyond this every float is a whole number.
_LARGEST_COUNT = 2**53
#: Whole numbers that range further are as likely to be rounded measurements, such as ages.
_WIDEST_SMALL_COUNT = 20
_MEANINGS = {
    "optimal": "No allowed change costs less.",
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
    label: Any = None,
    time_limit: float | None = 10.0,
) -> Counterfactual:
    """The change of least cost, Σ|Δ|/SD and 1 for each label, that takes a row to `target`.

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
        A range or the allowed labels; by default the training range, and the row's own value.
    whole : columns, optional
        Those that must stay whole numbers. By default, dates without a time, and small counts: columns
        whose training values were whole and at most 20 apart.
    label : class, optional
        The one whose probability a range is of; by default `pos_label`.
    time_limit : float or None, default 10
        Seconds. When they run out, the status is ``"feasible"`` or ``"unknown"``.

    Returns
    -------
    Counterfactual
    """
    TIME_LIMIT.check("time_limit", time_limit)
    subject, given = ProofModel(model, "counterfactual"), one_row(row, "row")
    schema, table = subject.schema, subject.own._encode_source(given)
    start = np.array([table.column(j)[0] for j in range(schema.n_columns)])
    if isinstance(given, pd.DataFrame):
        subject.hold_roles(given.iloc[0].to_dict())
    wanted = read_target(subject, target, label)
    domains, notes = _allowed(schema, start, vary, bounds, whole)
    found, status = _search(subject, wanted, start, domains, time_limit)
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
        moves=_in_words(schema, wanted, start, cells, changed),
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


def _columns(schema: Schema, named: Any, parameter: str) -> set[int]:
    return {
        schema.position(column, parameter) for column in ([named] if isinstance(named, str | int) else named)
    }


def _counts(schema: Schema) -> set[int]:
    profile = schema.profile
    return {
        j
        for j in np.flatnonzero(profile.is_whole).tolist()
        if profile.max[j] - profile.min[j] <= _WIDEST_SMALL_COUNT or isinstance(schema.coding(j), Dates)
    }


def _allowed(
    schema: Schema, start: FloatArray, vary: Any, bounds: Any, whole: Any
) -> tuple[list[Domain], list[str]]:
    free = range(schema.n_columns) if vary is None else _columns(schema, vary, "vary")
    counts = _counts(schema) if whole is None else _columns(schema, whole, "whole")
    limits, domains, stuck = read_domains(schema, bounds, "bounds"), [], []
    for j, cell in enumerate(start.tolist()):
        usual = trained_domain(schema, j)
        if j not in free:
            domain = Domain.of([cell])
        elif np.isnan(cell) and not isinstance(schema.coding(j), Levels):
            domain = Domain.of([cell])
            stuck.append(schema.name(j))
        elif j in limits:
            domain = limits[j]
        elif usual.choices is None or (
            whole is not None and j not in counts and not isinstance(schema.coding(j), Levels)
        ):
            ends = [schema.profile.min[j], schema.profile.max[j], cell]
            domain = Domain(min(ends), max(ends))
        else:
            domain = Domain.of([*usual.choices[~np.isnan(usual.choices)], cell])
        is_count = j in counts and cell.is_integer() and abs(cell) < _LARGEST_COUNT
        domains.append(domain.whole_numbers() if is_count else domain)
    notes = [f"Missing in the row, and left so: {joined(stuck)}."] if stuck else []
    if any(domains[j].choices is None and j not in limits for j in free):
        notes.append("Columns without `bounds` were kept within their training range.")
    if kept := [schema.name(j) for j, domain in enumerate(domains) if domain.is_whole]:
        notes.append(f"Kept to whole numbers (`whole` chooses which are): {joined(kept)}.")
    return domains, notes


def _search(
    subject: ProofModel, wanted: Target, start: FloatArray, domains: list[Domain], seconds: float | None
) -> tuple[FloatArray | None, str]:
    # Columns that the model does not use move only if their bounds demand it.
    closest = nearest_row(start, domains)
    used, goals = subject.used(domains), [goal for goal in wanted.goals if goal.floor > -np.inf]
    if wanted.is_met(closest):
        return closest, "optimal"
    is_fixed = all(domain.choices is not None and len(domain.choices) == 1 for domain in used)
    if is_fixed or not goals or any(goal.floor == np.inf for goal in goals):
        return None, "impossible"
    began = time.monotonic()
    for is_retry in (False, True):
        left = None if seconds is None else max(seconds - (time.monotonic() - began), 0.01)
        cells, is_proved = subject.prover.nearest(
            goals, start[subject.columns], used, left, is_retry=is_retry
        )
        if cells is None:
            return None, "impossible" if is_proved else "unknown"
        if wanted.is_met(subject.widened(cells, closest)):
            return subject.widened(cells, closest), "optimal" if is_proved else "feasible"
    return None, "unknown"


def _in_words(
    schema: Schema, wanted: Target, start: FloatArray, cells: FloatArray, changed: list[int]
) -> list[str]:
    """Numbers are rounded only so far that the row, typed in as it is printed, still reaches the target."""
    typed, moves = cells.copy(), []
    for j in changed:
        text = schema.show(j, cells[j])
        if isinstance(schema.coding(j), Numbers):
            for rounded in _roundings(float(cells[j]), start[j]):
                typed[j] = rounded
                if wanted.is_met(typed):
                    break
            text = repr(float(typed[j])).removesuffix(".0")
        moves.append(f"{schema.show(j, start[j])} → {text}")
    return moves


def _roundings(value: float, start: float) -> Iterator[float]:
    """From six digits (more for a small change) to all: the nearest, and the one a little further."""
    fewest = 6 + int(np.log10(max(abs(value / (value - start)) / 100, 1)))
    onwards = decimal.ROUND_CEILING if value > start else decimal.ROUND_FLOOR
    for digits in range(15 if value.is_integer() else fewest, 17):
        for rounding in (decimal.ROUND_HALF_EVEN, onwards):
            yield float(decimal.Context(digits, rounding).create_decimal(repr(value)))
    yield value
