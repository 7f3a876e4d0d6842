"""Why one prediction differs from another."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glassfit.analysis.effects.queries import Query, query
from glassfit.analysis.effects.shapley import MOST_EXACT_PLAYERS, n_plays, shapley_values
from glassfit.analysis.effects.support import support
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.estimator import Estimator, as_seed
from glassfit.base.protocol import class_position, output_name, roles_of
from glassfit.data.containers import is_sparse, one_row
from glassfit.data.sizes import ensure_cells
from glassfit.messages import written
from glassfit.results.contrast import Contrast

_CELLS_A_BATCH = 1 << 24


def contrast(
    model: Any,
    before: Any,
    after: Any,
    after_model: Any = None,
    *,
    label: Any = None,
    exposure: Any = None,
    offset: Any = None,
    random_state: Any = 0,
) -> Contrast:
    """Share out the change in a prediction among the columns that differ between two rows.

    The shares are Shapley values: each change's effect, averaged over every order of making them.

    Parameters
    ----------
    model : fitted estimator
        Of any library.
    before, after : a row each
        A series, a dict or a table of one row.
    after_model : fitted estimator, optional
        The model that made the later prediction, if it was refitted in between.
    label : class, optional
        The one whose probability is followed: by default `pos_label`, or with more than two
        classes the likeliest for `after`.
    exposure, offset : column name or two numbers, optional
        As in `predict`. Each has its own share of the change.
    random_state : int, default 0
        Matters only where more than 14 columns changed.

    Returns
    -------
    Contrast
    """
    pair = _stacked(one_row(before, "before"), one_row(after, "after"))
    queries = [query(each, pair, exposure, offset) for each in (model, after_model) if each is not None]
    first, last = queries[0], queries[-1]
    if (first.classes is None) != (last.classes is None):
        raise TypeError("model and after_model must both be classifiers, or both regressors.")
    position = class_position(first.model, label)
    if first.classes is not None:
        position = int(first.outputs(first.columns)[1].argmax()) if position is None else position
        label = first.classes.tolist()[position]
    names = [name for each in queries for name in each.names]
    changes = {name: cells for each in queries for name, cells in _changes(each).items()}

    def play(coalitions: NDArray[np.bool_]) -> FloatArray:
        n_batches = math.ceil(len(coalitions) * len(names) / _CELLS_A_BATCH)
        return np.concatenate([play_batch(batch) for batch in np.array_split(coalitions, n_batches)])

    def play_batch(coalitions: NDArray[np.bool_]) -> FloatArray:
        """The last player is the refitting, where there is one."""
        sources = defaultdict[str, IntArray](lambda: np.zeros(len(coalitions), dtype=np.intp))
        sources.update(zip(changes, coalitions.T.astype(np.intp), strict=False))
        worth = [_mixed_outputs(each, sources, label) for each in queries]
        return worth[0] if after_model is None else np.where(coalitions[:, -1], worth[1], worth[0])

    n_players = len(changes) + (after_model is not None)
    ensure_cells((n_plays(n_players), n_players), "Mixing the two rows", bytes_each=16)
    shares, errors = shapley_values(play, n_players, as_seed(random_state))
    start, end = play(np.repeat([[False], [True]], n_players, axis=1)).tolist()
    table = pd.DataFrame(list(changes.values()), pd.Index(list(changes), name="column"), ["before", "after"])
    table["contribution"] = shares[: len(changes)]
    if n_players > MOST_EXACT_PLAYERS:
        table["std_error"] = errors[: len(changes)]
    doubts = support(last.model, last.X)["reason"] if isinstance(last.model, Estimator) else ()
    latest = model if after_model is None else after_model
    return Contrast(
        before=start,
        after=end,
        contributions=table["contribution"].reindex(list(dict.fromkeys(names)), fill_value=0.0),
        model_change=0.0 if after_model is None else float(shares[-1]),
        table=table.sort_values("contribution", key=np.abs, ascending=False, kind="stable"),
        exact=n_players <= MOST_EXACT_PLAYERS,
        subject=output_name(model, position, first.roles),
        doubts=list(dict.fromkeys(filter(None, doubts))),
        is_probability=first.classes is not None,
        typical_error=None if "exposure" in roles_of(latest) else getattr(latest, "_typical_error", None),
    )


def _stacked(before: Any, after: Any) -> Any:
    if isinstance(before, pd.DataFrame) != isinstance(after, pd.DataFrame):
        raise TypeError("before and after must both have column names, or neither.")
    if not isinstance(before, pd.DataFrame):
        if before.shape != after.shape:
            raise ValueError(f"before has {before.shape[1]} columns, but after has {after.shape[1]}.")
        return np.vstack([row.toarray() if is_sparse(row) else row for row in (before, after)])
    shared = before.columns.intersection(after.columns, sort=False)
    for name in shared:
        first, second = before[name].iloc[0], after[name].iloc[0]
        widths = {type(first), type(second)}
        if widths == {np.float32, np.float64} and np.float32(first) == np.float32(second):
            after = after.copy()
            after[name] = before[name].array
    # As objects first, so that a missing cell in one row does not decide the column's type.
    pair = pd.concat(
        [before[shared].astype(object), after[shared].astype(object)], ignore_index=True
    ).infer_objects()
    return pair.astype(
        {name: before[name].dtype for name in shared if before[name].dtype == after[name].dtype}
    )


def _differs(column: Any) -> bool:
    missing = pd.isna(column)
    return bool(missing[0] != missing[1] or (not missing[0] and column[0] != column[1]))


def _mixed_outputs(asked: Query, sources: Mapping[str, IntArray], label: Any) -> FloatArray:
    """The outputs of rows that take each column from `before` (0) or from `after` (1)."""
    outputs = asked.outputs(
        [c.take(sources[name]) for name, c in zip(asked.names, asked.columns, strict=True)]
    )
    return outputs if asked.classes is None else outputs[:, class_position(asked.model, label)]


def _changes(asked: Query) -> dict[str, list[str]]:
    """The cells that differ, as the user gave them, so that a label unknown to the model keeps its name."""
    frame = pd.DataFrame(asked.X)
    places = {str(label): j for j, label in enumerate(frame.columns)}
    changes = {}
    for j, (name, column) in enumerate(zip(asked.names, asked.columns, strict=True)):
        if _differs(column):
            cells = frame.iloc[:, places.get(name, j)] if j < asked.n_predictors else column.tolist()
            changes[name] = ["missing" if pd.isna(cell) else written(cell) for cell in cells]
    return changes
