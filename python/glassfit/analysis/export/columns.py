"""A table's columns in SQL, read as the model reads them."""

from collections import defaultdict
from collections.abc import Sequence

from glassfit.analysis.export.dialects import Dialect
from glassfit.analysis.export.expressions import case, total
from glassfit.analysis.export.labels import level_tests
from glassfit.data.codings import MICROSECONDS_A_DAY, Dates, Durations, Levels, TimesOfDay
from glassfit.data.labels import Label, TimeKind
from glassfit.data.schema import Schema
from glassfit.messages import quoted


class Columns:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self.schema, self.dialect = schema, dialect
        self._values: dict[int, str] = {}
        self._tests: dict[int, dict[str, dict[int, str]]] = {}
        #: For the columns that were read: false for a cell that the model would refuse.
        self._checks: list[str] = []
        alike = defaultdict(list)
        for name in schema.names:
            alike[dialect.identity(name)].append(name)
        for names in alike.values():
            if len(names) > 1:
                raise ValueError(f"The database cannot tell the columns {quoted(names)} apart. Rename one.")

    def beside(self, schema: Schema) -> "Columns":
        """Further columns of the same table, whose checks join these."""
        others = Columns(schema, self.dialect)
        others._checks = self._checks
        return others

    def labels(self, position: int) -> tuple[Label, ...] | None:
        coding = self.schema.coding(position)
        return coding.labels if isinstance(coding, Levels) else None

    def value(self, position: int) -> str:
        """A cell that is no label as a number, with dates in days. NULL where it is missing."""
        if position not in self._values:
            self._values[position] = self._read(position)
        return self._values[position]

    def number(self, name: str, *, is_flag: bool = False) -> str:
        """Of any column of the table."""
        column = self.dialect.name(name)
        if check := self.dialect.number_check(column):
            self._checks.append(check)
        return self.dialect.flag(column) if is_flag else self.dialect.number(column)

    def amount(self, name: str) -> str:
        """A number that is never negative."""
        self._checks.append(f"{(number := self.number(name))} >= 0")
        return number

    def require(self, condition: str) -> None:
        if condition not in self._checks:
            self._checks.append(condition)

    def checked(self, expression: str) -> str:
        """NULL in the rows where a column that was read holds something else than it did in training."""
        if not self._checks:
            return expression
        is_read = total([f"({check})" for check in self._checks], "AND")
        return f"CASE WHEN NOT {is_read} THEN NULL ELSE {expression} END"

    def has_label(self, position: int, codes: Sequence[int]) -> str:
        """True for these levels, and false or NULL for any other cell."""
        if position not in self._tests:
            levels = self.schema.coding(position)
            assert isinstance(levels, Levels)
            self._tests[position] = level_tests(levels, self._name(position), self.dialect)
        conditions = []
        for subject, literals in self._tests[position].items():
            if own := [literals[code] for code in codes if code in literals]:
                conditions.append(f"{subject} IN ({', '.join(own)})" if own[0] else subject)
        return total(conditions or ["1 = 0"], "OR")

    def by_label(self, position: int, values: Sequence[str], *, missing: str, unknown: str) -> str:
        """One of `values` for each level."""
        sharing = defaultdict(list)
        for code, value in enumerate(values):
            sharing[value].append(code)
        branches = [(self.has_label(position, codes), value) for value, codes in sharing.items()]
        return case([(self.is_missing(position), missing), *branches], unknown)

    def is_missing(self, position: int) -> str:
        """Of a column of labels."""
        is_missing = f"{self._name(position)} IS NULL"
        if not any(isinstance(label, str) for label in self.labels(position) or ()):
            is_missing += f" OR LOWER({self.dialect.as_text(self._name(position))}) IN ('', 'nan')"
        return is_missing

    def _name(self, position: int) -> str:
        return self.dialect.name(self.schema.name(position))

    def _read(self, position: int) -> str:
        dialect, coding, profile = self.dialect, self.schema.coding(position), self.schema.profile
        if not isinstance(coding, Dates | Durations):
            is_flag = profile.is_whole[position] and profile.min[position] >= 0 and profile.max[position] <= 1
            return self.number(self.schema.name(position), is_flag=bool(is_flag))
        column = self._name(position)
        kind: TimeKind = (
            "duration" if isinstance(coding, Durations) else "instant" if coding.time_zone else "date"
        )
        if kind == "duration" and not isinstance(coding, TimesOfDay):
            dialect.require_durations(column)
        self._checks.append(dialect.is_time(column, kind))
        return f"({dialect.microseconds(column, kind)} / {dialect.literal(MICROSECONDS_A_DAY)})"
