"""What a type cannot say: how the sizes and indexes of a fitted model's parts must agree.

The tables go by class and field. An entry holds for the classes that inherit the field too.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.codings import Levels
from glassfit.data.vectors import LARGEST
from glassfit.saving.declared import conforms
from glassfit.saving.state import fitted_state, is_saved

#: By name, the axes that it stands for, mostly one; None for an axis of any length.
Sizes = dict[str, tuple[int | None, ...]]
#: The sizes in a model of one number, before any of its fields is read.
_OF_A_NUMBER: Sizes = {
    **dict.fromkeys(["scores", "contrasts", "answers"], (1,)),
    **dict.fromkeys(["scores?", "classes?"], ()),
    "any": (None,),
    "three": (3,),
}

#: The axes of an array or a core model; the length of a list or a frame; or the value of a count.
SHAPES: dict[str, dict[str, str]] = {
    "Schema": {"given_names": "columns"},
    "Profile": dict.fromkeys(["n_missing", "min", "max", "mean", "deviation", "is_whole"], "columns"),
    "Levels": {"shares": "labels"},
    "Terms": dict.fromkeys(["owners", "levels", "means"], "terms"),
    "Estimator": dict.fromkeys(
        ["n_features_in_", "feature_names_in_", "feature_importances_", "directions_", "support_"], "columns"
    ),
    "Classifier": {"classes_": "classes"},
    "NullModel": {"answer_": "answers"},
    "LinearModel": {"coef_": "scores? terms", "intercept_": "scores?"},
    "Estimates": {
        "coefficients": "contrasts terms+1",
        "root": "any contrasts terms+1",
        "origin": "terms",
        "inflation": "terms",
    },
    "LikelihoodFit": {"profiles": "contrasts terms+1 three", "separating": "any"},
    "PenalisedFit": {"intercepts": "scores", "coefs": "scores terms", "deviations": "terms"},
    "PrincipalComponentRegression": {
        "components_": "components terms",
        "explained_variance_ratio_": "components",
        "term_deviations_": "terms",
    },
    "Census": {"missing_weights": "columns", "precisions": "columns"},
    "Scatter": {"means": "terms+1", "root": "any terms+1"},
    "TreeModel": {"ensemble_": "columns scores"},
    "Forest": {
        "oob_prediction_": "any classes?",
        "importances_": "columns",
        "row_blocks_": "any",
        "tree_blocks_": "any",
    },
    "OptimalTree": {"coverage_": "columns"},
    "GradientBoosting": {"ensemble_": "columns scores"},
    "AdditiveModel": {"model_": "columns scores"},
    "NetworkModel": {"network_": "terms scores"},
    "Conformal": {"errors_": "any"},
    "PackedFits": {"precisions": "columns"},
}

#: The arrays of `PackedFits`, after their axis of groups.
_PACKED = {
    **dict.fromkeys(["positions", "n_rows", "residual_squares", "total_squares"], ""),
    **dict.fromkeys(["coefficients", "min", "max", "means"], "columns+1"),
    "root": "columns+1 columns+1",
}
_ZONE_NAME = re.compile(r"(?!dateutil/)[\w+-]+(/[\w+-]+)*")


def _are_below(indexes: Iterable[int], count: int) -> bool:
    return all(0 <= index < count for index in indexes)


def _headed(name: str, *headings: str) -> dict[str, Callable[[Any, Any], bool]]:
    """The relation of a frame whose columns are looked up by these headings."""
    return {name: lambda model, _: set(headings) <= set(getattr(model, name).columns)}


def _has_its_levels(terms: Any, schema: Any) -> bool:
    """The two negative levels are a column's value and its being missing."""
    for column, level in zip(terms.owners.tolist(), terms.levels.tolist(), strict=True):
        coding = schema.coding(column)
        if level != -2 and level not in (range(len(coding.labels)) if isinstance(coding, Levels) else [-1]):
            return False
    return _are_below(terms.owners.tolist(), schema.n_columns)


def _has_its_bins(model: Any, schema: Any) -> bool:
    return all(
        _suits(schema.coding(column), cuts, n_bins)
        for term in model.model_.terms()
        for column, cuts, n_bins in zip(
            term["columns"], term["thresholds"], term["weights"].shape, strict=True
        )
    )


def _suits(coding: Any, cuts: FloatArray | None, n_bins: int) -> bool:
    """Every bin of a column of labels holds some label, but for the last, of missing values."""
    if not isinstance(coding, Levels):
        return cuts is not None
    if cuts is None:
        return n_bins == len(coding.labels) + 1
    return bool((np.diff([0, *np.ceil(cuts), max(len(coding.labels), 1)]) > 0).all())


def _is_packed(packed: Any, _: Any) -> bool:
    sizes = _sizes(packed, {"groups": (packed.positions.size,)})
    return packed.arrays.keys() == _PACKED.keys() and all(
        _fits(cells, f"groups {_PACKED[name]}", sizes)
        and cells.dtype.kind == ("i" if name in ("positions", "n_rows") else "f")
        for name, cells in packed.arrays.items()
    )


def _covers_its_groups(fits: Any, _: Any) -> bool:
    packed = [] if fits.packed is None else fits.packed.positions.tolist()
    return (
        sorted([*packed, *fits.models, *fits.failures]) == list(range(len(fits.index)))
        and fits.sizes.keys() == fits.models.keys() >= fits.warnings.keys()
        and fits.index.is_unique
    )


def _is_fitted(model: Any) -> bool:
    return is_saved(model) and bool(fitted_state(model))


def _wraps_a_model(wrapper: Any, _: Any) -> bool:
    return _is_fitted(wrapper.estimator_)


def _has_its_chosen_columns(model: Any, _: Any) -> bool:
    return bool(model.estimator_.n_features_in_ == max(model.support_.sum(), 1))


#: What must be true of an object, given it and the schema, once all shapes are right.
RELATIONS: dict[str, dict[str, Callable[[Any, Any], bool]]] = {
    "Schema": {
        "codings": lambda schema, _: schema.n_columns > 0 and _are_below(schema.codings, schema.n_columns)
    },
    # pandas takes "dateutil/…" for the path of a file to read.
    "Dates": {
        "time_zone": lambda dates, _: dates.time_zone is None or bool(_ZONE_NAME.fullmatch(dates.time_zone))
    },
    "Profile": {
        "min": lambda profile, _: not (profile.min < -LARGEST).any(),
        "max": lambda profile, _: not (profile.max > LARGEST).any(),
    },
    "Levels": {"labels": lambda levels, _: len(set(levels.labels)) == len(levels.labels)},
    "Terms": {"levels": _has_its_levels},
    "Estimator": {
        "support_": lambda model, _: model.support_.dtype == bool,
        "directions_": lambda model, _: set(model.directions_) <= {-1, 0, 1},
    },
    "Classifier": {"classes_": lambda model, _: np.array_equal(np.unique(model.classes_), model.classes_)},
    "LinearModel": {"intercept_": lambda model, _: conforms(model.intercept_, float | FloatArray)},
    "LikelihoodFit": {
        "separating": lambda fit, _: (
            fit.separating is None or _are_below(fit.separating, len(fit.estimates.origin))
        )
    },
    "PrincipalComponentRegression": {
        "components_table_": lambda model, _: model.n_components_ < len(model.components_table_)
    },
    "ValidatedModel": _headed("cv_table_", "alpha", "loss", "std_error", "n_terms"),
    "BestSubsetRegression": _headed("subsets_", "columns", "r2"),
    "Census": {
        "total_weight": lambda census, _: census.total_weight > 0,
        "level_weights": lambda census, schema: (
            {j: weights.shape for j, weights in census.level_weights.items()}
            == {j: c.shares.shape for j, c in schema.codings.items() if isinstance(c, Levels)}
        ),
    },
    "SelectedModel": {"estimator_": _wraps_a_model, "support_": _has_its_chosen_columns},
    "SingleTree": {"ensemble_": lambda model, _: model.ensemble_.n_trees == 1},
    "ForestRegressor": _headed("oob_errors_", "mean_squared_error"),
    "Forest": {
        **_headed("importances_", "permutation", "std", "impurity"),
        "oob_errors_": lambda model, _: 0 < len(model.oob_errors_) <= model.ensemble_.n_trees,
        "tree_blocks_": lambda model, _: len(model.tree_blocks_) == model.ensemble_.n_trees,
    },
    "GradientBoosting": {
        **_headed("training_curve_", "training"),
        "n_iter_": lambda model, _: model.n_iter_ * model.ensemble_.n_outputs == model.ensemble_.n_trees,
    },
    "AdditiveModel": {"model_": _has_its_bins},
    "NetworkModel": {"best_epoch_": lambda model, _: 0 <= model.best_epoch_ <= len(model.loss_curve_)},
    "Conformal": {"estimator_": _wraps_a_model},
    "PackedFits": {"arrays": _is_packed},
    "Fits": {
        "levels": _covers_its_groups,
        "models": lambda fits, _: all(map(_is_fitted, fits.models.values())),
    },
}


def check_sizes(model: Any) -> None:
    """For a fitted model whose fields have their declared types."""
    parts = list(_parts(model, _OF_A_NUMBER, None))
    for part, sizes, _ in parts:
        for name, axes in _entries(part.__class__)[0].items():
            if (value := vars(part).get(name)) is not None and not _fits(value, axes, sizes):
                raise ValueError(f"{type(part).__name__}.{name} does not have the size of its {axes}")
    for part, _, schema in reversed(parts):
        for name, holds in _entries(part.__class__)[1]:
            if name in vars(part) and not holds(part, schema):
                raise ValueError(f"{type(part).__name__}.{name} does not agree with the rest of the model")


@cache
def _entries(cls: type) -> tuple[dict[str, str], list[tuple[str, Callable[[Any, Any], bool]]]]:
    names = [base.__name__ for base in reversed(cls.__mro__)]
    shapes = {field: axes for name in names for field, axes in SHAPES.get(name, {}).items()}
    return shapes, [entry for name in names for entry in RELATIONS.get(name, {}).items()]


def _parts(whole: Any, outer: Sizes, schema: Any) -> Iterator[tuple[Any, Sizes, Any]]:
    """An object and those in it, with their sizes and schema. A model in it has had its own check."""
    sizes, schema = _sizes(whole, outer), _held(whole, "schema") or schema
    yield whole, sizes, schema
    for value in vars(whole).values():
        for part in value.values() if isinstance(value, dict) else [value]:
            if is_saved(part) and not fitted_state(part):
                yield from _parts(part, sizes, schema)


def _held(part: Any, name: str) -> Any:
    return vars(part).get(name, vars(part).get(f"{name}_"))


def _sizes(part: Any, outer: Sizes) -> Sizes:
    """`outer`, and the sizes that the fields of `part` define."""
    sizes = dict(outer)
    if (schema := _held(part, "schema")) is not None:
        sizes |= {"columns": (schema.n_columns,), "columns+1": (schema.n_columns + 1,)}
    if (terms := _held(part, "terms")) is not None:
        sizes |= {"terms": (len(terms),), "terms+1": (len(terms) + 1,)}
    if (labels := _held(part, "labels")) is not None:
        sizes["labels"] = (len(labels),)
    if (n_components := vars(part).get("n_components_")) is not None:
        sizes["components"] = (n_components,)
    if (names := _held(part, "output_names")) is not None:
        sizes["scores"] = (len(names),)
    if (classes := _held(part, "classes")) is not None:
        # Two classes have one score, and more have one each. A contrast is with the first class.
        n_classes = max(len(classes), 2)
        sizes |= dict.fromkeys(["classes", "classes?", "answers"], (n_classes,))
        sizes |= dict.fromkeys(["scores", "scores?"], (1 if n_classes == 2 else n_classes,))
        sizes["contrasts"] = (n_classes - 1,)
    return sizes


def _fits(value: Any, axes: str, sizes: Sizes) -> bool:
    shape, wanted = _shape(value), [length for name in axes.split() for length in sizes[name]]
    return len(shape) == len(wanted) and all(w in (None, n) for n, w in zip(shape, wanted, strict=True))


def _shape(value: Any) -> tuple[int, ...]:
    match value:
        case int():
            return (value,)
        case list() | tuple() | pd.DataFrame():
            return (len(value),)
        case _core.TreeEnsemble():
            return value.n_columns, value.n_outputs
        case _core.Additive():
            return value.n_columns, len(value.intercepts)
        case _core.Network():
            return value.sizes[0], value.sizes[-1]
    return tuple(np.shape(value))
