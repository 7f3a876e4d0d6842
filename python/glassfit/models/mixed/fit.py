"""What a mixed model knows beyond its predictor: variances, errors and degrees of freedom."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Covariance, Estimates, information_criteria
from glassfit.base.families import Family
from glassfit.base.predictors import MixedPredictor
from glassfit.deferred import special
from glassfit.models.mixed.groupings import TrainingGrouping
from glassfit.sections import section, stored

#: The level at which `MixedFit.df` makes up for the bias of maximum likelihood.
_MATCHED = 0.975
#: Degrees of freedom beyond this are those of a variance that is known.
_ENDLESS = 1e7


@section("mixed.nesting")
class Nesting:
    """What a level's errors share with those of the level that holds it, beyond the shared factors."""

    grouping: int = stored("grouping")
    levels: IntArray = stored("levels", shape="levels")
    covariances: FloatArray = stored("covariances", shape="levels _ _")


@section("mixed.variances")
class GroupVariances:
    """The variances of one grouping. A level's effects are `factor` times standard normal variables."""

    factor: FloatArray = stored("factor", shape="effects effects")
    #: The sizes of the runs of effects that may be correlated.
    blocks: tuple[int, ...] = stored("blocks", check=lambda own: sum(own.blocks) == len(own.factor))
    #: The directions in which the levels differ.
    rank: int = stored("rank")
    n_levels: int = stored("n_levels")
    #: On factors that all groupings share, of which the first are those of the coefficients.
    loadings: FloatArray = stored("loadings", shape="levels effects _")
    #: With itself, and with each grouping that it is nested in.
    nestings: tuple[Nesting, ...] = stored("nestings")

    @classmethod
    def of(cls, found: dict[str, Any], grouping: TrainingGrouping) -> Self:
        nestings = [Nesting(k, levels.astype(np.intp), cells) for k, levels, cells in found["covariances"]]
        sizes = tuple(grouping.blocks), found["rank"], len(grouping.codes)
        return cls(found["factor"], *sizes, found["loadings"], tuple(nestings))

    def without_levels(self) -> Self:
        nestings = (Nesting(each.grouping, each.levels[:0], each.covariances[:0]) for each in self.nestings)
        return replace(self, loadings=self.loadings[:0], nestings=tuple(nestings))

    @property
    def covariance(self) -> FloatArray:
        return self.factor @ self.factor.T

    @property
    def deviations(self) -> FloatArray:
        return np.asarray(np.linalg.norm(self.factor, axis=1))

    @property
    def correlations(self) -> FloatArray:
        """NaN where the model has none."""
        owners = np.repeat(np.arange(len(self.blocks)), self.blocks)
        with np.errstate(invalid="ignore"):
            units = self.factor / self.deviations[:, None]
        return np.where(owners == owners[:, None], (units @ units.T).clip(-1, 1), np.nan)


@section("mixed.fit")
class MixedFit:
    family: Family = stored("family")
    is_restricted: bool = stored("is_restricted")
    #: Their covariance includes the dispersion.
    estimates: Estimates = stored("estimates")
    #: The variance |c|² of a contrast, where c is its product with the covariance's factor, is an estimate
    #: whose own variance is Σ (c'Dc)² over these matrices D.
    variance_errors: FloatArray = stored(
        "variance_errors",
        shape="_ rank rank",
        check=lambda own: own.variance_errors.shape[1] == len(own.estimates.covariance_factor),
    )
    variances: tuple[GroupVariances, ...] = stored("variances")
    dispersion: float = stored("dispersion")
    log_likelihood: float = stored("log_likelihood")
    #: The observations less what the fixed and the random effects use up.
    df_residual: float = stored("df_residual")
    converged: bool = stored("converged")

    @property
    def is_gaussian(self) -> bool:
        return self.family.dispersion == "estimated"

    def suits(self, predictor: MixedPredictor) -> bool:
        shapes, rank = (
            [each.values.shape for each in predictor.groupings],
            len(self.estimates.covariance_factor),
        )
        return (
            shapes == [each.loadings.shape[:2] for each in self.variances]
            and len({each.loadings.shape[2] for each in self.variances}) <= 1
            and all(each.loadings.shape[2] >= rank and each.nestings for each in self.variances)
            and all(
                0 <= nesting.grouping < len(shapes)
                and nesting.covariances.shape == (n_levels, shapes[nesting.grouping][1], size)
                for each, (n_levels, size) in zip(self.variances, shapes, strict=True)
                for nesting in each.nestings
            )
        )

    @property
    def factor(self) -> FloatArray:
        """F, where F'F is the covariance of the coefficients of [terms, 1]."""
        factor = self.estimates.covariance_factor[:, 0].copy()
        factor[:, -1] -= factor[:, :-1] @ self.estimates.origin
        return factor

    def contrast_df(self, contrasts: FloatArray) -> FloatArray:
        """For each row of weights for [terms, 1]."""
        return self.df(contrasts @ self.factor.T)

    def df(self, products: FloatArray) -> FloatArray:
        """Satterthwaite's, for each row of `products`: a contrast times `factor`. NaN without a variance.

        Laplace's likelihood has no restricted form, so its variances are too small by a share that one
        step towards REML measures. The errors stay those of the likelihood, and the degrees of freedom fall
        until a 95% interval is as wide as that with the larger variance.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            units = products / np.abs(products).max(axis=1, keepdims=True, initial=0)
            units /= np.linalg.norm(units, axis=1, keepdims=True)
            errors = np.array([np.einsum("ij,ij->i", units @ each, units) for each in self.variance_errors])
            errors = errors.reshape(len(self.variance_errors), len(products))
            df = 2 / np.square(errors).sum(axis=0)
        if not self.is_gaussian:
            left = 1 - (np.einsum("kii->k", self.variance_errors) @ errors / 2).clip(0, 0.9)
            critical = special.stdtrit(np.clip(df * left, 0.5, _ENDLESS), _MATCHED) / np.sqrt(left)
            df = np.where(df < _ENDLESS, special.stdtridf(_MATCHED, critical), np.inf)
        return np.where(products.any(axis=1), df, np.nan)

    def covariance(self) -> Covariance:
        df, factor = self.df(self.factor.T)[None], self.estimates.covariance_factor
        origin_df = float(np.nan_to_num(self.df(factor[:, 0, -1:].T)[0], nan=np.inf, posinf=np.inf))
        plain = self.estimates.model_based("satterthwaite", 1.0, self.df_residual)
        return replace(plain, df=df, origin_df=origin_df)

    def stats(self) -> dict[str, Any]:
        n = self.estimates.sample_size.n
        n_variances = sum(size * (size + 1) // 2 for each in self.variances for size in each.blocks)
        n_parameters = self.estimates.rank + n_variances + self.is_gaussian
        return {
            "n": n,
            **({"sigma": float(np.sqrt(self.dispersion))} if self.is_gaussian else {}),
            **information_criteria(self.log_likelihood, n_parameters, n),
            "reml_criterion" if self.is_restricted else "deviance": -2 * self.log_likelihood,
            "converged": self.converged,
        }
