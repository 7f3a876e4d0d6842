"""The candidates of a comparison, from the most interpretable to the least."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glassfit.analysis.comparison.formulas import SharedFormula
from glassfit.analysis.validation.lifetimes import without_predictors
from glassfit.arrays import VectorLike
from glassfit.base.families import family_for_amounts, family_for_roles
from glassfit.base.protocol import check_roles, final_model, is_of_lifetimes, require_estimator
from glassfit.base.registry import NULL, Entry, entries, entry_of
from glassfit.data.cells import content_type
from glassfit.data.inference import refuse_measurements
from glassfit.data.response import Response
from glassfit.data.roles import CENSORING_ROLES, FAMILY_ROLES
from glassfit.data.vectors import name_of, read_vector
from glassfit.deferred import sklearn
from glassfit.messages import ParameterError, setting

LOG_LINEAR, _LOG_LINEAR_DESCRIPTION = "log-linear", "a product of one factor for each column"
#: The skewness from which amounts, and counts, get that model too.
_SKEWED, _SKEWED_COUNTS = 0.75, 0.25


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    estimator: Any
    description: str = "a model of your own"
    fit_order: float = 1
    is_opaque: bool = False


def has_classes(y: VectorLike) -> bool:
    """Whether a target is labels: text, categories, booleans, or numbers of only two values."""
    if y is None:
        raise ValueError("There is no target. Pass y, or a formula that names it.")
    series = read_vector(y, "y").dropna()
    if content_type(series) in ("string", "mixed", "mixed-integer"):
        refuse_measurements(
            series.astype(str).unique().tolist(), name_of(series), f"pass {setting('task', 'classification')}"
        )
    if content_type(series) in ("string", "categorical", "boolean"):
        return True
    return series.nunique() == 2 and all(float(value).is_integer() for value in series.unique())


def is_censored(response: Response) -> bool:
    return not CENSORING_ROLES.keys().isdisjoint(response.roles)


def default_scoring(response: Response) -> str | None:
    family = family_for_roles(response)
    return None if family == "gaussian" else f"neg_mean_{family}_deviance"


def mixed_entries() -> dict[str, Entry]:
    """The kinds that take a formula's random effects."""
    return {name: own for name, own in entries("fit").items() if getattr(own.regressor, "_takes_bars", False)}


def offered(response: Response, formula: SharedFormula) -> dict[str, tuple[Entry, str]]:
    """By name, the kinds of model that suit the target, its roles and the formula, each with its family."""
    response = formula.with_offset_as_role(response)
    classify, needed = response.classes is not None, FAMILY_ROLES.keys() & response.roles.keys()
    if classify and needed:
        raise ParameterError(
            needed.pop(), f"is for a target of numbers. Pass {setting('task', 'regression')}."
        )
    family, skewed, found = family_for_roles(response), _family_if_skewed(response), {}
    family = "weibull" if is_censored(response) else family
    if classify and formula.has_offsets:
        # Of the classifiers only logistic regression takes an offset, so it is the null model too.
        linear, null = entries("compare")["linear"], entries("compare")[NULL]
        return {NULL: (replace(null, classifier=linear.classifier), family), "linear": (linear, family)}
    has_mixed = formula.has_bars and family in ("gaussian", "binomial", "poisson")
    for name, plain in (entries("compare") | (mixed_entries() if has_mixed else {})).items():
        entry = plain.with_roles if needed and plain.with_roles else plain
        suits = is_censored(response) or not entry.needs_lifetimes
        has_task = (entry.classifier if classify else entry.regressor) is not None
        if suits and has_task and all(entry.takes(role, classify=classify) for role in needed):
            found[name] = entry, family
        if name == "linear" and plain.with_roles and skewed and not needed:
            found[LOG_LINEAR] = replace(plain.with_roles, description=_LOG_LINEAR_DESCRIPTION), skewed
    return found


def _family_if_skewed(response: Response) -> str | None:
    """For counts or amounts whose effects may multiply."""
    target = response.target
    if response.classes is not None or target.min() < 0 or not np.ptp(target):
        return None
    standard = (target - target.mean()) / target.std()
    family = family_for_amounts(target)
    return family if np.mean(standard**3) > (_SKEWED_COUNTS if family == "poisson" else _SKEWED) else None


def candidates(
    names: list[str],
    own: Mapping[str, Any],
    response: Response,
    formula: SharedFormula,
    shared: dict[str, Any],
) -> list[Candidate]:
    """In the order of their kinds' readability. `shared` settings go to every family that has them."""
    ranked: list[tuple[float, Candidate]] = []
    classify = response.classes is not None
    if is_censored(response):
        null = entries("compare")[NULL]
        ranked.append(
            (0, Candidate(NULL, without_predictors(response, **shared), null.description, null.fit_order))
        )
    for name, (entry, family) in offered(response, formula).items():
        if name in (*names, NULL) and name not in own:
            settings: dict[str, Any] = (
                {entry.family_parameter: family} if entry.family_parameter and family != "gaussian" else {}
            )
            texts = {NULL: formula.of_null} | dict.fromkeys(mixed_entries(), formula.text)
            settings |= {"formula": texts.get(name, formula.without_bars)}
            if name == NULL and not classify and formula.has_offsets:
                settings["family"] = family
            estimator = entry.build(classify=classify, **shared | settings)
            candidate = Candidate(name, estimator, entry.description, entry.fit_order, entry.is_opaque)
            ranked.append((entry.readability_rank, candidate))
    for name, estimator in own.items():
        require_estimator(estimator, f"models[{name!r}]")
        check_roles(estimator, response.roles, refits=True)
        if is_of_lifetimes(estimator) and not is_censored(response):
            raise ValueError(f"models[{name!r}] is of lifetimes. To compare those, pass {setting('event')}.")
        if name == NULL:
            raise ValueError(f"The name {NULL!r} is kept for the model that uses no columns. Choose another.")
        if sklearn.base.is_classifier(estimator) != classify:
            kind, taken = ("classifier", "classes") if classify else ("regressor", "numbers")
            raise ValueError(f"models[{name!r}] must be a {kind}, since y is taken as {taken}. See task.")
        # It follows its own kind. One that cannot be looked into comes last.
        alike = entry_of(estimator)
        candidate = Candidate(str(name), estimator, is_opaque=alike is None or alike.is_opaque)
        ranked.append((alike.readability_rank if alike else np.inf, candidate))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def size_of(model: Any) -> float:
    """How many coefficients, table rows, conditions, leaves or weights there are to read; NaN if unknown."""
    last = final_model(model)
    if hasattr(last, "predictor_"):
        return float(last.predictor_.size)
    return float(np.count_nonzero(last.coef_) + 1) if hasattr(last, "coef_") else np.nan
