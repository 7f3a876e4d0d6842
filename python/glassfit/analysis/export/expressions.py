"""Sums and decisions of any size, in shapes that parsers accept.

SQLite's parser has a stack of 100 entries before version 3.46, of which a nested CASE takes six,
and SQLite and DuckDB refuse an expression more than 1,000 deep, which a + b + c + … soon is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

_TERMS_IN_A_ROW = 32
_NESTED_CASES = 6


def total(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS_IN_A_ROW:
        terms = [total(terms[at : at + _TERMS_IN_A_ROW]) for at in range(0, len(terms), _TERMS_IN_A_ROW)]
    return terms[0] if len(terms) == 1 else "(" + "\n+ ".join(terms) + ")"


def case(branches: Sequence[tuple[str, str]], otherwise: str) -> str:
    """The value of the first branch whose condition holds."""
    if all(value == otherwise for _, value in branches):
        return otherwise
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} ELSE {otherwise} END"


@dataclass(frozen=True, eq=False, repr=False)
class Fork:
    """Rows that meet `condition` go to `branch`, and the others go on to `rest`.

    Only `branch` needs a CASE of its own, so it is the side that nests less. Then `nesting` is at
    most log₂ of the number of leaves, however deep the tree is.
    """

    condition: str
    branch: "Fork | str"
    rest: "Fork | str"
    nesting: int

    @classmethod
    def between(cls, *sides: "tuple[str, Fork | str]") -> Self:
        """From two sides, each with the condition that leads there."""
        (condition, branch), (_, rest) = sorted(sides, key=lambda side: _nesting(side[1]))
        return cls(condition, branch, rest, max(_nesting(branch) + 1, _nesting(rest)))


def _nesting(node: Fork | str) -> int:
    return node.nesting if isinstance(node, Fork) else 0


def decision(root: Fork | str) -> str:
    """Where a tree would nest too far, each CASE takes several of its levels, joined by AND."""
    levels_a_case = math.ceil(_nesting(root) / _NESTED_CASES)

    def written(node: Fork | str) -> str:
        *whens, (_, otherwise) = branches(node, [])
        return case(whens, otherwise)

    def branches(node: Fork | str, above: list[str]) -> Iterator[tuple[str, str]]:
        while isinstance(node, Fork):
            conditions = [*above, node.condition]
            if len(conditions) < levels_a_case:
                yield from branches(node.branch, conditions)
            else:
                yield " AND ".join(conditions), written(node.branch)
            node = node.rest
        yield " AND ".join(above), node

    return written(root)
