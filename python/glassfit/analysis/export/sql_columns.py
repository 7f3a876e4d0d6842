"""A table's columns in SQL, read as the model reads them."""

from collections import defaultdict
from collections.abc import Sequence

from glassfit.analysis.export.columns import Columns, Scope
from glassfit.analysis.export.sql_dialects import SQL
from glassfit.analysis.export.sql_labels import level_tests
from glassfit.data.codings import MICROSECONDS_A_DAY, Dates, Durations, Levels, TimesOfDay
from glassfit.data.labels import TimeKind
from glassfit.data.schema import Schema
from glassfit.messages import quoted


class TableColumns(Columns):
    dialect: SQL

    def __init__(self, schema: Schema, dialect: SQL, scope: Scope) -> None:
        super().__init__(schema, dialect, scope)
        self._tests: dict[int, dict[str, dict[int, str]]] = {}
        alike = defaultdict(list)
        for name in schema.names:
            alike[dialect.identity(name)].append(name)
        for names in alike.values():
            if len(names) > 1:
                raise ValueError(f"The database cannot tell the columns {quoted(names)} apart. Rename one.")

    def beside(self, schema: Schema) -> Columns:
        return TableColumns(schema, self.dialect, self.scope)

    def number(self, name: str, *, is_flag: bool = False) -> str:
        column = self.dialect.name(name)
        if check := self.dialect.number_check(column):
            self.refuse(f"NOT ({check})")
        return self.dialect.flag(column) if is_flag else self.dialect.number(column)

    def has_label(self, position: int, codes: Sequence[int]) -> str:
        if position not in self._tests:
            levels = self.schema.coding(position)
            assert isinstance(levels, Levels)
            self._tests[position] = level_tests(levels, self._name(position), self.dialect)
        conditions = []
        for subject, literals in self._tests[position].items():
            if own := [literals[code] for code in codes if code in literals]:
                conditions.append(f"{subject} IN ({', '.join(own)})" if own[0] else subject)
        return self.dialect.any_of(conditions)

    def is_missing(self, position: int) -> str:
        is_missing = f"{self._name(position)} IS NULL"
        if not any(isinstance(label, str) for label in self.labels(position) or ()):
            return f"({is_missing} OR LOWER({self.dialect.as_text(self._name(position))}) IN ('', 'nan'))"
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
        self.refuse(f"NOT ({dialect.is_time(column, kind)})")
        return f"({dialect.microseconds(column, kind)} / {dialect.literal(MICROSECONDS_A_DAY)})"
