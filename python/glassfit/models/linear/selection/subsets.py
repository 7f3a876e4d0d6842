"""Least squares on the best subset of columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike, VectorLike
from glassfit.base.alternatives import Found, Request
from glassfit.base.inference.robust import copies_of_whole_table
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.batches import BatchData
from glassfit.data.design import has_fixed_terms
from glassfit.data.sizes import dense_cells
from glassfit.data.training import TrainingData
from glassfit.messages import counted, joined
from glassfit.models.linear.alternatives import subsets_within
from glassfit.models.linear.least_squares.fit import fit_least_squares
from glassfit.models.linear.least_squares.regression import LeastSquaresModel, LinearRegression
from glassfit.models.linear.selection.candidates import Candidates
from glassfit.models.linear.selection.criteria import (
    TIE,
    TITLES,
    GaussianLikelihood,
    first_lowest,
    too_lenient_note,
)
from glassfit.models.linear.selection.support import SelectsColumns
from glassfit.results.summary import Summary
from glassfit.rules import CV, NONE, one_of, real, whole
from glassfit.sections import parameter_fields

_CRITERIA = one_of("auto", "bic", "ebic", "aic", "adjusted_r2", "cv")


def _count_distinct_rows(table: _core.Table) -> int:
    cells = dense_cells(table, range(table.n_columns), "comparing the rows of X")
    return len({row.tobytes() for row in np.nan_to_num(cells, copy=False, nan=np.inf)})


@estimator("model.best_subset_regression")
class BestSubsetRegression(SelectsColumns, LeastSquaresModel):
    """Finds the best columns of every number by branch and bound, and fits the best of those.

    The search is exact, or says that it ran out of time. A categorical column enters whole.
    With a formula it chooses among the terms, and a term enters only with its lower-order terms.

    Parameters
    ----------
    criterion : {"auto", "bic", "ebic", "aic", "adjusted_r2", "cv"}, default "auto"
        ``"auto"`` is BIC, or the extended BIC where terms are more than half as many as rows; with
        `groups` or `time`, or for a table that was entered several times, it is ``"cv"``.
        ``"cv"`` repeats the search in each fold, and chooses the size by held-out squared error.
    max_features : int, optional
        The most columns in a subset. A small one makes a search of many columns quick.
    time_limit : float or None, default 60
        Seconds, after which the fit keeps the best subsets found, marks them unproved and warns.
    cv : int, splitter or list of splits, default 5
        The folds of ``criterion="cv"``.

    Attributes
    ----------
    coef_ : ndarray
        One for each of `term_names_`, and 0 for those that were not chosen.
    support_ : ndarray of bool
        For each column, whether it was chosen.
    subsets_ : DataFrame
        For each `size` from 1: the best `columns`, their `n_terms`, `rss`, `r2`, `adjusted_r2`, `aic`
        and `bic`, and `ebic` or `cv_loss` if that is the criterion.
    criterion_ : str
        The criterion that was used.
    null_score_ : float
        The criterion with no column.
    is_optimal_ : bool
        False if time ran out.
    """

    criterion: str = parameter(default="auto", rule=_CRITERIA, kw_only=False)
    max_features: int | None = parameter(default=None, rule=NONE | whole(1), kw_only=False)
    time_limit: float | None = parameter(default=60.0, rule=NONE | real(0), kw_only=False)
    cv: Any = parameter(default=5, rule=CV)

    support_: AnyArray = fitted("support", shape="columns", check=lambda model: model.support_.dtype == bool)
    subsets_: pd.DataFrame = fitted("subsets", check=lambda model: {"columns", "r2"} <= set(model.subsets_))
    criterion_: str = fitted("criterion")
    null_score_: float = fitted("null_score")
    is_optimal_: bool = fitted("is_optimal")

    def summary(
        self, X: TableLike = None, y: VectorLike = None, level: float = 0.95, cov: str = "auto", **roles: Any
    ) -> Summary:
        """The `estimate` of each chosen term, with the best subset of each size."""
        summary = super().summary(X, y, level, cov, **roles)
        shown = self.subsets_[["r2", self._heading]].assign(columns=self.subsets_["columns"].map(joined))
        return replace(summary, details={"The best subset of each size": shown})

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """The criterion of the best subset of each size."""
        from glassfit.models.linear.plots.selection import plot_sizes

        scores = pd.concat([pd.Series([self.null_score_]), self.subsets_[self._heading]])
        return plot_sizes(scores, self._n_chosen, "column", self._criterion_name, ax)

    def plot_subsets(self, ax: Axes | None = None) -> Axes:
        """Which columns the best subset of each size has."""
        from glassfit.models.linear.plots.selection import plot_members

        return plot_members(self.subsets_["columns"], self._n_chosen, ax)

    def plot_coefficients(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Each chosen term's effect: of a level, or of one standard deviation of a number."""
        return super().plot(ax, level)

    @property
    def _n_chosen(self) -> int:
        return len(np.unique(Candidates.of(self.schema_).owners[self.support_]))

    @property
    def _heading(self) -> str:
        return "cv_loss" if self.criterion_ == "cv" else self.criterion_

    @property
    def _criterion_name(self) -> str:
        return TITLES.get(self.criterion_, "held-out mean squared error")

    def _table(self, columns: dict[str, Any]) -> pd.DataFrame:
        is_chosen = np.append(self.support_[self.terms_.owners], True)[None]
        return super()._table(columns).loc[self.solution_.estimates.in_rows(is_chosen)]

    def _fit(self, data: TrainingData) -> None:
        if not has_fixed_terms(data.schema, has_intercept=self._has_intercept):
            raise ValueError(
                "fit_intercept=False cannot be used with several columns of labels, since each subset would "
                "code them differently. Keep the intercept, or use StepwiseSelector."
            )
        gaussian = GaussianLikelihood.of(data, fit_intercept=self._has_intercept)
        n_terms = len(self.terms_)
        default = "ebic" if 2 * n_terms > gaussian.n else "bic"
        # Information criteria take every row for independent evidence.
        is_copied = not isinstance(data, BatchData) and copies_of_whole_table(data) is not None
        if is_copied or data.response.groups is not None or data.response.time is not None:
            default = "cv"
        self.criterion_ = default if self.criterion == "auto" else self.criterion
        penalties = self._penalties(gaussian, data.table)
        offered = Candidates.of(data.schema)
        search = {
            "widths": offered.widths(self.terms_),
            "needs": offered.needs,
            "penalties": penalties.tolist(),
            "largest_size": int(min(self.max_features or n_terms, len(penalties) - 1)),
            "intercept": gaussian.has_intercept,
            "time_limit": None if self.time_limit is None else float(self.time_limit),
        }
        divided, folds = data.validation(self.cv) if self.criterion_ == "cv" else (data, [])
        subsets, found, self.is_optimal_, full = _core.best_subsets(
            divided.terms(self.terms_), folds, search, data.runner
        )
        table = self._tabulate(subsets, found, gaussian, offered)
        self.subsets_, self.null_score_ = table.iloc[1:], float(table[self._heading].iloc[0])
        scores = np.nan_to_num(table[self._heading].to_numpy()) * (
            -1 if self.criterion_ == "adjusted_r2" else 1
        )
        scale = {"cv": scores.min(), "adjusted_r2": 1 + scores.min()}.get(self.criterion_, gaussian.n)
        self.support_ = np.isin(offered.owners, subsets[first_lowest(scores, TIE * scale)])
        self._note_search(data, gaussian, offered)
        self._fit_chosen(data)
        self._mark_selected(gaussian.full_variance(data, full))

    def _penalties(self, gaussian: GaussianLikelihood, table: _core.Table) -> FloatArray:
        """For each allowed rank, the factor on RSS that orders subsets of one size as the criterion does."""
        n, n_terms = gaussian.n, len(self.terms_)
        most = gaussian.most_terms
        if self.criterion_ == "ebic" and self.max_features is None:
            # As a fit nears the number of rows, its RSS falls faster than any such penalty rises.
            most = min(most, _count_distinct_rows(table) // 2) if 2 * n_terms > n else most
        ranks = np.arange(min(most, n_terms) + 1)
        if self.criterion_ == "adjusted_r2":
            return np.asarray(1 / np.maximum(n - gaussian.has_intercept - ranks, 1))
        return np.exp(ranks * (max(np.log(n), 0) if self.criterion_ in ("bic", "ebic") else 2) / n)

    def _tabulate(
        self, subsets: list[list[int]], found: FloatArray, gaussian: GaussianLikelihood, offered: Candidates
    ) -> pd.DataFrame:
        fits, (rss, ranks, _) = gaussian.scores(found), found.T
        sizes, df_total = np.array([len(subset) for subset in subsets]), gaussian.n - gaussian.has_intercept
        columns = {
            "columns": [tuple(offered.names[k] for k in subset) for subset in subsets],
            "n_terms": ranks.astype(np.intp),
            "rss": rss,
            "r2": 1 - rss / rss[0],
            "adjusted_r2": 1 - rss / rss[0] * max(df_total, 1) / np.maximum(df_total - ranks, 1),
            "aic": fits.by("aic"),
            "bic": fits.by("bic"),
        }
        if self.criterion_ == "ebic":
            n_columns = np.count_nonzero(offered.widths(self.terms_))
            log_choices = -np.log1p(n_columns) - special.betaln(n_columns - sizes + 1, sizes + 1)
            columns["ebic"] = fits.by("bic") + 2 * log_choices
        if self.criterion_ == "cv":
            columns["cv_loss"] = fits.loss
        return pd.DataFrame(columns, pd.Index(sizes, name="size"))

    def _note_search(self, data: TrainingData, gaussian: GaussianLikelihood, offered: Candidates) -> None:
        chosen = f"{self._n_chosen:,} of {counted(len(offered.names), offered.noun)}"
        largest = counted(max(self.subsets_.index, default=0), offered.noun)
        if self.is_optimal_:
            data.notes.add(f"Of all subsets of up to {largest}, {self._criterion_name} chose {chosen}.")
        else:
            data.notes.not_converged(
                f"The search ran out of time after {self.time_limit:g} s, so its subsets are the best found "
                f"and not proved the best. Among them {self._criterion_name} chose {chosen}. "
                "Raise time_limit, or lower max_features."
            )
        is_unbounded = self.max_features is None and len(self.terms_) > gaussian.most_terms
        if is_unbounded and self.criterion_ not in ("cv", "ebic"):
            data.notes.warn(too_lenient_note(self.criterion_, len(self.terms_), gaussian.n))

    def _fit_chosen(self, data: TrainingData) -> None:
        terms = np.flatnonzero(self.support_[self.terms_.owners])
        fit = fit_least_squares(data, self.terms_.take(terms), fit_intercept=self._has_intercept)
        self._keep(replace(fit, estimates=fit.estimates.among(len(self.terms_), terms)))

    def _alternatives(self, request: Request) -> Found:
        whole = LinearRegression(**{name: getattr(self, name) for name in parameter_fields(LinearRegression)})
        return subsets_within(whole, request, self.fit(request.X, request.y, **request.roles))
