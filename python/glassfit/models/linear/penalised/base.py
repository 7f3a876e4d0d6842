"""What penalised estimators share: the penalty's parameters, and choosing it by cross-validation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes
from glassfit.base.linear_model import LinearModel
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.folds import Split
from glassfit.data.training import TrainingData
from glassfit.messages import counted, setting
from glassfit.models.linear.batches import LikelihoodBatches
from glassfit.models.linear.penalised.solver import (
    EPS,
    GRID,
    LOG_LOSS,
    MAX_ITER,
    SQUARED_ERROR,
    TALL_EPS,
    TOL,
    Objective,
    PenalisedFit,
    default_eps,
    is_count,
    requested,
)
from glassfit.models.linear.penalised.summary import penalised_summary, plot_penalised
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, CV, FLAG, NONE, SEVERAL, one_of, real, whole

RATIOS = real(0, 1) | SEVERAL
#: A grid is extended if the held-out loss still fell by this share over its last tenth.
_STEEP_FALL = 0.1


@estimator
class PenalisedModel(LinearModel):
    """A linear model with an elastic-net penalty.

    Parameters
    ----------
    standardize : bool, default True
        Penalise the coefficients of terms scaled to variance 1. `coef_` is in the user's units either way.
    penalty_factor : dict by column or list, optional
        Multiplies a column's penalty (1 by default): 0 frees the column, infinity leaves it out.
    fit_intercept : bool, default True
        The intercept is never penalised.
    tol : float, default 1e-7
        The largest gradient that may remain in a standardised term, relative to the standard
        deviation of the null model's residuals.
    max_iter : int, default 10,000
        The most solver steps for one alpha.

    Attributes
    ----------
    alpha_ : float
        The alpha of the fit.
    n_iter_ : int
        The solver's steps at that alpha.
    solution_ : PenalisedFit
        What `summary` is computed from.
    """

    standardize: bool = parameter(default=True, rule=FLAG)
    fit_intercept: bool = parameter(default=True, rule=FLAG)
    penalty_factor: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    tol: float = parameter(default=TOL, rule=real(0, ends="(]"))
    max_iter: int = parameter(default=MAX_ITER, rule=whole(1))

    alpha_: float = fitted("alpha")
    n_iter_: int = fitted("n_iter")
    solution_: PenalisedFit = fitted("fit")

    def summary(self) -> Summary:
        """The estimates, in the user's units and standardised. A penalised fit has no p-values."""
        return penalised_summary(self, self.solution_)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each term's effect: of a level, or of one standard deviation of a number."""
        return plot_penalised(self, self.solution_, ax)

    def _objective(self, l1_ratio: float, *, summed_loss: bool = False) -> Objective:
        family = LOG_LOSS if self._has_classes else SQUARED_ERROR
        return Objective.of(self, family, l1_ratio, summed_loss=summed_loss)

    def _keep(self, fit: PenalisedFit) -> None:
        self.solution_, self.alpha_, self.n_iter_ = fit, fit.alpha, fit.n_steps
        self.coef_, self.intercept_ = fit.coefs, fit.intercepts


@estimator
class ValidatedModel(PenalisedModel):
    """Chooses alpha by cross-validation.

    Parameters
    ----------
    alphas : int or list, default 100
        The values to try, in any order, or how many to space between no terms and nearly no penalty.
    cv : int, splitter or list of splits, default 5
        A number of folds is shuffled, and stratified by class. Each fold learns its own scaling.
    rule : {"min", "1se"}, default "min"
        The alpha of least held-out loss, or the largest within one standard error of it.
    eps : float, optional
        The ratio of the smallest alpha in a grid to the largest. By default it is 1e-4; with more terms
        than rows it is 1e-2, unless the held-out loss is still falling steeply there.

    Attributes
    ----------
    alpha_ : float
        The alpha that `rule` chose.
    alpha_min_, alpha_1se_ : float
        The choices of both rules.
    l1_ratio_ : float
        The lasso's share of the penalty.
    cv_table_ : DataFrame
        For each `alpha`, descending: the mean `loss` of the held-out rows, its `std_error`, and the
        `n_terms` in the fit to all rows.
    """

    alphas: Any = parameter(default=100, rule=GRID)
    eps: float | None = parameter(default=None, rule=EPS)
    cv: Any = parameter(default=5, rule=CV)
    rule: str = parameter(default="min", rule=one_of("min", "1se"))

    alpha_min_: float = fitted("alpha_min")
    alpha_1se_: float = fitted("alpha_1se")
    l1_ratio_: float = fitted("l1_ratio")
    cv_table_: pd.DataFrame = fitted(
        "cv_table", check=lambda model: {"alpha", "loss", "std_error", "n_terms"} <= set(model.cv_table_)
    )

    def summary(self) -> Summary:
        """The estimates at the chosen alpha, and what both rules would choose."""
        summary = super().summary()
        by_alpha = self.cv_table_["alpha"].tolist()
        choices = self.cv_table_.iloc[[by_alpha.index(self.alpha_min_), by_alpha.index(self.alpha_1se_)]]
        heading = f"Cross-validated {self._loss_name}"
        return replace(summary, details=summary.details | {heading: choices.set_axis(["min", "1se"])})

    def plot_cv(self, ax: Axes | None = None) -> Axes:
        """The held-out loss at each alpha, with the choices of both rules."""
        from glassfit.models.linear.plots.paths import plot_validation

        choices = {"min": self.alpha_min_, "1se": self.alpha_1se_}
        return plot_validation(self.cv_table_, choices, self.alpha_, self._loss_name, ax)

    def plot_coefficients(self, ax: Axes | None = None) -> Axes:
        """Each term's effect at the chosen alpha."""
        return super().plot(ax)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The cross-validation curve, as `plot_cv`."""
        return self.plot_cv(ax)

    @property
    def _loss_name(self) -> str:
        return "log loss" if self._has_classes else "mean squared error"

    def _objectives(self, l1_ratio: Any) -> list[Objective]:
        ratios = list(l1_ratio) if SEVERAL.allows(l1_ratio) else [l1_ratio]
        if not ratios:
            raise ValueError("l1_ratio is empty. Give one or more numbers from 0 to 1.")
        return [self._objective(ratio) for ratio in ratios]

    def _validate(self, data: TrainingData, objectives: list[Objective]) -> None:
        """Chooses the objective of least held-out loss, and its alpha by `rule`."""
        divided, folds = data.validation(self.cv)
        tried = ((self._held_out_losses(divided, each, folds), each) for each in objectives)
        found, objective = min(tried, key=lambda pair: pair[0]["deviances"][pair[0]["least"]])
        # A class's deviance is twice its log loss.
        unit = 0.5 if self._has_classes else 1.0
        self.cv_table_ = pd.DataFrame(
            {
                "alpha": np.array(found["alphas"]),
                "loss": unit * np.array(found["deviances"]),
                "std_error": unit * np.array(found["std_errors"]),
                "n_terms": np.array(found["n_terms"]),
            }
        )
        self.alpha_min_, self.alpha_1se_ = (
            found["alphas"][found[k]] for k in ("least", "one_standard_error")
        )
        self.l1_ratio_ = objective.l1_ratio
        self._note_choice(data, found, len(folds))
        self._keep(PenalisedFit.of(found["chosen"], data, objective))

    def _held_out_losses(
        self, data: TrainingData, objective: Objective, folds: list[Split]
    ) -> dict[str, Any]:
        n_terms, posed = len(self.terms_), objective.posed(data, self.terms_)
        # A lasso keeps no more terms than there are rows.
        n_kept = data.n_scores * (min(n_terms, data.n_rows) if objective.l1_ratio == 1 else n_terms)
        ask = data.evaluator(self.terms_, objective.family) if isinstance(data, LikelihoodBatches) else None

        def down_to(eps: float) -> dict[str, Any]:
            request = requested(self.alphas, eps, n_kept)
            return _core.penalised_validation(*posed, request, folds, self.rule, ask, data.runner)

        found = down_to(eps := self.eps or default_eps(data, n_terms))
        losses = found["deviances"]
        is_cut_short = losses[-1] < (1 - _STEEP_FALL) * losses[(len(losses) - 1) * 9 // 10]
        can_deepen = self.eps is None and eps > TALL_EPS and is_count(self.alphas)
        return down_to(TALL_EPS) if is_cut_short and can_deepen else found

    def _note_choice(self, data: TrainingData, found: dict[str, Any], n_splits: int) -> None:
        n_folds, n_alphas = found["n_folds"], len(found["alphas"])
        if n_folds == 0:
            data.notes.warn("There are too few rows to cross-validate, so alpha is the largest on offer.")
            return
        rule = (
            "has the least" if self.rule == "min" else "is the largest within one standard error of the least"
        )
        data.notes.add(
            f"Of {counted(n_alphas, 'value')}, alpha {rule} held-out {self._loss_name} in "
            f"{counted(n_folds, 'fold')}."
        )
        if n_folds < n_splits:
            data.notes.add(f"Not scored, as training lacked a class: {counted(n_splits - n_folds, 'fold')}.")
        if n_folds == 1:
            data.notes.add("One fold gives no standard error, so both rules choose alike.")
        if n_alphas > 1 and found["least"] == n_alphas - 1 and self.alpha_min_ > 0:
            data.notes.add("The smallest alpha did best, so a still lighter penalty may do better.")
        if not found["folds_converged"]:
            data.notes.not_converged(
                "Some fits in the folds did not converge, so the held-out losses are approximate. Raise "
                f"{setting('max_iter')}, or leave out the smallest alphas."
            )
