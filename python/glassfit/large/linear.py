"""Linear models of rows in batches: one pass for squared error, and one for each step of a likelihood."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, IntArray
from glassfit.base.inference.robust import TOLERATED_DESIGN_EFFECT
from glassfit.base.linear_model import LinearModel, LinearRegressor
from glassfit.data.batches import Batch
from glassfit.data.design import has_fixed_terms
from glassfit.data.schema import level_counts
from glassfit.data.statistics import SufficientStatistics, SummedData
from glassfit.data.training import TrainingData
from glassfit.deferred import linalg
from glassfit.large.cluster import DaskFrame
from glassfit.large.folds import BatchFolds, plan_folds, row_hashes
from glassfit.large.gathering import mapped
from glassfit.large.rows import Rows, SourceBatch
from glassfit.models.linear.batches import LikelihoodBatches
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.incremental import IncrementalRegressor, PartialFitState
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.penalised.base import ValidatedModel
from glassfit.models.linear.selection import BestSubsetRegression, StepwiseSelector

#: A pass multiplies every pair of terms. With more, a penalised likelihood does better to store the rows.
_MOST_PENALISED_TERMS = 1000
#: Rows are counted in buckets, by so many leading bits of a hash.
_BUCKET_BITS = 6
#: Multiplying by it spreads all bits of a number over the leading ones (Knuth).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def linear_data(model: LinearModel | StepwiseSelector, rows: Rows) -> TrainingData:
    """Sufficient statistics if the model can be fitted from them, and otherwise all rows."""
    selects, is_generalised = (
        isinstance(model, StepwiseSelector | BestSubsetRegression),
        isinstance(model, GeneralisedModel),
    )
    fitted: Any = model._given if isinstance(model, StepwiseSelector) else model
    has_errors = isinstance(model, LinearRegression) or (is_generalised and not fitted.alpha)
    n_terms = rows.schema.n_columns + sum(level_counts(rows.schema.codings, rows.schema.n_columns))
    if isinstance(model, LogisticRegressionCV) and not rows.encoder.roles.offsets:
        return _validated_likelihood(model, rows, n_terms)
    if (
        not (is_generalised or isinstance(fitted, LinearRegressor))
        or (is_generalised and not has_errors and n_terms > _MOST_PENALISED_TERMS)
        or ((has_errors or selects) and rows.is_ordered)
        or (rows.encoder.roles.offsets and not is_generalised)
        or (
            selects
            and not has_fixed_terms(
                rows.schema,
                has_intercept=fitted.fit_intercept
                and getattr(rows.encoder.roles.formula, "has_intercept", True),
            )
        )
    ):
        return mapped(rows)
    data, is_uneven, target_counts = _summed(rows, *plan_folds(rows, _folds_needed(model)))
    if isinstance(model, IncrementalRegressor):
        notes = rows.encoder.column_notes
        model.seen_ = PartialFitState(data.statistics, data.target_name, data.given.n_rows, notes)
    # Binomial errors allow for uneven weights without the rows.
    checks_weights = (
        is_uneven and model.weight_type == "auto" and not (is_generalised and fitted._family.takes_trials)
    )
    counts_copies_once = (has_errors or selects) and model.weight_type != "frequency"
    may_be_robust = (has_errors and checks_weights) or (
        counts_copies_once and _is_repeated(rows, target_counts)
    )
    # A search among more terms than rows looks at the rows, which are then fewer than their sums.
    if may_be_robust or (selects and 2 * len(data.statistics.design) > data.n_rows):
        return mapped(rows)
    if not is_generalised:
        return data
    if data.response.trials is not None:
        data = replace(
            data, statistics=reduce(lambda a, b: a.merge(b, rows.runner), rows.each(_sums_of_shares))
        )
    return LikelihoodBatches(**vars(data), each=rows.each)


def _validated_likelihood(model: LogisticRegressionCV, rows: Rows, n_terms: int) -> TrainingData:
    """On a cluster it makes many passes, so that rows stay there. Files are read once and mapped."""
    n_classes = len(rows.encoder.no_rows.classes if rows.encoder.no_rows.classes is not None else ())
    is_on_cluster = isinstance(rows.source, DaskFrame) and rows.source.client is not None
    if not is_on_cluster or n_terms * (n_classes - 1) > _MOST_PENALISED_TERMS:
        return mapped(rows)
    folds, marks = plan_folds(rows, model.cv)
    data = _summed(rows, folds, marks)[0]
    return LikelihoodBatches(**vars(data), each=partial(rows.each, marks=marks), parts_of=folds.parts_of)


def _folds_needed(model: Any) -> Any:
    choices = (getattr(model, name, None) for name in ("criterion", "n_components"))
    return model.cv if isinstance(model, ValidatedModel) or "cv" in choices else None


def _summed(rows: Rows, folds: BatchFolds, marks: AnyArray | None) -> tuple[SummedData, bool, IntArray]:
    """The summed data, whether the weights are uneven, and the row count of each target bucket."""
    statistics, weight_length, counts = reduce(
        lambda a, b: (a[0].merge(b[0], rows.runner), np.hypot(a[1], b[1]), a[2] + b[2]),
        rows.each(partial(_sums, folds), marks),
    )
    totals, splits = statistics.totals, folds.splits_among(sorted(statistics.scatters))
    data = SummedData(**vars(rows.batch_data(totals)), statistics=statistics, splits=splits)
    design_effect = (weight_length / totals.total_weight) ** 2 * totals.n_rows
    return data, design_effect > TOLERATED_DESIGN_EFFECT, counts


def _sums(folds: BatchFolds, batch: SourceBatch) -> tuple[SufficientStatistics, float, IntArray]:
    """A batch's statistics, the norm of its weights, and the row count of each target bucket."""
    weights, counts = (
        batch.response.weights,
        _bucket_counts((batch.response.target + 0.0).view(np.uint64) * _GOLDEN),
    )
    length = np.sqrt(batch.table.n_rows) if weights is None else linalg.norm(weights, check_finite=False)
    return SufficientStatistics.of(batch, folds.parts_of(batch)), length, counts


def _bucket_counts(hashes: AnyArray) -> IntArray:
    return np.bincount((hashes >> (64 - _BUCKET_BITS)).view(np.int64), minlength=2**_BUCKET_BITS)


def _is_repeated(rows: Rows, target_counts: IntArray) -> bool:
    """Whether the whole table seems duplicated. The target alone nearly always rules that out."""
    return bool(np.gcd.reduce(target_counts) > 1 and np.gcd.reduce(sum(rows.each(_row_counts))) > 1)


def _row_counts(batch: Batch) -> IntArray:
    return _bucket_counts(row_hashes(batch))


def _sums_of_shares(batch: Batch) -> SufficientStatistics:
    return SufficientStatistics.of(replace(batch, response=batch.response.per_trial()))
