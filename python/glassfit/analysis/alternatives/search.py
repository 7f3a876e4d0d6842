"""Asks a model for its near equals, and measures how much each relies on each column."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.alternatives.result import Alternatives, as_input
from glassfit.analysis.effects.queries import remembered
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.alternatives import Found, HasAlternatives, Request
from glassfit.base.estimator import Estimator, require_own
from glassfit.data.containers import read_table
from glassfit.data.learning import only_columns
from glassfit.data.roles import read_roles
from glassfit.deferred import sklearn
from glassfit.messages import held_warnings, setting, warn
from glassfit.rules import NONE, real, whole

#: Reliance is measured on at most so many rows, evenly spaced.
_MOST_ROWS = 2000


def alternatives(
    model: Any,
    X: TableLike,
    y: VectorLike = None,
    tolerance: float = 0.01,
    *,
    max_models: int = 2000,
    time_limit: float | None = 60.0,
    memory_limit: float = 1500,
    sample_weight: Any = None,
    exposure: Any = None,
    offset: Any = None,
    trials: Any = None,
) -> Alternatives:
    """The models of the same kind that fit nearly as well: the Rashomon set.

    Parameters
    ----------
    model : fitted estimator
        Least squares, a generalised linear model without a penalty, a scorecard, or a small tree. A copy
        is fitted to X and y, and its loss is the one to come near.
    X : table
    y : a value for each row
    tolerance : float, default 0.01
        The share by which an alternative's training loss may exceed the model's: 0.01 is 1%.
    max_models : int, default 2000
        The search stops when it has so many.
    time_limit : float or None, default 60
        Seconds, after which it keeps what it has found and warns.
    memory_limit : float, default 1500
        Megabytes for the search.
    sample_weight, exposure, offset, trials : column name or values, optional
        As in `fit`, and by default the columns that it named.

    Returns
    -------
    Alternatives
    """
    own = require_own(model, "alternatives")
    if not isinstance(own, HasAlternatives):
        raise TypeError(
            "alternatives takes unpenalised least squares and generalised linear models, scorecards and "
            f"small trees. It cannot list the alternatives to this {type(own).__name__}."
        )
    real(0).check("tolerance", tolerance)
    whole(1).check("max_models", max_models)
    (NONE | real(0, ends="(]")).check("time_limit", time_limit)
    real(0, ends="(]").check("memory_limit", memory_limit)
    roles = remembered(own, X, sample_weight=sample_weight, exposure=exposure, offset=offset, trials=trials)
    X = _training_columns(own, X, roles)
    request = Request(X, y, roles, float(tolerance), int(max_models), time_limit, float(memory_limit))
    found = copy(own)._alternatives(request)
    if not found.is_finished:
        warn(
            f"The time limit of {time_limit:g} s ended the search, so there may be further alternatives. "
            f"Raise {setting('time_limit')}, or lower {setting('tolerance')}.",
            sklearn.exceptions.ConvergenceWarning,
        )
    found.alternatives.sort(key=lambda alternative: alternative.loss)
    reliance = _reliance(found, own, X, roles.get("sample_weight"))
    return Alternatives(found, request.max_models, reliance, float(tolerance), own._subject)


def _training_columns(own: Estimator, X: TableLike, roles: dict[str, Any]) -> TableLike:
    """A further column of X must not become a predictor."""
    raw, schema = read_table(X), own._input_schema
    if own.formula is not None or raw.names is None or schema.given_names is None:
        return X
    schema.sources(raw, type(own).__name__)
    return only_columns(
        raw, [*schema.given_names, *(role for role in roles.values() if isinstance(role, str))]
    )


def _reliance(found: Found, own: Estimator, X: TableLike, sample_weight: Any) -> pd.DataFrame:
    """Models × columns: the weighted mean size of each column's share of the score."""
    raw, first = read_table(X), found.alternatives[0].model
    weights = read_roles(raw, {"sample_weight": 1.0 if sample_weight is None else sample_weight})[
        "sample_weight"
    ]
    if raw.n_rows > _MOST_ROWS:
        # Even steps through the weight take each row about as often as it counts.
        upto = weights.cumsum()
        taken = np.searchsorted(upto, (np.arange(_MOST_ROWS) + 0.5) * upto[-1] / _MOST_ROWS)
        raw, weights = raw.take_rows(taken), np.ones(_MOST_ROWS)
    names, sizes = list(own._input_schema.names), []
    with held_warnings():
        rows = as_input(first, raw)
        for alternative in found.alternatives:
            shares = alternative.model.explain(rows)
            by_row = np.abs(shares.values).reshape(raw.n_rows, len(shares.columns), -1).mean(axis=2)
            means = np.average(by_row, axis=0, weights=weights)
            sizes.append(dict(zip(shares.columns, means.tolist(), strict=True)))
    return pd.DataFrame(sizes, columns=names, dtype=float).fillna(0.0)
