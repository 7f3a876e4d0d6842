"""A file's rows, with what a model says of each."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.effects import support
from glassfit.base.estimator import require_own
from glassfit.base.protocol import check_exposure, predicts_rates
from glassfit.data.codings import NUMBERS, LeftOut, Levels
from glassfit.data.files import Cells, Reading, Survey, convert, read_cells
from glassfit.data.schema import Schema
from glassfit.data.vectors import non_negative_numbers
from glassfit.messages import counted, quoted, warn
from glassfit.results.explanation import Explanation


def predict_file(
    model: Any, path: Path, reading: Reading, *, explain: bool, exposure: str | None
) -> pd.DataFrame:
    model = require_own(model, "predict")
    schema = model.schema_
    used = [j for j in range(schema.n_columns) if not isinstance(schema.coding(j), LeftOut)]
    cells = read_cells(path, reading, [schema.name(j) for j in used] if schema.given_names else ())
    sources = _sources(cells, schema, used)
    codings = {name: schema.coding(j) for j, name in sources.items()}
    if exposure is not None:
        check_exposure(model, exposure, refits=False)
        exposure = cells.find(exposure, "--exposure names")
        codings[exposure] = NUMBERS
    elif predicts_rates(model):
        warn(
            "The predictions are rates, for one unit of exposure. For counts, name a column with --exposure."
        )
    values = convert(cells, Survey([cells], reading).expect(codings), reading.missing)
    X = pd.DataFrame(
        {
            schema.name(j) if schema.given_names else j: values[sources[j]] if j in sources else None
            for j in range(schema.n_columns)
        }
    )
    added = _predictions(model, X)
    if exposure is not None:
        amounts = non_negative_numbers(values[exposure], f"The exposure {exposure!r}")
        added = {"prediction": added["prediction"] * amounts, "rate": added["prediction"]}
    added |= _doubts(model, X, cells)
    if explain:
        added |= _shares(model.explain(X), added["prediction"], used)
    # Numbers and dates go out as they were understood, so that the result has one way of writing them.
    understood = {name: values[name].array for name, kind in codings.items() if not isinstance(kind, Levels)}
    return _beside(cells, understood, added)


def _sources(cells: Cells, schema: Schema, used: list[int]) -> dict[int, str]:
    """The file's name for each column that the model uses."""
    if schema.given_names:
        sources = {j: cells.find(schema.name(j), "the model needs") for j in used}
        if len(set(sources.values())) < len(sources):
            absent = [schema.name(j) for j in used if schema.name(j) not in cells.names]
            raise ValueError(f"{cells.origin.name} lacks {quoted(absent)}, which the model needs.")
        return sources
    names = [name for name in cells.names if name]
    if len(names) != schema.n_columns:
        raise ValueError(
            f"The model was fitted on {counted(schema.n_columns, 'column')} without names, but "
            f"{cells.origin.name} has {len(names)}."
        )
    warn("The model was fitted without column names, so columns are matched by position.")
    return {j: names[j] for j in used}


def _predictions(model: Any, X: pd.DataFrame) -> dict[str, Any]:
    predicted = model.predict(X)
    if predicted.ndim > 1:
        raise ValueError("The model has several outputs, and the command line predicts one. Use Python.")
    if not hasattr(model, "classes_"):
        return {"prediction": predicted}
    by_class = zip(model.classes_.tolist(), model.predict_proba(X).T, strict=True)
    return {"prediction": predicted} | {f"probability_{label}": own for label, own in by_class}


def _doubts(model: Any, X: pd.DataFrame, cells: Cells) -> dict[str, Any]:
    found = support(model, X)
    if len(reasons := found["reason"][~found["supported"]]):
        warn(
            f"Unlike the training data, and marked in the column 'supported': {len(reasons):,} of "
            f"{counted(len(X), 'row')}. The first is {cells.origin.unit} {reasons.index[0]}: "
            f"{reasons.iloc[0]}."
        )
    return {name: found[name].array for name in ("supported", "reason")}


def _shares(explanation: Explanation, predicted: Any, used: list[int]) -> dict[str, Any]:
    """With more than two classes, each row is explained for the class predicted."""
    values, base = explanation.values, explanation.base_value
    about = np.full(len(values), explanation.output_name, dtype=object)
    if explanation.classes is not None:
        chosen = pd.Index(explanation.classes).get_indexer(pd.Index(predicted))
        values, base = values[np.arange(len(values)), :, chosen], np.asarray(base)[chosen]
        about += [f" = {label}" for label in predicted]
    shares = {f"share_{explanation.columns[j]}": values[:, j] for j in used}
    return {"explained": about, "base_value": base} | shares


def _beside(cells: Cells, understood: dict[str, Any], added: dict[str, Any]) -> pd.DataFrame:
    """The input's columns and then the `added` ones, which keep their names."""
    names, columns = [], []
    for name, column in zip(cells.names, cells.columns, strict=True):
        if name or column.null_count < len(column):
            columns.append(understood[name] if name in understood else pd.arrays.ArrowExtensionArray(column))
            free = name
            while free in added or (free != name and free in cells.names):
                free = f"input_{free}"
            names.append(free)
    if renamed := [name for name in cells.names if name in added]:
        warn(f"The input already had {quoted(renamed)}, kept with 'input_' before the name.")
    return pd.DataFrame(dict(enumerate([*columns, *added.values()]))).set_axis(
        [*names, *added], axis="columns"
    )
