"""The splits that a search could use, and so that its proof covers, in the user's terms."""

import math
from typing import Any, TypeAlias

import pandas as pd

from glassfit.data.codings import Levels
from glassfit.data.schema import Schema
from glassfit.messages import counted, joined, quoted, setting

#: The core's account of one column: its `kind` and, where they are listed, its `splits`.
Coverage: TypeAlias = dict[str, Any]

_COVERS = {
    "every": "every split",
    "thresholds": "the listed thresholds",
    "sets": "the listed sets of levels",
    "ranked": "the listed sets, and every cut of the ranked levels",
    "nothing": "no split",
}


def coverage_table(schema: Schema, coverage: list[Coverage]) -> pd.DataFrame:
    rows = [(_COVERS[column["kind"]], _listed(schema, j, column)) for j, column in enumerate(coverage)]
    names = pd.Index(map(schema.name, range(len(coverage))), name="column")
    return pd.DataFrame(rows, names, ["covers", "splits"])


def _listed(schema: Schema, position: int, column: Coverage) -> list[Any]:
    coding, splits = schema.coding(position), column.get("splits", [])
    if not isinstance(coding, Levels):
        finite = pd.Series(list(filter(math.isfinite, splits)), dtype=float)
        return list(coding.decode(finite.to_numpy()))
    if coding.ordered:
        return list(dict.fromkeys(coding.labels[: math.ceil(cut)] for cut in filter(math.isfinite, splits)))
    labels = (*coding.labels, None) if schema.profile.n_missing[position] else coding.labels
    sets = (tuple(label for label, is_left in zip(labels, left, strict=False) if is_left) for left in splits)
    return list(dict.fromkeys(sets))


def describe_coverage(schema: Schema, coverage: list[Coverage], n_classes: int) -> str:
    """A sentence or two on what the proof covers."""
    kinds = [column["kind"] for column in coverage]
    if "every" in kinds or "ranked" in kinds:
        return _describe_all(schema, kinds, n_classes)
    n_listed = [
        len(_listed(schema, j, column)) if "splits" in column else 0 for j, column in enumerate(coverage)
    ]
    n_sets = sum(n for n, kind in zip(n_listed, kinds, strict=True) if kind == "sets")
    splits = [counted(sum(n_listed) - n_sets, "threshold")]
    splits += [counted(n_sets, "set of levels", "sets of levels")] * bool(n_sets)
    return (
        f"The search covers only {joined(splits)} in {len(kinds) - kinds.count('nothing'):,} of "
        f"{counted(len(kinds), 'column')}, guessed from greedy trees; searched_splits() lists them. "
        f"A tree with other splits may do better, and {setting('thresholds', 'all')} searches those too."
    )


def _describe_all(schema: Schema, kinds: list[str], n_classes: int) -> str:
    has_levels = any(not levels.ordered and kinds[j] == "every" for j, levels in schema.levels.items())
    covered = ["all thresholds"] + ["all sets of levels"] * has_levels
    covered += ["missing values on either side"] * bool(schema.profile.n_missing.any())
    sentence = f"The search covers {joined(covered)}"
    if many := [schema.name(j) for j, kind in enumerate(kinds) if kind == "ranked"]:
        ranking = {0: "the mean target", 2: "the share of a class"}.get(n_classes, "each class's share")
        return (
            f"{sentence}, except that {quoted(many)} had too many levels to try every set. There it covers "
            f"the greedy tree's sets, and every cut of the levels ranked by {ranking} over all rows."
        )
    return f"{sentence}."
