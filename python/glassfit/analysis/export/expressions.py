"""Sums and decisions of any size, in shapes that parsers accept.

SQLite's parser has a stack of 100 entries before version 3.46, of which a nested CASE takes six,
and SQLite and DuckDB refuse an expression more than 1,000 deep, which a + b + c + … soon is.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

_TERMS_IN_A_ROW = 32
_NESTED_CASES = 6


def total(terms: Sequence[str], operator: str = "+") -> str:
    while len(terms) > _TERMS_IN_A_ROW:
        starts = range(0, len(terms), _TERMS_IN_A_ROW)
        terms = [total(terms[at : at + _TERMS_IN_A_ROW], operator) for at in starts]
    return terms[0] if len(terms) == 1 else "(" + f"\n{operator} ".join(terms) + ")"


def case(branches: Sequence[tuple[str, str]], otherwise: str) -> str:
    """The value of the first branch whose condition holds."""
    if all(value == otherwise for _, value in branches):
        return otherwise
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} ELSE {otherwise} END"


class Fork(NamedTuple):
    """Rows that meet `condition` go to `branch`, and the others go on to `rest`.

    Only `branch` needs a CASE of its own, so it is the side that nests less. Then `nesting` is at
    most log₂ of the number of leaves, however deep the tree is.
    """

    condition: str
    branch: "Fork | str"
    rest: "Fork | str"
    nesting: int


def fork(test: str, passed: Fork | str, failed: Fork | str, true: str) -> Fork:
    """A row fails the test where that is NULL too. `true` is the dialect's word."""
    first = passed.nesting if isinstance(passed, Fork) else 0
    second = failed.nesting if isinstance(failed, Fork) else 0
    if first <= second:
        return Fork(test, passed, failed, second + (first == second))
    return Fork(f"({test}) IS NOT {true}", failed, passed, first)


def decision(root: Fork | str) -> str:
    """Where a tree would nest too far, each CASE takes several of its levels, joined by AND."""
    if isinstance(root, str):
        return root
    levels_a_case, parts = math.ceil(root.nesting / _NESTED_CASES), ["CASE"]

    def write(node: Fork | str, above: str, levels_left: int) -> None:
        """The branches of one CASE for the rows that meet `above`, which is empty or ends in AND."""
        while not isinstance(node, str):
            condition, branch, node, _ = node
            if isinstance(branch, str):
                parts.append(f" WHEN {above}{condition} THEN {branch}")
            elif levels_left > 1:
                write(branch, f"{above}{condition} AND ", levels_left - 1)
            else:
                parts.append(f" WHEN {above}{condition} THEN CASE")
                write(branch, "", levels_a_case)
        parts.append(f" WHEN {above.removesuffix(' AND ')} THEN {node}" if above else f" ELSE {node} END")

    write(root, "", levels_a_case)
    return "".join(parts)
