"""A file of cases for a saved model, whose columns are read as they were in training."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import glassfit as gf
from glassfit.base.estimator import require_own
from glassfit.base.protocol import check_roles, roles_of
from glassfit.cli.command import given
from glassfit.cli.values import split_names
from glassfit.data.codings import NUMBERS, LeftOut, Levels
from glassfit.data.files.cells import Cells, Header, match
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.spellings import AsNumbers, Spelling
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.schema import Schema
from glassfit.messages import (
    ParameterError,
    counted,
    held_warnings,
    quoted,
    setting,
    suggestion,
    warn,
    written,
)


def load_model(path: Path) -> Any:
    """One that predicts the rows of a table."""
    model = gf.load(path)
    if getattr(model, "_is_no_model_of_rows", None):
        raise ValueError(f"{path} holds a {type(model).__name__}. Give it to glassfit forecast --update.")
    require_own(model, "This command")
    return model


def model_column(model: Any, name: str, parameter: str) -> str:
    """The model's own spelling of a column that the user names."""
    names = require_own(model, parameter)._input_schema.names
    if (found := match(name, names)) is None:
        hint = suggestion(name, names) or f" It has {quoted(names)}."
        raise ParameterError(parameter, f"names {name!r}, which is not a column of the model.{hint}")
    return found


def model_columns(model: Any, given: Iterable[str], parameter: str) -> list[str]:
    names = split_names(given, require_own(model, parameter)._input_schema.names)
    return [model_column(model, name, parameter) for name in names]


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch of cases. The frames are indexed by line."""

    cells: Cells
    #: The columns that were read, by the file's names.
    values: pd.DataFrame
    #: The model's columns, by its own names.
    X: pd.DataFrame


class Cases:
    """`named` has the column of each role that is needed, or None if it is named as in training."""

    def __init__(
        self,
        model: Any,
        path: Path,
        reading: Reading,
        named: Mapping[str, str | None],
        n_jobs: int | None = None,
    ) -> None:
        inner = require_own(model, "This command")
        self._schema, trained = (schema := inner._input_schema), getattr(inner, "file_settings_", {})
        self._percentages = trained.get("percentages", ())
        #: The positions of the columns that the model uses.
        self.used = [j for j in range(schema.n_columns) if not isinstance(schema.coding(j), LeftOut)]
        wanted = [schema.name(j) for j in self.used] if schema.given_names else ()
        self.table = Table([File(path)], reading, wanted, to_predict=True, trained=trained, n_jobs=n_jobs)
        self._sources = _sources(self.table.header, schema, self.used)
        #: The file's column for each of the `named` roles that it has.
        self.roles = _role_columns(model, self.table.header, named)
        self._codings = dict.fromkeys(self.roles.values(), NUMBERS) | {
            name: schema.coding(j) for j, name in self._sources.items()
        }
        self._parsed = [name for name, coding in self._codings.items() if not isinstance(coding, Levels)]

    def survey(self) -> tuple[Survey, dict[str, Spelling]]:
        """One pass over the whole file, and how the model's columns are written in it."""
        survey = Survey(self.table, self._parsed)
        return survey, survey.expect(self._codings)

    def rows(
        self, spellings: Mapping[str, Spelling], batches: Iterator[Cells] | None = None
    ) -> Iterator[Rows]:
        schema = self._schema
        for cells, values in self.table.frames(spellings, batches or self.table.batches()):
            for j, name in self._sources.items():
                self._refuse_other_unit(j, cells, values[name], spellings[name])
            labels = enumerate(schema.given_names or range(schema.n_columns))
            X = {label: values[self._sources[j]] if j in self._sources else np.nan for j, label in labels}
            yield Rows(cells, values, pd.DataFrame(X, values.index, copy=False))

    def guess(self) -> tuple[Survey, dict[str, Spelling], Iterator[Rows]]:
        """Reads the file once, as its first batch shows. The rows end in an error if later ones differ."""
        batches = self.table.batches()
        survey = Survey(self.table, self._parsed, [first := next(batches)])
        spellings, unnamed = survey.expect(self._codings), set(survey.unnamed_columns)

        def later() -> Iterator[Cells]:
            for cells in batches:
                survey.add(cells, self._codings)
                yield cells
            if (survey.expect(self._codings), survey.unnamed_columns) != (spellings, unnamed):
                raise ValueError(
                    f"The first rows of {self.table.header.source} are written unlike the others."
                )

        return survey, spellings, self.rows(spellings, chain([first], later()))

    def other_spellings(self, survey: Survey) -> dict[str, Spelling]:
        """Of the columns that the model does not use, those that plainly hold numbers, dates or truths."""
        found = dict[str, Spelling]()
        for name in set(self.table.header.names) - {"", *self._codings}:
            with held_warnings(), suppress(ValueError):
                found |= survey.infer([name])
        return {
            name: how for name, how in found.items() if how.holds and not getattr(how, "are_percentages", 0)
        }

    def whole(
        self, others: Collection[str] = (), lines: Sequence[int] = ()
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`X` and `values` of all rows, or of those on `lines`. The `others` are read too."""
        if not lines:
            self.table.hold()
        survey, spellings = self.survey()
        spellings |= survey.infer([name for name in others if name not in spellings])
        parts = [
            (rows.X[kept], rows.values[kept])
            for rows in self.rows(spellings)
            for kept in [rows.X.index.isin(lines) if lines else slice(None)]
        ]
        X, values = (
            pd.concat([part for part in each if len(part)] or each[:1]) for each in zip(*parts, strict=True)
        )
        for line in (line for line in lines if line not in X.index):
            raise ValueError(f"{self.table.header.at(line)} holds no case.")
        return X, values

    def _refuse_other_unit(self, position: int, cells: Cells, values: pd.Series, spelling: Spelling) -> None:
        """5 in one file and 5% in the other: the training range shows whether they mean the same."""
        had_percentages = self._schema.name(position) in self._percentages
        if not isinstance(spelling, AsNumbers) or spelling.are_percentages == had_percentages:
            return
        low, high = self._schema.profile.min[position], self._schema.profile.max[position]
        rescaled = values * (100 if spelling.are_percentages else 0.01)
        if rescaled.between(low, high).sum() > values.between(low, high).sum():
            has, had = ("with", "without") if spelling.are_percentages else ("without", "with")
            raise ValueError(
                f"{cells.header.source}: column {values.name!r} is written {has} per cent signs, and in "
                f"training it was {had}, from {written(low)} to {written(high)}. Write it alike."
            )


def _role_columns(model: Any, header: Header, named: Mapping[str, str | None]) -> dict[str, str]:
    had = roles_of(model)
    check_roles(model, given(**named), refits=False)
    usual = {
        role: match(name, header.names)
        for role, name in had.items()
        if role in named and isinstance(name, str)
    }
    return given(**usual) | {
        role: header.find(name, f"{setting(role)} names") for role, name in given(**named).items()
    }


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
