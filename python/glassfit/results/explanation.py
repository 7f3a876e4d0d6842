"""Each column's share of a model's output."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.schema import Schema
from glassfit.messages import counted
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(PrintsAsSummary):
    """``base_value + values.sum(axis=1)`` equals `output`.

    Attributes
    ----------
    values : array, rows × the training columns
        With more than two classes, this, `base_value` and `output` have a last axis of `classes`.
    base_value : float or array
        The output of an average training row.
    output : array
    output_name : str
        What the output is, such as ``"log-odds of chd = 1"``.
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
            cells = [self._schema.show(j, self._table.column(j)[0]) for j in range(len(table))]
            table.insert(0, "value", cells, allow_duplicates=True)
            stats |= {"output": self.output[0]} if stats else {}
        title = f"Shares of {self.output_name}, for {counted(len(self.values), 'row')}"
        return Summary(title, table.iloc[order], stats, [])
