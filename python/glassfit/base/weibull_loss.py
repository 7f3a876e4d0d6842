"""What ``loss="weibull"`` adds to additive and boosted regressors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, RowArray
from glassfit.base.lifetimes import DISTRIBUTIONS
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.training import TrainingData

WEIBULL = DISTRIBUTIONS["weibull"]
N_FOLDS = 5
#: So many held-out failures give the shape to within about 3%.
_ENOUGH_FAILURES = 700
#: Nearly equal lives would otherwise give a shape at which every hazard overflows.
_LARGEST_SHAPE = 50.0


def signed_times(response: Response) -> FloatArray:
    """The core's target: the time of a failure, or minus the time at which a unit was censored."""
    return np.where(response.ended > 0, response.target, -response.target)


def fitted_shape(response: Response, scores: FloatArray | None = None) -> float:
    """The shape of a Weibull regression on the scores, which need not be correctly scaled."""
    cells = np.zeros(len(response)) if scores is None else scores
    found = WEIBULL.fit(_core.Table.dense(len(cells), [cells[:, None]]), response, _core.Runner(1))
    return min(1 / float(found["scale"]), _LARGEST_SHAPE)


def held_out_shape(
    data: TrainingData, scores_after_fit: Callable[[TrainingData, _core.Table], FloatArray]
) -> float | None:
    """The shape from held-out scores, since residuals on the training rows are too small.

    `scores_after_fit` fits to some rows, and scores a table. None if too few failures can be held out.
    """
    data, splits = data.validation(N_FOLDS)
    rows: list[RowArray] = []
    scores = []
    response = data.response
    for train, test in reversed(splits):
        if (
            response.ended[train].any()
            and sum(response.ended[each].sum() for each in rows) < _ENOUGH_FAILURES
        ):
            part = replace(data.with_rows(train.astype(np.intp), response.take(train)), notes=Notes())
            scores.append(scores_after_fit(part, data.table)[test])
            rows.append(test)
    if not rows or (tested := response.take(np.concatenate(rows))).ended.sum() < N_FOLDS:
        return None
    return fitted_shape(tested, np.concatenate(scores))
