"""All that a saved model answers, as plain values to store beside its file, and their comparison."""

import atexit
import copy
import math
import re
import sqlite3
import warnings
from collections import Counter
from functools import cache

import duckdb
import numpy as np
import pandas as pd

import glassfit as gf

#: The last row has a new label, and the one before it a missing one.
ROWS = pd.DataFrame(
    {
        "size": [41.0, np.nan, 66.5, 52.25, 47.0],
        "count": [0, 3, 8, 5, 2],
        "site": ["north", "south", "west", None, "east"],
        "grade": ["high", "low", "mid", "low", "high"],
        "worn": [True, False, True, False, False],
        "day": pd.to_datetime(["2024-02-01", "2024-07-15", "2024-12-31", "2024-04-04", "2024-09-09"]),
        "age": pd.to_timedelta([31, 196, 365, 94, 252], "D"),
        "hours": [1.0, 2.5, 0.5, 4.0, 2.0],
        "line": [10, 20, 30, 20, 40],
        "start": ["8:30", "23:59", "0:00", "12:15", "17:45"],
        "x0": [41.0, 38.5, 66.5, 52.25, 47.0],
        "x1": [0.0, 3.0, 8.0, 5.0, 2.0],
    }
).assign(stamp=lambda rows: rows["day"].dt.tz_localize("Europe/Paris"))
#: The fitted attributes that the manual shows, where they are plain values.
ATTRIBUTES = """
    alpha_ alpha_1se_ alpha_min_ answer_ best_epoch_ ccp_alpha_ classes_ coef_ coefs_ components_
    components_table_ converged_ criterion_ cv_table_ directions_ errors_ explained_variance_ratio_ failures
    feature_importances_ feature_names_in_ greedy_objective_ importances_ intercept_ intercepts_ is_optimal_
    l1_ratio_ leaf_penalty_ loss_ loss_curve_ lower_bound_ max_features_ n_components_ n_features_in_ n_iter_
    notes_ objective_ oob_errors_ oob_prediction_ oob_score_ output_names_ pairs_ pruning_table_ steps_
    subsets_ support_ table target_name_ term_names_ training_curve_ validation_curve_
""".split()  # noqa: SIM905
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*(?:e[+-]?\d+)?")
_SQL_TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE", "M": "TIMESTAMP", "m": "INTERVAL", "O": "TEXT"}


def rows_for(model):
    has_no_names = hasattr(model, "schema_") and not hasattr(model, "feature_names_in_")
    return ROWS[["x0", "x1"]].to_numpy() if has_no_names else ROWS


def _summary(summary):
    return {part: getattr(summary, part) for part in ("title", "table", "stats", "notes", "details")}


def _explanation(explanation):
    parts = ("values", "base_value", "output", "output_name", "columns", "classes")
    return {part: getattr(explanation, part) for part in parts}


def _stored(cell):
    if isinstance(cell, pd.Timestamp):
        return cell.isoformat(" ")
    return cell.to_pytimedelta() if isinstance(cell, pd.Timedelta) else cell


@cache
def _database(dialect):
    """A connection whose table ``cases`` holds `ROWS`."""
    rows = ROWS.drop(columns="age") if dialect == "sqlite" else ROWS
    kinds = ["TIMESTAMPTZ" if hasattr(kind, "tz") else _SQL_TYPES[kind.kind] for kind in rows.dtypes]
    columns = ", ".join(f'"{name}" {kind}' for name, kind in zip(rows, kinds, strict=True))
    connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect(config={"threads": 1})
    atexit.register(connection.close)
    connection.execute(f"CREATE TABLE cases ({columns})")
    cells = [list(map(_stored, row)) for row in rows.astype(object).where(rows.notna(), None).to_numpy()]
    connection.executemany(f"INSERT INTO cases VALUES ({', '.join('?' * len(kinds))})", cells)
    return connection


def _in_database(model, dialect, **options):
    classes = getattr(model, "classes_", [])
    labels = classes.tolist() if len(classes) > 2 else [None]
    selected = ", ".join(gf.to_sql(model, dialect, label=label, **options) for label in labels)
    return _database(dialect).execute(f"SELECT {selected} FROM cases ORDER BY rowid").fetchall()


def _continued(model, rows):
    """After one more batch, for a model that came from batches."""
    if not hasattr(model, "seen_") and getattr(model, "optimiser_", None) is None:
        raise TypeError("The model cannot continue.")
    has_classes, more = hasattr(model, "classes_"), copy.deepcopy(model)
    more.partial_fit(rows[:4], ["yes", "no", "no", "yes"] if has_classes else [9.0, 12.5, 11.0, 8.0])
    return {
        "predict": (more.predict_proba if has_classes else more.predict)(rows),
        **_summary(more.summary()),
    }


def forecast_questions(model):
    future = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=4, freq="MS"), "hours": [2, 1, 4, 3]})
    later = future[:1].assign(line=10, y=31.0)
    return {
        "predict": lambda: model.predict(3, future=future),
        "predict_total": lambda: model.predict_total(3, 0.8, future),
        "summary": lambda: _summary(model.summary()),
        "why": lambda: model.why("2024-02", "2023-12", series=10, future=future).table,
        "update": lambda: model.update(later).predict(2, future=future),
    }


def questions(model):
    if isinstance(model, gf.Forecaster):
        return forecast_questions(model)
    rows = rows_for(model)
    return {
        "predict": lambda: model.predict(rows),
        "predict, with exposure": lambda: model.predict(rows, exposure=ROWS["hours"]),
        "predict_proba": lambda: model.predict_proba(rows),
        "decision_function": lambda: model.decision_function(rows),
        "summary": lambda: _summary(model.summary()),
        "summary, at 90%": lambda: _summary(model.summary(level=0.9)),
        "summary, classical": lambda: _summary(model.summary(cov="classical")),
        "summary of each group": lambda: [_summary(each.summary()) for each in model.models.values()],
        "predict_interval": lambda: model.predict_interval(rows),
        "predict_interval, at 80%": lambda: model.predict_interval(rows, level=0.8),
        "predict_interval, of the mean": lambda: model.predict_interval(rows, kind="confidence"),
        "explain": lambda: _explanation(model.explain(rows)),
        "rules": lambda: model.rules(),
        "tables": lambda: model.tables(),
        "sqlite": lambda: _in_database(model, "sqlite"),
        "sqlite, with exposure": lambda: _in_database(model, "sqlite", exposure="hours"),
        "duckdb": lambda: _in_database(model, "duckdb"),
        "partial_fit": lambda: _continued(model, rows),
        **{name: lambda name=name: getattr(model, name) for name in ATTRIBUTES},
    }


def plain(value):
    """As JSON holds it, with ten digits."""
    match value:
        case pd.DataFrame():
            return {"rows": plain(value.index), "columns": {str(k): plain(v) for k, v in value.items()}}
        case np.ndarray() | np.generic() | pd.Series() | pd.Index():
            return plain(value.tolist())
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return float(f"{value:.10g}")
        case None | int() | str():
            return value
    return str(value)


def ask(question):
    with warnings.catch_warnings(action="ignore"):
        return plain(question())


def answers(model):
    """To the questions that the model takes. It needs all its columns in `ROWS`."""
    found = {}
    for name, question in questions(model).items():
        try:
            found[name] = ask(question)
        except (AttributeError, TypeError, ValueError):
            if name in ("predict", "summary"):
                raise
    return found


def differences(found, pinned, place):
    """Where `found` departs from `pinned`. It may have gained measures, columns and notes.

    The notes of a summary may be reworded, if they keep their figures. A fit's own `notes_` may not.
    """
    if place.endswith("/notes"):
        ours, theirs = (Counter(_FIGURE.findall(" ".join(notes))) for notes in (found, pinned))
        if lost := theirs - ours:
            yield f"{place} lacks the figures {list(lost)}: {found}"
    elif isinstance(pinned, dict) and isinstance(found, dict):
        for key, value in pinned.items():
            yield from differences(found.get(key, "(absent)"), value, f"{place}/{key}")
    elif isinstance(pinned, list) and isinstance(found, list) and len(found) == len(pinned):
        for position, pair in enumerate(zip(found, pinned, strict=True)):
            yield from differences(*pair, f"{place}/{position}")
    elif not (found == pinned or _are_close(found, pinned)):
        yield f"{place} is {found!r}, and was {pinned!r}"


def _are_close(found, pinned):
    """Processors differ in their last bits, which the inverse of a matrix magnifies."""
    if not (isinstance(pinned, float) and isinstance(found, float | int)):
        return False
    return math.isclose(found, pinned, rel_tol=1e-6, abs_tol=1e-12) or (
        math.isnan(found) and math.isnan(pinned)
    )
