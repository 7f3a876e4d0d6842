"""Targets that a linear model of a family cannot fit in the usual way."""

import numpy as np

from glassfit.base.families import Family
from glassfit.data.statistics import SummedData
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError


def unreachable_mean(family: Family, data: TrainingData) -> float | None:
    """The common value of all targets, if only an infinite intercept would fit it; otherwise None."""
    if data.classes is not None or not family.can_be_separated:
        return None
    mean = (
        data.statistics.totals.target_mean
        if isinstance(data, SummedData)
        else data.target_mean / data.response.mean_trials
    )
    return mean if mean in family.bounds and np.isinf(family.score(mean)) else None


def check_classes(family: Family, data: TrainingData, positive: int | None) -> None:
    """`positive` is the position of `pos_label`."""
    if positive is None and not (family.has_default_link and data.response.score_offsets is None):
        problem = (
            f"other than {family.links[0]!r}, or an offset, is for two classes, but y has {data.n_classes}."
        )
        raise ParameterError("link", problem)
    if positive == 0 and family.mean(0.0) != 0.5:
        raise ParameterError(
            "pos_label",
            f"must be the last of the classes, since the {family.link} link is not symmetric. To model the "
            "other class, pass y == that label.",
        )
