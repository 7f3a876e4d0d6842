"""Dividing rows into the groups that an audit compares."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import IntArray
from glassfit.data.containers import RawTable, read_table
from glassfit.data.labels import factorize_values
from glassfit.data.level_order import natural_order
from glassfit.data.roles import role_cells
from glassfit.messages import ParameterError, written

MISSING = "missing"
#: A column with more distinct numbers or dates than this is cut into ranges at its quintiles.
_MOST_VALUES, _N_RANGES = 20, 5


def read_by(raw: RawTable, by: Any) -> pd.DataFrame:
    """The columns that `by` names or holds."""
    if by is None or (isinstance(by, list | tuple) and not by):
        raise ParameterError("by", "must name the column of the groups, or give each row's group.")
    if isinstance(by, list | tuple):
        are_names = all(isinstance(each, str) and each in (raw.names or ()) for each in by)
        parts = list(by) if are_names or len(by) != raw.n_rows or np.ndim(by[0]) else [by]
    elif len(getattr(by, "shape", ())) == 2:
        table = read_table(by)
        parts = [table.series(j).rename(table.names and table.names[j]) for j in range(table.n_columns)]
    else:
        parts = [by]
    columns: dict[str, Any] = {}
    for place, part in enumerate(parts, 1):
        cells = role_cells(raw, "by", part)
        name = part if isinstance(part, str) else cells.name
        is_usable = isinstance(name, str) and name and name not in columns
        columns[str(name) if is_usable else "group" if len(parts) == 1 else f"group {place}"] = cells.array
    return pd.DataFrame(columns)


def group_rows(by: pd.DataFrame) -> tuple[IntArray, pd.Index]:
    """Each row's group, and the labels of the combinations that occur, in order."""
    codes, levels = zip(*(_levels(cells, str(name)) for name, cells in by.items()), strict=True)
    groups = np.zeros(len(by), np.intp)
    for own, labels in zip(codes, levels, strict=True):
        groups = pd.factorize(groups * len(labels) + own, sort=True)[0]
    examples = np.zeros(groups.max() + 1, np.intp)
    examples[groups] = np.arange(len(groups))
    parts = [labels[own[examples]] for own, labels in zip(codes, levels, strict=True)]
    return groups, parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)


def _levels(cells: pd.Series, name: str) -> tuple[IntArray, pd.Index]:
    """Missing values are a group of their own, which comes last."""
    labels: list[Any]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, labels = cells.cat.codes.to_numpy(np.intp), cells.cat.categories.tolist()
    elif cells.dtype.kind in "iufmM" and cells.nunique() > _MOST_VALUES:
        codes, labels = _ranges(cells)
    else:
        codes, found = factorize_values(cells, name)
        is_sortable = pd.api.types.infer_dtype(found) not in ("mixed", "mixed-integer")
        order = np.argsort(found if is_sortable else found.astype(str))
        codes, labels = np.append(np.argsort(order), -1)[codes], found[order].tolist()
    if not getattr(cells.dtype, "ordered", False) and cells.dtype.kind not in "iufmM":
        places = natural_order(labels)
        codes, labels = np.append(np.argsort(places), -1)[codes], [labels[k] for k in places]
    if (codes < 0).any():
        label = MISSING if MISSING not in labels else f"({MISSING})"
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, label]
    return codes.astype(np.intp), pd.Index(labels, name=name, tupleize_cols=False)


def _ranges(cells: pd.Series) -> tuple[IntArray, list[Any]]:
    """Each cut is a value near a quintile, with as few digits as keep it near."""
    known = cells.dropna().sort_values(ignore_index=True)
    cuts = set()
    for k in range(1, _N_RANGES):
        low, cut, high = (known.iloc[int(len(known) * (k + shift) / _N_RANGES)] for shift in (-0.25, 0, 0.25))
        if cells.dtype.kind in "iuf":
            cut = next((near for d in range(1, 16) if low <= (near := float(f"{cut:.{d}g}")) <= high), cut)
        cuts.add(cut)
    edges = sorted(cut for cut in cuts if cut > known.iloc[0]) or [known[known > known.iloc[0]].iloc[0]]
    codes = np.sum([(cells >= edge).to_numpy(bool, na_value=False) for edge in edges], axis=0)
    texts = [written(edge) for edge in edges]
    between = (f"{low} to under {high}" for low, high in pairwise(texts))
    return np.where(cells.isna(), -1, codes), [f"under {texts[0]}", *between, f"{texts[-1]} and over"]
