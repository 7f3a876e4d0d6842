"""The classes in the space of the discriminants."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from glassfit.arrays import FloatArray
from glassfit.results.plots.canvas import COLOURS, axes, label

#: A circle of this radius holds 95% of a standard normal distribution in the plane.
_RADIUS = float(np.sqrt(-2 * np.log(0.05)))


def plot_classes(
    centres: pd.DataFrame, priors: FloatArray, shares: FloatArray, target: str, ax: Axes | None
) -> Axes:
    """Densities along one discriminant, or circles in the plane of the first two. No row is drawn."""
    ax, is_plane = axes(ax), centres.shape[1] > 1
    titles = [
        f"{name} ({share:.0%} of the variance between classes)"
        for name, share in zip(centres, shares, strict=True)
    ]
    steps = np.linspace(-4, 4, 161)
    for number, (name, centre) in enumerate(zip(centres.index, centres.to_numpy(), strict=True)):
        colour, x = COLOURS[number % len(COLOURS)], centre[:1].sum()
        if np.isnan(x):
            continue
        y = centre[1] if is_plane else priors[number] / np.sqrt(2 * np.pi)
        if is_plane:
            ax.add_patch(Circle((x, y), _RADIUS, facecolor=(colour, 0.15), edgecolor=colour))
            ax.plot(x, y, "o", color=colour)
        else:
            ax.fill_between(
                x + steps, y * np.exp(-(steps**2) / 2), facecolor=(colour, 0.15), edgecolor=colour
            )
        ax.annotate(label(name), (x, y), (0, 5), textcoords="offset points", ha="center")
    ax.set_xlabel(titles[0] if titles else "The classes have the same means")
    if is_plane:
        ax.set(ylabel=titles[1], title=f"Each circle holds 95% of a class of {label(target)}")
        ax.set_aspect("equal", adjustable="datalim")
    else:
        ax.set(ylabel="Density × prior", title=f"The classes of {label(target)}")
        ax.margins(y=0.1)
    return ax
