"""Whether a prediction only ever moves one way as a column rises."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.proofs.domains import Domain, read_region
from glassfit.analysis.proofs.model import TIME_LIMIT, ProofModel
from glassfit.arrays import Axes, FloatArray
from glassfit.data.codings import Levels
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import FLAG

_SLICE_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Monotonicity(PrintsAsSummary):
    """What `check_monotone` gives.

    Attributes
    ----------
    holds : bool or None
        True by proof, False with a counterexample, or None if neither was found.
    counterexample : DataFrame or None
        Two rows that differ only in the column, the lower value first.
    predictions : (float, float) or None
        For those rows.
    curve : Series
        The prediction along the column, through the counterexample or else the region's middle.
    table : DataFrame
        By column, the region and any counterexample, as text.
    """

    holds: bool | None
    counterexample: pd.DataFrame | None
    predictions: tuple[float, float] | None
    curve: pd.Series
    column: str
    increasing: bool
    subject: str
    table: pd.DataFrame

    def summary(self) -> Summary:
        claim = f"the {self.subject} never {'falls' if self.increasing else 'rises'} as {self.column} rises"
        notes = []
        if self.predictions is not None:
            first, second = self.predictions
            step = f"{number(abs(second - first), 2)} {'higher' if second > first else 'lower'}"
            notes = [f"It is {number(first)} in the first row, and {step} in the second."]
        elif self.holds is None:
            notes = ["The search ended with neither a proof nor a counterexample."]
        verdict = {True: "Proved", False: "Not true", None: "Not settled"}[self.holds]
        return Summary(f"{verdict}: in this region {claim}", self.table, {}, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve, with any counterexample marked."""
        from glassfit.analysis.proofs.plots import monotonicity

        return monotonicity(self, ax)


def check_monotone(
    model: Any,
    column: Any,
    region: Any = None,
    increasing: bool = True,
    *,
    label: Any = None,
    time_limit: float | None = 10.0,
) -> Monotonicity:
    """Prove that the prediction never falls (or never rises) as a column rises, or find where it does.

    For a network a counterexample may be found, but never a proof.

    Parameters
    ----------
    model : fitted glassfit estimator
    column : column name or position
        Of numbers, dates, ordered labels or two labels.
    region : dict by column, optional
        As in `prediction_bounds`.
    increasing : bool, default True
        Whether the claim is that it never falls, or that it never rises.
    label, time_limit
        As in `prediction_bounds`.

    Returns
    -------
    Monotonicity
    """
    TIME_LIMIT.check("time_limit", time_limit)
    FLAG.check("increasing", increasing)
    subject = ProofModel(model, "check_monotone")
    schema, position, along = subject.schema, subject.class_position(label), subject.schema.position(column)
    coding, domains = schema.coding(along), read_region(schema, subject.hold_roles(region))
    subject.refuse_pole(domains, time_limit)
    if isinstance(coding, Levels) and not coding.ordered and len(coding.labels) > 2:
        raise ValueError(f"The labels of {schema.name(along)!r} have no order. Fit with an ordered category.")
    if domains[along].has_missing:
        raise ValueError(f"A missing value of {schema.name(along)!r} has no place in its order.")
    holds, pair = _search(subject, along, domains, position, 1 if increasing else -1, time_limit)
    table = pd.DataFrame(
        {"region": [d.describe(schema, j) for j, d in enumerate(domains)]}, list(schema.names)
    )
    if pair is not None:
        for heading, cells in zip(("first row", "second row"), pair, strict=True):
            table[heading] = [schema.show(j, cell) for j, cell in enumerate(cells)]
    return Monotonicity(
        holds=holds,
        counterexample=None if pair is None else subject.frame(pair),
        predictions=None if pair is None else tuple(subject.predictions(pair, position).tolist()),
        curve=_slice(subject, along, domains, position, pair),
        column=schema.name(along),
        increasing=bool(increasing),
        subject=subject.name(position),
        table=table,
    )


def _search(
    subject: ProofModel,
    along: int,
    domains: list[Domain],
    position: int | None,
    sign: int,
    seconds: float | None,
) -> tuple[bool | None, FloatArray | None]:
    """A softmax probability is monotone if every lead is. A lead that falls must show in the probability."""
    used, scale = subject.used(domains), subject.scale(position)
    if along not in subject.columns:
        return True, None
    scores = subject.leads(position or 0) if scale is None else [scale.weights]
    holds: bool | None = True
    for weights in scores:
        share = seconds and seconds / len(scores)
        cells, is_complete = subject.prover.find_fall(
            sign * weights, subject.columns.index(along), used, share
        )
        if cells is not None:
            pair = subject.widened(cells, [domain.first for domain in domains])
            if sign * np.diff(subject.predictions(pair, position))[0] < 0:
                return False, pair
        holds = holds if cells is None and is_complete else None
    return holds, None


def _slice(
    subject: ProofModel, along: int, domains: list[Domain], position: int | None, pair: FloatArray | None
) -> pd.Series:
    domain = domains[along]
    values = np.linspace(domain.low, domain.high, _SLICE_POINTS) if domain.choices is None else domain.choices
    middle = [d.first if d.choices is not None else (d.low + d.high) / 2 for d in domains]
    if pair is not None:
        values, middle = np.union1d(values, pair[:, along]), pair[0].tolist()
    rows = np.tile(middle, (len(values), 1))
    rows[:, along] = values
    return pd.Series(
        subject.predictions(rows, position), pd.Index(subject.schema.coding(along).decode(values))
    )
