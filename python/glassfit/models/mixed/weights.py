"""The meaning of weights in a mixed model, and standard errors that allow for sampling weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.families import Family
from glassfit.base.inference.robust import design_effect, has_uneven_weights, rejects_precision_weights
from glassfit.base.predictors.mixed import Grouping
from glassfit.data.repeats import DistinctRows
from glassfit.data.training import TrainingData
from glassfit.messages import setting
from glassfit.models.mixed.fit import MixedFit
from glassfit.models.mixed.groupings import TrainingGrouping


def weights_are_trials(data: TrainingData, groupings: Sequence[TrainingGrouping], family: Family) -> bool:
    """True for proportions and for a contingency table, but not for rows of single outcomes."""
    response = data.response
    if not family.takes_trials or response.weights is None or response.has_frequency_weights:
        return False
    if response.trials is not None or not np.isin(response.target, (0, 1)).all():
        return True
    columns: list[AnyArray] = [each.levels for each in groupings]
    columns += map(data.table.column, range(data.schema.n_columns))
    return DistinctRows.of(response, lambda: columns).is_cross_table()


def allowing_for_weights(
    fit: MixedFit,
    data: TrainingData,
    fixed_scores: FloatArray,
    groupings: Sequence[TrainingGrouping],
    fitted: Sequence[Grouping],
) -> MixedFit:
    """The fit with larger errors of the fixed effects, if uneven weights are not inverse variances."""
    response = data.response
    if response.has_frequency_weights or not has_uneven_weights(response):
        return fit
    if weights_are_trials(data, groupings, fit.family):
        return fit
    scores = fixed_scores + (0 if response.score_offsets is None else response.score_offsets)
    for rows, own in zip(groupings, fitted, strict=True):
        if not rows.is_by_row:
            scores += own.scores(rows.matrix(), rows.levels.astype(np.intp))
    means, weights = fit.family.mean(scores), response.row_weights
    variances = fit.family.variance(means)
    squares = weights * (response.target - means) ** 2 / np.where(variances > 0, variances, np.inf)
    if not rejects_precision_weights(weights, squares):
        return fit
    widening, factor = design_effect(weights) ** 0.5, fit.estimates.covariance_factor
    data.notes.add(
        "The residuals show that the weights are not inverse variances, so the standard errors were "
        f"multiplied by {widening:.2f}, from Kish's design effect. {setting('weight_type', 'precision')} "
        "treats them as inverse variances, like lme4."
    )
    widened = []
    for each in fit.variances:
        loadings = each.loadings.copy()
        loadings[..., : len(factor)] *= widening
        widened.append(replace(each, loadings=loadings))
    estimates = replace(fit.estimates, covariance_factor=factor * widening)
    return replace(fit, estimates=estimates, variances=tuple(widened))
