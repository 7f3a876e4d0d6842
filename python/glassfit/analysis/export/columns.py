"""The columns of a case as expressions, read as the model reads them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from glassfit.analysis.export.expressions import Dialect, Part, Shares
from glassfit.data.codings import Levels
from glassfit.data.labels import Label
from glassfit.data.schema import Schema


@dataclass
class Scope:
    """What all the columns of one export gather."""

    #: The start of every name. No column's name starts so.
    prefix: str
    #: A leaf of less training weight gives NULL, since its value would give its rows away.
    fewest_rows: int = 0
    #: The share of the training weight that is in such leaves, summed over the trees.
    withheld_share: float = 0.0
    #: By expression, the name under which it is computed once.
    names: dict[str, str] = field(default_factory=dict)
    #: The conditions under which the model would refuse a row, in order and without repeats.
    refusals: dict[str, None] = field(default_factory=dict)

    @property
    def definitions(self) -> dict[str, str]:
        return {name: expression for expression, name in self.names.items()}


class Columns:
    """A subclass says where the cells come from: a table, a page's fields, or a formula."""

    def __init__(self, schema: Schema, dialect: Dialect, scope: Scope) -> None:
        self.schema, self.dialect, self.scope = schema, dialect, scope
        self._values: dict[int, str] = {}

    def beside(self, schema: Schema) -> "Columns":
        """Further columns of the same case."""
        raise NotImplementedError

    def labels(self, position: int) -> tuple[Label, ...] | None:
        coding = self.schema.coding(position)
        return coding.labels if isinstance(coding, Levels) else None

    def value(self, position: int) -> str:
        """A cell that is no label as a number, with dates in days. NULL where it is missing."""
        if position not in self._values:
            self._values[position] = self._read(position)
        return self._values[position]

    def number(self, name: str) -> str:
        """Of any column of the case, such as its exposure."""
        raise NotImplementedError

    def has_label(self, position: int, codes: Sequence[int]) -> str:
        """Holds for these levels, and for no other cell."""
        raise NotImplementedError

    def is_missing(self, position: int) -> str:
        """Of a column of labels."""
        raise NotImplementedError

    def by_label(self, position: int, values: Sequence[str], *, missing: str, unknown: str) -> str:
        """One of `values` for each level."""
        sharing = defaultdict(list)
        for code, value in enumerate(values):
            sharing[value].append(code)
        branches = [(self.has_label(position, codes), value) for value, codes in sharing.items()]
        return self.dialect.case([(self.is_missing(position), missing), *branches], unknown)

    def refuse(self, condition: str) -> None:
        self.scope.refusals[condition] = None

    def checked(self, expression: str) -> str:
        """NULL where the model would refuse a cell that was read."""
        return self.dialect.case([(self.dialect.any_of([*self.scope.refusals]), "NULL")], expression)

    def named(self, expression: str) -> str:
        """A name for a value that is computed once. In SQL, the value must use no other such name."""
        names = self.scope.names
        return names.setdefault(expression, f"{self.scope.prefix}{len(names)}")

    def part(self, expression: str, positions: Sequence[int], mean: float = 0.0) -> Part:
        """A summand whose distance from its training `mean` is shared equally by these columns."""

        def shares() -> Shares:
            each = f"({self.named(expression)} - {self.dialect.literal(mean)}) / {len(positions)}"
            return [share for position in positions for share in self.credit(position, each)]

        return Part(expression, shares)

    def credit(self, position: int, contribution: str) -> Shares:
        """A column's contribution, as those of the user's columns."""
        return [(self.schema.name(position), contribution)]

    def _read(self, position: int) -> str:
        raise NotImplementedError
