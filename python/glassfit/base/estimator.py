"""The base class of all estimators: input checks, fits that leave no partial state, and saving."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike, VectorLike
from glassfit.base.parameters import (
    check_parameters,
    estimator,
    fitted,
    has_fit_parameter,
    parameter,
    require_fitted,
)
from glassfit.base.predictors import Contributions, Predictor
from glassfit.base.predictors.formula_shares import by_source
from glassfit.base.sklearn_bases import BaseEstimator
from glassfit.base.withholding import (
    FEWEST_ROWS,
    without_extremes,
    without_labels,
    without_mentions,
    without_splits,
)
from glassfit.data.containers import RawTable, read_table
from glassfit.data.formula import Formula
from glassfit.data.formula.derivation import NO_COLUMN, Derivation
from glassfit.data.formula.schema import row_labels
from glassfit.data.formula.target import read_target
from glassfit.data.roles import (
    ROLES,
    read_remembered,
    without_roles_by_position,
)
from glassfit.data.schema import Profile, Schema, refuse_infinite
from glassfit.data.training import TrainingData, read_training_data
from glassfit.messages import UnfamiliarWarning, counted, held_warnings, warn
from glassfit.progress import Reporter, progress
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary, WritesExcel
from glassfit.rules import NONE, WEIGHT_TYPE, Rule, whole
from glassfit.saving.pickles import PickledInFormat
from glassfit.sections import fitted_state

JOBS = NONE | whole(1) | Rule("-1 for all cores", whole(-(2**31), -1).allows)
FORMULA = NONE | Rule('text such as "y ~ a * b"', lambda value: isinstance(value, str))
SEED = (
    NONE
    | whole(0, 2**63 - 1)
    | Rule("a numpy generator", lambda value: isinstance(value, np.random.RandomState | np.random.Generator))
)


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(7), "little")


@estimator
class Estimator(WritesExcel, PickledInFormat, BaseEstimator):
    """A model supplies `_fit`, which sets `predictor_`, and `summary` and `plot`.

    Parameters
    ----------
    formula : str, optional
        The terms in R's notation, such as ``"breaks ~ wool * tension"``. With a left side, y may be left out.
    categorical_features : names, positions or flags, optional
        Columns to treat as categories, beside those that hold text, categories or booleans.
    weight_type : {"auto", "precision", "frequency"}, default "auto"
        What `sample_weight` means. By default, and with ``"precision"``, it is a row's importance beside the
        others: rows are what is counted, and multiplying all weights by one number changes no prediction.
        With ``"frequency"`` it is the number of copies of the row.
    n_jobs : int, optional
        Threads; all usable cores by default. Results do not depend on it.
    random_state : int, numpy generator or None, default 0
        The seed of everything random in the fit, inner folds included.

    Attributes
    ----------
    n_features_in_ : int
        The columns of the training table; with a formula, those that its right side reads.
    feature_names_in_ : ndarray of str
        Their names, if all are text.
    schema_ : Schema
        What each training column was, and what it held.
    predictor_ : Predictor
        What predicts: coefficients, tables, trees or a network, with a link.
    target_name_ : str
        The name of the target's series, or ``"y"``.
    n_training_rows_ : int
        The rows that were given, those of weight 0 included.
    roles_ : dict
        For each further argument that `fit` had, such as ``"exposure"``: the column that it named, or None
        if it was an array. Later calls take a named role from that column.
    file_settings_ : dict
        If the rows came from files: how those were written, which ``glassfit predict`` goes by.
    notes_ : list of str
        How the data were prepared, and warnings about the fit. `summary` repeats them.
    n_data_notes_ : int
        How many of the first `notes_` are about the data, and not about the fit.
    """

    formula: str | None = parameter(default=None, rule=FORMULA)
    categorical_features: Any = parameter(default=None)
    weight_type: str = parameter(default="auto", rule=WEIGHT_TYPE)
    n_jobs: int | None = parameter(default=None, rule=JOBS)
    random_state: Any = parameter(default=0, rule=SEED)

    schema_: Schema = fitted("schema")
    target_name_: str = fitted("target_name")
    notes_: list[str] = fitted("notes")
    n_data_notes_: int = fitted("n_data_notes")
    n_training_rows_: int = fitted("n_training_rows")
    roles_: dict[str, str | int | None] = fitted("roles", check=lambda model: set(model.roles_) <= set(ROLES))
    file_settings_: dict[str, str | int | list[str]] = fitted("file_settings", optional=True)
    n_features_in_: int = fitted(
        "n_features_in",
        check=lambda model: model.n_features_in_ == model.schema_.n_columns or model._derivation,
    )
    feature_names_in_: AnyArray = fitted(
        "feature_names_in",
        optional=True,
        check=lambda model: model.feature_names_in_.shape == (model.n_features_in_,),
    )

    #: scikit-learn's estimator checks that cannot hold for this model, each with the reason.
    _waived_checks: ClassVar[dict[str, str]] = {}
    #: With scikit-learn's metadata routing, these reach the fit without being asked for.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "time": True}
    _has_classes: ClassVar[bool] = False
    #: `summary` and `plot` describe no smaller group of rows. A report sets it on its copy of the model.
    _fewest_rows_shown = 0
    #: Whether the fit gets its weights as they were given, and not at a mean of 1.
    _keeps_weight_scale: ClassVar[bool] = False
    #: Whether a formula's factors use treatment contrasts, and whether it may have random effects.
    _has_contrasts: ClassVar[bool] = False
    _takes_bars: ClassVar[bool] = False
    #: The code of a label that training did not have. Trees score it as missing.
    _unknown_label: ClassVar[float] = np.nan
    #: Where a value goes that is missing at prediction in a column that had none in training.
    _newly_missing_rule: ClassVar[str] = "At each split on such a column they follow the larger child."

    if TYPE_CHECKING:

        @property
        def predictor_(self) -> Predictor: ...

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit the model to a raw table.

        Each further argument is an array, or the name of a column of X, which is then no predictor.
        Cross-validation inside the fit never splits one of the `groups`, and runs forward in `time`.
        """
        with self._fitting(X, y, sample_weight, groups=groups, time=time) as data:
            self._fit(data)
        return self

    def summary(self) -> Summary:
        """The model as a table, with its measures of fit and notes on the data."""
        raise NotImplementedError

    def explain(self, X: TableLike) -> Explanation:
        """Each column's contribution to each row's prediction, on the scale of the link.

        A linear model gives coefficient × (value − training mean). An additive model gives the column's
        curve plus half of each of its pairs. Trees give path-dependent Shapley values.
        """
        if (derivation := self._derivation) is None:
            table = self._encode(X)
            return self._explanation(
                table, self.predictor_.contributions(table, self.schema_, self._runner())
            )
        table, index = self._encode_source(X), row_labels(X)
        derivation.offset(table, index)
        derived = self.predictor_.contributions(
            self.schema_.derive(table, index), self.schema_, self._runner()
        )
        shares = by_source(derived, self.predictor_, derivation, table)
        return replace(self._explanation(table, shares), _schema=derivation.source)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the model's main plot."""
        raise NotImplementedError

    def _fit(self, data: TrainingData) -> None:
        raise NotImplementedError

    def _scores(self, table: _core.Table) -> FloatArray:
        return self.predictor_.scores(table, self.schema_, self._runner())

    def _explanation(self, table: _core.Table, shares: Contributions) -> Explanation:
        raise NotImplementedError

    @property
    def _link(self) -> str:
        """The link of the predictor that a fit creates."""
        return "identity"

    @property
    def _orientation(self) -> int:
        """-1 where results are about the class whose probability falls as the score rises."""
        return -1 if getattr(self, "_positive", None) == 0 else 1

    @property
    def _predicting(self) -> tuple["Estimator", list[int]]:
        """The model whose columns `predictor_` reads, and their positions among this one's."""
        return self, list(range(self.schema_.source.n_columns))

    @property
    def _input_schema(self) -> Schema:
        """The schema of all the user's columns that a prediction reads."""
        return self.schema_.source

    @property
    def _axis_lengths(self) -> dict[str, int]:
        """The lengths of the saved arrays' axes that depend on the target."""
        return {"scores": 1, "contrasts": 1, "answers": 1}

    @property
    def _data_notes(self) -> list[str]:
        return self.notes_[: self.n_data_notes_]

    @property
    def _subject(self) -> str:
        """What titles and sentences are about."""
        return self.target_name_

    @property
    def _accepts_missing(self) -> bool:
        return True

    @property
    def _marked_categories(self) -> Any:
        return self.categorical_features

    @property
    def _formula(self) -> str | None:
        return self.formula

    @property
    def _derivation(self) -> Derivation | None:
        return getattr(self.__dict__.get("schema_"), "derivation", None)

    @property
    def _takes_offset(self) -> bool:
        """Whether a formula may have an offset."""
        return has_fit_parameter(self, "offset")

    @property
    def _has_intercept(self) -> bool:
        """False if either `fit_intercept` or the formula removes the intercept."""
        derivation = self._derivation
        return bool(getattr(self, "fit_intercept", True)) if derivation is None else derivation.has_intercept

    def _target(self, X: TableLike, y: VectorLike) -> VectorLike:
        return read_target(self._formula, X, y)

    def _fitting(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike, **roles: Any
    ) -> AbstractContextManager[TrainingData]:
        return self._fitting_to(partial(self._read_training, X, y, sample_weight=sample_weight, **roles))

    def _read_training(
        self, X: TableLike, y: VectorLike, report: Reporter | None, **given: Any
    ) -> TrainingData:
        """`given` has the roles, and any options of `read_training_data` that are not the model's own."""
        own = {
            "has_classes": self._has_classes,
            "categorical_features": self._marked_categories,
            "weight_type": self.weight_type,
            "keeps_weight_scale": self._keeps_weight_scale,
            "seed": as_seed(self.random_state),
            "formula": self._formula,
            "has_intercept": self._has_intercept,
            "has_contrasts": self._has_contrasts,
        }
        return read_training_data(X, y, runner=_core.Runner(self.n_jobs, report), **own | given)

    @contextmanager
    def _fitting_to(self, read: Callable[[Reporter], TrainingData]) -> Iterator[TrainingData]:
        """The context of a fit. If the fit fails or is interrupted, the earlier fit stays in place."""
        check_parameters(self)
        with self._all_or_nothing(), progress(type(self).__name__) as report:
            self._replace_fitted({})
            data = read(report)
            self._remember(data)
            self.n_data_notes_ = len(self.notes_)
            yield data

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        earlier = fitted_state(self)
        try:
            yield
        except BaseException:
            self._replace_fitted(earlier)
            raise

    def _replace_fitted(self, state: dict[str, Any]) -> None:
        for name in fitted_state(self):
            delattr(self, name)
        self.__dict__.update(state)

    def _remember(self, data: TrainingData) -> None:
        self.schema_, self.target_name_, self.notes_ = data.schema, data.target_name, data.notes.sentences
        self.n_training_rows_, self.n_features_in_ = data.given.n_rows, data.schema.n_columns
        self.roles_ = dict(data.response.columns)
        labels = data.given.labels
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(data.schema.names, dtype=object)
        if data.formula is not None:
            self._check_formula(data.formula)
        if data.schema.source is not data.schema:
            own = [name for name in data.schema.source.names if name != NO_COLUMN]
            names = own if data.formula is None else data.given.labels or ()
            self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, dtype=object)
        self._refuse_missing(data.schema.source.profile)

    def _check_formula(self, formula: Formula) -> None:
        formula.check_supported(
            type(self).__name__, takes_bars=self._takes_bars, takes_offset=self._takes_offset
        )

    def _refuse_missing(self, profile: Profile) -> None:
        if not self._accepts_missing:
            self.schema_.source.refuse_missing(profile)

    def _in_file(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return without_splits(self)
        are_totals = self.weight_type == "frequency" or "trials" in self.roles_
        if (n_rows := self._n_rows_seen) < FEWEST_ROWS and not are_totals:
            raise ValueError(
                f"Nothing was saved: this {type(self).__name__} was fitted to {counted(n_rows, 'row')}, "
                f"which its file would disclose. Fit it to {FEWEST_ROWS} or more, or use pickle."
            )
        schema = without_extremes(self._schema_in_file(), n_rows)
        notes = without_mentions(self.notes_, self.schema_, schema)
        return {"schema_": schema, "notes_": notes} | without_splits(self)

    @property
    def _n_rows_seen(self) -> int:
        return self.n_training_rows_

    def _schema_in_file(self) -> Schema:
        unused = self.predictor_.unused_labels(self.schema_)
        in_use = [j for j, codes in unused.items() if len(codes) < self.schema_.label_counts[j]]
        return without_labels(self.schema_, unused, in_use, self.n_training_rows_)

    def _runner(self) -> _core.Runner:
        return _core.Runner(self.n_jobs)

    def _encode(self, X: TableLike) -> _core.Table:
        """The checked columns of a table to predict from. One that is encoded already passes as it is."""
        if isinstance(X, _core.Table):
            return X
        schema, table = self.schema_, self._encode_source(X)
        return table if schema.source is schema else schema.derive(table, row_labels(X))

    def _named_input(self, X: TableLike) -> TableLike:
        """X as `_input_schema` reads it."""
        return self.schema_.named(X)

    def _encode_source(self, X: TableLike) -> _core.Table:
        """The user's columns, before a formula derives any."""
        schema, X = self.schema_.source, self.schema_.named(X)
        if self.roles_ and schema.given_names is None:
            X = without_roles_by_position(read_table(X), self.roles_, self.n_features_in_)
        table = schema.encode(X, unknown=self._unknown_label, owner=type(self).__name__)
        if not table.all_finite(self._runner(), schema.profile.n_missing):
            self._check_gaps(table, read_table(X))
        return table

    def _read_roles(self, X: TableLike, **roles: VectorLike) -> dict[str, AnyArray]:
        """The roles of new rows. A requested `offset` includes the formula's offset."""
        found = read_remembered(self.roles_, X, **roles)
        if "offset" in roles and (own := self._formula_offset(X)) is not None:
            found["offset"] = found.get("offset", 0.0) + own
        return found

    def _formula_offset(self, X: TableLike) -> FloatArray | None:
        """None for a table that is encoded already, whose caller has taken care of it."""
        if (derivation := self._derivation) is None or not derivation.offsets or isinstance(X, _core.Table):
            return None
        with held_warnings():
            return derivation.offset(self._encode_source(X), row_labels(X))

    def _check_gaps(self, table: _core.Table, raw: RawTable) -> None:
        schema, profile = self.schema_.source, Profile(**table.profile(None, self._runner()))
        refuse_infinite(schema, table, profile, raw)
        self._refuse_missing(profile)
        # A new label is coded as missing for some models, and has had a warning of its own.
        suspects = np.flatnonzero((profile.n_missing > 0) & (schema.profile.n_missing == 0)).tolist()
        n_missing = schema.count_missing(raw, profile, suspects)
        if newly := [j for j in suspects if n_missing[j]]:
            where = schema.describe_missing(n_missing, newly)
            warn(
                f"X has missing values in {where}, where training had none. {self._newly_missing_rule}",
                UnfamiliarWarning,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._accepts_missing
        return tags


def innermost(model: Any) -> Any:
    """The fitted model inside one of glassfit's wrappers, or else the model itself."""
    inner = getattr(model, "estimator_", None) if isinstance(model, PickledInFormat) else None
    return model if inner is None or isinstance(model, Estimator) else inner


def refuse_other_models(model: Any) -> None:
    """Raises an error for a glassfit model that does not predict rows, such as a forecaster."""
    if reason := getattr(model, "_is_no_model_of_rows", None):
        raise TypeError(f"A {type(model).__name__} cannot be used here: {reason}.")


def require_own(model: Any, function: str) -> Estimator:
    """The fitted glassfit estimator, for a function that needs the model's internals."""
    refuse_other_models(inner := innermost(model))
    if not isinstance(inner, Estimator):
        raise TypeError(f"{function} needs a fitted glassfit model, but got {type(model).__name__}.")
    require_fitted(inner)
    return inner
