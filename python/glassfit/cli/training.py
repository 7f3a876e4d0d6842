"""A file as the arguments of a fit."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from click import Option

from glassfit import _core
from glassfit.analysis.comparison.families import has_classes
from glassfit.cli import options
from glassfit.cli.command import Section, column, option
from glassfit.cli.values import Named, split_names
from glassfit.data.cells import content_type, factorize
from glassfit.data.files.cells import Header, match
from glassfit.data.files.finding import COMPRESSED_SUFFIXES, WORKBOOK_SUFFIXES, File
from glassfit.data.files.options import Reading
from glassfit.data.files.spellings import Spelling
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.formula.factors import check_column
from glassfit.data.formula.target import read_target, target_columns
from glassfit.data.formula.terms import left_side, named_columns, parse
from glassfit.data.roles import CENSORING_ROLES, ORDERING_ROLES, ROLES
from glassfit.messages import counted, joined, quoted, setting, suggestion, warn

#: A file is fitted in memory while its cells take less than this share of it, as the fit makes copies.
_MEMORY_SHARE = 1 / 8
_COMPRESSION = 4
#: A target with no more whole numbers than this may be meant as classes.
_FEW_CLASSES = 5
_GAPS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "?")
#: A column with more labels than this is not searched for ones that look alike.
_MOST_COMPARED = 10_000
_TYPESET = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212", "''\"\"----")


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns. Each field but the last is an option."""

    target: str | None = None
    formula: str | None = None
    task: str = "auto"
    pos_label: str | None = None
    order: str | None = None
    drop: tuple[str, ...] = ()
    categorical_features: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    weight_type: str | None = None
    sample_weight: str | None = None
    exposure: str | None = None
    offset: str | None = None
    trials: str | None = None
    event: str | None = None
    failed: str | None = None
    upper: str | None = None
    time: str | None = None
    groups: str | None = None
    no_time: bool = False
    skip_missing_target: bool = False
    #: What the model's settings hold. A column among it is read even if the formula does not name it.
    mentioned: tuple[str, ...] = ()

    @property
    def targets(self) -> list[str]:
        """The columns that the target is, or is computed from."""
        stated = list(target_columns(self.formula))
        if self.target is None and not stated:
            raise ValueError("Name the column to predict with --target, or on the left side of --formula.")
        if stated and self.target not in (None, *stated):
            raise ValueError(f"--target is {self.target!r}, but --formula predicts {quoted(stated)}.")
        return stated or [str(self.target)]

    @property
    def named(self) -> dict[str, str]:
        """By argument of `fit`."""
        return {role: name for role in ROLES if (name := getattr(self, role, None)) is not None}


ROLE_OPTIONS = Section(
    "Naming the columns",
    [
        column("--target", "The column to predict, unless --formula names it."),
        option(
            "--formula",
            "The terms in R's notation, such as 'y ~ a * b + log(x) + (1 | site)'.",
            metavar="TEXT",
        ),
        option(
            "--task",
            "By default a target of labels, or of two whole numbers, is classes.",
            type=Named(["auto", "regression", "classification"]),
            default="auto",
        ),
        option("--positive", "Of two classes, the one that results are about.", "pos_label", metavar="CLASS"),
        option("--order", "Ordered classes from the lowest, such as low,medium,high.", metavar="CLASSES"),
        column("--drop", "A column not to learn from, or several with commas.", multiple=True),
        column(
            "--categorical", "A column of labels, however they look.", "categorical_features", multiple=True
        ),
        column("--numeric", "A column of numbers, however they look.", multiple=True),
        column(
            "--by",
            "Give results for each of its groups. It stays a predictor unless it is dropped.",
            multiple=True,
        ),
        column("--weight", "The weight of each row.", "sample_weight"),
        options.weight_type,
        column("--exposure", "For a model of rates, the time or distance over which each row was counted."),
        column("--offset", "What is added to each row's score, on the scale of the link."),
        column("--trials", "The number of trials, of which the target counts the successes."),
        column("--event", "For lifetimes, yes where the unit failed and no where it was still running."),
        option("--failed", "The value of --event that is a failure, such as 2.", metavar="LABEL"),
        column(
            "--upper",
            "For lifetimes known only to lie in an interval, the time by which the unit had failed.",
        ),
        column(
            "--groups", "Rows that belong together. Errors allow for it, and validation is on other groups."
        ),
        column("--time", "The order of the rows. Errors allow for it, and validation is on later times."),
        option("--no-time", "Say that the rows have no order, though a column holds dates."),
        option("--skip-missing-target", "Leave out the rows that have no target."),
    ],
    ("roles", Roles),
)


def role_options(*names: str) -> list[Option]:
    return [each for each in ROLE_OPTIONS.options if each.name in names]


@dataclass(frozen=True)
class Columns:
    """The file's own names for those in `Roles`."""

    #: All that the fit gets.
    names: list[str]
    target: str
    #: By argument of `fit`.
    roles: dict[str, str]
    categorical: list[str]
    numeric: list[str]
    task: str
    by: list[str]

    @classmethod
    def of(cls, header: Header, roles: Roles) -> Self:
        if roles.formula is not None and (left := left_side(roles.formula)) is not None:
            for name in left.columns:
                check_column(name, left.node, header.names)
        target = header.find(roles.targets[0], "--target names")
        found = {role: header.find(name, f"{setting(role)} names") for role, name in roles.named.items()}
        dropped = listed_columns(header, roles.drop, "--drop")
        categorical = listed_columns(header, roles.categorical_features, "--categorical")
        numeric = listed_columns(header, roles.numeric, "--numeric")
        _refuse_two_roles(target=[target], **{role: [name] for role, name in found.items()}, drop=dropped)
        _refuse_two_roles(categorical_features=categorical, numeric=numeric)
        unused_index = set(header.index_names) - {target, *found.values(), *categorical, *numeric}
        names = [name for name in header.names if name and name not in {*dropped, *unused_index}]
        if roles.formula is not None:
            stated = named_columns(roles.formula) | set(roles.targets)
            offered = [name for name in header.names if name in {*names, *stated} - set(dropped)]
            formula = parse(roles.formula, offered, {target, *found.values()})
            needed = {target, *found.values(), *stated, *formula.columns, *roles.mentioned}
            names = [name for name in offered if name in needed]
            groups = {name for bar in formula.bars for name in bar.group} - set(
                replace(formula, bars=()).columns
            )
            categorical += sorted((formula.labelled | groups) - {*categorical, *numeric})
            categorical, numeric = (
                [name for name in each if name in names] for each in (categorical, numeric)
            )
        task = "classification" if target in categorical else roles.task
        task = "regression" if task == "auto" and found.keys() & CENSORING_ROLES else task
        task = "classification" if task == "auto" and roles.order else task
        return cls(names, target, found, categorical, numeric, task, listed_columns(header, roles.by, "--by"))

    @property
    def predictors(self) -> list[str]:
        return [name for name in self.names if name not in (self.target, *self.roles.values())]

    def spellings(self, table: Table) -> tuple[dict[str, Spelling], dict[str, Any]]:
        """How each column is written, and what a model keeps of that."""
        labelled = [*self.categorical, *filter(None, map(self.roles.get, ("groups", "event")))]
        numeric = [
            *self.numeric,
            *(name for role, name in self.roles.items() if role not in (*ORDERING_ROLES, "event")),
        ]
        survey = Survey(table, numeric)
        if unnamed := [str(at + 1) for at in sorted(survey.unnamed_columns)]:
            warn(f"Left out for having no name: column {joined(unnamed)}.")
        if index := [name for name in table.header.index_names if name not in self.names]:
            warn(f"Left out as the index of a pandas frame: {quoted(index)}.")
        spellings = survey.infer(
            [*dict.fromkeys(self.names + self.by)], categorical=labelled, numeric=numeric
        )
        return spellings, survey.settings(spellings)


@dataclass(frozen=True, eq=False)
class Task:
    """What decides the estimator."""

    classify: bool
    positive: Any
    categorical: list[str]

    @staticmethod
    def of(y: pd.Series, columns: Columns, roles: Roles) -> "Task":
        classify = _is_classes(y, columns.task, is_declared=columns.target in columns.categorical)
        positive = (
            None
            if roles.pos_label is None
            else _class_named(roles.pos_label, y, "--positive", classify=classify)
        )
        return Task(classify, positive, [name for name in columns.categorical if name in columns.predictors])


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """They are indexed by their lines in the file."""

    columns: Columns
    #: The predictors, and the columns that `roles` names.
    X: pd.DataFrame
    y: pd.Series
    #: The further arguments of `fit`.
    roles: dict[str, Any]
    #: The columns of ``--by``.
    groups: pd.DataFrame | None
    file_settings: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of `fit`."""
        return {"X": self.X, "y": self.y, **self.roles}


@dataclass(frozen=True, eq=False)
class Training(TrainingRows):
    task: Task


def open_training(path: Path, reading: Reading, roles: Roles, jobs: int | None = None) -> Table:
    return Table([File(path)], reading, roles.targets, n_jobs=jobs)


def is_too_large(table: Table, path: Path) -> bool:
    suffix = path.suffix.lower()
    size = 8 * table.n_declared_rows * len(table.header.names) or path.stat().st_size
    size *= _COMPRESSION if suffix in COMPRESSED_SUFFIXES else 1
    return suffix not in WORKBOOK_SUFFIXES and 0 < _MEMORY_SHARE * _core.memory_limit() < size


def read_rows(table: Table, roles: Roles) -> TrainingRows:
    header, columns = table.header, Columns.of(table.header, roles)
    table.hold()
    spellings, settings = columns.spellings(table)
    frame = pd.concat(frame for _, frame in table.frames(spellings))
    table.release()
    frame = with_target(frame, columns.target, header, skip=roles.skip_missing_target)
    _warn_of_spellings(frame)
    groups, frame = frame[columns.by] if columns.by else None, frame[columns.names]
    y = read_target(roles.formula, frame, None) if target_columns(roles.formula) else frame[columns.target]
    stated = named_columns(roles.formula)
    X = frame.drop(columns=list({columns.target} - stated))
    X = _without_blanks(X, keep=(*columns.roles.values(), *stated))
    if roles.failed is not None:
        X = _with_failures(X, columns.roles.get("event"), roles.failed)
    return TrainingRows(
        columns, X, y, ({"time": False} if roles.no_time else {}) | columns.roles, groups, settings
    )


def read_training(table: Table, roles: Roles) -> Training:
    rows = read_rows(table, roles)
    columns, named = rows.columns, rows.columns.roles
    if (
        set(rows.X) <= set(named.values())
        and roles.formula is None
        and named.keys().isdisjoint(CENSORING_ROLES)
    ):
        raise ValueError(f"{table.header.source} has no column to predict {columns.target!r} from.")
    task = Task.of(rows.y, columns, roles)
    task = replace(task, categorical=[name for name in task.categorical if name in rows.X])
    y = rows.y if roles.order is None else _in_order(rows.y, roles.order, classify=task.classify)
    return Training(columns, rows.X, y, rows.roles, rows.groups, rows.file_settings, task)


def _in_order(y: pd.Series, order: str, *, classify: bool) -> pd.Series:
    classes = [_class_named(text.strip(), y, "--order", classify=classify) for text in order.split(",")]
    if not len(classes) == len(set(classes)) == y.nunique():
        raise ValueError(f"--order must name each class once: {quoted(y.unique().tolist())}.")
    return y.astype(pd.CategoricalDtype(classes, ordered=True))


def _with_failures(X: pd.DataFrame, event: str | None, failed: str) -> pd.DataFrame:
    if event is None:
        raise ValueError("--failed is a value of the column that --event names. Pass that too.")
    has_failed = X[event] == _label_named(failed, X[event], "--failed")
    return X.assign(**{event: has_failed.astype(float).where(X[event].notna())})


def listed_columns(header: Header, given: Iterable[str], option: str) -> list[str]:
    return [header.find(name, f"{option} names") for name in split_names(given, header.names)]


def _refuse_two_roles(**columns: Iterable[str | None]) -> None:
    roles: dict[str, str] = {}
    for role, names in columns.items():
        for name in filter(None, names):
            if roles.setdefault(name, role) != role:
                raise ValueError(
                    f"Column {name!r} is given to both {setting(roles[name])} and {setting(role)}."
                )


def with_target(frame: pd.DataFrame, target: str, header: Header, *, skip: bool) -> pd.DataFrame:
    lines = frame.index[frame[target].isna()]
    if len(lines) == len(frame):
        raise ValueError(f"The target {target!r} has no values in {header.source}.")
    if len(lines):
        found = f"{header.at(lines[0])}: the target {target!r} has no value"
        found += f", nor in {counted(len(lines) - 1, 'more row')}" if len(lines) > 1 else ""
        if not skip:
            raise ValueError(f"{found}. Fill it in, or pass --skip-missing-target to leave such rows out.")
        warn(f"{found}. Such rows were left out.")
    return frame.drop(index=lines) if len(lines) else frame


def _without_blanks(frame: pd.DataFrame, keep: tuple[str, ...]) -> pd.DataFrame:
    if empty := [name for name in frame if frame[name].isna().all() and name not in keep]:
        warn(f"Left out for having no values: {quoted(empty)}.")
    return frame.drop(columns=empty)


def _warn_of_spellings(frame: pd.DataFrame) -> None:
    for name, cells in frame.items():
        if (
            content_type(cells) == "string"
            and len(labels := factorize(cells, str(name))[1]) <= _MOST_COMPARED
        ):
            alike = defaultdict(list)
            for label in labels:
                alike[_appearance(str(label))].append(label)
            if pairs := [" / ".join(map(repr, same)) for same in alike.values() if len(same) > 1]:
                warn(f"Column {name!r} has labels that look alike, and were kept apart: {joined(pairs)}.")


def _appearance(label: str) -> str:
    """Equal for labels that differ only in case, spacing, a last point, or what a word processor changes."""
    return " ".join(unicodedata.normalize("NFKC", label).translate(_TYPESET).casefold().rstrip(".").split())


def _is_classes(y: pd.Series, task: str, *, is_declared: bool) -> bool:
    if y.dtype.kind in "mM":
        raise ValueError(f"The target {y.name!r} holds dates or times. It must be numbers or labels.")
    classify = has_classes(y) if task == "auto" else task == "classification"
    n_values = y.nunique()
    if not classify and y.dtype.kind == "O" and has_classes(y):
        raise ValueError(
            f"The target {y.name!r} holds labels, such as {y.tolist()[0]!r}. Use a model of classes (--model "
            "logistic, say), or pass it to --numeric if they are numbers."
        )
    if classify and y.dtype.kind == "O" and not is_declared and (gaps := set(_GAPS) & set(y.unique())):
        raise ValueError(
            f"The target {y.name!r} has {quoted(gaps)} among its classes. Pass "
            f"{setting('missing_values', [*gaps])} if that stands for no value, or "
            f"{setting('categorical_features', [y.name])} if it is a class."
        )
    if classify and n_values == 1:
        raise ValueError(
            f"The target {y.name!r} is {y.tolist()[0]!r} in every row, so there is nothing to learn."
        )
    if classify and n_values > max(_FEW_CLASSES, len(y) / 2):
        raise ValueError(
            f"The target {y.name!r} has {n_values:,} values in {counted(len(y), 'row')}, too many for "
            "classes. If they are numbers, pass --task regression, with a model that takes it."
        )
    if classify and y.dtype.kind == "f" and np.any(y % 1):
        raise ValueError(
            f"The target {y.name!r} holds fractions. Pass it to --categorical if they are classes."
        )
    if task == "auto" and not classify and 2 < n_values <= _FEW_CLASSES and np.all(y % 1 == 0):
        warn(f"The target {y.name!r} was taken as numbers. If they are classes, pass --task classification.")
    return classify


def _class_named(text: str, y: pd.Series, flag: str, *, classify: bool) -> Any:
    if not classify:
        raise ValueError(f"{flag} is for classes, and the target {y.name!r} is taken as numbers.")
    return _label_named(text, y, flag)


def _label_named(text: str, cells: pd.Series, flag: str) -> Any:
    labels = {str(label).removesuffix(".0"): label for label in cells.dropna().unique().tolist()}
    if found := match(text.removesuffix(".0"), labels):
        return labels[found]
    raise ValueError(
        f"{flag} is {text!r}, but {cells.name!r} holds {quoted(labels)}.{suggestion(text, labels)}"
    )
