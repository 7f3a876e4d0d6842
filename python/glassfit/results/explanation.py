"""Each column's share of a model's output."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray
from glassfit.data.schema import Schema
from glassfit.data.vectors import find_class
from glassfit.messages import ParameterError, counted
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(PrintsAsSummary):
    """What `explain` gives. ``base_value + values.sum(axis=1)`` equals `output`.

    Attributes
    ----------
    values : ndarray
        Rows × `columns`. With more than two classes, this, `base_value` and `output` have a last
        axis of `classes`.
    base_value : float or ndarray
        The output of an average training row.
    output : ndarray
        For each row.
    output_name : str
        What the output is, such as ``"log-odds of chd = 1"``.
    columns : list of str
        The training columns.
    classes : ndarray or None
        None unless there are more than two.
    """

    values: FloatArray
    base_value: float | FloatArray
    output: FloatArray
    output_name: str
    _schema: Schema
    _table: _core.Table
    classes: AnyArray | None = None

    @property
    def columns(self) -> list[str]:
        return list(self._schema.names)

    def to_frame(self) -> pd.DataFrame:
        """`values` with named columns; with more than two classes, named by (column, class)."""
        if self.classes is None:
            return pd.DataFrame(self.values, columns=self.columns)
        pairs = pd.MultiIndex.from_product([self.columns, self.classes.tolist()])
        return pd.DataFrame(self.values.reshape(len(self.values), len(pairs)), columns=pairs)

    def summary(self) -> Summary:
        """For one row, each column's share; for several, its mean size."""
        single = len(self.values) == 1
        shares = self.values[0] if single else np.abs(self.values).sum(axis=0) / max(len(self.values), 1)
        headings = ["share" if single else "mean size"] if self.classes is None else self.classes.tolist()
        table = pd.DataFrame(shares, index=pd.Index(self.columns, name="column"), columns=headings)
        order = np.argsort(-table.abs().to_numpy().sum(axis=1), kind="stable")
        stats = {} if self.classes is not None else {"base_value": self.base_value}
        if single:
            table.insert(0, "value", self.cells(0), allow_duplicates=True)
            stats |= {"output": self.output[0]} if stats else {}
        title = f"Shares of {self.output_name}, for {counted(len(self.values), 'row')}"
        return Summary(title, table.iloc[order], stats, [])

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        """A row for each case, and for each class if there are more than two."""
        parts = []
        for one in [self] if self.classes is None else map(self.for_class, self.classes.tolist()):
            rows = one.to_frame().rename_axis("row")
            rows.insert(0, "base_value", one.base_value, allow_duplicates=True)
            rows.insert(rows.shape[1], "output", one.output, allow_duplicates=True)
            parts.append(rows)
        labels = None if self.classes is None else self.classes.tolist()
        shares = parts[0] if labels is None else pd.concat(parts, keys=labels, names=["class"])
        return {"": shares, "Summary": self.summary().table}

    def for_class(self, label: Any) -> "Explanation":
        """With more than two classes, the explanation of one of them."""
        if self.classes is None:
            raise ParameterError("label", f"is {label!r}, but this explanation has only one output.")
        k = find_class(self.classes, label, "label")
        parts = self.values[..., k], float(np.asarray(self.base_value)[k]), self.output[:, k]
        return Explanation(*parts, f"{self.output_name} = {label}", self._schema, self._table)

    def plot(self, ax: Axes | None = None, row: int | None = None, label: Any = None) -> Axes:
        """For one `row` (a position), the steps from the base value to its output; else all rows' shares.

        With more than two classes it shows `label`, by default the class of highest output.
        """
        from glassfit.results.plots import explanations

        if not len(self.values):
            raise ValueError("There are no rows to plot.")
        row = 0 if row is None and len(self.values) == 1 else row
        if row is not None and not -len(self.values) <= row < len(self.values):
            raise ValueError(f"row is {row}, but the explanation has {counted(len(self.values), 'row')}.")
        if self.classes is not None and label is None:
            label = self.classes.tolist()[
                (self.output.mean(axis=0) if row is None else self.output[row]).argmax()
            ]
        one = self if label is None else self.for_class(label)
        if row is None:
            return explanations.swarm(one, self._schema, self._table, ax)
        shares = pd.Series(
            one.values[row],
            [f"{name} = {cell}" for name, cell in zip(self.columns, self.cells(row), strict=True)],
        )
        return explanations.waterfall(
            shares, float(one.base_value), ("Average row", "This row"), one.output_name, ax
        )

    def cells(self, row: int) -> list[str]:
        """One row's values as a person would write them."""
        return [self._schema.show(j, self._table.column(j)[row]) for j in range(self._schema.n_columns)]
