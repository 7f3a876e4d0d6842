"""The quantities of a fitted model that the bootstrap gives intervals for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from glassfit.base.predictors import LinearPredictor
from glassfit.base.protocol import last_step
from glassfit.data.codings import Levels
from glassfit.data.design import VALUE, with_intercept
from glassfit.data.schema import column_name


@dataclass(frozen=True, eq=False)
class Quantities:
    values: pd.Series
    quantity: str
    #: For each value, what its meaning depends on, such as its reference level.
    references: dict[str, set[Any]] = field(default_factory=dict)
    #: A single tree's first split: the column, and the threshold if it has one.
    first_split: tuple[str, Any] | None = None
    #: For the coefficient of a number, its column's standard deviation.
    steps: dict[str, float] = field(default_factory=dict)

    def comparable_with(self, original: "Quantities") -> pd.Series:
        """The values, without any whose meaning changed because the resample lacks a rare label or value."""
        changed = [
            name for name, facts in self.references.items() if original.references.get(name, facts) - facts
        ]
        return self.values.drop(changed) if changed else self.values


def quantities_of(model: Any) -> Quantities:
    last = last_step(model)
    if (
        isinstance(getattr(last, "predictor_", None), LinearPredictor)
        and hasattr(last, "terms_")
        and (last is model or last.schema_.given_names)
    ):
        return _coefficients(last)
    if hasattr(last, "coef_") and np.squeeze(last.coef_).ndim <= 1:
        values = np.r_[np.ravel(getattr(last, "intercept_", 0.0)), np.ravel(last.coef_)]
        names = with_intercept(_names(model, len(values) - 1))
        return Quantities(pd.Series(values * getattr(last, "_orientation", 1), names), "coefficients")
    if hasattr(last, "feature_importances_"):
        importances = np.asarray(last.feature_importances_)
        first_split = _first_split(model) if hasattr(model, "_nodes") else None
        return Quantities(
            pd.Series(importances, _names(model, len(importances))), "importances", {}, first_split
        )
    if hasattr(last, "get_support"):
        return Quantities(
            pd.Series(last.get_support() * 1.0, _names(model, last.n_features_in_)), "chosen columns"
        )
    raise TypeError(
        f"{type(last).__name__} has no coefficients or importances to resample. Pass a function of (X, y) "
        "that fits it and gives the numbers that you want intervals for."
    )


def _first_split(model: Any) -> tuple[str, Any]:
    nodes, schema = model._nodes(), model.schema_
    if nodes.left[0] < 0:
        return "(no split)", None
    position, threshold = int(nodes.column[0]), nodes.threshold[:1]
    coding = schema.coding(position)
    has_threshold = not isinstance(coding, Levels) and np.isfinite(threshold).all()
    return schema.name(position), coding.decode(threshold).iloc[0] if has_threshold else None


def _names(model: Any, count: int) -> list[str]:
    transformed = isinstance(model, Pipeline) and len(model) > 1
    given = model[:-1].get_feature_names_out() if transformed else getattr(model, "feature_names_in_", None)
    if getattr(last_step(model), "_derivation", None):
        given = last_step(model).schema_.names
    return [column_name(given, j) for j in range(count)]


def _coefficients(model: Any) -> Quantities:
    """The coefficients for `pos_label`, or with more than two classes named ``class: term``."""
    values = np.column_stack([np.ravel(model.intercept_), model.predictor_.coefficients]) * model._orientation
    firsts = {j: levels.labels[:1] for j, levels in model.schema_.levels.items()}
    classes = getattr(model, "classes_", np.array([])).tolist()
    is_constant = (model.schema_.profile.deviation == 0).tolist()
    against = [
        set(firsts.items()),
        *({(j, firsts.get(j, is_constant[j]))} for j in model.terms_.owners.tolist()),
    ]
    if (source := model.schema_.source) is not model.schema_:
        baselines = {(source.name(j), levels.labels[:1]) for j, levels in source.levels.items()}
        against = [facts | baselines for facts in against]
    prefixes = [""] if len(values) == 1 else [f"{label}: " for label in classes]
    names = [prefix + term for prefix in prefixes for term in with_intercept(model.term_names_)]
    references = {
        name: {tuple(classes), *facts} for name, facts in zip(names, against * len(prefixes), strict=True)
    }
    terms = zip(model.term_names_, model.terms_.owners, model.terms_.levels, strict=True)
    steps = {term: float(model.schema_.profile.deviation[j]) for term, j, level in terms if level == VALUE}
    steps = {prefix + term: step for prefix in prefixes for term, step in steps.items()}
    found = pd.Series(values.ravel(), names)
    return Quantities(
        found if model._reports_intercept else found[1:], "coefficients", references, steps=steps
    )
