"""Regression with effects that differ from group to group."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, Covariance, critical_value
from glassfit.base.families import Family
from glassfit.base.family_regressor import FamilyRegressor, read_sizes
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.design_notes import design_notes
from glassfit.base.inference.notes import aliasing_notes
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.linear_model import LinearModel
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import MixedPredictor, suits_its_model
from glassfit.base.predictors.mixed import Grouping
from glassfit.base.withholding import without_extremes
from glassfit.data.containers import RawTable, read_table
from glassfit.data.design import VALUE
from glassfit.data.formula import parse
from glassfit.data.formula.schema import DerivedSchema, with_names
from glassfit.data.learning import marked_columns
from glassfit.data.roles import role_cells
from glassfit.data.schema import Schema, column_name
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, held_warnings, quoted
from glassfit.models.mixed import notes, tables
from glassfit.models.mixed.fit import GroupVariances, MixedFit
from glassfit.models.mixed.fitting import fit_mixed
from glassfit.models.mixed.groupings import GroupingLearner, TrainingGrouping, joined_schema
from glassfit.models.mixed.intervals import ScoreErrors, count_interval, effect_errors
from glassfit.models.mixed.weights import allowing_for_weights
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary
from glassfit.rules import FLAG, one_of


@estimator("model.mixed_regression")
class MixedRegression(LinearModel, FamilyRegressor):
    """A linear or generalised linear mixed model, as lme4 fits it and lmerTest tests it.

    The formula's terms with a bar are random effects: ``"y ~ x + (x | unit) + (1 | site)"``. Without any,
    each of the `groups` of `fit` gets its own intercept, which predictions leave out. `coef_` and
    `intercept_` are the fixed effects.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson"}, default "gaussian"
        With the identity, logit and log link. The last two are fitted by Laplace's approximation.
    reml : bool, default True
        For the Gaussian family: restricted maximum likelihood, whose variances allow for the fixed effects.

    Attributes
    ----------
    variance_components_ : DataFrame
        `group term sd`, with a row for each random effect, and for the Gaussian family a last one for the
        ``"residual"``.
    random_effects_ : dict of DataFrame
        For each group, levels × terms: how far each level is predicted to lie from the population.
    random_covariances_ : dict of DataFrame
        For each group, the covariance matrix of a level's effects.
    solution_ : MixedFit
        The likelihood, and what errors and intervals are computed from.
    """

    family: str = parameter(default="gaussian", rule=one_of("gaussian", "binomial", "poisson"))
    reml: bool = parameter(default=True, rule=FLAG)

    predictor_: MixedPredictor = fitted("predictor", check=suits_its_model)
    solution_: MixedFit = fitted("solution", check=lambda model: model.solution_.suits(model.predictor_))

    _keeps_weight_scale: ClassVar[bool] = True
    _takes_bars: ClassVar[bool] = True

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        trials: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit to a table as it comes.

        Each further argument is an array, or the name of a column of X.

        Parameters
        ----------
        exposure, offset, trials : optional
            As in `GeneralizedLinearRegression`.
        groups : optional
            Where the formula has no bar, each of these gets its own intercept.
        time : optional
            The rows' order, for validation. The errors do not allow for it.
        """
        roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups, "time": time}
        with self._fitting(X, y, sample_weight, **roles) as data:
            self._fit_groupings(data, *self._learn_groupings(data, read_table(X), groups))
        return self

    def predict(
        self,
        X: TableLike,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        population: bool = False,
    ) -> FloatArray:
        """The mean of each row in its group; for the binomial family, the probability of a success.

        A new or missing group gets the population's prediction: that of a group whose effects are 0.

        Parameters
        ----------
        exposure, offset : optional
            By default from the columns that `fit` named.
        population : bool, default False
            Gives every row the population's prediction. X then needs no group columns.
        """
        scores = self._scores(self._encode(X))[:, 0] + self._offsets(X, exposure, offset)
        if not population:
            self._require_groups(X)
            scores += sum(self._group_scores(X, len(scores)))
        return np.where(np.isneginf(scores), 0.0, self._family.mean(scores))

    def predict_interval(
        self,
        X: TableLike,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        population: bool = False,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        offset: VectorLike = None,
        trials: VectorLike = None,
    ) -> FloatArray:
        """Rows × (lower, upper), on the scale of `predict`. A new group's is wider, by the groups' spread.

        Parameters
        ----------
        level : float, default 0.95
        kind : {"prediction", "confidence"}, default "prediction"
            For one new observation, or for the mean of the row's group.
        population : bool, default False
            Ignores the rows' groups. The observation is then of a new group, and the mean the population's.
        sample_weight, exposure, offset, trials : optional
            Those of the new rows. With `trials`, the observation is the share of them that succeed.
        """
        one_of("prediction", "confidence").check("kind", kind)
        LEVEL.check("level", level)
        table, fit, predictor = self._encode(X), self.solution_, self.predictor_
        scores = self._scores(table)[:, 0] + self._offsets(X, exposure, offset)
        named, levels = self._named_input(X), []
        if not population:
            self._require_groups(X)
        if kind == "prediction" or not population:
            levels = predictor.levels(named, len(scores), are_new=population)
        matrices = [each.matrix(named, len(scores)) for each in predictor.groupings[: len(levels)]]
        for grouping, matrix, own in zip(predictor.groupings, matrices, levels, strict=False):
            scores += grouping.scores(matrix, own)
        errors = ScoreErrors.of(fit, self._design(table), matrices, levels, self._runner())
        if kind == "prediction":
            roles = read_sizes(self, fit.family, X, trials, sample_weight)
            if not fit.is_gaussian:
                return count_interval(
                    fit.family, scores, errors, level, roles.get("trials", 1.0), self._runner()
                )
            with np.errstate(divide="ignore"):
                noise = fit.dispersion / roles.get("sample_weight", fit.estimates.sample_size.default_weight)
            errors = errors.plus(noise, fit.df_residual)
        ends = scores[:, None] + np.outer(errors.margins(level), [-1, 1])
        return np.where(np.isneginf(scores)[:, None], 0.0, fit.family.mean(ends))

    def explain(self, X: TableLike) -> Explanation:
        """Each column's share of each row's score, which the result names.

        A fixed term gives coefficient × (value − training mean). A group's effects, its own slopes included,
        are the share of the column that names the group.
        """
        fixed = super().explain(X)
        if not self.predictor_.reads_groups:
            return fixed
        with held_warnings():
            schema, scores = self._input_schema, self._group_scores(X, len(fixed.output))
            table = schema.encode(self._named_input(X), unknown=self._unknown_label)
        values = fixed.to_frame().reindex(columns=schema.names, fill_value=0.0).to_numpy(copy=True)
        for grouping, own in zip(self.predictor_.groupings, scores, strict=True):
            values[:, schema.position(self.predictor_.groups[0].name(int(grouping.columns[-1])))] += own
        return replace(fixed, values=values, output=fixed.output + sum(scores), _schema=schema, _table=table)

    def summary(self, level: float = 0.95) -> Summary:
        """Each fixed term's `estimate std_error statistic p_value lower upper df`, and the random effects."""
        fit, groupings = self.solution_, self.predictor_.groupings
        table = tables.fixed_table(fit, self.term_names_, level)
        kind = "linear" if fit.is_gaussian else fit.family.adjective
        method = "REML" if fit.is_restricted else "maximum likelihood"
        title = f"Mixed {kind} regression of {self._subject} by {method}, with {100 * level:g}% intervals"
        details: dict[str, Any] = {"Random effects": tables.random_table(fit, groupings)} if groupings else {}
        return Summary(title, table, fit.stats(), list(self.notes_), details)

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the fixed effects in `summary`."""
        covariance, estimates = self._covariance(), self.solution_.estimates
        names = estimates.row_names(self.term_names_)
        positions = estimates.in_rows(np.arange(estimates.coefficients.size)[None])
        return pd.DataFrame(covariance.matrix(positions), names, names)

    def plot(
        self,
        ax: Axes | None = None,
        level: float = 0.95,
        *,
        group: str | None = None,
        term: str | None = None,
    ) -> Axes:
        """The random effects of one `group` and `term`, by default the first, in order with intervals.

        Where no groups differ, it shows the fixed effects, as `plot_coefficients` does.
        """
        from glassfit.models.mixed.plots import plot_effects
        from glassfit.results.plots.canvas import label

        frames = self.random_effects_
        differing = [name for name, frame in frames.items() if frame.to_numpy().any()]
        if group is None and not differing:
            return self.plot_coefficients(ax, level)
        one_of(*frames).check("group", group := differing[0] if group is None else group)
        frame = frames[group]
        one_of(*frame).check("term", term := str(frame.any().idxmax()) if term is None else term)
        errors = effect_errors(self.solution_, list(frames).index(group))[:, list(frame).index(term)]
        scale = label(self._family.score_name(self._subject))
        what = scale if term == "intercept" else f"the effect of {label(term)} on {scale}"
        title = f"Difference from the population in {what},\nwith {100 * level:g}% interval"
        margins = critical_value(level, np.inf) * errors
        return plot_effects(frame[term], margins, group, title, not self._fewest_rows_shown, ax)

    def plot_coefficients(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Each fixed effect with its interval: of a level, or of one standard deviation of a number."""
        return self._plot_terms(self.summary(level).table, self._family.score_name(self._subject), ax, level)

    @property
    def variance_components_(self) -> pd.DataFrame:
        return pd.DataFrame(
            tables.components(self.solution_, self.predictor_.groupings), columns=["group", "term", "sd"]
        )

    @property
    def random_effects_(self) -> dict[str, pd.DataFrame]:
        return {
            each.name: pd.DataFrame(each.values, each.labels(self.predictor_.groups[0]), each.effect_names)
            for each, _ in self._groupings
        }

    @property
    def random_covariances_(self) -> dict[str, pd.DataFrame]:
        return {
            each.name: pd.DataFrame(variances.covariance, each.effect_names, each.effect_names)
            for each, variances in self._groupings
        }

    @property
    def _groupings(self) -> list[tuple[Grouping, GroupVariances]]:
        return list(zip(self.predictor_.groupings, self.solution_.variances, strict=True))

    @property
    def _input_schema(self) -> Schema:
        if not (predictor := self.predictor_).reads_groups:
            return super()._input_schema
        of_effects = [each.schema.source for grouping in predictor.groupings for each in grouping.effects]
        return joined_schema(
            [*predictor.groups, *of_effects, self.schema_.source], self.feature_names_in_.tolist()
        )

    @property
    def _family(self) -> Family:
        return self.solution_.family if "solution_" in vars(self) else Family.of(self.family)

    @property
    def _link(self) -> str:
        return self._family.link

    def _named_input(self, X: TableLike) -> TableLike:
        if not self.predictor_.reads_groups:
            return super()._named_input(X)
        return with_names(read_table(X)) if cast("DerivedSchema", self.schema_).numbers_columns else X

    def _require_groups(self, X: TableLike) -> None:
        if self.predictor_.reads_groups and isinstance(X, pd.DataFrame | Mapping):
            names = set(self.predictor_.groups[0].names)
            if names.isdisjoint(map(str, X)):
                raise ValueError(
                    f"X lacks {quoted(sorted(names))}, which MixedRegression needs. For a new group, or for "
                    "the population, pass population=True."
                )

    def _offsets(self, X: TableLike, exposure: VectorLike, offset: VectorLike) -> FloatArray | float:
        offsets = self._read_offsets(X, exposure, offset)
        return 0.0 if offsets is None else offsets

    def _group_scores(self, X: TableLike, n_rows: int) -> list[FloatArray]:
        if not self.predictor_.reads_groups:
            return []
        X = self._named_input(X)
        pairs = zip(self.predictor_.groupings, self.predictor_.levels(X, n_rows), strict=True)
        return [each.scores(each.matrix(X, n_rows), levels) for each, levels in pairs]

    def _covariance(self) -> Covariance:
        return self.solution_.covariance()

    def _inference(self, purpose: str, given: GivenRows, cov: str = "auto") -> Inference:
        if cov != "auto":
            raise ParameterError(
                "cov", "is not for a mixed model, whose errors allow for its groups already."
            )
        covariance, fit = self._covariance(), self.solution_
        rows = None if given.X is None else TrainingRows.read(self, fit.estimates.sample_size, purpose, given)
        return Inference(
            coefficients=fit.estimates.coefficients,
            covariance=covariance,
            aliases=fit.estimates.aliases,
            link=fit.family.link,
            subject=self._subject,
            contrast_df=fit.contrast_df,
            design=None if rows is None else rows.design,
        )

    def _learn_groupings(
        self, data: TrainingData, whole: RawTable, groups: VectorLike
    ) -> tuple[tuple[Schema, ...], list[TrainingGrouping]]:
        raw, bars = data.given, data.formula.bars if data.formula else ()
        if not bars and data.response.groups is not None and np.ptp(data.response.groups):
            name = groups if isinstance(groups, str) else "groups"
            raw = RawTable([role_cells(whole, "groups", groups)], whole.n_rows, (name,), whole.index)
            bars = (replace(parse("(1 | groups)").bars[0], group=(name,)),)
        if not bars:
            data.notes.add(notes.NO_GROUPS)
            return (), []
        marked = {column_name(whole.names, j) for j in marked_columns(self.categorical_features, whole)}
        marked |= {data.schema.source.name(j) for j in data.schema.source.label_counts}
        raw = raw.take_rows(data.kept)
        schema, groupings = GroupingLearner(data, raw, marked, self._accepts_missing).learn(bars)
        return (schema,), groupings

    def _fit_groupings(
        self, data: TrainingData, groups: tuple[Schema, ...], groupings: list[TrainingGrouping]
    ) -> None:
        design = self._design(data.table)
        fit, kept, pearson = fit_mixed(
            data, design, groupings, self._family, self._has_intercept, bool(self.reml)
        )
        has_bars = bool(data.formula and data.formula.bars)
        coefficients = fit.estimates.coefficients
        self.solution_, self.predictor_ = (
            fit,
            MixedPredictor(
                fit.family.link,
                self.terms_,
                coefficients[:, -1].copy(),
                coefficients[:, :-1].copy(),
                groups,
                has_bars,
                kept,
            ),
        )
        if self.weight_type == "auto" and data.weights is not None:
            self.solution_ = allowing_for_weights(fit, data, self._scores(data.table)[:, 0], groupings, kept)
        names, is_value = self.term_names_, self.terms_.levels == VALUE
        if not fit.converged:
            data.notes.not_converged(notes.NOT_CONVERGED)
        if not fit.is_gaussian:
            ranges = np.where(
                is_value, (self.schema_.profile.max - self.schema_.profile.min)[self.terms_.owners], 1
            )
            for note in notes.separation_notes(fit, names, ranges):
                data.notes.warn(note)
            data.notes.sentences += notes.overdispersion_notes(fit, pearson)
        for note in notes.confounding_notes(kept, fit):
            data.notes.warn(note)
        data.notes.sentences += aliasing_notes(fit.estimates, names)
        data.notes.sentences += design_notes(data, self.terms_, has_aliases=bool(fit.estimates.aliased.any()))
        data.notes.sentences += [note for pair in self._groupings for note in notes.grouping_notes(*pair)]
        if groupings:
            data.notes.sentences += [notes.POPULATION_ONLY] * (not has_bars) + [notes.method_note(fit)]
        if "time" in self.roles_:
            data.notes.add(notes.NO_AUTOCORRELATION)

    def _in_file(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return super()._in_file()
        fit, rounded = self.solution_, partial(without_extremes, n_rows=self._n_rows_seen)
        predictor = self.predictor_.with_effect_schemas(rounded)
        if not predictor.reads_groups:
            predictor = predictor.without_levels()
            fit = replace(fit, variances=tuple(each.without_levels() for each in fit.variances))
        return super()._in_file() | {"predictor_": predictor, "solution_": fit}
