"""Detects drift along a column of dates, which would make shuffled folds optimistic."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import INNER_FOLDS, Dataset
from glassfit.analysis.validation.folds import Folds
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.protocol import is_of_lifetimes
from glassfit.data.codings import Dates
from glassfit.data.notes import Notes
from glassfit.data.repeats import ranks
from glassfit.messages import held_warnings, setting

#: Forward validation is clearly worse if its squared errors are this many times larger, and the gap is this
#: many standard errors. A larger ratio needs fewer standard errors, down to the last value.
_WORSE_RATIO, _STANDARD_ERRORS, _LEAST_STANDARD_ERRORS = 1.15, 4.0, 1.5
_MOST_COLUMNS, _MOST_ROWS, _FEWEST_ROWS = 3, 20_000, 12


def with_dates_as_time(data: Dataset, estimator: Any, cv: Any, notes: Notes) -> Dataset:
    """The data with a column of dates as its time, if the estimator does clearly worse along it."""
    if not data.may_find_time or not isinstance(cv, int | float | np.number | str) or data.encoded is None:
        return data
    if is_of_lifetimes(estimator):
        # Units that started later are censored sooner, which is no drift.
        return data
    schema, table = data.encoded
    dates = [j for j, coding in schema.codings.items() if isinstance(coding, Dates)][:_MOST_COLUMNS]
    # A row without a date is only ever trained on.
    timed = {j: data.with_response(time=ranks(np.nan_to_num(table.column(j), nan=-np.inf))) for j in dates}
    ratio, j = max(
        ((_forward_error_ratio(each, estimator), j) for j, each in timed.items()), default=(0.0, 0)
    )
    if ratio <= _WORSE_RATIO:
        return data
    notes.add(
        f"The rows were validated forward along {schema.name(j)!r}, because errors on later dates are "
        f"{np.sqrt(ratio):.2g} times those on shuffled rows. To fill in between known dates, pass "
        f"{setting('time', False)}."
    )
    return replace(timed[j], times=schema.coding(j).decode(table.column(j)), may_find_time=False)


def _forward_error_ratio(timed: Dataset, estimator: Any) -> float:
    """The ratio of squared errors, forward to shuffled; 0 if it may be chance.

    The shuffled side has the same times in random order, so that it trains on equally few rows.
    """
    generator = np.random.default_rng(timed.seed)
    # In the order of their content, so that the order of the rows does not matter.
    by_content = timed.counted[np.argsort(timed.fold_maker.copies, stable=True)]
    if len(by_content) > _MOST_ROWS:
        by_content = by_content[np.sort(generator.choice(len(by_content), _MOST_ROWS, replace=False))]
    timed = timed.take(by_content)
    assert timed.response.time is not None
    shuffled = timed.with_response(time=generator.permutation(timed.response.time)[timed.fold_maker.copies])
    try:
        with held_warnings():
            forward, control = (_errors(each, estimator) for each in (timed, shuffled))
    except ValueError:
        # The earliest rows may be too few for this model.
        return 0.0
    both = ~np.isnan(forward + control).any(axis=1)
    if both.sum() < _FEWEST_ROWS:
        return 0.0
    later, mixed = np.linalg.norm(forward[both], axis=1), np.linalg.norm(control[both], axis=1)
    if later.mean() <= 1e-9 * np.abs(timed.response.per_trial().target).max():
        return 0.0
    ratio = float(later @ later / max(mixed @ mixed, 1e-6 * later @ later))
    needed = max(_STANDARD_ERRORS / ratio, _LEAST_STANDARD_ERRORS)
    is_clear = (later - mixed).mean() > needed * (later - mixed).std() / np.sqrt(len(later))
    return ratio if is_clear or _is_autocorrelated(forward[:, -1], timed.response.time) else 0.0


def _is_autocorrelated(errors: FloatArray, time: IntArray) -> bool:
    """Whether the mean errors of consecutive periods are positively correlated."""
    means = pd.Series(errors).groupby(time).mean().dropna().to_numpy()
    size = means @ means
    return bool(means[1:] @ means[:-1] > size * max(_STANDARD_ERRORS / np.sqrt(len(means)), 0.3))


def _errors(data: Dataset, estimator: Any) -> FloatArray:
    """Rows × outputs; NaN for a row that is not tested, or only in the first fold, which trains on few."""
    classes, target = data.response.classes, data.response.per_trial().target
    folds = Folds(data, INNER_FOLDS, Scoring("r2" if classes is None else "neg_brier_score", classes))
    outputs = folds.run(partial(Dataset.fit, estimator=estimator)).in_row_order()
    actual = target if classes is None else np.eye(len(classes))[target.astype(np.intp)]
    errors: FloatArray = (outputs - actual).reshape(len(data), -1)
    errors[folds.splits[0][1]] = np.nan
    return errors
