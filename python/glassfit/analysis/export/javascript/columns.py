"""The columns of a case, read from the fields of a page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from glassfit.analysis.export.columns import Columns, Scope
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, JavaScript
from glassfit.data.codings import MICROSECONDS_A_DAY, Dates, Durations, LeftOut, Levels, Numbers, TimesOfDay
from glassfit.data.schema import Schema

#: Durations that range over fewer days are typed in hours.
_FEW_DAYS = 4


@dataclass
class Fields:
    """The function's argument `cells` has a number for each field, and NaN for an empty one.

    That of a label is its code in `schema`, or −1 for a new one. That of a time is in its field's own unit.
    """

    #: The user's columns. A label that it withholds is no part of any expression.
    schema: Schema
    #: By name, the place in `cells` of each column that was read. A role's column is not in `schema`.
    places: dict[str, int] = field(default_factory=dict)

    def cell(self, name: str) -> str:
        return f"cells[{self.places.setdefault(name, len(self.places))}]"

    def offered(self, position: int) -> dict[int, object]:
        """By code, the labels that the column's field offers."""
        levels = self.schema.coding(position)
        assert isinstance(levels, Levels)
        withheld = set(levels.withheld)
        return {code: label for code, label in enumerate(levels.labels) if code not in withheld}

    def microseconds(self, position: int) -> float | None:
        """In one unit of a time's field. Browsers give dates and times of day in milliseconds."""
        coding, profile = self.schema.coding(position), self.schema.profile
        if isinstance(coding, Dates | TimesOfDay):
            return 1000.0
        if not isinstance(coding, Durations):
            return None
        return MICROSECONDS_A_DAY / (24 if profile.max[position] - profile.min[position] < _FEW_DAYS else 1)


class FieldColumns(Columns):
    """A field's labels and `schema`'s are matched by value, and either may take the column for numbers."""

    dialect: JavaScript

    def __init__(self, schema: Schema, fields: Fields, scope: Scope) -> None:
        super().__init__(schema, JAVASCRIPT, scope)
        self.fields, self._positions = fields, {name: j for j, name in enumerate(fields.schema.names)}
        self._cells: dict[int, dict[int, list[float]]] = {}

    def beside(self, schema: Schema) -> "FieldColumns":
        return FieldColumns(schema, self.fields, self.scope)

    def number(self, name: str) -> str:
        return self.fields.cell(name) if name not in self._positions else self._typed(name)

    def has_label(self, position: int, codes: Sequence[int]) -> str:
        if position not in self._cells:
            self._cells[position] = self._cells_by_code(position)
        name, found = self.schema.name(position), self._cells[position]
        j, dialect = self._positions[name], self.dialect
        if isinstance(coding := self.fields.schema.coding(j), LeftOut):
            return dialect.never
        cell, cells = self._typed(name), [cell for code in codes for cell in found.get(code, ())]
        if len(cells) <= 1:
            return dialect.equal(cell, dialect.literal(cells[0])) if cells else dialect.never
        if isinstance(coding, Levels) and len(cells) > len(coding.labels) / 2 + 2:
            others = sorted(self.fields.offered(j).keys() - cells)
            return f"({cell} >= 0 && !{dialect.numbers(others)}.includes({cell}))"
        return f"{dialect.numbers(cells)}.includes({cell})"

    def is_missing(self, position: int) -> str:
        name = self.schema.name(position)
        if isinstance(self.fields.schema.coding(self._positions[name]), LeftOut):
            return self.dialect.never
        return self.dialect.is_null(self.fields.cell(name))

    def _cells_by_code(self, position: int) -> dict[int, list[float]]:
        levels, j = self.schema.coding(position), self._positions[self.schema.name(position)]
        assert isinstance(levels, Levels)
        found = defaultdict[int, list[float]](list)
        if isinstance(self.fields.schema.coding(j), Levels):
            offered = self.fields.offered(j)
            for cell, code in zip(offered, levels.index.find(offered.values()), strict=True):
                found[code].append(cell)
        elif not isinstance(self.fields.schema.coding(j), LeftOut):
            codes = sorted(set(range(len(levels.labels))).difference(levels.withheld))
            cells = self.fields.schema.encode_column(pd.Series([levels.labels[code] for code in codes]), j)
            found.update({code: [cell] for code, cell in zip(codes, cells.tolist(), strict=True)})
        return found

    def _typed(self, name: str) -> str:
        """A field's value, with times in days."""
        cell, unit = self.fields.cell(name), self.fields.microseconds(self._positions[name])
        return cell if unit is None else self.named(f"Math.round({cell} * {unit}) / {MICROSECONDS_A_DAY}")

    def _read(self, position: int) -> str:
        name, coding = self.schema.name(position), self.schema.coding(position)
        if not isinstance(self.fields.schema.coding(j := self._positions[name]), Levels):
            return self._typed(name)
        assert isinstance(coding, Numbers | Dates | Durations)
        labels = pd.Series(self.fields.offered(j))
        values = dict(zip(labels.index, coding.encode(labels, name).tolist(), strict=True))
        cell, dialect = self.fields.cell(name), self.dialect
        branches = [(dialect.equal(cell, str(code)), dialect.literal(own)) for code, own in values.items()]
        return self.named(dialect.case(branches, "NULL"))
