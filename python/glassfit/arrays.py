"""Names for the types that recur in annotations."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# matplotlib is slow to import, and only a plot needs it.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
RowArray: TypeAlias = NDArray[np.uint32]
AnyArray: TypeAlias = NDArray[Any]

#: A numpy array, a sparse matrix, a list of rows, or a data frame of pandas, polars or Arrow.
TableLike: TypeAlias = Any
#: One value for each row: an array, a list or a series.
VectorLike: TypeAlias = Any
