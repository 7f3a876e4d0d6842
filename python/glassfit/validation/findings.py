"""The numbers of a fitted model that a person would quote, and so wants intervals for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from glassfit.data.codings import Levels
from glassfit.data.schema import column_name
from glassfit.linear.base import LinearModel
from glassfit.trees.single import SingleTree


@dataclass(frozen=True, eq=False)
class Findings:
    values: pd.Series
    quantity: str
    #: For each value, the labels that it is measured against.
    references: dict[Any, Any] = field(default_factory=dict)
    #: Of a single tree: the column, and the threshold if it has one.
    first_split: tuple[str, Any] | None = None

    def comparable_with(self, original: "Findings") -> pd.Series:
        """Without the values that changed their meaning because a resample lacked a first level."""
        changed = [
            name for name, labels in self.references.items() if original.references.get(name) != labels
        ]
        return self.values.drop(changed)


def findings_of(model: Any) -> Findings:
    if isinstance(model, LinearModel):
        return _coefficients(model)
    last = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(last, "coef_") and np.squeeze(last.coef_).ndim <= 1:
        values = np.r_[np.ravel(getattr(last, "intercept_", 0.0)), np.ravel(last.coef_)]
        return Findings(pd.Series(values, ["intercept", *_names(model, len(values) - 1)]), "coefficients")
    if hasattr(last, "feature_importances_"):
        importances = np.asarray(last.feature_importances_)
        first_split = _first_split(model) if isinstance(model, SingleTree) else None
        return Findings(
            pd.Series(importances, _names(model, len(importances))), "importances", {}, first_split
        )
    if hasattr(last, "get_support"):
        return Findings(
            pd.Series(last.get_support() * 1.0, _names(model, last.n_features_in_)), "chosen columns"
        )
    raise TypeError(
        f"{type(last).__name__} has no coefficients or importances to resample. Pass a function of (X, y) "
        "that fits it and gives the numbers that you want intervals for."
    )


def _first_split(model: SingleTree) -> tuple[str, Any]:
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
    return [column_name(given, j) for j in range(count)]


def _coefficients(model: LinearModel) -> Findings:
    """About `pos_label`, as in the summary; with more than two classes, named ``class: term``."""
    intercepts, coefficients = model._coefficients()
    values = np.column_stack([intercepts, coefficients]) * (-1 if getattr(model, "_positive", 1) == 0 else 1)
    firsts = {
        j: coding.labels[:1] for j, coding in model.schema_.codings.items() if isinstance(coding, Levels)
    }
    classes = getattr(model, "classes_", np.array([])).tolist()
    against = [firsts, *(firsts.get(j) for j in model.terms_.owners.tolist())]
    prefixes = [""] if len(values) == 1 else [f"{label}: " for label in classes]
    names = [prefix + term for prefix in prefixes for term in ["intercept", *model.term_names_]]
    references = {name: (classes, first) for name, first in zip(names, against * len(prefixes), strict=True)}
    return Findings(pd.Series(values.ravel(), names), "coefficients", references)
