"""What every plot shares: axes, colours, and names that stay text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from glassfit.arrays import IntArray

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
BLUE, ORANGE, GREEN, RED, _, SKY, _ = COLOURS
GREY = "#777777"
#: So that lines can be told apart without colour.
DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP*"

#: Marks axes whose figure takes the size that the plot asks for, as in a report.
ANY_SIZE = "glassfit-any-size"


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The caller's axes, or those of a new figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif ax.get_gid() == ANY_SIZE:
        ax.figure.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def named_rows(ax: Axes | None, names: Sequence[object], width: float = 7.0) -> Axes:
    """Axes with a line for each name, from the top down, at heights 0, 1, ..."""
    ax = axes(ax, (width, 1.3 + 0.3 * len(names)))
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def legend(ax: Axes, *, above: bool = False, **options: Any) -> Axes:
    """`above` puts it in a line over the axes, where it can hide nothing."""
    placement: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3} if above else {}
    ax.legend(frameon=False, fontsize="small", title_fontsize="small", **placement, **options)
    return ax


def slant(names: Sequence[str], room: int) -> dict[str, Any]:
    """The style of tick labels along the foot of axes that have `room` for so many letters."""
    is_crowded = len(names) * max(map(len, names), default=0) > room
    return {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}


def date_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def on_axis(values: pd.Series) -> pd.Series:
    return values.dt.total_seconds() / 86_400 if values.dtype.kind == "m" else values


def series_style(k: int) -> dict[str, Any]:
    return {"color": COLOURS[k % len(COLOURS)], "marker": _MARKERS[(k + k // len(COLOURS)) % len(_MARKERS)]}


def thinned(n_points: int, most: int = 1000) -> IntArray:
    """Evenly spaced positions, with both ends, so that a picture's size does not grow with the data."""
    return np.linspace(0, n_points - 1, min(n_points, most)).round().astype(np.intp)


def plain(text: object) -> str:
    """The user's text for matplotlib, which would typeset ``$x$``.

    A legend needs explicit handles and labels as well, or it hides a name that starts with ``_``.
    """
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(text)).replace("$", r"\$")


def label(text: object, longest: int = 40) -> str:
    """As `plain`, shortened in the middle to fit beside an axis."""
    text, half = str(text), longest // 2
    return plain(text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}")


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
