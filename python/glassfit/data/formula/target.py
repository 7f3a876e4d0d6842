"""The target that a formula's left side names."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from glassfit.arrays import TableLike, VectorLike
from glassfit.data import vectors
from glassfit.data.codings import NUMBERS
from glassfit.data.containers import RawTable, read_table
from glassfit.data.formula.factors import Factor, check_column
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.terms import left_side
from glassfit.data.roles import read_role, role_cells


def target_columns(formula: str | None) -> tuple[str, ...]:
    target = left_side(formula) if isinstance(formula, str) else None
    return () if target is None else target.columns


def refuse_other_targets(formulas: Iterable[str | None]) -> None:
    """Scores of y and of log(y) cannot be compared."""
    targets = [target for text in formulas if isinstance(text, str) and (target := left_side(text))]
    for other in (each for each in targets if each.expression != targets[0].expression):
        other.node.refuse(f"predicts {other.name}, which cannot be scored beside {targets[0].name}.")


def read_target(
    formula: str | None, X: TableLike, y: VectorLike, sample_weight: VectorLike = None
) -> VectorLike:
    """The left side for the rows of X; `y` itself if there is none.

    A `y` stands for the left side's column where X lacks it, unless it is named as the whole left side.
    Nothing is computed in rows whose `sample_weight` is 0.
    """
    if not isinstance(formula, str) or X is None or (target := left_side(formula)) is None:
        return y
    raw = with_names(read_table(X))
    absent = [name for name in target.columns if name not in (raw.names or ())]
    if y is None:
        for name in absent:
            check_column(name, target.node, raw.names)
        return _evaluated(target, raw, {}, sample_weight)
    given = vectors.read_vector(y, "y", raw.n_rows, raw.index)
    given = given if raw.index is None else given.set_axis(raw.index)
    if given.name == target.name and not target.expression.is_column:
        return given
    for name in absent[1:]:
        check_column(name, target.node, raw.names)
    found = _evaluated(target, raw, dict.fromkeys(absent, given), sample_weight)
    if not (absent or _agree(given, found) or _agree(given, role_cells(raw, "formula", target.columns[0]))):
        target.node.refuse(f"names the target {target.name!r}, but y holds other values. Leave y out.")
    return given.rename(target.name) if not absent and target.expression.is_column else found


def _evaluated(
    target: Factor, raw: RawTable, supplied: dict[str, pd.Series], weights: VectorLike
) -> pd.Series:
    cells = {n: supplied[n] if n in supplied else role_cells(raw, "formula", n) for n in target.columns}
    if target.expression.is_column:
        return cells[target.columns[0]].rename(target.name)
    if weights is not None:
        counts = read_role(role_cells(raw, "sample_weight", weights), "sample_weight", weights) > 0
        cells = {name: own.where(counts) for name, own in cells.items()}
    return computed_cells(target, cells, raw.index)


def computed_cells(factor: Factor, cells: Mapping[str, pd.Series], index: pd.Index | None) -> pd.Series:
    """An expression of the user's own cells, which must be numbers."""
    numbers = {name: NUMBERS.encode(cells[name], name).astype(np.float64) for name in factor.columns}
    values = factor.expression.checked_values(numbers.__getitem__, factor.name, index)
    return pd.Series(values, index, name=factor.name)


def _agree(given: pd.Series, own: pd.Series) -> bool:
    """scikit-learn's tools pass classes as 0, 1 and so on."""
    if given.dtype.kind in "biuf" and own.dtype.kind in "biuf":
        first, second = (each.to_numpy(np.float64, na_value=np.nan) for each in (given, own))
        if (np.isclose(first, second, rtol=1e-6, atol=0) | np.isnan(second)).all():
            return True
        if given.dtype.kind == "f":
            return False
    return np.array_equal(pd.factorize(given)[0], pd.factorize(own)[0])
