"""Pictures of what was proved."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from glassfit.results.plots.canvas import (
    BLUE,
    RED,
    SKY,
    axes,
    date_ticks,
    label,
    legend,
    named_rows,
    plain,
    sentence_case,
)
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.analysis.proofs.bounds import Bounds
    from glassfit.analysis.proofs.monotone import Monotonicity


def bounds(result: "Bounds", ax: Axes | None) -> Axes:
    ranges = {"Proved: {} to {}".format(*result.printed): (result.lower, result.upper)}
    if not result.exact:
        ranges["Reached: {} to {}".format(*map(number, result.attained))] = result.attained
    ax = named_rows(ax, list(ranges))
    for row, ends in enumerate(ranges.values()):
        ax.plot(
            ends, [row, row], "|-", color=(BLUE, SKY)[row], linewidth=5, markersize=14, solid_capstyle="butt"
        )
    ax.set_xlabel(plain(sentence_case(result.subject)))
    return ax


def monotonicity(result: "Monotonicity", ax: Axes | None) -> Axes:
    ax, has_labels = axes(ax), result.curve.index.dtype == "category"
    places = result.curve.index.map(label).astype(str) if has_labels else result.curve.index
    through = "the region's middle" if result.counterexample is None else "the counterexample"
    ax.plot(places, result.curve, "o-" if has_labels else "-", color=BLUE, label=f"Through {through}")
    if result.counterexample is not None:
        cells = result.counterexample.iloc[:, result.table.index.tolist().index(result.column)]
        ax.plot(
            cells.map(label) if has_labels else cells,
            result.predictions or (),
            "o--",
            color=RED,
            label="The wrong way",
        )
    if places.dtype.kind == "M":
        date_ticks(ax)
    ax.set(xlabel=label(result.column), ylabel=plain(sentence_case(result.subject)))
    return legend(ax, above=True)
