"""A network's loss curve."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from glassfit.results.plots.canvas import COLOURS, GREY, axes, label


def plot_loss(
    curves: Mapping[str, Sequence[float]], kept_epoch: int, loss_name: str, subject: str, ax: Axes | None
) -> Axes:
    ax = axes(ax)
    for (name, losses), colour in zip(curves.items(), COLOURS, strict=False):
        if losses:
            marker = "o" if len(losses) == 1 else None
            ax.plot(range(1, len(losses) + 1), losses, color=colour, marker=marker, label=name)
    ax.axvline(kept_epoch, color=GREY, linestyle=":", label=f"kept: epoch {kept_epoch}")
    losses = [loss for curve in curves.values() for loss in curve]
    if losses and 0 < 30 * min(losses) < max(losses):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel=loss_name, title=f"Training the network for {label(subject)}")
    ax.legend(frameon=False)
    return ax
