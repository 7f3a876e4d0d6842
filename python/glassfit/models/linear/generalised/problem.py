"""A likelihood for the core to maximise, over rows in memory or over batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.families import Family
from glassfit.base.inference.view import TermView
from glassfit.data.design import Design
from glassfit.data.response import Response
from glassfit.models.linear.batches import LikelihoodBatches


@dataclass(frozen=True, eq=False)
class Problem:
    view: TermView
    family: Family
    n_classes: int
    #: The core's settings, apart from the family.
    settings: dict[str, Any]
    offsets: FloatArray | None = None
    trials: FloatArray | None = None
    ask: Callable[[bytes], Iterator[bytes]] | None = None

    @classmethod
    def of_rows(
        cls,
        terms: _core.Table,
        response: Response,
        family: Family,
        settings: dict[str, Any],
        runner: _core.Runner,
    ) -> Self:
        shares, n_classes = family.read(response), 0 if response.classes is None else len(response.classes)
        view = TermView.of(terms, shares.target, shares.weights, settings["has_intercept"], runner)
        return cls(view, family, n_classes, settings, shares.score_offsets, response.trials)

    @classmethod
    def of_batches(
        cls, data: LikelihoodBatches, design: Design, family: Family, settings: dict[str, Any]
    ) -> Self:
        view = TermView.of_training(data, design, settings["has_intercept"])
        return cls(view, family, data.n_classes, settings, ask=data.evaluator(design, family))

    @property
    def posed(self) -> Any:
        settings = self.settings | self.family.settings(self.n_classes)
        return (self.view.sample, self.offsets, self.trials), settings, self.ask

    def profile(self, chosen: AnyArray, critical: float, runner: _core.Runner) -> FloatArray:
        """For each coefficient: its limits and its likelihood-ratio statistic; NaN unless `chosen`."""
        places = self.view.places(extra=1)
        scores, terms = np.nonzero(chosen[:, places])
        found = np.full((*chosen.shape, 3), np.nan)
        indices = (scores * len(places) + terms).tolist()
        found[scores, places[terms]] = _core.profile_generalised(self.posed, indices, critical, runner)
        return found
