"""Series side by side, as the core takes them."""

from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.data.sizes import ensure_cells
from glassfit.sections import section, stored


@section("forecast.panel")
class Panel:
    """Each series has a cell for every period from its first to its last, and NaN in a gap."""

    lengths: IntArray = stored(
        "lengths",
        shape="series",
        check=lambda own: own.lengths.min() > 0 and own.starts[-1] == len(own.values),
    )
    values: FloatArray = stored("values", shape="cells")
    drivers: FloatArray = stored("drivers", shape="cells drivers")

    @classmethod
    def blank(cls, lengths: IntArray, n_drivers: int) -> Self:
        n_cells = int(lengths.sum())
        ensure_cells((n_cells, n_drivers + 1), "A cell for each period of each series", bytes_each=48)
        return cls(lengths, np.full(n_cells, np.nan), np.zeros((n_cells, n_drivers)))

    @property
    def starts(self) -> IntArray:
        """Of each series, and the end of the last."""
        return np.append(0, np.cumsum(self.lengths))

    @property
    def in_core(self) -> Any:
        return self.starts.astype(np.uintp), self.values, self.drivers

    def cut(self, series: Any, firsts: Any, lengths: Any) -> Self:
        """Of each of the `series`, so many periods from its own `firsts` on."""
        series, firsts, lengths = np.broadcast_arrays(np.atleast_1d(series), firsts, lengths)
        cells = spans(self.starts[series] + firsts, lengths)
        return type(self)(lengths.astype(np.intp), self.values[cells], self.drivers[cells])

    def take(self, series: Any) -> Self:
        return self.cut(series, 0, self.lengths[series])

    def continued(self, later: Self) -> Self:
        """With the next periods of each series. `later` may end in further series."""
        own = np.pad(self.lengths, (0, len(later.lengths) - len(self.lengths)))
        whole = self.blank(own + later.lengths, self.drivers.shape[1])
        firsts = whole.starts[:-1]
        for part, cells in ((self, spans(firsts, own)), (later, spans(firsts + own, later.lengths))):
            whole.values[cells], whole.drivers[cells] = part.values, part.drivers
        return whole


def spans(firsts: IntArray, lengths: IntArray) -> IntArray:
    """The runs of so many whole numbers from each first, one after another."""
    return np.asarray(np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))
