"""The kinds and keys that the classes and attributes of format 1 became."""

import re
from collections.abc import Callable

from glassfit.saving.values import Section

UPGRADES: list[tuple[tuple[str, ...], Callable[[Section], None]]] = []

#: The kind of a model is its class in snake case.
_KINDS = {
    "Schema": "schema",
    "Profile": "schema.profile",
    "Numbers": "coding.numbers",
    "Dates": "coding.dates",
    "Durations": "coding.durations",
    "Levels": "coding.labels",
    "LeftOut": "coding.left_out",
    "Terms": "design",
    "Counts": "inference.counts",
    "Estimates": "inference",
    "LeastSquaresFit": "fit.least_squares",
    "LikelihoodFit": "fit.likelihood",
    "PenalisedFit": "fit.penalised",
    "Seen": "batches",
    "Digest": "batches.statistics",
    "Census": "batches.totals",
    "Scatter": "batches.cross_products",
    "Fits": "groups",
    "PackedFits": "groups.least_squares",
}
#: Any other key is the attribute without its last underscore.
_KEYS = {
    "given_names": "names",
    "terms_": "design",
    "terms": "design",
    "owners": "columns",
    "root": "factor",
    "solution_": "fit",
    "seen_": "batches",
    "digest": "statistics",
    "census": "totals",
    "scatters": "cross_products",
    "ties_": "roles",
    "fits_": "groups",
}


def renamed(old: Section) -> Section:
    kind = _KINDS.get(old.kind) or "model." + re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=MLP)", "_", old.kind).lower()
    parameters, state = (
        ({}, old.parameters | old.state) if old.kind in _KINDS else (old.parameters, old.state)
    )
    return Section(kind, {_KEYS.get(key, key.removesuffix("_")): state[key] for key in state}, parameters)


def upgrades(*kinds: str) -> Callable[[Callable[[Section], None]], None]:
    """Marks a change to the sections of these kinds, in which ``*`` stands for any text."""
    return lambda change: UPGRADES.append((kinds, change))
