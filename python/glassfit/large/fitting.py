"""Which way each estimator takes rows that do not fit in memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias, TypeVar

from sklearn.base import clone

from glassfit import _core
from glassfit.base.estimator import Estimator, as_seed
from glassfit.data.codings import Levels
from glassfit.data.files import Reading, Survey, Table
from glassfit.data.files.finding import find_files
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.large.binned import binned
from glassfit.large.bins import BYTE_BINS
from glassfit.large.cluster import DaskFrame, column_names
from glassfit.large.files import as_source
from glassfit.large.linear import condense, in_passes
from glassfit.large.mapped import mapped
from glassfit.large.rows import Roles, Rows
from glassfit.large.source import Source, is_dask_frame
from glassfit.large.stations import at_stations
from glassfit.large.stretches import Spread
from glassfit.models.additive.model import AdditiveModel
from glassfit.models.boosting.base import GradientBoosting
from glassfit.models.boosting.estimators import LOG_LOSSES
from glassfit.models.linear.base import LinearModel, LinearRegressor
from glassfit.models.linear.generalised import PoissonRegression
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.models.linear.incremental import IncrementalRegressor
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.penalised.base import ValidatedModel
from glassfit.models.linear.selection import StepwiseSelector
from glassfit.models.trees.forests import Forest

Model = TypeVar("Model", bound=Estimator)
Report: TypeAlias = Callable[[int, int], None]

#: A pass multiplies every pair of terms. With more, a penalised fit does better to store the rows.
_MOST_PENALISED_TERMS = 1000


def fit_large(
    estimator: Model,
    source: Any,
    target: str,
    *,
    columns: Any = None,
    sample_weight: str | None = None,
    exposure: str | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Model:
    """A copy of `estimator`, fitted to rows that need not fit in memory.

    Least squares with or without a penalty, its cross-validation and selection, and logistic
    and Poisson regression give the answer that `fit` would. Boosting, forests and additive models
    learn from all rows, cut into at most 255 bins a column.

    Parameters
    ----------
    estimator : estimator
    source : path, folder, pattern, list of those, or Dask data frame
        Files are Parquet or CSV, all with the same columns.
    target : str
        The column to predict.
    columns : list of str, optional
        The predictors; by default every column without another role.
    sample_weight, exposure : str, optional
        The columns that hold those arguments of `fit`.
    reading : dict, optional
        How the files are written, where they leave it open: `encoding`, `separator`, `header_line`,
        `skip_lines`, `decimal`, `date_order`, `first_year`, `missing_values` and `numeric`.
    """
    refuse_unsupported(estimator)
    if exposure is not None and not isinstance(estimator, PoissonRegression):
        raise ValueError(f"exposure is for PoissonRegression, not {type(estimator).__name__}.")
    roles_among = partial(
        Roles.among, columns=columns, target=target, sample_weight=sample_weight, exposure=exposure
    )
    model: Model = clone(estimator)
    return fit_source(
        model, partial(_opened, model, source, Reading.of(**reading or {}), target, roles_among)
    )


def refuse_unsupported(model: Any) -> None:
    if not isinstance(model, Estimator):
        raise TypeError(f"fit_large needs a glassfit estimator, but got {model!r}.")
    if isinstance(model, StepwiseSelector):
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
    model: Model, opened: Callable[[Report], AbstractContextManager[tuple[Source, Roles]]]
) -> Model:
    """Fits `model` in place. A failure leaves it as it was."""
    options: dict[str, Any] = {}

    def read(report: Report) -> TrainingData:
        source, roles = cleanup.enter_context(opened(report))
        rows = Rows.settle(
            source,
            roles,
            model._marked_categories,
            has_classes=model._has_classes,
            has_log_link=_has_log_link(model),
        )
        seed, runner = as_seed(model.random_state), _core.Runner(model.n_jobs, report)
        data, further = _gathered(model, rows, seed, runner)
        options.update(further)
        return data

    with ExitStack() as cleanup, model._fitting_to(read) as data:
        model._fit(data, **options)
    return model


def _gathered(
    model: Estimator, rows: Rows, seed: int, runner: _core.Runner
) -> tuple[TrainingData, dict[str, Any]]:
    """The data of the model's `_fit`, and its further arguments."""
    if isinstance(model, LinearRegressor | StepwiseSelector) and not isinstance(model, GeneralisedModel):
        seen = condense(rows, _folds_needed(model), seed)
        if isinstance(model, IncrementalRegressor):
            model.seen_ = seen
        return seen.data(runner), {}
    if isinstance(model, LinearModel):
        if isinstance(model, GeneralisedModel) and (model.alpha == 0 or _is_narrow(rows.schema)):
            passes, offsets = in_passes(rows, runner, has_intercept=bool(model.fit_intercept))
            return passes, {} if offsets is None else {"offsets": offsets}
        data, offsets = mapped(rows, seed, runner)
        return data, {} if offsets is None else {"offsets": offsets}
    frame, max_bins = rows.source, int(getattr(model, "max_bins", BYTE_BINS))
    if isinstance(frame, DaskFrame) and frame.client is not None:
        if isinstance(model, GradientBoosting):
            cv = model.cv if model._wants_folds else None
            stations = at_stations(rows, frame, max_bins, cv, seed, runner)
            return stations.data, {"rows": stations}
        if isinstance(model, Forest):
            spread = Spread.of(rows, frame, seed, runner)
            return spread.data, {"grow": spread.grow}
    return binned(rows, max_bins, seed, runner), {}


def _has_log_link(model: Estimator) -> bool:
    return isinstance(model, PoissonRegression) or getattr(model, "loss", None) in LOG_LOSSES


def _is_narrow(schema: Schema) -> bool:
    n_levels = sum(len(coding.labels) for coding in schema.codings.values() if isinstance(coding, Levels))
    return schema.n_columns + n_levels <= _MOST_PENALISED_TERMS


def _folds_needed(model: Any) -> Any:
    choices = (getattr(model, name, None) for name in ("criterion", "n_components"))
    return model.cv if isinstance(model, ValidatedModel) or "cv" in choices else None


@contextmanager
def _opened(
    model: Estimator,
    source: Any,
    reading: Reading,
    target: str,
    roles_among: Callable[[tuple[str, ...]], Roles],
    report: Report,
) -> Iterator[tuple[Source, Roles]]:
    if is_dask_frame(source):
        roles = roles_among(column_names(source))
        with DaskFrame(source, (*roles.predictors, *roles.others), report) as frame:
            yield frame, roles
        return
    table = Table(find_files(source), reading, [str(target)], n_jobs=model.n_jobs, report=report)
    roles = roles_among(
        tuple(name for name in table.header.names if name not in ("", *table.header.index_names))
    )
    marked = [roles.predictors[j] for j in roles.marked(model._marked_categories)]
    numeric = [table.header.find(name, "numeric names") for name in reading.numeric]
    survey = Survey(table, numeric)
    spellings = survey.infer([*roles.predictors, *roles.others], categorical=marked, numeric=numeric)
    with as_source(table, spellings, model.n_jobs) as files:
        yield files, roles
    model.file_settings_ = survey.settings(spellings)
