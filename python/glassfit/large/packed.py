"""Least-squares fits of many groups, held as arrays until a model is asked for."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data import vectors
from glassfit.data.batches import Census, blank_schema
from glassfit.data.containers import RawTable
from glassfit.data.design import with_intercept
from glassfit.data.schema import Profile, Schema
from glassfit.models.linear.condensed import Digest, Scatter, terms_of
from glassfit.models.linear.incremental import Seen
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.saving.building import fits
from glassfit.sections import section, stored

#: After their axis of groups.
_SHAPES = {
    **dict.fromkeys(["positions", "n_rows", "residual_squares", "total_squares"], ""),
    **dict.fromkeys(["coefficients", "min", "max", "means"], "columns+1"),
    "root": "columns+1 columns+1",
}


@section("groups.least_squares")
class PackedFits:
    schema: Schema = stored("schema")
    target_name: str = stored("target_name")
    precisions: FloatArray = stored("precisions", shape="columns")
    #: The core's arrays and `n_rows`, each with a row for each fitted group; `positions` says which.
    arrays: dict[str, AnyArray] = stored("arrays", check=lambda packed: packed._has_its_shapes())

    @classmethod
    def of(cls, model: Any, raw: RawTable, y: pd.Series, groups: IntArray, n_groups: int) -> Self | None:
        """None unless `model` is least squares and the table is dense and holds only numbers."""
        columns = [raw.cells] if raw.is_matrix else raw.cells
        is_plain = all(
            isinstance(cells, np.ndarray | pd.Series) and cells.dtype.kind in "iuf" for cells in [*columns, y]
        )
        if type(model) is not LinearRegression or model.categorical_features is not None or not is_plain:
            return None
        schema, runner = blank_schema(raw.names, {}, raw.n_columns), model._runner()
        table, target = (
            schema.encode(raw),
            np.require(y.to_numpy(np.float64, na_value=np.nan), requirements=["C", "A"]),
        )
        sample = _core.Sample(table, target, None)
        arrays = _core.fit_groups(
            sample, groups.astype(np.uint32), n_groups, bool(model.fit_intercept), runner
        )
        arrays["n_rows"] = np.bincount(groups)[arrays["positions"]]
        spreads = arrays["max"] - arrays["min"]
        if (is_faint := ((spreads > 0) & (spreads < vectors.SMALLEST_SPREAD)).any(axis=1)).any():
            arrays = {name: values[~is_faint] for name, values in arrays.items()}
        return cls(schema, vectors.name_of(y), np.array(table.precisions), arrays)

    @property
    def positions(self) -> IntArray:
        return self.arrays["positions"]

    def _has_its_shapes(self) -> bool:
        lengths = {"columns": self.schema.n_columns}
        return self.arrays.keys() == _SHAPES.keys() and all(
            fits(cells, f"groups {_SHAPES[name]}", lengths)
            and cells.dtype.kind == ("i" if name in ("positions", "n_rows") else "f")
            for name, cells in self.arrays.items()
        )

    def table(self, model: LinearRegression) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The measures and the coefficients."""
        arrays, names = self.arrays, with_intercept(list(self.schema.names))
        squares, df = (
            arrays["residual_squares"],
            arrays["n_rows"] - self.schema.n_columns - model.fit_intercept,
        )
        with np.errstate(invalid="ignore"):
            measures = {"r2": 1 - squares / arrays["total_squares"], "sigma": np.sqrt(squares / df)}
        coefficients = pd.DataFrame(np.roll(arrays["coefficients"], 1, axis=1), self.positions, names)
        return pd.DataFrame({"n": arrays["n_rows"]} | measures, self.positions), coefficients

    def predict(self, raw: RawTable, places: IntArray) -> FloatArray:
        """`places` has each row's place in `positions`."""
        table, coefficients = self.schema.encode(raw, owner="GroupModels"), self.arrays["coefficients"]
        with np.errstate(invalid="ignore", over="ignore"):
            terms = (table.column(j) * coefficients[places, j] for j in range(table.n_columns))
            return np.asarray(sum(terms, coefficients[places, -1]))

    def unpack(self, model: LinearRegression, place: int) -> LinearRegression:
        own, zeros = (
            {name: values[place] for name, values in self.arrays.items()},
            np.zeros(len(self.precisions)),
        )
        n_rows = int(own["n_rows"])
        deviations = np.linalg.norm(own["root"], axis=0) / np.sqrt(n_rows)
        low, high, means, deviations = (
            values[:-1] for values in (own["min"], own["max"], own["means"], deviations)
        )
        profile = Profile(zeros.astype(np.intp), low, high, means, deviations, zeros.astype(bool))
        census = Census(n_rows, float(n_rows), 0.0, False, True, profile, zeros, self.precisions, {})
        scatter = Scatter(terms_of(census, self.schema), float(n_rows), own["means"], own["root"])
        seen = Seen(self.schema, Digest(census, {0: scatter}), self.target_name, n_rows, [])
        fitted: LinearRegression = clone(model)
        with fitted._fitting_to(lambda _: seen.data(model._runner())) as data:
            fitted._fit(data)
        return fitted

    @classmethod
    def joined(cls, parts: list[Self], positions: list[IntArray]) -> Self:
        """`positions` renumbers the groups of each part."""
        arrays = [p.arrays | {"positions": new[p.positions]} for p, new in zip(parts, positions, strict=True)]
        whole = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
        return cls(parts[0].schema, parts[0].target_name, parts[0].precisions, whole)
