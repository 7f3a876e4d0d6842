"""An estimator that is fitted to some of the columns, behind the interface of one that takes all."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, clone, is_classifier
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, require_own
from glassfit.base.inference.model import InferenceModel
from glassfit.base.parameters import check_parameters, estimator, fitted, parameter
from glassfit.base.predictors import Predictor
from glassfit.base.protocol import formula_of
from glassfit.base.tasks import Classifier, Regressor
from glassfit.base.term_model import MISSING
from glassfit.base.withholding import without_labels
from glassfit.data.containers import indexable, read_table
from glassfit.data.formula.derivation import NO_COLUMN
from glassfit.data.schema import Schema
from glassfit.data.sizes import ensure_cells
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.selection.refitting import decoded
from glassfit.models.linear.selection.support import SelectsColumns
from glassfit.results.explanation import Explanation
from glassfit.rules import NONE, Rule
from glassfit.sections import is_fitted_model

_MODEL = NONE | Rule(
    "an instance of an estimator",
    lambda value: not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params"),
)


def _inner_has(method: str) -> Any:
    return available_if(lambda selector: hasattr(selector._inner, method))


@estimator
class SelectedModel(SelectsColumns, TransformerMixin, Estimator):  # type: ignore[misc]
    """A fit sets `support_` and `estimator_`."""

    estimator: Any = parameter(default=None, rule=_MODEL, kw_only=False)
    missing: str = parameter(default="error", rule=MISSING)

    estimator_: Any = fitted("estimator", check=lambda model: is_fitted_model(model.estimator_))
    support_: AnyArray = fitted(
        "support",
        shape="columns",
        check=lambda model: (
            model.support_.dtype == bool
            and max(model.estimator_.n_features_in_, 1) == max(model.support_.sum(), 1)
        ),
    )

    @property
    def classes_(self) -> AnyArray:
        return np.asarray(self.estimator_.classes_)

    @property
    def predictor_(self) -> Predictor:
        predictor: Predictor = self.estimator_.predictor_
        return predictor

    def transform(self, X: TableLike) -> Any:
        """The chosen columns: of a data frame as a pandas frame, of an array or sparse matrix as such."""
        self._encode(X)
        return self._chosen_cells(self._named(X))

    def _named(self, X: TableLike) -> TableLike:
        return self.estimator_.schema_.named(X) if self._formula and "estimator_" in vars(self) else X

    def _encode_source(self, X: TableLike) -> _core.Table:
        return super()._encode_source(self._named(X))

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """The names of the chosen columns."""
        names = self.schema_.names if input_features is None else tuple(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to number of features ({self.n_features_in_})."
            )
        if names != (self.schema_.given_names or names):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(names, dtype=object)[self.support_]

    def predict(self, X: TableLike) -> AnyArray:
        """The chosen model's predictions."""
        return self._ask("predict", X)

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: TableLike) -> FloatArray:
        """The chosen model's probabilities."""
        return self._ask("predict_proba", X)

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: TableLike) -> FloatArray:
        """The chosen model's scores."""
        return self._ask("decision_function", X)

    @_inner_has("predict_interval")  # type: ignore[untyped-decorator]
    def predict_interval(
        self, X: TableLike, level: float = 0.95, kind: str | None = None, **options: Any
    ) -> FloatArray:
        """For a new observation after least squares, widened for the selection."""
        if not isinstance(self.estimator_, InferenceModel):
            raise ValueError(
                "Intervals from inside a selector are too narrow. Wrap it in gf.Conformal instead."
            )
        options |= {} if kind is None else {"kind": kind}
        return self._ask("predict_interval", X, level=level, **options)

    def score(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """R², or the accuracy of a classifier."""
        return (Classifier if self._has_classes else Regressor).score(cast(Any, self), X, y, sample_weight)

    def explain(self, X: TableLike) -> Explanation:
        """The chosen model's shares, and 0 for every other column."""
        table = self._encode(X)
        if not isinstance(self.estimator_, Estimator):
            name = type(self.estimator_).__name__
            raise TypeError(f"explain needs a glassfit estimator, not {name}. Use gf.contrast instead.")
        ensure_cells((table.n_rows, table.n_columns), "the explanation")
        inner, chosen = (
            self.estimator_.explain(X if self._formula else self._chosen_table(table)),
            self.get_support(indices=True),
        )
        values = np.zeros((table.n_rows, table.n_columns, *inner.values.shape[2:]))
        values[:, chosen] = inner.values[:, : len(chosen)]
        return replace(inner, values=values, _schema=self.schema_, _table=table)

    @property
    def _inner(self) -> Any:
        if "estimator_" in vars(self):
            return self.estimator_
        return self._given

    @property
    def _given(self) -> Any:
        return (
            self.estimator
            if self.estimator is not None and _MODEL.allows(self.estimator)
            else LinearRegression()
        )

    @property
    def _formula(self) -> str | None:
        return self.formula if self.formula is not None else formula_of(self._given)

    @property
    def _has_intercept(self) -> bool:
        return (
            super()._has_intercept if self._derivation else bool(getattr(self._given, "fit_intercept", True))
        )

    @property
    def _has_contrasts(self) -> bool:  # type: ignore[override]
        return bool(getattr(self._given, "_has_contrasts", False))

    @property
    def _takes_offset(self) -> bool:
        """The estimator's own fits refuse one that it does not take."""
        return True

    @property
    def _has_classes(self) -> bool:  # type: ignore[override]
        return bool(is_classifier(self._given))

    @property
    def _unknown_label(self) -> float:  # type: ignore[override]
        return float(getattr(self._inner, "_unknown_label", np.nan))

    @property
    def _newly_missing_rule(self) -> str:  # type: ignore[override]
        return str(getattr(self._inner, "_newly_missing_rule", "The estimator's own rule holds for them."))

    @property
    def _predicting(self) -> tuple[Estimator, list[int]]:
        return require_own(self.estimator_, "Looking inside a selector"), np.flatnonzero(
            self.support_
        ).tolist()

    @property
    def _accepts_missing(self) -> bool:
        model = self._given
        if isinstance(model, Estimator):
            return model._accepts_missing or self.missing == "indicator"
        # A pipeline does not say whether it fills them in.
        return hasattr(model, "steps") or bool(get_tags(model).input_tags.allow_nan)

    @property
    def _marked_categories(self) -> Any:
        own = self.categorical_features
        return (
            getattr(self._given, "categorical_features", None)
            if own is None and isinstance(self._given, Estimator)
            else own
        )

    def _schema_in_file(self) -> Schema:
        inner, chosen = self._predicting
        counts = self.schema_.label_counts
        unused = {j: range(count) for j, count in counts.items() if j not in chosen}
        schema, own = without_labels(self.schema_, unused, (), self.n_training_rows_), inner._schema_in_file()
        codings = {j: own.source.coding(at) for at, j in enumerate(chosen) if j in counts}
        return replace(schema, codings=schema.codings | codings)

    def _prototype(self) -> Any:
        model = clone(self._given)
        if isinstance(model, Estimator):
            check_parameters(model)
            model.n_jobs = model.n_jobs if self.n_jobs is None else self.n_jobs
            if self.missing == "indicator" and hasattr(model, "missing"):
                model.missing = self.missing
        return model

    def _ask(self, method: str, X: TableLike, **options: Any) -> AnyArray:
        table = X if self._formula else self._chosen_table(self._encode(X))
        return np.asarray(getattr(self.estimator_, method)(table, **options))

    def _chosen_table(self, table: _core.Table) -> Any:
        """An encoded table as `estimator_` takes it."""
        chosen = self.get_support(indices=True).tolist()
        if not chosen:
            return _core.Table.dense(table.n_rows, [np.zeros((table.n_rows, 1))])
        if isinstance(self.estimator_, Estimator):
            return table.terms([(j, "plain") for j in chosen])
        return decoded(self.schema_, table, chosen)

    def _chosen_cells(self, X: TableLike) -> Any:
        cells, chosen, names = indexable(X), self.get_support(indices=True), read_table(X).names
        if names and self.schema_.given_names:
            chosen = np.array([names.index(self.schema_.name(j)) for j in chosen], dtype=np.intp)
        elif isinstance(cells, pd.DataFrame) and names is None:
            return cells[chosen]
        return cells.iloc[:, chosen] if isinstance(cells, pd.DataFrame) else cells[:, chosen]

    def _named_cells(self, X: TableLike) -> Any:
        """The user's own cells of the chosen columns, as `estimator_` had them in training."""
        raw = read_table(self.transform(X))
        if not self.support_.any():
            return replace(raw, cells=np.zeros((raw.n_rows, 1)), labels=(NO_COLUMN,))
        return replace(raw, labels=self.estimator_.schema_.names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._has_classes:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
