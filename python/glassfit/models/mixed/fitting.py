"""The call of the core, and the reading of its answer."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from glassfit import _core
from glassfit.base.covariance import SampleSize
from glassfit.base.families import Family
from glassfit.base.inference.robust import copies_of_whole_table
from glassfit.base.inference.view import TermView
from glassfit.base.predictors.mixed import Grouping
from glassfit.data.repeats import joint_ranks
from glassfit.data.training import TrainingData
from glassfit.messages import counted, setting
from glassfit.models.mixed.fit import GroupVariances, MixedFit
from glassfit.models.mixed.groupings import TrainingGrouping
from glassfit.models.mixed.weights import weights_are_trials


def fit_mixed(
    data: TrainingData,
    design: _core.Table,
    groupings: Sequence[TrainingGrouping],
    family: Family,
    has_intercept: bool,
    reml: bool,
) -> tuple[MixedFit, tuple[Grouping, ...], float]:
    """The fit, its predictor's groupings, and Pearson's statistic if that can show overdispersion."""
    sample_size, is_gaussian = SampleSize.of(data), family.dispersion == "estimated"
    _refuse_copies(data, groupings)
    # A fit without a dispersion would otherwise change with the scale of its weights.
    are_trials = weights_are_trials(data, groupings, family)
    given = data.response if is_gaussian or are_trials else data.response.with_relative_weights()
    response, trials = family.read(given), given.trials
    if are_trials and trials is None:
        trials = given.weights
    if is_gaussian:
        _refuse_unidentified(groupings, sample_size.n)
    elif not np.ptp(response.target) and response.target[0] in family.bounds:
        raise ValueError(
            f"{response.describe('y')} is at the end of its range in every row, so no estimate is finite."
        )
    settings = {
        "family": family.spec,
        "has_intercept": has_intercept,
        "is_restricted": reml and is_gaussian,
        "has_frequencies": sample_size.has_frequencies,
    }
    terms = TermView.of(design, response.target, response.weights, has_intercept, data.runner)
    in_core = [each.for_core() for each in groupings]
    found = _core.fit_mixed(
        cast("_core.Sample", terms.sample), response.score_offsets, trials, in_core, settings, data.runner
    )
    kept, variances, estimates = [], [], terms.estimates(found, sample_size)
    for each, own in zip(groupings, found["random_effects"], strict=True):
        grouping = Grouping(each.name, each.columns, each.codes, each.effects, own["values"])
        spread = GroupVariances.of(own, each)
        kept.append(grouping.without_levels() if each.is_by_row else grouping)
        variances.append(spread.without_levels() if each.is_by_row else spread)
    fit = MixedFit(
        family,
        reml and is_gaussian,
        estimates,
        found["variance_errors"],
        tuple(variances),
        found["dispersion"],
        found["log_likelihood"],
        max(estimates.df_residual - found["effective_df"], 0.0),
        found["has_converged"],
    )
    return fit, tuple(kept), np.nan if family.takes_trials and trials is None else found["pearson"]


def _refuse_copies(data: TrainingData, groupings: Sequence[TrainingGrouping]) -> None:
    """Copies of the whole table would count as new observations, and make every error too small."""
    if (copies := copies_of_whole_table(data)) is None:
        return
    counts = np.bincount(joint_ranks(copies, (each.levels for each in groupings)))
    if (times := np.gcd.reduce(counts)) > 1:
        raise ValueError(
            f"The table holds each of its rows {times} times, which would make the errors too small. Drop "
            f"the copies, or pass {setting('weight_type', 'frequency')} if each is an observation of its own."
        )


def _refuse_unidentified(groupings: Sequence[TrainingGrouping], n: float) -> None:
    """With a residual variance, each level needs more observations than effects."""
    for each in (each for each in groupings if len(each.codes) * sum(each.blocks) >= n):
        raise ValueError(
            f"{each.name!r} has {counted(len(each.codes), 'group')} with "
            f"{counted(sum(each.blocks), 'effect')} each, in {counted(n, 'row')}, so their variance cannot "
            "be separated from the residual variance. A group needs more rows than effects."
        )
