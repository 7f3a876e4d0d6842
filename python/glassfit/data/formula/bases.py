"""R's orthogonal polynomials and natural splines, as polynomial pieces with learnt constants."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data.formula.factors import Factor
from glassfit.sections import section, stored


@section("formula.basis")
class Basis:
    """Several functions of t = (x − centre) / scale. The first and last pieces go on without end."""

    centre: float = stored("centre")
    scale: float = stored("scale", check=lambda basis: basis.scale > 0)
    #: The values of t between which the pieces lie.
    breaks: FloatArray = stored("breaks", shape="pieces+1", check=lambda own: (np.diff(own.breaks) > 0).all())
    #: The coefficients of the powers of (t − the start of the piece), with the highest power first.
    coefficients: FloatArray = stored(
        "coefficients", shape="powers pieces functions", check=lambda basis: basis.coefficients.size
    )

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[2])

    @cached_property
    def pieces(self) -> Any:
        from scipy.interpolate import PPoly

        return PPoly(self.coefficients, self.breaks)

    def __call__(self, values: FloatArray) -> FloatArray:
        """Rows × functions."""
        return np.asarray(self.pieces((values - self.centre) / self.scale))


def learn_basis(factor: Factor, values: FloatArray, copies: FloatArray | None) -> Basis:
    """`values` are those of the factor's argument, and `copies` any frequency weights."""
    if not (is_known := ~np.isnan(values)).all():
        values, copies = values[is_known], None if copies is None else copies[is_known]
    options = dict(factor.options)
    if options.get("is_raw"):
        powers = np.eye(options["degree"] + 1)[::-1, None, 1:]
        return Basis(0.0, 1.0, np.array([0.0, 1.0]), np.ascontiguousarray(powers))
    needed = options.get("degree", 1) + 1
    if len(pd.unique(values[:1000])) < needed and (n_distinct := len(pd.unique(values))) < needed:
        factor.node.refuse(f"needs {needed} different values for {factor.name}, but there are {n_distinct}.")
    if factor.function == "poly":
        return _polynomials(values, copies, options["degree"])
    return _natural_splines(factor, values, copies, **options)


def _polynomials(values: FloatArray, copies: FloatArray | None, degree: int) -> Basis:
    """By Stieltjes's recurrence. Each has a sum of 0 and a sum of squares of 1 over the training rows."""
    centre, scale = float(np.average(values, weights=copies)), float(np.ptp(values))
    t, weights = (values - centre) / scale, 1.0 if copies is None else copies
    # By rising power. Column k + 1 is the polynomial of degree k, after one that is 0.
    powers = np.zeros((degree + 1, degree + 2))
    powers[0, 1] = (len(t) if copies is None else copies.sum()) ** -0.5
    earlier, last, length = np.zeros_like(t), np.full_like(t, powers[0, 1]), 0.0
    for k in range(1, degree + 1):
        rest = t * last - length * earlier
        shift = float((weights * rest * last).sum())
        rest -= shift * last
        powers[:, k + 1] = np.roll(powers[:, k], 1) - shift * powers[:, k] - length * powers[:, k - 1]
        length = float(np.sqrt((weights * rest * rest).sum()))
        powers[:, k + 1] /= length
        earlier, last = last, rest / length
    return Basis(centre, scale, np.array([0.0, 1.0]), np.ascontiguousarray(powers[::-1, None, 2:]))


def _natural_splines(
    factor: Factor,
    values: FloatArray,
    copies: FloatArray | None,
    df: int,
    knots: tuple[float, ...] | None,
    boundary: tuple[float, ...] | None,
) -> Basis:
    """Cubic B-splines without the first, combined so that they are straight from the boundary on."""
    from scipy.interpolate import BSpline

    if boundary is not None and (len(boundary) != 2 or boundary[0] == boundary[1]):
        factor.node.refuse("needs two different Boundary.knots.")
    low, high = boundary or (float(values.min()), float(values.max()))
    inside = (low <= values) & (values <= high)
    if knots is None and inside.any():
        inner = _quantile_knots(values[inside], None if copies is None else copies[inside], df, low, high)
    else:
        inner = np.array(knots or [low])
    if not ((low < inner) & (inner < high)).all():
        remedy = "Lower its df, or give its knots." if knots is None else "Move them inside."
        factor.node.refuse(
            f"puts knots of {factor.name} at or beyond its ends, {low:g} and {high:g}. {remedy}"
        )
    inner = (inner - low) / (high - low)
    splines = BSpline(np.r_[[0.0] * 4, inner, [1.0] * 4], np.eye(len(inner) + 4)[:, 1:], 3)
    straight = np.linalg.qr(splines([0.0, 1.0], 2).T + 0.0, "complete")[0][:, 2:]
    starts = np.unique(np.r_[0.0, inner, 1.0])
    cubics = np.stack([splines(starts, k) @ straight / size for k, size in ((3, 6), (2, 2), (1, 1), (0, 1))])
    pieces = np.concatenate([cubics[:, :1], cubics], axis=1)
    pieces[:2, [0, -1]] = 0
    pieces[3, 0] -= pieces[2, 0]
    return Basis(low, high - low, np.r_[-1.0, starts, 2.0], pieces)


def _quantile_knots(
    values: FloatArray, copies: FloatArray | None, df: int, low: float, high: float
) -> FloatArray:
    shares = np.arange(1, df) / df
    if copies is None:
        knots = np.quantile(values, shares)
    else:
        order = np.argsort(values)
        totals = np.cumsum(copies[order])
        places = shares * max(totals[-1] - 1, 0)
        ranks = np.searchsorted(totals, np.floor(places) + np.array([[0], [1]]), "right")
        below, above = values[order[ranks.clip(max=len(order) - 1)]]
        knots = below + (places % 1) * (above - below)
    # As in R, a knot at an end moves an eighth of the way to the next.
    for end in (low, high):
        if len(others := knots[knots != end]):
            knots[knots == end] += (others[np.abs(others - end).argmin()] - end) / 8
    return np.asarray(knots)
