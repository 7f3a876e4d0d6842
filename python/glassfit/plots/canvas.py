"""What every plot shares: axes, colours, and names that stay text."""

from matplotlib.axes import Axes

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
GREY = "#777777"

_LONGEST_LABEL = 40


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The caller's axes, or those of a new figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif ax.get_gid() == ANY_SIZE:
        ax.figure.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


#: Marks axes whose figure takes the size that the plot asks for, as in a report.
ANY_SIZE = "glassfit-any-size"


def plain(text: object) -> str:
    """The user's text for matplotlib, which would typeset ``$x$``.

    A legend needs explicit handles and labels as well, or it hides a name that starts with ``_``.
    """
    return str(text).replace("$", r"\$")


def label(text: object) -> str:
    """As `plain`, shortened in the middle to fit beside an axis."""
    text, half = str(text), _LONGEST_LABEL // 2
    return plain(text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}")
