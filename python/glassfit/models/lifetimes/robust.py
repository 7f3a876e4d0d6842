"""Robust errors for lifetimes, whose rows inform more than the coefficients of one score."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Covariance, Estimates, JointDf, RowGradients
from glassfit.base.inference.robust import Sandwich
from glassfit.base.inference.rows import TrainingRows
from glassfit.sections import section, stored


@section("lifetimes.covariance")
class CovarianceWithScale(Covariance):
    #: A further column of `factor`, for ln(scale).
    scale_factor: FloatArray = stored(
        "scale_factor", check=lambda own: own.scale_factor.shape == own.factor.shape[:1], kw_only=True
    )


@dataclass(frozen=True, eq=False)
class _WiderSandwich(Sandwich):
    """Its `estimates` have parameters beyond the model's `own`."""

    own: Estimates

    def by_weighted_row(self) -> Covariance:
        """Always robust, since the weights of censored rows cannot be inverse variances."""
        found = self.by_row()
        note = "The weights are uneven and are not said to be frequencies, so the errors are robust."
        return replace(found, notes=(note, *found.notes[1:]))

    def _narrowed(self, covariance: Covariance) -> Covariance:
        raise NotImplementedError

    def _noted(self, covariance: Covariance, note: str, unit: str) -> Covariance:
        return Sandwich._noted(replace(self, estimates=self.own), self._narrowed(covariance), note, unit)


class ScaleSandwich(_WiderSandwich):
    """ln(scale) is a second score, which has only an intercept."""

    @classmethod
    def of(
        cls,
        own: Estimates,
        scale_factor: FloatArray,
        rows: TrainingRows,
        by_row: FloatArray,
        centre: FloatArray,
        runner: _core.Runner,
    ) -> Self:
        """`by_row` is as `Distribution.by_row` gives it."""
        factor = np.concatenate([own.covariance_factor, np.zeros_like(own.covariance_factor)], axis=1)
        factor[:, 1, -1] = scale_factor
        both = replace(own, coefficients=own.coefficients.repeat(2, axis=0), covariance_factor=factor)
        response = rows.response.with_relative_weights()
        weights, triangles = response.row_weights[:, None], np.insert(by_row[:, 3:], 2, 0.0, axis=1)
        curvatures = (np.sqrt(weights) * triangles).reshape(-1, 2, 2)
        return cls(
            both,
            RowGradients(rows.design, -weights * by_row[:, 1:3], curvatures, runner),
            response,
            1.0,
            centre,
            own,
        )

    def joint_df(self, hypotheses: Sequence[FloatArray]) -> list[JointDf | None]:
        return super().joint_df([np.hstack([each, np.zeros_like(each)]) for each in hypotheses])

    def _narrowed(self, covariance: Covariance) -> Covariance:
        parts = {field.name: getattr(covariance, field.name) for field in fields(covariance)}
        parts |= {"factor": covariance.factor[:, :1].copy(), "df": covariance.df[:1]}
        return CovarianceWithScale(**parts, scale_factor=covariance.factor[:, 1, -1].copy())


@dataclass(frozen=True, eq=False)
class CoxSandwich(_WiderSandwich):
    """A unit's score residual is the sum of two parts, and each is a row here.

    One is for its time at risk and holds its leverage; the other is for its failure. The baseline
    hazard stands in as an intercept.
    """

    #: For each of those rows, its unit.
    units: IntArray

    @classmethod
    def of(
        cls, own: Estimates, rows: TrainingRows, residuals: Sequence[FloatArray], runner: _core.Runner
    ) -> Self:
        """`residuals` are each unit's expected failures, and its score and Schoenfeld residuals."""
        response, (expected, score, schoenfeld) = rows.response.with_relative_weights(), residuals
        failed, weights = np.flatnonzero(response.ended), response.row_weights
        at_risk = (schoenfeld - score) / np.where(expected > 0, expected, 1.0)[:, None]
        cells, units = np.vstack([at_risk, schoenfeld[failed]]), np.r_[np.arange(len(response)), failed]
        curvatures = np.sqrt(np.r_[weights * expected, np.zeros(len(failed))])
        gradients = RowGradients(
            _core.Table.dense(len(cells), [cells]),
            np.r_[-weights * expected, weights[failed]][:, None],
            curvatures[:, None, None],
            runner,
        )
        of_baseline = np.zeros((1, *own.coefficients.shape))
        of_baseline[..., -1] = weights[failed].sum() ** -0.5
        origin, factor = np.zeros_like(own.origin), np.concatenate([own.covariance_factor, of_baseline])
        wider = replace(own, covariance_factor=factor, origin=origin)
        return cls(wider, gradients, response.take(units), 1.0, origin, own, units)

    def by_row(self) -> Covariance:
        """As `coxph` with ``robust=TRUE``."""
        rows = self.rows
        if self.response.has_frequency_weights:
            rows = replace(rows, gradients=rows.gradients / np.sqrt(self.response.row_weights)[:, None])
        found = self.estimates.sandwich("CR1", rows, 1.0, self.centre, self.units)
        found = replace(found, kind="HC3", df=np.where(np.isnan(found.df), np.nan, np.inf), origin_df=np.inf)
        return self._noted(
            found, "The errors are Lin and Wei's: they hold even if the model is wrong.", "row"
        )

    def by_copies(self, copies: IntArray) -> Covariance:
        return super().by_copies(copies[self.units])

    def _narrowed(self, covariance: Covariance) -> Covariance:
        factor, df = covariance.factor.copy(), covariance.df.copy()
        factor[..., -1], df[..., -1] = 0.0, np.nan
        return replace(covariance, factor=factor, df=df, origin=self.own.origin)
