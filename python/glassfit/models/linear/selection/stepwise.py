"""Stepwise selection of columns, for any estimator."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.inference.model import InferenceModel
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.protocol import refuse_lifetimes
from glassfit.data.design import has_fixed_terms
from glassfit.data.formula.derivation import NO_COLUMN
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, counted, held_warnings
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.selection.candidates import Candidates
from glassfit.models.linear.selection.criteria import TITLES, too_lenient_note
from glassfit.models.linear.selection.refitting import fitter_for
from glassfit.models.linear.selection.scorers import LeastSquaresScorer, RefitScorer, is_least_squares
from glassfit.models.linear.selection.search import Scorer, Search
from glassfit.models.linear.selection.selected import SelectedModel
from glassfit.progress import steps
from glassfit.results.summary import Summary
from glassfit.rules import CV, NONE, one_of, real, whole

_HOW_MANY = NONE | one_of("auto") | whole(1) | real(0, 1, ends="()")
_DIRECTIONS = {"forward": "Forward", "backward": "Backward", "both": "Forward and backward"}


@estimator("model.stepwise_selector")
class StepwiseSelector(SelectedModel):
    """Adds or drops one column at a time, then fits `estimator` to the chosen ones.

    A categorical column enters whole. Least squares reads the rows once; any other estimator is
    refitted for every column that is tried. With a formula, its own or the estimator's, it chooses among the
    terms, and a term enters only after its lower-order terms. `estimator_` then has the chosen formula.

    Parameters
    ----------
    estimator : regressor or classifier, default LinearRegression()
        glassfit's own, or any that follows scikit-learn.
    direction : {"forward", "backward", "both"}, default "forward"
        ``"both"`` starts empty, and may drop a column again.
    criterion : {"cv", "aic", "bic", "p"}, default "cv"
        Held-out squared error or log loss; an information criterion; or the p-value of an F test
        (least squares) or a likelihood-ratio test. All but ``"cv"`` need a fit by maximum likelihood.
    n_features_to_select : int or float, optional
        How many columns to end with, or what share. By default the search ends when no step helps.
    cv : int, splitter or list of splits, default 5
        The folds of ``criterion="cv"``.
    significance : float, default 0.05
        With ``"p"``, a column enters below this p-value and leaves at or above it.
    missing : {"error", "indicator"}, default "error"
        ``"indicator"`` is passed on to a linear `estimator`; otherwise its own rule holds.

    Attributes
    ----------
    estimator_ : estimator
        Fitted to the chosen columns, and needs no others.
    support_ : ndarray of bool
        For each column, whether it was chosen.
    steps_ : DataFrame
        Each step's `action` ("add" or "drop") and `column`, the `n_columns` after it, and the
        criterion: `cv_loss`, `aic`, `bic` or `p_value`.
    start_score_ : float
        The criterion before the first step; NaN for ``"p"``.
    score_name_ : str
        The criterion in words.
    classes_ : ndarray
        Those of `estimator_`, if it is a classifier.
    """

    direction: str = parameter(default="forward", rule=one_of(*_DIRECTIONS), kw_only=False)
    criterion: str = parameter(default="cv", rule=one_of("cv", "aic", "bic", "p"), kw_only=False)
    n_features_to_select: int | float | str | None = parameter(default=None, rule=_HOW_MANY, kw_only=False)
    cv: Any = parameter(default=5, rule=CV, kw_only=False)
    significance: float = parameter(default=0.05, rule=real(0, 1, ends="()"))

    steps_: pd.DataFrame = fitted("steps")
    start_score_: float = fitted("start_score")
    score_name_: str = fitted("score_name")

    _keeps_weight_scale = True

    def summary(self, X: TableLike = None, y: VectorLike = None, *arguments: Any, **options: Any) -> Summary:
        """The chosen model's summary, which gets any arguments, with the steps that led to it."""
        # The least of many p-values guides the search, but is no test.
        steps = self.steps_.rename(columns={"p_value": "criterion"})
        if not isinstance(self.estimator_, Estimator):
            title = f"Columns chosen for {type(self.estimator_).__name__} of {self.target_name_}"
            return Summary(title, steps, {"n_columns": int(self.support_.sum())}, self.notes_)
        if X is not None or y is not None or arguments:
            arguments = (X if X is None or self._formula else self._named_cells(X), y, *arguments)
        inner = self.estimator_.summary(*arguments, **options)
        # With no chosen columns, the fit's notes are about its placeholder column, and are dropped.
        notes = inner.notes[0 if self.support_.any() or self._formula else len(self.estimator_.notes_) :]
        notes = list(dict.fromkeys(self.notes_ + notes))
        table = inner.table[inner.table.index.get_level_values(-1) != NO_COLUMN]
        return replace(inner, table=table, notes=notes, details=inner.details | {"Steps": steps})

    def plot(self, ax: Axes | None = None) -> Axes:
        """The criterion after each step. ``estimator_.plot()`` shows the chosen model."""
        from glassfit.models.linear.plots.selection import plot_steps

        return plot_steps(self.steps_, self.start_score_, self.score_name_, self.significance, ax)

    def _fit(self, data: TrainingData) -> None:
        prototype = self._prototype()
        refuse_lifetimes(prototype, "StepwiseSelector", "Use gf.anova, or a penalised CoxRegression.")
        if self._weights_are_counts(prototype, data):
            data = replace(data, response=replace(data.response, has_frequency_weights=True))
        fitter, offered = fitter_for(prototype, data, self._formula), Candidates.of(data.schema)
        cv = self.cv if self.criterion == "cv" else None
        uses_moments = is_least_squares(fitter.prototype) and has_fixed_terms(
            data.schema, has_intercept=self._has_intercept
        )
        scorer: Scorer = (
            LeastSquaresScorer(fitter.prototype, data, cv, offered)
            if uses_moments
            else RefitScorer(fitter, None if cv is None else data.folds(cv))
        )
        search = Search(
            scorer,
            offered.usable,
            self.direction,
            self.criterion,
            self.significance,
            self._n_wanted(len(offered.usable)),
            offered.needs,
        )
        self._take_steps(search, offered.names)
        self.estimator_ = fitter.fit(sorted(search.selected))
        if data.formula is None:
            self.support_ = np.isin(offered.owners, list(search.selected))
        else:
            # The chosen model has a formula of its own, and the selector hands it the user's columns.
            self.schema_, self.n_features_in_ = data.schema.source, data.schema.source.n_columns
            self.feature_names_in_ = np.array(self.schema_.names, dtype=object)
            self.support_ = np.isin(self.feature_names_in_, self.estimator_.feature_names_in_)
        if isinstance(self.estimator_, InferenceModel) and self.estimator_._has_tests:
            full_variance = scorer.full_variance() if isinstance(scorer, LeastSquaresScorer) else None
            self.estimator_._mark_selected(full_variance)
        self._note_search(data, search, offered.noun)

    def _weights_are_counts(self, model: Any, data: TrainingData) -> bool:
        """Decided on all columns, since a frequency table may not look like one in a subset of them."""
        if isinstance(model, LogisticRegression) and data.is_weighted and not model.alpha:
            with held_warnings():
                full = fitter_for(model, data, self._formula).fit(
                    list(range(len(Candidates.of(data.schema).names)))
                )
            return bool(full.solution_.weights_are_counts)
        return getattr(model, "weight_type", None) == "frequency"

    def _n_wanted(self, n_candidates: int) -> int | None:
        asked = self.n_features_to_select
        if asked is None or isinstance(asked, str):
            return None
        if asked > n_candidates:
            raise ParameterError(
                "n_features_to_select",
                f"is {asked}, but X has only {counted(n_candidates, 'usable column')}.",
            )
        return int(asked) if isinstance(asked, Integral) else max(int(asked * n_candidates + 1e-9), 1)

    def _take_steps(self, search: Search, names: list[str]) -> None:
        start, rows = search.start(), []
        if self.direction == "backward" and not np.isfinite(start):
            raise ValueError(
                "Backward selection starts from all columns, and X has too few rows to fit so large a "
                "model. Use direction='forward' or 'both'."
            )
        with steps(type(self).__name__, 0) as advance:
            for step in search.steps():
                action = "add" if step.adds else "drop"
                rows.append((action, names[step.column], len(search.selected), step.shown))
                advance()
        heading = {"cv": "cv_loss", "p": "p_value"}.get(self.criterion, self.criterion)
        index = pd.RangeIndex(1, len(rows) + 1, name="step")
        kinds = {"action": object, "column": object, "n_columns": np.int64, heading: np.float64}
        cells = {
            name: np.array([row[k] for row in rows], kind) for k, (name, kind) in enumerate(kinds.items())
        }
        self.steps_ = pd.DataFrame(cells, index, copy=False)
        self.start_score_ = np.nan if self.criterion == "p" else start
        loss = "log loss" if hasattr(self._given, "predict_proba") else "error rate"
        self.score_name_ = TITLES.get(
            self.criterion, f"held-out {loss if self._has_classes else 'mean squared error'}"
        )

    def _note_search(self, data: TrainingData, search: Search, noun: str) -> None:
        n_chosen, n_offered = len(search.selected), len(search.candidates)
        how = f"{_DIRECTIONS[self.direction]} selection by {self.score_name_}"
        data.notes.add(f"{how} chose {n_chosen:,} of {counted(n_offered, noun)}.")
        if not isinstance(self.estimator_, InferenceModel) or not self.estimator_._has_tests:
            data.notes.add("The same rows chose the columns, so measures of fit are optimistic.")
        if search.n_wanted not in (None, n_chosen):
            data.notes.warn(f"There are too few rows to choose {counted(search.n_wanted or 0, 'column')}.")
        n = search.scorer.current().n
        if search.guards_against_chance(n) and self.direction != "backward":
            data.notes.add("With so many columns for the rows, each had to help more than chance would.")
        if search.n_wanted is None and self.criterion != "cv" and n_offered >= n - 1:
            data.notes.warn(too_lenient_note(self.criterion, n_offered, n))
        if isinstance(search.scorer, RefitScorer) and not search.scorer.all_converged:
            data.notes.not_converged("Some of the fits that were compared did not converge.")
