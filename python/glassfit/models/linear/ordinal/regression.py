"""Ordinal regression."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, Covariance, RowGradients, SampleSize, critical_value, negated
from glassfit.base.families import Family
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.influence import Residuals
from glassfit.base.inference.model import InferenceModel
from glassfit.base.inference.notes import RELATIVE_WEIGHTS, aliasing_notes
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import Contributions, OrdinalPredictor, suits_its_model
from glassfit.base.protocol import class_position
from glassfit.base.tasks import Classifier
from glassfit.data.observations import written_out_size
from glassfit.data.training import TrainingData
from glassfit.data.vectors import are_counts
from glassfit.deferred import special
from glassfit.messages import ParameterError, quoted, setting
from glassfit.models.linear.ordinal.fit import OrdinalFit, fit_ordinal, maximise, ranks_of
from glassfit.models.linear.ordinal.order import class_order
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary
from glassfit.rules import NONE, SEVERAL, one_of, real, whole


@estimator("model.ordinal_regression")
class OrdinalRegression(InferenceModel, Classifier):
    """Ordered classes as one score that is cut at thresholds: proportional odds, as R's `polr`.

    The link of the chance of a class up to each threshold is that threshold less the score. So a positive
    coefficient favours the higher classes.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "loglog"}, default "logit"
        The logit gives proportional odds, and the complementary log-log proportional hazards.
    order : list, optional
        The classes from the lowest to the highest. By default that of a categorical target, of numbers, or
        of words such as low, medium and high.
    tol : float, default 1e-8
        The fit stops when no score changes by more than this.
    max_iter : int, default 200
        The most steps.

    Attributes
    ----------
    order_ : ndarray
        The classes from the lowest. `classes_` and the columns of `predict_proba` are in sorted order.
    thresholds_ : ndarray
        One between every two neighbours in `order_`.
    intercept_ : float
        0, since the thresholds take its place.
    n_iter_ : int
        The steps that the fit took.
    solution_ : OrdinalFit
        What `summary` is computed from.
    """

    link: str = parameter(default="logit", rule=one_of("logit", "probit", "cloglog", "loglog"), kw_only=False)
    order: Any = parameter(default=None, rule=NONE | SEVERAL)
    tol: float = parameter(default=1e-8, rule=real(0, ends="(]"))
    max_iter: int = parameter(default=200, rule=whole(1))

    predictor_: OrdinalPredictor = fitted("predictor", check=suits_its_model)
    solution_: OrdinalFit = fitted("fit")

    _reports_intercept = False
    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "With more columns than rows the classes are separated, and no finite fit is the best.",
    )

    @property  # type: ignore[misc]
    def coef_(self) -> FloatArray:
        """One for each of `term_names_`."""
        return np.ravel(super().coef_)

    @property  # type: ignore[misc]
    def intercept_(self) -> float:
        return 0.0

    @property
    def order_(self) -> AnyArray:
        return self.classes_[self.predictor_.order]

    @property
    def thresholds_(self) -> FloatArray:
        return self.predictor_.thresholds

    @property
    def n_iter_(self) -> int:
        return self.solution_.n_steps

    def covariance(
        self, X: TableLike = None, y: VectorLike = None, cov: str = "auto", **roles: Any
    ) -> pd.DataFrame:
        """The covariance matrix of the thresholds and coefficients. The arguments are as in `summary`."""
        return super().covariance(X, y, cov, **roles) * np.outer(self._signs, self._signs)

    def predict_interval(
        self, X: TableLike, level: float = 0.95, kind: str = "confidence", *, label: Any = None
    ) -> FloatArray:
        """Rows × (lower, upper), for the probability of a class, by the delta method on its log-odds.

        Parameters
        ----------
        level : float, default 0.95
        kind : {"confidence"}, default "confidence"
        label : optional
            The class. By default it is `pos_label` of two classes, and else the one that `predict` gives.
        """
        one_of("confidence").check("kind", kind)
        LEVEL.check("level", level)
        table, covariance, runner = self._encode(X), self._covariance(), self._runner()
        scores, design = self._scores(table), self._design(table)
        chances, position = self.predictor_.probabilities(scores, runner), class_position(self, label)
        classes = chances.argmax(axis=1) if position is None else np.full(len(chances), position)
        ranks, chance = np.argsort(self.predictor_.order)[classes], chances[np.arange(len(classes)), classes]
        # The derivatives of the log-probability in the scores of the thresholds above and below the class.
        above, below = _core.ordinal_derivatives(
            self._settings["cumulative"], self.thresholds_.tolist(), ranks * 1.0, scores[:, 0].copy()
        ).T[:2]
        variances = np.zeros(len(ranks))
        for rank in np.unique(ranks):
            rows, pair = (
                ranks == rank,
                covariance.factor[:, np.clip([rank, rank - 1], 0, chances.shape[1] - 2)],
            )
            upper, lower = (
                replace(covariance, factor=pair[:, [k]]).score_variances(design, runner) for k in (0, 1)
            )
            # The two scores differ by a constant, whose variance gives their covariance.
            gap = np.square(pair[:, 0] - pair[:, 1]).sum()
            variances[rows] = ((above + below) * (above * upper + below * lower) - above * below * gap)[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.where((chance > 0) & (chance < 1), np.sqrt(variances.clip(0)) / (1 - chance), np.inf)
            margins = np.outer(critical_value(level, covariance.score_df(design, runner)) * errors, [-1, 1])
        centres = np.where(np.isfinite(errors), special.logit(chance), 0.0)
        return np.asarray(special.expit(centres[:, None] + margins))

    def plot_probabilities(self, ax: Axes | None = None) -> Axes:
        """The chance of each class along the score."""
        from glassfit.models.linear.plots.ordinal import plot_probabilities

        return plot_probabilities(self.predictor_, self.order_, self.target_name_, ax)

    def _fit(self, data: TrainingData) -> None:
        if not self._has_intercept:
            raise ParameterError("formula", "cannot remove the intercept, whose place the thresholds take.")
        order, weights, size = class_order(data, self.order), data.weights, SampleSize.of(data)
        self.predictor_ = predictor = OrdinalPredictor(
            self._link, self.terms_, np.zeros(1), np.zeros((1, 0)), np.zeros(0), order, self.link == "loglog"
        )
        is_table = (
            self.weight_type == "auto"
            and weights is not None
            and are_counts(weights)
            and written_out_size(data)
        )
        found = maximise(
            self._design(data.table), ranks_of(data.response, order), weights, self._settings, data.runner
        )
        self.solution_ = fit = fit_ordinal(
            *found, size, weights, are_counts=bool(is_table or size.has_frequencies or weights is None)
        )
        coefficients = fit.estimates.coefficients
        self.predictor_ = replace(
            predictor, coefficients=coefficients[:1, :-1].copy(), thresholds=-coefficients[:, -1]
        )
        self._note(data, fit)
        self._allow_for_dependence(data)

    def _note(self, data: TrainingData, fit: OrdinalFit) -> None:
        notes, names = data.notes, self.term_names_
        if data.is_weighted:
            notes.add(
                "Weights were read as numbers of cases."
                if fit.weights_are_counts
                else RELATIVE_WEIGHTS.format(setting("weight_type", "frequency"))
            )
        notes.sentences += aliasing_notes(fit.estimates, names)
        if blamed := [names[j] for j in np.flatnonzero(fit.is_separating)]:
            notes.warn(
                f"Separation: {quoted(blamed)} can predict {data.target_name} perfectly in some rows, so no "
                "finite estimate exists. Those rows' probabilities are at their limits, and those terms have "
                "no error. gf.anova can still test them."
            )
        if not fit.converged:
            notes.not_converged(
                f"The fit did not converge. Look for extreme values in X, or raise {setting('max_iter')}."
            )

    @property
    def _settings(self) -> dict[str, Any]:
        cumulative = {"link": self.predictor_.link, "is_mirrored": self.predictor_.is_mirrored}
        return {
            "cumulative": cumulative,
            "n_classes": len(self.classes_),
            "tol": float(self.tol),
            "max_iter": int(self.max_iter),
        }

    @property
    def _link(self) -> str:
        return "cloglog" if self.link == "loglog" else self.link

    @property
    def _family(self) -> Family:
        """It only names the ratio column of the summary, which the plain cloglog link does not have."""
        is_plain = self.predictor_.link == "cloglog" and not self.predictor_.is_mirrored
        return Family("binomial", "probit" if is_plain else self.predictor_.link)

    @property
    def _title(self) -> str:
        return (
            f"Ordinal regression ({'loglog' if self.predictor_.is_mirrored else self.predictor_.link} link)"
        )

    @property
    def _about(self) -> str:
        return self._subject if self._positive is not None else f"a higher {self.target_name_}"

    @property
    def _score_name(self) -> str:
        return f"{'log-odds' if self.predictor_.link == 'logit' else 'latent score'} of {self._about}"

    @property
    def _orientation(self) -> int:
        return -1 if self._positive == self.predictor_.order[0] else 1

    @property
    def _axis_lengths(self) -> dict[str, int]:
        return super()._axis_lengths | {"scores": 1}

    @property
    def _signs(self) -> FloatArray:
        """The sign of each row of the summary, relative to the stored intercept or coefficient."""
        return np.repeat(
            [-1.0 * self._orientation, self._orientation], [len(self.thresholds_), len(self.terms_)]
        )

    def _explanation(self, table: _core.Table, shares: Contributions) -> Explanation:
        """Explains the latent score. With two classes it starts at the threshold and favours `pos_label`."""
        sign, origin = self._orientation, 0.0 if self._positive is None else self.thresholds_[0]
        values, start = sign * shares.values[..., 0] + 0.0, float(sign * (shares.base[0] - origin))
        return Explanation(values, start, start + values.sum(axis=1), self._score_name, self.schema_, table)

    def _table(self, columns: dict[str, Any]) -> pd.DataFrame:
        """The thresholds, and then the terms."""
        cells = {name: np.append(each[:, -1], each[0, :-1]) for name, each in columns.items()}
        if "position" not in cells:
            cells = negated(cells, self._signs < 0)
        cuts = [f"{low}|{high}" for low, high in pairwise(self.order_[:: self._orientation].tolist())]
        return pd.DataFrame(cells, pd.Index([*cuts, *self.term_names_], name="term"))

    def _summarise(self, given: GivenRows, level: float, cov: str, intervals: str = "auto") -> Summary:
        summary, n_cuts = super()._summarise(given, level, cov), len(self.thresholds_)
        if ratio := self._family.ratio:
            summary.table.iloc[:n_cuts, summary.table.columns.get_loc(ratio)] = np.nan  # type: ignore[index]
        if n_cuts > 1:
            cut = f"A row such as {summary.table.index[0]!r} is a threshold of the score."
            summary.notes.insert(0, f"From the lowest, the classes are {quoted(self.order_.tolist())}. {cut}")
        return summary

    def _covariance(self, cov: str = "auto", given: GivenRows | None = None) -> Covariance:
        found = super()._covariance(cov, given)
        return replace(found, df=np.where(np.append(self.solution_.is_separating, 0), np.nan, found.df))

    def _residuals(self, rows: TrainingRows) -> Residuals:
        raise ValueError("influence needs a residual for each row, and ordered classes have none.")

    def _gradients(self, rows: TrainingRows) -> RowGradients:
        ranks, weights = ranks_of(rows.response, self.predictor_.order), rows.response.row_weights
        scores = np.ascontiguousarray(self._scores(rows.table)[:, 0])
        found = _core.ordinal_derivatives(
            self._settings["cumulative"], self.thresholds_.tolist(), ranks, scores
        )
        above, below, first, second, mixed = (weights[:, None] * found).T
        # Each row depends on two thresholds. The lowest and highest classes use a spare column for one.
        at, upper = np.arange(len(ranks)), ranks.astype(np.intp)
        gradients, factors = (
            np.zeros((len(at), len(self.classes_))),
            np.zeros((len(at), 2, len(self.classes_))),
        )
        gradients[at, upper], gradients[at, upper - 1] = above, below
        root = np.sqrt(first.clip(0))
        crossed = np.divide(mixed, root, out=np.zeros(len(at)), where=root > 0)
        factors[at, 0, upper], factors[at, 0, upper - 1] = root, crossed
        factors[at, 1, upper - 1] = np.sqrt((second - crossed**2).clip(0))
        return RowGradients(rows.design, gradients[:, :-1], factors[..., :-1], self._runner())

    def _refitted_deviance(self, rows: TrainingRows) -> Callable[[_core.Table, bool], float]:
        ranks = ranks_of(rows.response, self.predictor_.order)

        def deviance(terms: _core.Table, has_intercept: bool) -> float:
            found = maximise(terms, ranks, rows.response.weights, self._settings, self._runner())[1]
            (log_likelihood, _), _, converged, _ = found["outcome"]
            return -2 * log_likelihood if converged else np.nan

        return deviance

    def _inference(self, purpose: str, given: GivenRows, cov: str = "auto") -> Inference:
        """Inference for the latent score, measured from the average threshold as in emmeans."""
        found, n_cuts = super()._inference(purpose, given, cov), len(self.thresholds_)
        joint_df = found.joint_df

        def averaged(covariance: Covariance) -> Covariance:
            return replace(
                covariance, factor=covariance.factor.mean(axis=1, keepdims=True), df=covariance.df[:1]
            )

        return replace(
            found,
            coefficients=found.coefficients.mean(axis=0, keepdims=True),
            covariance=averaged(found.covariance),
            model_based=found.model_based and averaged(found.model_based),
            joint_df=joint_df
            and (lambda hypotheses: joint_df([np.tile(each, n_cuts) for each in hypotheses])),
            link="identity",
            sign=1,
            subject=f"latent score of {self.target_name_}",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
