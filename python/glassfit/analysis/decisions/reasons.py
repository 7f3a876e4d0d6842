"""The columns that count most against each row, in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.analysis.decisions.directions import Directions, read_directions
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike
from glassfit.base.estimator import require_own
from glassfit.data.codings import Numbers
from glassfit.data.formula.schema import row_labels
from glassfit.data.schema import Schema
from glassfit.messages import counted
from glassfit.results.explanation import Explanation
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import significant
from glassfit.rules import whole

#: So many shares at a time stay in the processor's cache while they are ranked.
_CELLS_A_BLOCK = 1 << 16
#: A share this small beside its row's largest is rounding error.
_NEGLIGIBLE = 1e-9
_PRINTED_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(PrintsAsSummary):
    """What `reasons` gives.

    Attributes
    ----------
    table : DataFrame
        With the rows of X: the `outcome` that the reasons push the row towards, and for each rank the
        sentence (`reason_1`), its `column_1` and its `size_1`. A size is the column's share in `explain`,
        with the sign that makes it positive. Where fewer columns count, a sentence is empty and the
        others are missing.
    words : DataFrame
        Only the sentences.
    scale : str
        The unit of the sizes, such as ``"log-odds"``.
    """

    table: pd.DataFrame
    scale: str

    def __len__(self) -> int:
        return len(self.table)

    @property
    def words(self) -> pd.DataFrame:
        return self.table.filter(like="reason_")

    def summary(self) -> Summary:
        """The first rows' reasons, one to a line."""
        shown, labels, lines = self.table.head(_PRINTED_ROWS), [], []
        for row, outcome, *sentences in shown[["outcome", *self.words]].itertuples():
            own = [*filter(None, sentences)] or [f"No column counts towards {outcome}"]
            labels += [str(row), *[""] * (len(own) - 1)]
            lines += own
        notes = [
            "Each size compares the row with an average training row. It describes the model, and need not "
            "be a cause of the outcome."
        ]
        if len(shown) < len(self):
            notes.append(f"These are the first {len(shown)} rows, and .table has all of them.")
        outcomes = self.table["outcome"].unique()
        towards = outcomes[0] if len(outcomes) == 1 else "each row's prediction"
        title = f"Reasons for {towards} ({counted(len(self), 'row')})"
        return Summary(title, pd.DataFrame({"reason": lines}, labels), {}, notes)

    def plot(self, ax: Axes | None = None, row: int | None = None) -> Axes:
        """For one `row` (a position), the size of each reason; else how often each column is a reason."""
        from glassfit.results.plots.bars import bars

        if not len(self):
            raise ValueError("There are no rows to plot.")
        columns = self.table.filter(like="column_")
        if row is None and len(self) > 1:
            counts = pd.Series(sum(own.value_counts(sort=False) for _, own in columns.items()))
            shares = 100 * counts[counts > 0].sort_values(ascending=False, kind="stable") / len(self)
            return bars(shares, f"Rows with the column among their top {columns.shape[1]} reasons (%)", ax)
        whole(-len(self), len(self) - 1).check("row", row := row or 0)
        sizes = self.table.filter(like="size_").iloc[row].set_axis(columns.iloc[row]).dropna()
        return bars(sizes, f"Share of the {self.scale} towards {self.table['outcome'].iloc[row]}", ax)


def reasons(model: Any, X: TableLike, top: int = 3, *, against: Any = None) -> Reasons:
    """For each row, the columns that count most against it, in words and with their size.

    They are the largest shares of `explain` that point towards the adverse outcome.

    Parameters
    ----------
    model : fitted glassfit estimator
    X : table
    top : int, default 3
        The most reasons for a row.
    against : class, "high" or "low", optional
        The adverse outcome: a class, or the end of a predicted number or of ordered classes. By default it
        is the model's `pos_label`, if you named one and it is the less likely class, and for lifetimes it
        is a shorter life. Otherwise each row gets the grounds of its own prediction: of its predicted
        class, or of its lying above or below the average.

    Returns
    -------
    Reasons
    """
    whole(1).check("top", top)
    own = require_own(model, "reasons")
    explanation = own.explain(X)
    directions = read_directions(own, X, explanation, against)
    columns, sizes = _largest(explanation, directions, min(top, len(explanation.columns)))
    sentences = _sentences(explanation, directions, columns, sizes)
    outcomes = pd.Categorical([each.outcome for each in directions.options]).take(directions.chosen)
    ranks, n_rows = range(len(columns)), len(outcomes)
    table = pd.DataFrame(
        {"outcome": outcomes}
        | {f"reason_{k + 1}": sentences.slice(k * n_rows, n_rows).to_pandas() for k in ranks}
        | {
            f"column_{k + 1}": pd.Categorical(explanation.columns).take(columns[k], allow_fill=True)
            for k in ranks
        }
        | {f"size_{k + 1}": sizes[k] for k in ranks},
        copy=False,
    )
    index = row_labels(X)
    return Reasons(table if index is None else table.set_axis(index), directions.scale)


def _largest(explanation: Explanation, directions: Directions, top: int) -> tuple[IntArray, FloatArray]:
    """Ranks × rows: the columns and their shares, or −1 and NaN. Equal shares keep the columns' order."""
    n_rows, n_columns = explanation.values.shape[:2]
    values, weights = (
        np.atleast_3d(explanation.values),
        np.array([each.weights for each in directions.options]),
    )
    columns, sizes = np.empty((top, n_rows), np.intp), np.empty((top, n_rows))
    for start in range(0, n_rows, step := max(_CELLS_A_BLOCK // n_columns, 1)):
        block = slice(start, start + step)
        shares = np.einsum("ijk,ik->ij", values[block], weights[directions.chosen[block]], order="C")
        rows, least = np.arange(len(shares)), _NEGLIGIBLE * np.abs(shares).max(axis=1)
        for rank in range(top):
            best = shares.argmax(axis=1)
            counts = (size := shares[rows, best]) > least
            columns[rank, block], sizes[rank, block] = (
                np.where(counts, best, -1),
                np.where(counts, size, np.nan),
            )
            shares[rows, best] = 0
    return columns, sizes


def _sentences(explanation: Explanation, directions: Directions, columns: IntArray, sizes: FloatArray) -> Any:
    """An Arrow array, rank after rank. Python writes only the distinct parts, and Arrow joins them."""
    schema, n_rows, flat = explanation._schema, columns.shape[1], columns.ravel()
    places, conditions, count = np.zeros(len(flat), np.intp), [_texts([""])], 1
    for j, cells in pd.Series(flat).groupby(flat).indices.items():
        if (j := int(j)) >= 0:  # type: ignore[call-overload]
            which, values = pd.factorize(explanation._table.column(j)[cells % n_rows], use_na_sentinel=False)
            conditions.append(_conditions(schema, j, values))
            places[cells], count = count + which, count + len(values)
    # A complex number holds both parts of the key: the amount and the direction.
    which, keys = pd.factorize((directions.amounts(sizes) + 1j * directions.chosen).ravel())
    effects = _texts(
        ["", *(f" {directions.options[int(key.imag)].effect(key.real)}" for key in keys.tolist())]
    )
    return _joined(pa.concat_arrays(conditions).take(places), effects.take(which + 1))


def _conditions(schema: Schema, position: int, values: FloatArray) -> Any:
    """``Age = 31`` for each value. Arrow prints ordinary numbers as `Schema.show` does, and far faster."""
    is_ordinary = (
        (np.abs(values) >= 1e-4) & (np.abs(values) < 999_999) & isinstance(schema.coding(position), Numbers)
    )
    shown = pc.replace_with_mask(
        pc.cast(pa.array(significant(values, 6)), pa.large_string()),
        pa.array(~is_ordinary),
        _texts(schema.show_all(position, values[~is_ordinary])),
    )
    return _joined(_texts([f"{schema.name(position)} = "])[0], shown)


def _texts(texts: list[str]) -> Any:
    return pa.array(texts, pa.large_string())


def _joined(first: Any, second: Any) -> Any:
    return pc.binary_join_element_wise(first, second, _texts([""])[0])
