"""A file's rows, with what a model says of each."""

import inspect
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from glassfit.analysis.effects.support import support
from glassfit.base.estimator import innermost, require_own
from glassfit.base.protocol import check_roles, roles_of
from glassfit.base.tasks import Classifier
from glassfit.cli.training import is_too_large
from glassfit.data.codings import NUMBERS, LeftOut, Levels
from glassfit.data.files.cells import Cells, Header, match
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.spellings import AsNumbers, Spelling
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.files.writing import csv_header, csv_lines
from glassfit.data.roles import given_roles, read_role
from glassfit.data.schema import Schema
from glassfit.messages import counted, held_warnings, quoted, setting, warn, written
from glassfit.results.explanation import Explanation


@dataclass(frozen=True)
class Request:
    """What the user asks of each row. Each field is the option of that name."""

    explain: bool = False
    exposure: str | None = None
    offset: str | None = None
    trials: str | None = None
    interval: float | None = None
    interval_kind: str | None = None
    quantile: float | None = None
    exceedance: float | None = None


def write_predictions(model: Any, path: Path, reading: Reading, request: Request, output: IO[bytes]) -> None:
    """As CSV, a batch at a time."""
    inner = require_own(model, "predict")
    schema, trained = inner._input_schema, getattr(inner, "file_settings_", {})
    usual = Reading.of(**{name: value for name, value in trained.items() if name != "percentages"})
    reading = replace(reading, missing_values=(*reading.missing_values, *usual.missing_values))
    used = [j for j in range(schema.n_columns) if not isinstance(schema.coding(j), LeftOut)]
    wanted = [schema.name(j) for j in used] if schema.given_names else ()
    table = Table([File(path)], reading, wanted, to_predict=True)
    sources, roles = _sources(table.header, schema, used), _role_columns(model, table.header, request)
    codings = dict.fromkeys(roles.values(), NUMBERS) | {name: schema.coding(j) for j, name in sources.items()}
    if not is_too_large(table, path):
        table.hold()
    survey = Survey(table, [name for name, kind in codings.items() if not isinstance(kind, Levels)], usual)
    spellings = survey.expect(codings)

    def results() -> Iterator[tuple[Cells, pd.DataFrame, dict[str, Any]]]:
        for cells, values in table.frames(spellings, all_columns=True):
            for j, name in sources.items():
                had_percentages = schema.name(j) in trained.get("percentages", ())
                _refuse_other_unit(schema, j, cells, values[name], spellings[name], had_percentages)
            amounts = {role: read_role(values[name], role, name) for role, name in roles.items()}
            added = _added(model, _predictors(schema, sources, values), amounts, request, used)
            # Numbers and dates go out as they were understood, so that the result writes them in one way.
            yield cells, values[[name for name, how in spellings.items() if how.holds]], added

    names = table.header.names
    _write(
        results(), {at: name for at, name in enumerate(names) if name or at in survey.unnamed_columns}, output
    )


def _write(
    results: Iterator[tuple[Cells, pd.DataFrame, dict[str, Any]]], kept: dict[int, str], output: IO[bytes]
) -> None:
    """`kept` are the input's columns, by position. What many batches warn of is said once."""
    n_rows, n_doubtful, first_doubt = 0, 0, ""
    with held_warnings() as held, ThreadPoolExecutor(1) as writer:
        writing = None
        for cells, understood, added in results:
            if not n_rows:
                output.write(csv_header(_output_names(list(kept.values()), list(added))))
            given = (understood.get(name, cells.columns[at]) for at, name in kept.items())
            # One batch is written while the next is predicted.
            if writing:
                writing.result()
            writing = writer.submit(
                lambda columns: output.write(csv_lines(columns)), [*given, *added.values()]
            )
            if len(doubtful := np.flatnonzero(~np.asarray(added["supported"]))) and not n_doubtful:
                first_doubt = (
                    f"{cells.header.unit} {cells.lines[doubtful[0]]}: {added['reason'][doubtful[0]]}"
                )
            n_rows, n_doubtful = n_rows + len(cells.lines), n_doubtful + len(doubtful)
    if writing:
        writing.result()
    for warning in held.values():
        warn(*warning)
    if n_doubtful:
        warn(
            f"Unlike the training data, and marked in the column 'supported': {n_doubtful:,} of "
            f"{counted(n_rows, 'row')}. The first is {first_doubt}."
        )


def _role_columns(model: Any, header: Header, request: Request) -> dict[str, str]:
    """The file's column for each role that predictions need: as the user names it, or as in training."""
    had = roles_of(model)
    named = given_roles({"exposure": request.exposure, "offset": request.offset, "trials": request.trials})
    check_roles(model, named, refits=False)
    found = {role: header.find(name, f"{setting(role)} names") for role, name in named.items()}
    of_intervals = _interval_options(model, request) & {"trials"}
    for role in had.keys() & {"exposure", "offset", *of_intervals} - found.keys():
        if isinstance(had[role], str) and (name := match(str(had[role]), header.names)):
            found[role] = name
    if "trials" not in of_intervals:
        found.pop("trials", None)
    if "offset" in had and "offset" not in found:
        raise ValueError(f"The model was fitted with an offset. Name its column with {setting('offset')}.")
    if "exposure" in had and "exposure" not in found:
        warn(
            "The predictions are rates, for one unit of exposure. For counts, name a column with --exposure."
        )
    return found


def _interval_options(model: Any, request: Request) -> set[str]:
    if request.interval is None:
        if request.interval_kind:
            raise ValueError("--interval-kind needs --interval, such as --interval 0.95.")
        return set()
    if not hasattr(model, "predict_interval"):
        raise ValueError(
            f"--interval needs a model that has intervals, and {type(model).__name__} has none. In Python, "
            "gf.Conformal gives them to any model of numbers."
        )
    return set(inspect.signature(model.predict_interval).parameters)


def _sources(header: Header, schema: Schema, used: list[int]) -> dict[int, str]:
    """The file's name for each column that the model uses."""
    if schema.given_names:
        sources = {j: header.find(schema.name(j), "the model needs") for j in used}
        if len(set(sources.values())) < len(sources):
            absent = [schema.name(j) for j in used if schema.name(j) not in header.names]
            raise ValueError(f"{header.source} lacks {quoted(absent)}, which the model needs.")
        return sources
    names = [name for name in header.names if name]
    if len(names) != schema.n_columns:
        raise ValueError(
            f"The model was fitted on {counted(schema.n_columns, 'column')} without names, but "
            f"{header.source} has {len(names)}."
        )
    warn("The model was fitted without column names, so columns are matched by position.")
    return {j: names[j] for j in used}


def _refuse_other_unit(
    schema: Schema, position: int, cells: Cells, values: pd.Series, spelling: Spelling, had_percentages: bool
) -> None:
    """5 in one file and 5% in the other: the training range shows whether they mean the same."""
    if not isinstance(spelling, AsNumbers) or spelling.are_percentages == had_percentages:
        return
    low, high = schema.profile.min[position], schema.profile.max[position]
    rescaled = values * (100 if spelling.are_percentages else 0.01)
    if rescaled.between(low, high).sum() > values.between(low, high).sum():
        has, had = ("with", "without") if spelling.are_percentages else ("without", "with")
        raise ValueError(
            f"{cells.header.source}: column {values.name!r} is written {has} per cent signs, and in training "
            f"it was {had}, from {written(low)} to {written(high)}. Write it as in training."
        )


def _predictors(schema: Schema, sources: dict[int, str], values: pd.DataFrame) -> pd.DataFrame:
    labels = schema.given_names or range(schema.n_columns)
    columns = {label: values[sources[j]] if j in sources else np.nan for j, label in enumerate(labels)}
    return pd.DataFrame(columns, values.index, copy=False)


def _added(
    model: Any, X: pd.DataFrame, amounts: dict[str, Any], request: Request, used: list[int]
) -> dict[str, Any]:
    """The columns that the result has beside the input's."""
    inner = innermost(model)
    if "exposure" in roles_of(model):
        amounts = {"exposure": 1.0} | amounts
    scales = {role: amounts[role] for role in ("exposure", "offset") if role in amounts}
    probabilities = inner.predict_proba(X) if hasattr(inner, "classes_") else None
    follows = probabilities is not None and type(inner).predict is Classifier.predict
    added = {"prediction": inner._decide(probabilities) if follows else inner.predict(X, **scales)}
    if added["prediction"].ndim > 1:
        raise ValueError("The model has several outputs, and the command line predicts one. Use Python.")
    if np.ndim(scales.get("exposure", 1)):
        added["rate"] = inner.predict(X, **scales | {"exposure": 1.0})
    if probabilities is not None:
        by_class = zip(inner.classes_.tolist(), probabilities.T, strict=True)
        added |= {f"probability_{label}": own for label, own in by_class}
    if request.interval is not None:
        kind = given_roles({"kind": request.interval_kind})
        added["lower"], added["upper"] = model.predict_interval(X, request.interval, **amounts, **kind).T
    for name, asked in given_roles({"quantile": request.quantile, "exceedance": request.exceedance}).items():
        if not hasattr(inner, f"predict_{name}"):
            raise ValueError(f"--{name} is not for a {type(inner).__name__}, which gives no distribution.")
        found = getattr(inner, f"predict_{name}")(
            X, asked, **amounts, **given_roles({"level": request.interval})
        )
        added |= {f"{name}_{part}".removesuffix("_estimate"): found[part].to_numpy() for part in found}
    added |= {str(name): found.array for name, found in support(inner, X).items()}
    return added | (_shares(inner.explain(X), added["prediction"], used) if request.explain else {})


def _shares(explanation: Explanation, predicted: Any, used: list[int]) -> dict[str, Any]:
    """With more than two classes, each row is explained for the class predicted."""
    values, base = explanation.values, explanation.base_value
    chosen, about = np.zeros(len(values), np.intp), [explanation.output_name]
    if explanation.classes is not None:
        chosen = pd.Index(explanation.classes).get_indexer(pd.Index(predicted))
        values = values[np.arange(len(values)), :, chosen]
        about = [f"{explanation.output_name} = {label}" for label in explanation.classes]
    shares = {f"share_{explanation.columns[j]}": values[:, j] for j in used}
    return {
        "explained": pd.Categorical.from_codes(chosen, pd.Index(about)),
        "base_value": np.ravel(base)[chosen],
    } | shares


def _output_names(given: list[str], added: list[str]) -> list[str]:
    """The input's columns and then the `added` ones, which keep their names."""
    names = []
    for name in given:
        free = name
        while free in added or (free != name and free in given):
            free = f"input_{free}"
        names.append(free)
    if renamed := [name for name in given if name in added]:
        warn(f"The input already had {quoted(renamed)}, kept with 'input_' before the name.")
    return [*names, *added]
