"""The lowest and the highest prediction in a region."""

import decimal
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glassfit.analysis.proofs.domains import read_region
from glassfit.analysis.proofs.model import TIME_LIMIT, ProofModel
from glassfit.arrays import Axes
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number


@dataclass(frozen=True, eq=False, repr=False)
class Bounds(PrintsAsSummary):
    """What `prediction_bounds` gives.

    Attributes
    ----------
    lower, upper : float
        No row of the region has a prediction outside these.
    exact : bool
        Whether `argmin` and `argmax` attain the bounds. If not, the true extremes lie between the
        bounds and `attained`.
    argmin, argmax : DataFrame
        One row each: the lowest and the highest that were found.
    attained : (float, float)
        Their predictions.
    table : DataFrame
        By column, the region and the two rows, as text.
    """

    lower: float
    upper: float
    exact: bool
    argmin: pd.DataFrame
    argmax: pd.DataFrame
    attained: tuple[float, float]
    subject: str
    table: pd.DataFrame

    @property
    def printed(self) -> tuple[str, str]:
        """Rounded outwards, so that they hold too, and with the digits that tell them apart."""
        size, width = max(abs(self.lower), abs(self.upper)), self.upper - self.lower
        digits = 4 + int(np.clip(np.log10(size / width), 0, 10)) if 0 < width < np.inf else 6
        lower, upper = (
            number(float(decimal.Context(digits, outwards).create_decimal(f"{bound:.14g}")), digits)
            for bound, outwards in ((self.lower, decimal.ROUND_FLOOR), (self.upper, decimal.ROUND_CEILING))
        )
        return lower, upper

    def summary(self) -> Summary:
        low, high = map(number, self.attained)
        tightness = (
            "Both bounds are attained, by the rows above."
            if self.exact
            else f"The bounds are safe but may be wide: the rows above reach only {low} and {high}."
        )
        lower, upper = self.printed
        title = f"Proved: in this region the {self.subject} lies from {lower} to {upper}"
        return Summary(
            title, self.table, {}, [tightness, "They bound the model's answer, not the outcome itself."]
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The proved range, and the part of it that was reached."""
        from glassfit.analysis.proofs.plots import bounds

        return bounds(self, ax)


def prediction_bounds(
    model: Any, region: Any = None, *, label: Any = None, time_limit: float | None = 10.0
) -> Bounds:
    """Prove limits on the prediction, or on the probability of `pos_label`, over a closed region.

    Parameters
    ----------
    model : fitted glassfit estimator
        Any but a network.
    region : dict by column, optional
        A range ``(low, high)``, a list of labels, or one value; None is a missing value. Other
        columns take their whole training range, and are not missing. A column that the fit named as
        exposure or offset takes one number: by default 1 and 0.
    label : class, optional
        The one whose probability is bounded. It is needed with more than two classes.
    time_limit : float or None, default 10
        Seconds. The bounds still hold when they run out, but are wider.

    Returns
    -------
    Bounds
    """
    TIME_LIMIT.check("time_limit", time_limit)
    subject = ProofModel(model, "prediction_bounds")
    schema, position = subject.schema, subject.class_position(label)
    domains, scale = read_region(schema, subject.hold_roles(region)), subject.scale(position)
    subject.refuse_pole(domains, time_limit)
    scores = subject.leads(position or 0) if scale is None else [scale.weights]
    found = subject.prover.maxima(
        [*(-weights for weights in scores), *scores], subject.used(domains), time_limit
    )
    limits = np.array([top.bound for top in found]).reshape(2, -1) * [[-1], [1]]
    rows = subject.widened(np.array([top.cells for top in found]), [domain.first for domain in domains])
    reached = subject.predictions(rows, position)
    if np.isnan(reached).any():
        raise ValueError("The formula cannot be computed in this region. Narrow the region.")
    rows, attained = rows[[reached.argmin(), reached.argmax()]], (float(reached.min()), float(reached.max()))
    if scale is None:
        # A softmax probability rises with its lead over each other class, so each lead's limit bounds it.
        lower, upper = special.expit(-special.logsumexp(-limits, axis=1)).tolist()
        is_attained = np.isclose([lower, upper], attained, rtol=1e-12, atol=0).tolist()
    else:
        lower, upper = (scale.prediction(limit) for limit in limits[:, 0].tolist())
        is_attained = [top.is_exact for top in found]
    least, most = (-np.inf, np.inf) if position is None else (0.0, 1.0)
    table = {
        schema.name(j): [domain.describe(schema, j), *(schema.show(j, cell) for cell in rows[:, j])]
        for j, domain in enumerate(domains)
    }
    return Bounds(
        lower=attained[0] if is_attained[0] else max(min(lower, attained[0]), least),
        upper=attained[1] if is_attained[1] else min(max(upper, attained[1]), most),
        exact=all(is_attained),
        argmin=subject.frame(rows[:1]),
        argmax=subject.frame(rows[1:]),
        attained=attained,
        subject=subject.name(position),
        table=pd.DataFrame.from_dict(table, orient="index", columns=["region", "lowest at", "highest at"]),
    )
