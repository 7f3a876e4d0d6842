"""One linear score, which rising thresholds cut into ordered classes."""

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.families import LINKS
from glassfit.base.predictors.linear import LinearPredictor
from glassfit.sections import section, stored


@section("predictor.ordinal")
class OrdinalPredictor(LinearPredictor):
    """The chance of a class up to each threshold is F(threshold − score), where F is the inverse link."""

    thresholds: FloatArray = stored(
        "thresholds", shape="contrasts", check=lambda own: (np.diff(own.thresholds) >= 0).all()
    )
    #: The positions of the classes, from the lowest to the highest.
    order: IntArray = stored(
        "order", shape="classes", check=lambda own: sorted(own.order) == list(range(len(own.order)))
    )
    #: Whether 1 − F(−z) takes the place of F(z), which makes the log-log link of the complementary one.
    is_mirrored: bool = stored("is_mirrored")

    def probabilities(self, scores: FloatArray, runner: _core.Runner) -> FloatArray:
        link, gaps = LINKS[self.link], self.thresholds - scores
        below, above = (
            (link.complement(-gaps), link.mean(-gaps))
            if self.is_mirrored
            else (link.mean(gaps), link.complement(gaps))
        )
        below, above = (
            np.pad(each, ((0, 0), (1, 1)), constant_values=ends)
            for each, ends in ((below, (0, 1)), (above, (1, 0)))
        )
        # Each difference is taken in the nearer tail, to avoid cancellation.
        by_rank = np.where(below[:, :-1] > 0.5, above[:, :-1] - above[:, 1:], np.diff(below))
        return np.asarray(by_rank.clip(0).take(np.argsort(self.order), axis=1))
