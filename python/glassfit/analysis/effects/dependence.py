"""How a model's output follows one column while the others stay as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.effects.queries import query
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import as_seed
from glassfit.base.protocol import class_position, output_name
from glassfit.data.sizes import ensure_cells
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import whole


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(PrintsAsSummary):
    """What `partial_dependence` gives.

    Attributes
    ----------
    grid : Series
        The values that were tried, in the user's terms.
    individual : ndarray
        Rows × `grid`, with a last axis of `classes` if there are more than two and no `label`.
    average : ndarray
        Its mean over the rows.
    table : DataFrame
        The `average`, and the `lower` and `upper` end of the middle 80% of the rows; or the
        average of each class.
    classes : list or None
    """

    column: str
    grid: pd.Series
    individual: FloatArray
    subject: str
    classes: list[Any] | None
    #: The column's own values in the rows that were used.
    observed: pd.Series

    @property
    def average(self) -> FloatArray:
        return np.asarray(self.individual.mean(axis=0))

    @property
    def table(self) -> pd.DataFrame:
        index = pd.Index(self.grid, name=self.column)
        if self.classes is not None:
            return pd.DataFrame(self.average, index, self.classes)
        lower, upper = np.quantile(self.individual, [0.1, 0.9], axis=0)
        return pd.DataFrame({"average": self.average, "lower": lower, "upper": upper}, index)

    def summary(self) -> Summary:
        caveat = (
            f"Every row is given each value of {self.column!r} in turn. Where that column goes with others, "
            "this makes rows unlike any that the model has seen."
        )
        title = f"Predicted {self.subject} by {self.column}"
        return Summary(title, self.table, {"n": len(self.individual)}, [caveat])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The average, over the curves of some single rows."""
        from glassfit.analysis.effects.plots import dependence

        return dependence(self, ax)


def partial_dependence(
    model: Any,
    X: TableLike,
    column: Any,
    *,
    grid: VectorLike = None,
    grid_resolution: int = 30,
    label: Any = None,
    exposure: Any = None,
    offset: Any = None,
    max_rows: int = 5000,
    random_state: Any = 0,
) -> PartialDependence:
    """Each row's prediction, or probability of `pos_label`, as one column goes through a grid of values.

    Parameters
    ----------
    model : fitted estimator
        Of any library.
    X : table
        The rows whose other columns stay as they are.
    column : column name or position
    grid : values, optional
        By default every label, or up to `grid_resolution` of the column's own values.
    grid_resolution : int, default 30
    label : class, optional
        The one to follow.
    exposure, offset : column name or values, optional
        As in `predict`.
    max_rows : int, default 5000
        A larger table is sampled.
    random_state : int, default 0
        The seed of that sample.

    Returns
    -------
    PartialDependence
    """
    whole(2).check("grid_resolution", grid_resolution)
    whole(1).check("max_rows", max_rows)
    asked = query(model, X, exposure, offset)
    position, chosen = asked.position(column), class_position(asked.model, label)
    observed = asked.as_values(position, asked.columns[position])
    values = _default_grid(observed.dropna(), grid_resolution) if grid is None else pd.Series(list(grid))
    if not len(values) or not asked.n_rows:
        raise ValueError(
            f"There are no values of {asked.names[position]!r} to try, or no rows to try them on."
        )
    rows = np.sort(np.random.default_rng(as_seed(random_state)).permutation(asked.n_rows)[:max_rows])
    n_outputs = 1 if asked.classes is None else len(asked.classes)
    ensure_cells((len(rows), len(values) * n_outputs), "A curve for each row", bytes_each=16)
    asked.columns, cells = asked.rows(rows), asked.as_column(position, values)
    if observed.dtype.kind in "Mm":
        values = asked.as_values(position, cells)
    curves = []
    for varied in asked.varied({position: cells}, (np.full(len(rows), k) for k in range(len(values)))):
        outputs = asked.outputs_for(*varied, asked.columns)
        curves.append(outputs if chosen is None else outputs[:, chosen])
    classes = asked.classes.tolist() if asked.classes is not None and chosen is None else None
    return PartialDependence(
        asked.names[position],
        values,
        np.stack(curves, axis=1),
        output_name(model, chosen, asked.roles),
        classes,
        observed.iloc[rows],
    )


def _default_grid(present: pd.Series, resolution: int) -> pd.Series:
    """Half of the values are spread evenly over the rows, and half over the range, for a thin tail."""
    ordered = present.sort_values()
    if ordered.nunique() > resolution and not isinstance(present.dtype, pd.CategoricalDtype):
        n_even = (resolution - 1) // 2 if present.dtype.kind in "iufMm" else 0
        places = np.linspace(0, len(ordered) - 1, resolution - n_even).round().astype(np.intp)
        low, high = ordered.iloc[0], ordered.iloc[-1]
        even = [(ordered < low + (high - low) * ((k + 1) / (n_even + 1))).sum() for k in range(n_even)]
        ordered = ordered.iloc[np.sort([*places, *even])]
    return ordered.drop_duplicates().reset_index(drop=True)
