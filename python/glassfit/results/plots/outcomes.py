"""What a tree's nodes predict, as colours and short text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from glassfit.arrays import FloatArray
from glassfit.results.plots.canvas import BLUE, COLOURS, ORANGE, label
from glassfit.results.text import number

#: From low to high, or from the other class to the positive one.
SCALE = LinearSegmentedColormap.from_list("outcome", [BLUE, "#F4F4F4", ORANGE])
_MOST_IN_LEGEND = 20


@dataclass(frozen=True, eq=False)
class Outcomes:
    subject: str
    #: Nodes × classes, or nodes × 1 for a number.
    values: FloatArray
    classes: list[Any] | None = None
    #: The position of the positive one of two classes.
    positive: int | None = None

    def text(self, node: int) -> str:
        values = self.values[node]
        if self.classes is None:
            # Enough digits to tell the nodes apart, whatever their common level.
            spread = np.ptp(self.values) or np.inf
            digits = 4 + int(np.log10(max(1.0, np.abs(self.values).max() / spread)))
            return f"mean {number(values[0], min(digits, 15))}"
        shown = int(values.argmax()) if self.positive is None else self.positive
        share = values[shown]
        percent = f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"
        return f"{percent} {self.classes[shown]}"

    def class_colours(self) -> list[Any]:
        n_classes = self.values.shape[1]
        if self.positive is not None:
            return [ORANGE if k == self.positive else BLUE for k in range(n_classes)]
        return list(
            COLOURS[:n_classes]
            if n_classes <= len(COLOURS)
            else colormaps["turbo"].resampled(n_classes)(range(n_classes))
        )

    def add_legend(self, ax: Axes) -> None:
        if self.classes is not None and len(self.classes) <= _MOST_IN_LEGEND:
            handles = [Patch(color=colour) for colour in self.class_colours()]
            labels = list(map(label, self.classes))
            ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
