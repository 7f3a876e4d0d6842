"""What can be predicted without a model: the mean, the last period and the last season."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.folds import Folds, Predictions, Score
from glassfit.analysis.validation.lifetimes import without_predictors
from glassfit.arrays import FloatArray, IntArray
from glassfit.base import registry
from glassfit.base.families import Family
from glassfit.base.protocol import final_model
from glassfit.data.periods import Calendar
from glassfit.data.response import Response
from glassfit.messages import held_warnings

NULL, LAST_PERIOD, LAST_SEASON = "null model", "same as last period", "same as last season"
#: Series may start late, end early and have gaps, but fill this share of their periods.
_LEAST_FILLED = 0.25


def baselines(folds: Folds, estimator: Any) -> dict[str, Score]:
    null, data = null_predictions(folds, estimator), folds.data
    found, response = {NULL: null.score}, data.response.per_trial()
    can_repeat = response.classes is None and response.offset is None and not folds.scoring.is_of_lifetimes
    if response.time is None or not can_repeat:
        return found
    series = find_series(data.X, response.time) if data.series is None else data.series

    def repeating(periods: IntArray, lag: int | None) -> FloatArray:
        return np.take(_earlier_values(response, series, periods, lag), folds.rows)

    last = repeating(response.time, None)
    last = np.where(np.isnan(last), null.pooled["outputs"], last)
    found[LAST_PERIOD] = folds.of_outputs(last).score
    periods, seasons = _seasons(data)
    earlier = [values for season in seasons if np.isnan(values := repeating(periods, season)).mean() <= 0.5]
    tried = [folds.of_outputs(np.where(np.isnan(values), last, values)) for values in earlier]
    # Plain numbers imply no season length, so a season is used only if it beats the last period.
    tried = [each for each in tried if len(seasons) == 1 or each.value > found[LAST_PERIOD].value]
    return found | ({LAST_SEASON: max(tried, key=lambda each: each.value).score} if tried else {})


def null_predictions(folds: Folds, estimator: Any) -> Predictions:
    """Each fold's training mean, rate or quantile, or its classes' shares."""
    data, tested = folds.data, folds.tested
    if folds.scoring.is_of_lifetimes:
        with held_warnings():
            return folds.run(partial(Dataset.fit, estimator=without_predictors(data.response, estimator)))
    if tested.offset is not None:
        family = getattr(final_model(estimator), "_family", None)
        settings = (
            {}
            if family is None or Family.of(family.name).needs_shape
            else {"family": family.name, "link": family.link}
        )
        null = registry.entries("compare")[registry.NULL].build(classify=False, **settings)
        blank = replace(data, X=np.zeros((len(data), 1)))
        by_fold = [
            blank.take(test).outputs(blank.take(train, folds.training(fold)).fit(null))
            for fold, (train, test) in enumerate(folds.splits)
        ]
        return folds.of_outputs(np.concatenate(by_fold))
    if (quantile := folds.scoring.quantile) is not None:
        constants = [_quantile(folds.training(fold), quantile) for fold in range(len(folds))]
        return folds.of_outputs(np.array(constants)[folds.fold_of])
    # Class shares that differ by fold would rank the pooled rows, in the opposite order to their classes.
    parts = [tested] * len(folds) if folds.scoring.is_of_ranks else map(folds.training, range(len(folds)))
    outputs = np.array([_mean(part.per_trial()) for part in parts])[folds.fold_of]
    return folds.of_outputs(outputs if tested.exposure is None else outputs * tested.exposure)


def _mean(response: Response) -> Any:
    weights = response.row_weights
    if response.classes is not None:
        return np.bincount(response.target.astype(np.intp), weights, len(response.classes)) / weights.sum()
    return (
        weights
        @ response.target
        / (weights.sum() if response.exposure is None else weights @ response.exposure)
    )


def _quantile(response: Response, quantile: float) -> float:
    return float(np.quantile(response.target, quantile, weights=response.row_weights, method="inverted_cdf"))


def _earlier_values(response: Response, series: IntArray, periods: IntArray, lag: int | None) -> FloatArray:
    """For each row, its series' mean or rate `lag` periods earlier, or else when it was last seen."""
    weights, exposure = (
        1.0 if values is None else values for values in (response.weights, response.exposure)
    )
    keys = pd.MultiIndex.from_arrays([series, periods])
    totals = (
        pd.DataFrame({"y": weights * response.target, "size": weights * exposure}, keys)
        .groupby(level=[0, 1])
        .sum()
    )
    means = totals["y"] / totals["size"]
    if lag is None:
        return np.asarray(exposure * means.groupby(level=0).shift().reindex(keys))
    return np.asarray(exposure * means.reindex(pd.MultiIndex.from_arrays([series, periods - lag])))


def _seasons(data: Dataset) -> tuple[IntArray, list[int]]:
    """Each row's number in the calendar, and how many periods a season may have."""
    times, one_series = data.times, np.zeros(len(data), np.intp)
    # Times that are unevenly spaced have no season.
    with suppress(ValueError):
        if times is not None and times.notna().all():
            calendar = Calendar.of(times.reset_index(drop=True), one_series)
            return calendar.count(calendar.instants(times)), calendar.season_lengths
    return one_series, []


def find_series(X: Any, periods: IntArray) -> IntArray:
    """Series codes from the coarsest labels that give one row a period; a single series if none do.

    Each column of labels or whole numbers is tried alone, and the columns of labels together.
    """
    one_series = np.zeros(len(periods), np.intp)
    n_periods = len(np.unique(periods))
    if n_periods == len(periods) or not isinstance(X, pd.DataFrame):
        return one_series
    keys, together = [], one_series
    for _, column in X.items():
        if column.dtype.kind in "fmM":
            continue
        keys.append(codes := pd.factorize(column, use_na_sentinel=False)[0])
        if column.dtype.kind not in "iu":
            together = pd.factorize(together * len(periods) + codes)[0]
    for codes in sorted([*keys, together], key=np.max):
        is_filled = len(periods) >= _LEAST_FILLED * n_periods * (codes.max() + 1)
        recurs = 2 * (codes.max() + 1) <= len(periods)
        if is_filled and recurs and not pd.MultiIndex.from_arrays([codes, periods]).has_duplicates:
            return np.asarray(codes, dtype=np.intp)
    return one_series
