"""Reads any supported table into a numeric matrix or a list of columns."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, IntArray, TableLike
from glassfit.data.cells import factorize, native
from glassfit.deferred import is_instance, nw
from glassfit.messages import quoted

#: Creating a pandas series takes about as long as copying this many cells.
_SERIES_CELLS = 2000
#: Fewer columns of one type are taken from a pandas frame more quickly one by one.
_SEVERAL_COLUMNS = 6
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(frozen=True)
class RawTable:
    """A table whose cells are still as the user gave them."""

    #: A numeric matrix (dense or sparse), or for each column a series or an array of plain numbers.
    cells: Any
    n_rows: int
    #: The column labels of a data frame.
    labels: tuple[Hashable, ...] | None = None
    #: The row labels of a pandas frame, or the first positions of rows that were taken.
    index: pd.Index | None = None

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, list)

    @property
    def n_columns(self) -> int:
        return int(self.cells.shape[1]) if self.is_matrix else len(self.cells)

    @property
    def names(self) -> tuple[str, ...] | None:
        """None where columns only have positions, as in a frame that was made without names."""
        if self.labels is None or _are_positions(self.labels):
            return None
        return tuple(map(str, self.labels))

    def series(self, position: int) -> pd.Series:
        if is_sparse(self.cells):
            raise TypeError("A sparse X can hold only numbers. Pass a data frame to use categories or dates.")
        column = self._column(position)
        return (
            column
            if isinstance(column, pd.Series)
            else pd.Series(native_order(column), self.index, copy=False)
        )

    def numbers(self, position: int) -> AnyArray | None:
        """The column, if it is of numpy's integers or floats."""
        column = None if is_sparse(self.cells) else self._column(position)
        return np.asarray(column) if column is not None and _is_plain(column.dtype) else None

    def _column(self, position: int) -> Any:
        return self.cells[:, position] if self.is_matrix else self.cells[position]

    def take_rows(self, rows: IntArray | None) -> Self:
        """With None, all rows are kept."""
        if rows is None:
            return self
        cells = self.cells[rows] if self.is_matrix else [take_rows(column, rows) for column in self.cells]
        index = pd.Index(rows) if self.index is None else self.index[rows]
        return replace(self, cells=cells, n_rows=len(rows), index=index)


def describe_row(position: int, index: pd.Index | None) -> str:
    return f"row {position if index is None else index[position : position + 1].tolist()[0]!r}"


def is_sparse(X: object) -> bool:
    return is_instance(X, "scipy.sparse", "sparray") or is_instance(X, "scipy.sparse", "spmatrix")


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.isnative


def pandas_index(rows: Any) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame | pd.Series) else None


def read_table(X: TableLike) -> RawTable:
    """Open any supported container. No numbers are copied where their layout allows."""
    if isinstance(X, RawTable):
        return X
    if is_sparse(X):
        return _from_matrix(X if X.ndim != 2 else X.tocsc())
    if isinstance(X, Mapping):
        if all(np.isscalar(cell) or not np.ndim(cell) for cell in X.values()):
            return read_row(X)
        X = pd.DataFrame(dict(X))
    if isinstance(X, pd.DataFrame):
        return _from_pandas(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind in "biuf" else np.array(None), X.data)
    if not isinstance(X, np.ndarray | list | tuple):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it first.")
        if isinstance(frame, nw.DataFrame):
            return RawTable([*map(from_narwhals, frame.iter_columns())], len(frame), tuple(frame.columns))
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_pandas(pd.DataFrame(list(X)))
    return _from_matrix(to_array(X))


def read_row(row: Mapping[Any, Any] | pd.Series) -> RawTable:
    """A table of one row, from its cells by column."""
    pairs = list(row.items())
    columns = [np.array([cell]) if isinstance(cell, float) else pd.Series([cell]) for _, cell in pairs]
    name = row.name if isinstance(row, pd.Series) else None
    index = None if name is None else pd.Index([name])
    return _labelled(columns, 1, [label for label, _ in pairs], index)


def cells_by_name(X: TableLike) -> Mapping[Any, Any] | None:
    """The cells of what may be one row: a dict, a list of one, a series, or a pandas or polars frame."""
    if type(X) is dict:
        return X
    if isinstance(X, pd.DataFrame):
        is_row = len(X) == 1 and X.columns.is_unique
        return dict(zip(X.columns.tolist(), X.to_numpy(object)[0].tolist(), strict=True)) if is_row else None
    if isinstance(X, pd.Series):
        return X.to_dict() if X.index.dtype.kind == "O" and X.index.is_unique else None
    if is_instance(X, "polars", "DataFrame") and len(X) == 1:
        return dict(X.row(0, named=True))
    return X[0] if type(X) is list and len(X) == 1 and type(X[0]) is dict else None


def indexable(X: TableLike) -> Any:
    """A pandas frame, an array or a sparse matrix: what any estimator takes, and `take_rows` can cut."""
    if isinstance(X, pd.DataFrame):
        return X
    raw = read_table(X)
    if is_sparse(raw.cells):
        return X.tocsr()
    if raw.labels is None:
        return raw.cells if raw.is_matrix else to_array(X)
    columns = {label: raw.series(j) for j, label in enumerate(raw.labels)}
    return pd.DataFrame(columns, copy=False)


def one_row(row: Any, name: str) -> Any:
    """A table of one row, from a series, a dict, a list of cells or a table."""
    if isinstance(row, pd.Series):
        row = row.to_frame().T.infer_objects()
    elif isinstance(row, np.ndarray) and row.ndim == 1:
        row = row[None, :]
    elif isinstance(row, list | tuple) and np.ndim(row) == 1 and not (row and isinstance(row[0], Mapping)):
        row = [row]
    table = indexable(row)
    if table.shape[0] != 1:
        raise ValueError(f"{name} must be one row, but it has {table.shape[0]}.")
    return table


def take_rows(X: Any, rows: AnyArray) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def to_array(values: Any) -> AnyArray:
    """Unlike numpy on its own, this keeps numbers as numbers in a list that also holds text."""
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def from_narwhals(column: Any) -> pd.Series | AnyArray:
    dtype = column.dtype
    if dtype in (nw.Int128, nw.UInt128):
        # Neither numpy nor Arrow has them.
        if not -(2**63) <= (column.min() or 0) <= (column.max() or 0) < 2**63:
            return pd.Series(column.to_list(), dtype=object)
        column = column.cast(nw.Int64)
    if dtype.is_integer() and column.null_count():
        # They may be labels, which floats would merge.
        return pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow()))
    if dtype == nw.Time:
        return native(pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow())))
    if dtype.is_numeric():
        # Arrow's own cast of a decimal can miss the nearest float.
        is_decimal = not (dtype.is_float() or dtype.is_integer())
        numbers: AnyArray = (column.cast(nw.String).cast(nw.Float64) if is_decimal else column).to_numpy()
        return numbers
    if dtype == nw.Categorical and column.implementation.is_polars():
        # polars orders these categories by first appearance, which is not an order that the user chose.
        positions, found = factorize(column.cast(nw.String).to_pandas(), column.name)
        labels = pd.Categorical.from_codes(positions, found).reorder_categories(found.sort_values())
        return pd.Series(labels, name=column.name)
    # narwhals would send an Arrow dictionary through numpy, and lose its order.
    return pd.Series((column.to_native() if column.implementation.is_pyarrow() else column).to_pandas())


def native_order(values: AnyArray) -> AnyArray:
    return values.astype(values.dtype.newbyteorder("="), copy=False) if not values.dtype.isnative else values


def _labelled(cells: Any, n_rows: int, labels: Sequence[Hashable], index: pd.Index | None) -> RawTable:
    """Columns that are labelled with the positions, in any order, are put in that order."""
    if len(set(map(str, labels))) < len(labels):
        repeated = [name for name, count in Counter(map(str, labels)).items() if count > 1]
        raise ValueError(f"X has more than one column named {quoted(repeated)}. Rename or drop the repeats.")
    raw = RawTable(cells, n_rows, tuple(labels), index)
    if not _are_positions(labels) or raw.labels == tuple(range(len(labels))):
        return raw
    order = np.argsort(np.array(labels))
    return replace(raw, cells=cells[:, order] if raw.is_matrix else [cells[j] for j in order])


def _are_positions(labels: Sequence[Hashable]) -> bool:
    return not (labels and isinstance(labels[0], str)) and set(labels) == set(range(len(labels)))


def _from_pandas(frame: pd.DataFrame) -> RawTable:
    return _labelled(_pandas_cells(frame), len(frame), frame.columns.tolist(), frame.index)


def _pandas_cells(frame: pd.DataFrame) -> Any:
    by_dtype = defaultdict(list)
    for position, dtype in enumerate(frame.dtypes.tolist()):
        by_dtype[dtype].append(position)
    if by_dtype and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in by_dtype):
        return cast(Any, frame.sparse).to_coo().tocsc()
    is_short, n_columns = len(frame) < _SERIES_CELLS, frame.shape[1]
    if (
        list(by_dtype) in ([np.float64], [np.float32])
        and n_columns > 1
        and (is_short or _is_one_block(frame))
    ):
        return frame.to_numpy()
    columns: dict[int, Any] = {}
    for dtype, positions in by_dtype.items():
        if is_short and _is_plain(dtype) and len(positions) >= _SEVERAL_COLUMNS:
            columns.update(zip(positions, frame.take(positions, axis=1).to_numpy().T, strict=True))
    if not columns:
        return [column for _, column in frame.items()]
    return [columns[j] if j in columns else frame.iloc[:, j] for j in range(n_columns)]


def _is_one_block(frame: pd.DataFrame) -> bool:
    """Whether the frame is a matrix without a copy; its first row tells."""
    first_row = frame.iloc[:1]
    return np.shares_memory(first_row.to_numpy(), first_row.iloc[:, 0].to_numpy())


def _from_matrix(matrix: Any) -> RawTable:
    if matrix.dtype.names and matrix.ndim == 1:
        return _from_pandas(pd.DataFrame({name: native_order(matrix[name]) for name in matrix.dtype.names}))
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but it has {matrix.ndim} dimension(s). Reshape your "
            "data: use X.reshape(-1, 1) or X.to_frame() for one column, and X.reshape(1, -1) or "
            "X.to_frame().T for one row."
        )
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: X holds complex numbers.")
    if matrix.dtype.kind in "biuf":
        return RawTable(matrix, matrix.shape[0])
    return RawTable([pd.Series(native_order(column)) for column in matrix.T], matrix.shape[0])


def readable_block(block: AnyArray) -> AnyArray:
    """The block itself if the core can read it in place, else a copy that it can."""
    flags = block.flags
    if block.dtype not in _FLOATS:
        is_column = block.shape[1] == 1 and flags.contiguous and flags.aligned
        return block if is_column and block.dtype == np.int64 else block.astype(np.float64)
    runs_forwards = flags.forc or all(step >= 0 and step % block.itemsize == 0 for step in block.strides)
    return block if flags.aligned and runs_forwards else block.copy()


def matrix_view(matrix: Any) -> _core.Table:
    if not is_sparse(matrix):
        return _core.Table.dense(len(matrix), [readable_block(matrix)])
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.float64, copy=True)
        matrix.sum_duplicates()
    rows = np.ascontiguousarray(matrix.indices, dtype=np.int32).view(np.uint32)
    values = np.ascontiguousarray(matrix.data, dtype=np.float64)
    return _core.Table.sparse(matrix.shape[0], matrix.indptr.astype(np.uintp), rows, values)
