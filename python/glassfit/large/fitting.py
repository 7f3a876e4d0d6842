"""`fit_large`: chooses how each estimator reads rows that do not fit in memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias, TypeVar

from glassfit import _core
from glassfit.base.estimator import Estimator
from glassfit.base.linear_model import LinearModel
from glassfit.base.protocol import refuse_lifetimes
from glassfit.data.batches import ColumnTotals
from glassfit.data.files.finding import find_files
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.formula import Formula
from glassfit.data.formula.target import target_columns
from glassfit.data.roles import all_roles, refuse_roles
from glassfit.data.training import TrainingData
from glassfit.deferred import sklearn
from glassfit.large.bins import BYTE_BINS, Bins
from glassfit.large.cluster import DaskFrame, column_names
from glassfit.large.dask_boosting import DistributedRows
from glassfit.large.dask_forests import DistributedForest
from glassfit.large.files import as_source
from glassfit.large.folds import ResponseData
from glassfit.large.formulas import with_derived_columns
from glassfit.large.gathering import binned, fit_on_worker
from glassfit.large.linear import linear_data
from glassfit.large.rows import Roles, Rows
from glassfit.large.source import Source, is_dask_frame
from glassfit.models.additive.model import AdditiveModel
from glassfit.models.boosting.base import GradientBoosting
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.selection import StepwiseSelector
from glassfit.models.trees.forests import Forest
from glassfit.progress import Reporter

Model = TypeVar("Model", bound=Estimator)
Fit: TypeAlias = Callable[[TrainingData], None]


def fit_large(
    estimator: Model,
    source: Any,
    target: str | None = None,
    *,
    columns: Any = None,
    reading: Mapping[str, Any] | None = None,
    **roles: str | None,
) -> Model:
    """A copy of `estimator`, fitted to rows that need not fit in memory.

    Least squares with or without a penalty, its cross-validation and selection, and generalised
    linear models give the answer that `fit` would. Boosting, forests and additive models
    learn from all rows, cut into at most 255 bins a column.

    Parameters
    ----------
    estimator : estimator
    source : path, folder, pattern, list of those, or Dask data frame
        Files are Parquet or CSV, all with the same columns.
    target : str
        The column to predict, unless the estimator's formula names it.
    columns : list of str, optional
        The predictors; by default every column without another role.
    reading : dict, optional
        How the files are written, where they leave it open: `encoding`, `separator`, `header_line`,
        `skip_lines`, `decimal`, `date_order`, `first_year`, `missing_values` and `numeric`.
    **roles : str, optional
        The columns that hold `sample_weight`, `exposure`, `offset`, `trials`, `groups` and `time` for `fit`.
    """
    refuse_unsupported(estimator)
    roles_among = partial(
        Roles.among, columns=columns, target=target, formula=estimator._formula, **all_roles(roles)
    )
    model: Model = sklearn.clone(estimator)
    return fit_source(
        model, partial(_opened, model, source, Reading.of(**reading or {}), target, roles_among)
    )


def refuse_unsupported(model: Any) -> None:
    if not isinstance(model, Estimator):
        raise TypeError(f"fit_large needs a glassfit estimator, but got {model!r}.")
    refuse_lifetimes(model, "fit_large", "Its fit needs all rows in memory, and little more. Use fit.")
    if model._takes_bars:
        raise ValueError(
            f"fit_large cannot fit {type(model).__name__}, which needs all rows of a group at once. Use fit."
        )
    if isinstance(model, StepwiseSelector):
        if model._formula is not None:
            raise ValueError("fit_large cannot select a formula's terms stepwise. Use BestSubsetRegression.")
        is_supported = type(model._given) is LinearRegression
    else:
        is_supported = isinstance(model, LinearModel | GradientBoosting | Forest | AdditiveModel)
    if not is_supported:
        raise ValueError(
            f"fit_large cannot fit {model!r}. It takes linear models, selection by least squares, "
            "boosting, forests and additive models. Fit any other to a sample of the rows, or a network "
            "with partial_fit."
        )


def fit_source(
    model: Model, opened: Callable[[Reporter], AbstractContextManager[tuple[Source, Roles]]]
) -> Model:
    """Fits `model` in place. A failure leaves it as it was."""
    fit: Fit = model._fit
    formula: Formula | None = None

    def read(report: Reporter) -> TrainingData:
        nonlocal fit, formula
        source, roles = cleanup.enter_context(opened(report))
        refuse_roles(model, roles.named)
        rows = Rows.learn(source, roles, model, _core.Runner(model.n_jobs, report))
        if roles.formula is not None:
            rows = with_derived_columns(rows, roles.formula, model)
        data, fit = _prepare(model, rows)
        formula = roles.formula
        return data

    with ExitStack() as cleanup, model._fitting_to(read) as data:
        if formula is not None:
            model._check_formula(formula)
        fit(data)
    return model


def _prepare(model: Estimator, rows: Rows) -> tuple[TrainingData, Fit]:
    """What the model learns from, and the function that fits it to that."""
    if isinstance(model, LinearModel | StepwiseSelector):
        return linear_data(model, rows), model._fit
    max_bins: int | str = getattr(model, "max_bins", "auto")
    bins, totals = Bins.place(rows, BYTE_BINS if max_bins == "auto" else int(max_bins))
    if isinstance(frame := rows.source, DaskFrame) and frame.client is not None:
        is_one_block = bins.n_blocks(totals.n_rows) == 1
        # Splitting the counts of a frequency table needs all its rows in one place.
        if isinstance(model, Forest) and not (
            is_one_block and totals.is_weighted and _has_counts(rows, totals)
        ):
            forest = DistributedForest.of(rows, frame, bins, totals)
            return forest.data, partial(model._fit, grow=forest.grow)
        if is_one_block:
            return rows.batch_data(totals), partial(fit_on_worker, model, rows, frame, bins)
        if isinstance(model, GradientBoosting):
            boosted = DistributedRows.of(model, rows, frame, bins, totals)
            return boosted.data, partial(model._fit, rows=boosted)
    return binned(rows, bins, totals), model._fit


def _has_counts(rows: Rows, totals: ColumnTotals) -> bool:
    return ResponseData.of(rows, totals.schema).fold_maker.counts is not None


@contextmanager
def _opened(
    model: Estimator,
    source: Any,
    reading: Reading,
    target: str | None,
    roles_among: Callable[[tuple[str, ...]], Roles],
    report: Reporter,
) -> Iterator[tuple[Source, Roles]]:
    if is_dask_frame(source):
        roles = roles_among(column_names(source))
        with DaskFrame(source, tuple(dict.fromkeys([*roles.predictors, *roles.others])), report) as frame:
            yield frame, roles
        return
    wanted = list(target_columns(model._formula)) or [str(target)]
    table = Table(find_files(source), reading, wanted, n_jobs=model.n_jobs, report=report)
    roles = roles_among(
        tuple(name for name in table.header.names if name not in ("", *table.header.index_names))
    )
    marked = [roles.predictors[j] for j in roles.marked(model._marked_categories)]
    numeric = [table.header.find(name, "numeric names") for name in reading.numeric]
    survey = Survey(table, numeric)
    spellings = survey.infer(
        list(dict.fromkeys([*roles.predictors, *roles.others])), categorical=marked, numeric=numeric
    )
    with as_source(table, spellings, model.n_jobs) as files:
        yield files, roles
    model.file_settings_ = survey.settings(spellings)
