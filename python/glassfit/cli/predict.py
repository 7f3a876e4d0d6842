"""``glassfit predict``: a file's rows, with what a model says of each."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import glassfit as gf
from glassfit.base.estimator import innermost
from glassfit.base.protocol import roles_of
from glassfit.base.tasks import Classifier
from glassfit.cli import options
from glassfit.cli.cases import Cases, Rows, load_model
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import WRITING, table_option, write_batches
from glassfit.cli.values import Named
from glassfit.data.files.finding import PARQUET_SUFFIXES
from glassfit.data.files.options import Reading
from glassfit.data.files.spellings import AsNumbers, Spelling, convert
from glassfit.data.files.survey import Survey
from glassfit.data.files.writing import Batch
from glassfit.data.roles import read_role
from glassfit.messages import counted, held_warnings, quoted, setting, warn
from glassfit.progress import progress
from glassfit.results.explanation import Explanation

#: Of the input and the output together. This bounds the memory, whatever the file's size.
_BATCH_CELLS = 3 << 19


@dataclass(frozen=True)
class Request:
    """What the user asks of each row. Each field is an option, named after its parameter."""

    top: int | None
    against: str | None
    explain: bool
    level: float | None
    kind: str | None
    q: float | None
    value: float | None

    def check(self, model: Any) -> None:
        inner = innermost(model)
        if self.against and not self.top:
            raise ValueError("--against is for --reasons, which is not given.")
        if self.kind and self.level is None:
            raise ValueError("--interval-kind needs --interval, such as --interval 0.95.")
        if self.level is not None and not hasattr(model, "predict_interval"):
            raise ValueError(
                f"--interval needs a model that has intervals, and {type(model).__name__} has none. In "
                "Python, gf.Conformal gives them to any model of numbers."
            )
        for name in (name for name in self._of_distribution if not hasattr(inner, f"predict_{name}")):
            raise ValueError(f"--{name} is not for a {type(inner).__name__}, which gives no distribution.")

    def needs_trials(self, model: Any) -> bool:
        methods = [getattr(innermost(model), f"predict_{name}") for name in self._of_distribution]
        methods += [] if self.level is None else [model.predict_interval]
        return any("trials" in inspect.signature(method).parameters for method in methods)

    def width(self, model: Any, n_used: int) -> int:
        """About the memory that the added columns take for one row, in cells of the input."""
        n_classes = len(getattr(innermost(model), "classes_", ()))
        n_shares = n_used * max(n_classes // 2, 1) if self.explain or self.top else 0
        return (
            4
            + 2 * (n_classes + n_shares)
            + 10 * (self.top or 0)
            + 6 * len(given(**vars(self)).keys() & {"level", "q", "value"})
        )

    def answers(
        self, model: Any, X: pd.DataFrame, amounts: dict[str, Any], used: list[int]
    ) -> dict[str, Any]:
        """The columns that the result has beside the input's. `amounts` are the rows' roles."""
        inner = innermost(model)
        if "exposure" in roles_of(model):
            amounts = {"exposure": 1.0} | amounts
        added = _predictions(inner, X, {role: amounts[role] for role in amounts.keys() - {"trials"}})
        if self.level is not None:
            added["lower"], added["upper"] = model.predict_interval(
                X, self.level, **amounts, **given(kind=self.kind)
            ).T
        for name, asked in self._of_distribution.items():
            found = getattr(inner, f"predict_{name}")(X, asked, **amounts, **given(level=self.level))
            added |= {f"{name}_{part}".removesuffix("_estimate"): found[part].to_numpy() for part in found}
        added |= {str(name): found.array for name, found in gf.support(inner, X).items()}
        if self.top:
            reasons = gf.reasons(inner, X, self.top, against=self.against)
            added["reasons_for"] = reasons.table["outcome"].array
            added |= {str(name): words.array for name, words in reasons.words.items()}
        return added | (_shares(inner.explain(X), added["prediction"], used) if self.explain else {})

    @property
    def _of_distribution(self) -> dict[str, float]:
        return given(quantile=self.q, exceedance=self.value)


_REQUEST = [
    option(
        "--reasons",
        "Add the N main reasons for each prediction, in words; three by default.",
        "top",
        type=click.IntRange(1),
        metavar="[N]",
        is_flag=False,
        flag_value=3,
    ),
    option(
        "--against", "The adverse outcome that the reasons point to: a class, high or low.", metavar="OUTCOME"
    ),
    option("--explain", "Add each column's share of each prediction."),
    option(
        "--interval",
        "Add lower and upper limits at this level, such as 0.95.",
        "level",
        type=click.FloatRange(0, 1),
        metavar="LEVEL",
    ),
    option(
        "--interval-kind",
        "Whether the limits are those of a new outcome, or of the mean.",
        "kind",
        type=Named(["prediction", "confidence"]),
    ),
    option(
        "--quantile",
        "Add this quantile of the outcome; 0.1 gives the B10 life.",
        "q",
        type=float,
        metavar="Q",
    ),
    option(
        "--exceedance", "Add the chance of an outcome above this value.", "value", type=float, metavar="VALUE"
    ),
]
_RULE = [
    option(
        "--threshold",
        "Of two classes, the probability above which a case is positive.",
        type=click.FloatRange(0, 1),
        metavar="P",
    ),
    options.costs,
]
_ROLES = [
    column("--exposure", "The time or distance for which to predict each count."),
    column("--offset", "What is added to each row's score."),
    column("--trials", "The number of trials, for intervals and quantiles."),
]


@command(
    "MODEL DATA",
    Section("Adding columns", _REQUEST, ("request", Request)),
    Section("Deciding between classes", _RULE, ("rule", given)),
    Section("Columns that are not named as in training", _ROLES, ("roles", dict)),
    Section(WRITING, [table_option]),
    options.READING,
    Section(options.RUNNING.heading, [options.jobs]),
    examples="""
        model.glassfit applicants.csv --reasons --output decisions.xlsx
        life.glassfit units.csv --quantile 0.1 --interval 0.9
    """,
)
def predict_command(
    model: Path,
    data: Path,
    request: Request,
    rule: dict[str, Any],
    roles: dict[str, str | None],
    output: Path | None,
    reading: Reading,
    n_jobs: int | None,
) -> None:
    """Add a saved model's prediction to each row of a table.

    DATA is read in batches, so it may be of any size. Its numbers, dates and labels are read as those of the
    training file were.
    """
    fitted = load_model(model)
    request.check(fitted)
    for name in rule if not hasattr(fitted, "threshold") else ():
        raise ValueError(f"{setting(name)} is for classes, and {model} holds a {type(fitted).__name__}.")
    vars(fitted).update({"threshold": 0.5, "costs": None} | rule if rule else {})
    vars(innermost(fitted)).update(given(n_jobs=n_jobs))
    if not request.needs_trials(fitted) and roles.pop("trials"):
        raise ValueError("--trials is for --interval, --quantile or --exceedance of a binomial model.")
    cases = Cases(fitted, data, reading, roles, n_jobs)
    if "offset" in roles_of(fitted).keys() - cases.roles.keys():
        raise ValueError("The model was fitted with an offset. Name its column with --offset.")
    if "exposure" in roles_of(fitted).keys() - cases.roles.keys():
        warn(
            "The predictions are rates, for one unit of exposure. For counts, name a column with --exposure."
        )
    n_given = len(cases.table.header.names)
    cases.table.batch_cells = (
        max(_BATCH_CELLS // (n_given + request.width(fitted, len(cases.used))), 256) * n_given
    )
    with progress("Predicting") as cases.table.report:
        warnings = _Predictions(fitted, cases, request, output).write()
    for warning in warnings:
        warn(*warning)


@dataclass(frozen=True, eq=False)
class _Predictions:
    model: Any
    cases: Cases
    request: Request
    output: Path | None

    def write(self) -> list[Any]:
        """Gives the warnings, with those that many batches raise only once."""
        if self._suffix != ".xlsx":
            # Nearly every file is written throughout as it starts, and then one pass will do.
            with suppress(ValueError), held_warnings() as held:
                write_batches(self.output, self._batches(*self.cases.guess(), {}))
                return list(held.values())
        with held_warnings() as held:
            survey, spellings, others = self._survey()
            write_batches(self.output, self._batches(survey, spellings, self.cases.rows(spellings), others))
        return list(held.values())

    @property
    def _suffix(self) -> str:
        return self.output.suffix.lower() if self.output else ""

    def _survey(self) -> tuple[Survey, dict[str, Spelling], dict[str, Spelling]]:
        """A workbook also gets the numbers and dates of the columns that the model does not use."""
        if self._suffix != ".xlsx":
            return *self.cases.survey(), {}
        # It is slow to import.
        from glassfit.data.files.excel import check_size

        table, report = self.cases.table, self.cases.table.report
        check_size(table.n_declared_rows, len(table.header.names))
        table.report = lambda done, planned: check_size(done, 0)
        survey, spellings = self.cases.survey()
        table.report = report
        return survey, spellings, self.cases.other_spellings(survey)

    def _batches(
        self,
        survey: Survey,
        spellings: Mapping[str, Spelling],
        batches: Iterator[Rows],
        others: Mapping[str, Spelling],
    ) -> Iterator[Batch]:
        header = self.cases.table.header
        kept = {at: name for at, name in enumerate(header.names) if name or at in survey.unnamed_columns}
        n_rows, n_doubtful, first_doubt = 0, 0, ""
        for rows in batches:
            amounts = {
                role: read_role(rows.values[name], role, name) for role, name in self.cases.roles.items()
            }
            added = self.request.answers(self.model, rows.X, amounts, self.cases.used)
            understood = self._understood(rows, spellings) | dict(
                convert(rows.cells, others, self.cases.table.reading).items()
            )
            cells = [understood.get(name, rows.cells.columns[at]) for at, name in kept.items()]
            yield [*zip(_input_names(list(kept.values()), list(added)), cells, strict=True), *added.items()]
            if len(doubtful := np.flatnonzero(~np.asarray(added["supported"]))) and not n_doubtful:
                first_doubt = f"{header.unit} {rows.X.index[doubtful[0]]}: {added['reason'][doubtful[0]]}"
            n_rows, n_doubtful = n_rows + len(rows.X), n_doubtful + len(doubtful)
        if n_doubtful:
            warn(
                f"Unlike the training data, and marked in the column 'supported': {n_doubtful:,} of "
                f"{counted(n_rows, 'row')}. The first is {first_doubt}."
            )

    def _understood(self, rows: Rows, spellings: Mapping[str, Spelling]) -> dict[Any, pd.Series]:
        """Numbers and dates that came as text go out as they were understood, in one spelling."""
        found = {
            name: rows.values[name]
            for name, how in spellings.items()
            if how.holds and rows.cells[name].is_text
        }
        if self._suffix in PARQUET_SUFFIXES:
            # A column has one type there, and a later batch may have fractions.
            found |= {
                name: found[name].astype(float) for name in found if isinstance(spellings[name], AsNumbers)
            }
        return found


def _predictions(model: Any, X: pd.DataFrame, scales: dict[str, Any]) -> dict[str, Any]:
    probabilities = model.predict_proba(X) if hasattr(model, "classes_") else None
    follows = probabilities is not None and type(model).predict is Classifier.predict
    added = {"prediction": model._decide(probabilities) if follows else model.predict(X, **scales)}
    if added["prediction"].ndim > 1:
        raise ValueError("The model has several outputs, and the command line predicts one. Use Python.")
    if np.ndim(scales.get("exposure", 1)):
        added["rate"] = model.predict(X, **scales | {"exposure": 1.0})
    if probabilities is not None:
        by_class = zip(model.classes_.tolist(), probabilities.T, strict=True)
        added |= {f"probability_{label}": own for label, own in by_class}
    return added | ({"points": np.asarray(model.points(X))} if hasattr(model, "points") else {})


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


def _input_names(own: list[str], added: list[str]) -> list[str]:
    """The input's columns give way to the `added` ones, which keep their names."""
    names = []
    for name in own:
        free = name
        while free in added or (free != name and free in own):
            free = f"input_{free}"
        names.append(free)
    if renamed := [name for name in own if name in added]:
        warn(f"The input already had {quoted(renamed)}, kept with 'input_' before the name.")
    return names
