"""The sufficient statistics and least-squares fits of many groups, as arrays with a row for each."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.withholding import FEWEST_ROWS, rounded_outwards
from glassfit.data import vectors
from glassfit.data.batches import ColumnTotals, blank_schema
from glassfit.data.containers import RawTable
from glassfit.data.design import with_intercept
from glassfit.data.schema import Profile, Schema
from glassfit.data.statistics import Scatter, SufficientStatistics
from glassfit.deferred import sklearn
from glassfit.models.linear.incremental import PartialFitState
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.sections import section, stored


@section("groups.least_squares")
class GroupStatistics:
    """Rows of arrays run over the columns, and then the target or the intercept."""

    schema: Schema = stored("schema")
    target_name: str = stored("target_name")
    precisions: FloatArray = stored("precisions", shape="columns")
    #: Which groups these are.
    positions: IntArray = stored("positions", shape="groups")
    n_rows: IntArray = stored("n_rows", shape="groups")
    residual_squares: FloatArray = stored("residual_squares", shape="groups")
    total_squares: FloatArray = stored("total_squares", shape="groups")
    coefficients: FloatArray = stored("coefficients", shape="groups columns+1")
    min: FloatArray = stored("min", shape="groups columns")
    max: FloatArray = stored("max", shape="groups columns")
    means: FloatArray = stored("means", shape="groups columns+1")
    root: FloatArray = stored("factor", shape="groups columns+1 columns+1")

    @classmethod
    def of(cls, model: Any, raw: RawTable, y: pd.Series, groups: IntArray, n_groups: int) -> Self | None:
        """None unless `model` is least squares and the table is dense and holds only numbers."""
        columns = [raw.cells] if raw.is_matrix else raw.cells
        is_plain = all(
            isinstance(cells, np.ndarray | pd.Series) and cells.dtype.kind in "iuf" for cells in [*columns, y]
        )
        if (
            type(model) is not LinearRegression
            or model.categorical_features is not None
            or model.formula is not None
            or not is_plain
        ):
            return None
        schema, target = blank_schema(raw.names, {}, raw.n_columns), y.to_numpy(np.float64, na_value=np.nan)
        sample = _core.Sample(table := schema.encode(raw), np.require(target, requirements=["C", "A"]), None)
        arrays = _core.fit_groups(
            sample, groups.astype(np.uint32), n_groups, bool(model.fit_intercept), model._runner()
        )
        arrays["n_rows"] = np.bincount(groups)[arrays["positions"]]
        spreads = arrays["max"] - arrays["min"]
        is_faint = ((spreads > 0) & (spreads < vectors.SMALLEST_SPREAD)).any(axis=1)
        arrays |= {end: arrays[end][:, :-1] for end in ("min", "max")}
        if not (is_kept := ~is_faint & (arrays["n_rows"] >= FEWEST_ROWS)).all():
            arrays = {name: values[is_kept] for name, values in arrays.items()}
        return cls(schema, vectors.name_of(y), np.array(table.precisions), **arrays)

    @classmethod
    def joined(cls, numbered: list[tuple[Self, IntArray]]) -> Self:
        """Each part comes with the new position of each of its groups."""
        parts = [replace(part, positions=new[part.positions]) for part, new in numbered]
        by_group = [field.name for field in fields(cls) if "groups" in (field.metadata["shape"] or "")]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in by_group
        }
        return replace(parts[0], **arrays)

    def _in_file(self) -> dict[str, Any]:
        low, high = rounded_outwards(self.min, self.max, self.n_rows[:, None])
        return {"min": low, "max": high}

    def table(self, model: LinearRegression) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The measures and the coefficients."""
        squares, df = self.residual_squares, self.n_rows - self.schema.n_columns - model.fit_intercept
        with np.errstate(invalid="ignore"):
            measures = {
                "n": self.n_rows,
                "r2": 1 - squares / self.total_squares,
                "sigma": np.sqrt(squares / df),
            }
        names = with_intercept(list(self.schema.names))
        return pd.DataFrame(measures, self.positions), pd.DataFrame(
            np.roll(self.coefficients, 1, axis=1), self.positions, names
        )

    def predict(self, raw: RawTable, places: IntArray) -> FloatArray:
        """`places` has each row's place in `positions`."""
        table = self.schema.encode(raw, owner="GroupModels")
        with np.errstate(invalid="ignore", over="ignore"):
            terms = (table.column(j) * self.coefficients[places, j] for j in range(table.n_columns))
            return np.asarray(sum(terms, self.coefficients[places, -1]))

    def model(self, prototype: LinearRegression, place: int) -> LinearRegression:
        n_rows, means, zeros = int(self.n_rows[place]), self.means[place], np.zeros(self.schema.n_columns)
        deviations = np.linalg.norm(self.root[place], axis=0) / np.sqrt(n_rows)
        low, high = self.min[place], self.max[place]
        profile = Profile(zeros.astype(np.intp), low, high, means[:-1], deviations[:-1], zeros.astype(bool))
        schema = replace(self.schema, profile=profile)
        totals = ColumnTotals(
            schema,
            n_rows,
            float(n_rows),
            0.0,
            False,
            True,
            means[-1],
            deviations[-1] ** 2,
            zeros,
            self.precisions,
        )
        statistics = SufficientStatistics(totals, {0: Scatter(n_rows, means, self.root[place])})
        model: LinearRegression = sklearn.clone(prototype)
        with model._fitting_to(
            lambda _: PartialFitState(statistics, self.target_name, n_rows, []).data(model, {})
        ) as data:
            model._fit(data)
        return model
