"""Regression on principal components."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray
from glassfit.base.covariance import SampleSize
from glassfit.base.linear_model import LinearRegressor
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.design import with_intercept
from glassfit.data.training import TrainingData
from glassfit.messages import counted
from glassfit.results.summary import Summary
from glassfit.rules import CV, FLAG, NONE, one_of, real, whole

_HOW_MANY = one_of("cv") | whole(1) | real(0, 1, ends="()") | NONE
_MOST_SHOWN = 20


@estimator("model.principal_component_regression")
class PrincipalComponentRegression(LinearRegressor):
    """Least squares on the directions in which the terms vary most.

    Parameters
    ----------
    n_components : int, float, "cv" or None, default "cv"
        How many components; the share of the terms' variance that they must hold; as many as give the
        least held-out squared error; or all.
    standardize : bool, default True
        Take the components of terms scaled to variance 1. `coef_` is in the user's units either way.
    cv : int, splitter or list of splits, default 5
        Each fold learns its own scaling and components.

    Attributes
    ----------
    n_components_ : int
        The components that the model uses.
    components_ : ndarray
        The loadings: used components × `term_names_`.
    explained_variance_ratio_ : ndarray
        Each used component's share of the terms' variance.
    components_table_ : DataFrame
        For each `n_components` from 0: the `variance_share` that they hold, their `r2`, and with
        ``"cv"`` their `cv_loss`.
    term_deviations_ : ndarray
        The standard deviation of each term.
    stats_ : dict
        The measures of fit in `summary`.
    """

    n_components: int | float | str | None = parameter(default="cv", rule=_HOW_MANY, kw_only=False)
    standardize: bool = parameter(default=True, rule=FLAG)
    cv: Any = parameter(default=5, rule=CV)

    n_components_: int = fitted("n_components", shape="components")
    components_: FloatArray = fitted("components", shape="components terms")
    explained_variance_ratio_: FloatArray = fitted("explained_variance_ratio", shape="components")
    components_table_: pd.DataFrame = fitted(
        "components_table", check=lambda model: model.n_components_ < len(model.components_table_)
    )
    term_deviations_: FloatArray = fitted("term_deviations", shape="terms")
    stats_: dict[str, float] = fitted("stats")

    def summary(self) -> Summary:
        """Each term's `estimate`, and its `standardized` effect: that of one standard deviation."""
        table = pd.DataFrame(
            {
                "estimate": np.append(self.intercept_, self.coef_),
                "standardized": np.append(np.nan, self.coef_ * self.term_deviations_),
            },
            pd.Index(with_intercept(self.term_names_), name="term"),
        )
        title = f"Regression of {self.target_name_} on {counted(self.n_components_, 'principal component')}"
        first = max(self.n_components_ + 5 - _MOST_SHOWN, 0)
        details: dict[str, Any] = {
            "By number of components": self.components_table_.iloc[first:][:_MOST_SHOWN]
        }
        return Summary(title, table, dict(self.stats_), list(self.notes_), details)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The held-out error by number of components, or `plot_variance` if none was measured."""
        from glassfit.models.linear.plots.selection import plot_sizes

        if "cv_loss" not in self.components_table_:
            return self.plot_variance(ax)
        losses = self.components_table_["cv_loss"]
        return plot_sizes(losses, self.n_components_, "component", "held-out mean squared error", ax)

    def plot_variance(self, ax: Axes | None = None) -> Axes:
        """How much of the terms' variance, and of the target's, the first components hold."""
        from glassfit.models.linear.plots.selection import plot_shares

        return plot_shares(self.components_table_, self.n_components_, self.target_name_, ax)

    def plot_coefficients(self, ax: Axes | None = None) -> Axes:
        """Each term's effect: of a level, or of one standard deviation of a number."""
        return self._plot_terms(self.summary().table, self.target_name_, ax)

    @property
    def _typical_error(self) -> float | None:
        losses = self.components_table_.get("cv_loss")
        return None if losses is None else float(np.sqrt(losses.iloc[self.n_components_]))

    def _fit(self, data: TrainingData) -> None:
        divided, folds = data.validation(self.cv) if self.n_components == "cv" else (data, [])
        settings = {"count": self._count(), "standardize": bool(self.standardize)}
        found = _core.principal_component_regression(divided.terms(self.terms_), folds, settings, data.runner)
        self.coef_, self.intercept_, self.components_ = (
            found[k] for k in ("coefficients", "intercept", "loadings")
        )
        self.n_components_ = used = len(self.components_)
        self.explained_variance_ratio_ = found["variance_shares"][:used]
        self.term_deviations_ = found["deviations"][:-1]
        table = {"variance_share": np.append(0, found["variance_shares"].cumsum()), "r2": found["r2"]}
        table |= {"cv_loss": found["cv_errors"]} if folds else {}
        self.components_table_ = pd.DataFrame(table).rename_axis("n_components")
        n, r2 = SampleSize.of(data).n, min(float(found["r2"][used]), 1.0)
        rss, df = (1 - r2) * data.total_weight * found["deviations"][-1] ** 2, max(n - used - 1, 0)
        self.stats_ = {"n": n, "df_residual": df, "r2": r2, "sigma": float(np.sqrt(rss / (df or np.nan)))}
        self._note_components(data, len(folds))

    def _count(self) -> object:
        asked = len(self.terms_) if self.n_components is None else self.n_components
        if isinstance(asked, str):
            return "validated"
        return {"at_most": int(asked)} if isinstance(asked, Integral) else {"share": float(asked)}

    def _note_components(self, data: TrainingData, n_folds: int) -> None:
        used, share = counted(self.n_components_, "component"), self.explained_variance_ratio_.sum()
        terms = "standardised terms" if self.standardize else "terms in their own units"
        data.notes.add(f"The model uses {used} of the {terms}, with {share:.1%} of their variance.")
        if n_folds:
            data.notes.add(f"That number has the least held-out squared error in {counted(n_folds, 'fold')}.")
        if isinstance(self.n_components, Integral) and int(self.n_components) > self.n_components_:
            data.notes.warn(f"n_components is {self.n_components}, but the terms have only {used}.")
        data.notes.add(
            "Components ignore the target, and leaving some out biases every coefficient, so there are "
            "no p-values."
        )
