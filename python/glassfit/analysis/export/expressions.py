"""The language in which each form of predictor is written once, for SQL and for JavaScript.

An expression is text. Brackets, ``+ - * / < <= > >=``, ``NULL`` and the functions
``ABS COALESCE FLOOR LN NULLIF POWER SQRT TANH`` mean the same in every dialect, and a `Dialect` writes
everything else. Arithmetic on NULL gives NULL, and a comparison with NULL does not hold.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

#: SQLite and DuckDB refuse an expression more than 1,000 deep, which a + b + c + … soon is.
_TERMS_IN_A_ROW = 32

#: Pairs of a user's column, by name, and an expression that adds to its contribution in `explain`.
Shares = Iterable[tuple[str, str]]


class Part(NamedTuple):
    """One of the summands of a score. Only the calculator asks for its `shares`."""

    expression: str
    shares: Callable[[], Shares] = tuple


class Fork(NamedTuple):
    """Rows that meet `condition` go to `branch`, and the others go on to `rest`.

    Only `branch` needs a case of its own, so it is the side that nests less. Then `nesting` is at
    most log₂ of the number of leaves, however deep the tree is.
    """

    condition: str
    branch: "Fork | str"
    rest: "Fork | str"
    nesting: int


def total(terms: Sequence[str], operator: str = "+") -> str:
    while len(terms) > _TERMS_IN_A_ROW:
        starts = range(0, len(terms), _TERMS_IN_A_ROW)
        terms = [total(terms[at : at + _TERMS_IN_A_ROW], operator) for at in starts]
    return terms[0] if len(terms) == 1 else "(" + f"\n{operator} ".join(terms) + ")"


def polynomial(coefficients: Iterable[str], variable: str) -> str:
    """By Horner's rule, with the coefficient of the highest power first."""
    value, *lower = coefficients
    for coefficient in lower:
        value = f"({value} * {variable} + {coefficient})"
    return value


class Dialect:
    """Values are 64-bit floats throughout, so no integer division or decimal type comes into it."""

    conjunction: ClassVar[str]
    disjunction: ClassVar[str]
    #: The condition that holds for no row.
    never: ClassVar[str]

    def literal(self, number: float) -> str:
        raise NotImplementedError

    def all_of(self, conditions: Sequence[str]) -> str:
        return self.never if self.never in conditions else total(conditions, self.conjunction)

    def any_of(self, conditions: Sequence[str]) -> str:
        return total([each for each in conditions if each != self.never] or [self.never], self.disjunction)

    def fails(self, condition: str) -> str:
        """Holds wherever `condition` does not, even if that compares a NULL."""
        raise NotImplementedError

    def is_null(self, value: str) -> str:
        raise NotImplementedError

    def equal(self, first: str, second: str) -> str:
        raise NotImplementedError

    def comparison(self, first: str, operator: str, second: str) -> str:
        """1 or 0, and NULL if either value is. `operator` is written as in a formula."""
        raise NotImplementedError

    def exp(self, power: str) -> str:
        return f"EXP({power})"

    def case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        """The value of the first branch whose condition holds."""
        branches = [branch for branch in branches if branch[0] != self.never]
        is_constant = all(value == otherwise for _, value in branches)
        return otherwise if is_constant else self._case(branches, otherwise)

    def fork(self, test: str, passed: Fork | str, failed: Fork | str) -> Fork:
        first = passed.nesting if isinstance(passed, Fork) else 0
        second = failed.nesting if isinstance(failed, Fork) else 0
        if first <= second:
            return Fork(test, passed, failed, second + (first == second))
        return Fork(self.fails(test), failed, passed, first)

    def decision(self, root: Fork | str) -> str:
        """The value of the leaf that a row reaches."""
        raise NotImplementedError

    def let(self, body: str, *layers: Mapping[str, str]) -> str:
        """`body`, in which names stand for values. A value may use the names of the layers before its own."""
        raise NotImplementedError

    def _case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        raise NotImplementedError
