"""Drops aliased terms before an unpenalised fit, and maps its estimates back to all terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Estimates, SampleSize
from glassfit.data.batches import BatchData
from glassfit.data.design import Design
from glassfit.data.training import TrainingData


@dataclass(frozen=True, eq=False)
class TermView:
    """The terms to fit: all, or only the independent ones for a wide table or an absorbed factor."""

    sample: _core.Sample | _core.Statistics
    #: The terms of `sample`, if it has rows.
    table: _core.Table
    n_terms: int
    #: The positions of the kept terms; None if all are kept.
    positions: IntArray | None
    has_intercept: bool
    #: `Estimates.aliases` for the dropped terms, if they are known.
    aliases: FloatArray | None = None

    @classmethod
    def of(
        cls,
        design: _core.Table,
        target: FloatArray,
        weights: FloatArray | None,
        has_intercept: bool,
        runner: _core.Runner,
    ) -> Self:
        sample, n_terms, aliases = _core.Sample(design, target, weights), design.n_columns, None
        if n_terms > design.n_rows:
            positions = _core.independent_terms(sample, has_intercept, runner)
        elif has_intercept and (found := _core.absorbed_aliases(sample, runner))[0]:
            positions, aliases = np.delete(np.arange(n_terms), found[0]).tolist(), found[1]
        else:
            return cls(sample, design, n_terms, None, has_intercept)
        narrowed = design.terms([(j, "plain") for j in positions])
        sample = _core.Sample(narrowed, target, weights)
        return cls(sample, narrowed, n_terms, np.array(positions, np.intp), has_intercept, aliases)

    @classmethod
    def of_training(cls, data: TrainingData, design: Design, has_intercept: bool) -> Self:
        if isinstance(data, BatchData):
            return cls(data.terms(design), data.table, len(design), None, has_intercept)
        terms = design.view(data.table, data.schema, data.runner)
        return cls.of(terms, data.target, data.weights, has_intercept, data.runner)

    def places(self, extra: int = 0) -> IntArray:
        """Where the terms of the view, and `extra` entries after them, are among all."""
        terms = np.arange(self.n_terms) if self.positions is None else self.positions
        return np.append(terms, self.n_terms + np.arange(extra))

    def estimates(self, found: Mapping[str, FloatArray], sample_size: SampleSize) -> Estimates:
        """The estimates for all terms, from the core's fit to the kept terms."""
        estimates = Estimates(
            found["coefficients"],
            found["covariance_factor"],
            found["origin"],
            found["inflation"],
            self.has_intercept,
            sample_size,
            diagonal=found.get("diagonal"),
            aliases=found.get("aliases"),
        )
        if self.positions is None:
            return estimates
        return replace(estimates.among(self.n_terms, self.positions), aliases=self.aliases)
