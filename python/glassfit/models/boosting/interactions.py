"""The user's interaction constraints, by column position."""

from typing import Any

from glassfit.data.schema import Schema
from glassfit.rules import SEVERAL

#: The most columns that each word lets meet in a branch.
INTERACTION_WORDS = {"no_interactions": 1, "pairwise": 2}


def read_interactions(interaction_cst: Any, schema: Schema) -> object:
    """The core's `Interactions`. Columns in no group form one of their own."""
    if interaction_cst is None:
        return "any"
    if isinstance(interaction_cst, str):
        return {"at_most": INTERACTION_WORDS[interaction_cst]}
    groups = []
    for group in interaction_cst:
        if not SEVERAL.allows(group):
            raise ValueError(
                f"interaction_cst must be a list of groups of columns, such as [['a', 'b'], ['c']], but it "
                f"holds {group!r}."
            )
        groups.append([schema.position(column, "interaction_cst") for column in group])
    return {"within": [*groups, sorted(set(range(schema.n_columns)).difference(*groups))]}
