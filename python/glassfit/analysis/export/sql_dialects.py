"""SQL, and what differs between databases: names, literals, and how a cell becomes a number or a time."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from glassfit.analysis.export.expressions import Dialect, Fork
from glassfit.data.dates import CLOCK_TEXT, DAY_TEXT, MONTH_TEXT, ZONE_TEXT
from glassfit.data.labels import NUMBER_TEXT, TimeKind

#: PostgreSQL stops with an error where exp overflows or underflows.
_LARGEST_EXPONENT = 700
#: Before version 3.46, SQLite's parser has a stack of 100 entries, of which a nested CASE takes six.
_NESTED_CASES = 6
_SYMBOLS = {"==": "=", "!=": "<>"}
_UNITS = r"[-+]?\d+ (?:year|mon|month|day)s?,?"
_TIME_TEXTS: dict[TimeKind, str] = {
    "date": rf"{MONTH_TEXT}|{DAY_TEXT}(?:[ T]\d\d{CLOCK_TEXT})?",
    "instant": rf"{DAY_TEXT}[ T]\d\d{CLOCK_TEXT}{ZONE_TEXT}(?::\d\d)?",
    "duration": rf"(?:{_UNITS} ?)+|(?:{_UNITS} )*[-+]?\d+{CLOCK_TEXT}",
}


class SQL(Dialect):
    conjunction, disjunction, never = "AND", "OR", "1 = 0"
    #: What is trimmed from a label: space, tab, line ends and the no-break space.
    spaces: ClassVar[str]
    #: One under which only the same characters are equal.
    collation: ClassVar[str]
    true: ClassVar[str] = "TRUE"

    def name(self, name: str) -> str:
        return _enclosed(name, '"')

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return _enclosed(text, "'")

    def fails(self, condition: str) -> str:
        return f"({condition}) IS NOT {self.true}"

    def is_null(self, value: str) -> str:
        return f"{value} IS NULL"

    def equal(self, first: str, second: str) -> str:
        return f"{first} = {second}"

    def comparison(self, first: str, operator: str, second: str) -> str:
        condition = f"{first} {_SYMBOLS.get(operator, operator)} {second}"
        return f"({self.literal(1)} * CAST(({condition}) AS INTEGER))"

    def decision(self, root: Fork | str) -> str:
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

    def let(self, body: str, *layers: Mapping[str, str]) -> str:
        source = ""
        for layer in filter(None, layers):
            selected = ["*"] * bool(source) + [f"{value} AS {name}" for name, value in layer.items()]
            source = f" FROM (SELECT {', '.join(selected)}{source}) AS glassfit_values"
        return f"(SELECT {body}{source})" if source else body

    def as_text(self, column: str) -> str:
        return f"(CAST({column} AS TEXT) COLLATE {self.collation})"

    def is_text(self, column: str) -> str:
        raise NotImplementedError

    def number(self, column: str) -> str:
        """NULL where the cell is NULL or NaN."""
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def flag(self, column: str) -> str:
        """As `number`, of a column that may be boolean."""
        return self.number(column)

    def number_check(self, column: str) -> str | None:
        """False where `number` would misread a word; None if the database stops with an error there."""
        return None

    def number_or_null(self, column: str) -> str:
        """Of a column of any type."""
        text = f"TRIM({self.as_text(column)})"
        return f"CASE WHEN {self._matches(text, NUMBER_TEXT)} THEN CAST({text} AS DOUBLE PRECISION) END"

    def microseconds(self, column: str, kind: TimeKind) -> str:
        """Of a cell for which `is_time` holds. NULL for NULL and for empty text."""
        raise NotImplementedError

    def is_time(self, column: str, kind: TimeKind) -> str:
        """NULL for NULL and for empty text."""
        return self._matches(self._time_text(column), _TIME_TEXTS[kind])

    def require_durations(self, column: str) -> None:
        """Refuses a column of durations, if the database has no type for them."""

    def _case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
        return f"CASE {whens} ELSE {otherwise} END"

    def _time_text(self, column: str) -> str:
        return f"NULLIF(TRIM(CAST({column} AS TEXT)), '')"

    def _matches(self, text: str, pattern: str) -> str:
        # Without backslashes it reads the same under every setting, and `\d` means ASCII digits alone.
        pattern = pattern.replace(r"\d", "[0-9]").replace(r"\.", "[.]")
        return f"{text} ~ '^({pattern.replace('(?:', '(')})$'"


class SQLite(SQL):
    spaces = "CHAR(32, 9, 10, 13, 160)"
    collation = "BINARY"
    # TRUE would mean a column of that name, if there is one.
    true = "1"

    def name(self, name: str) -> str:
        # In double quotes, the name of a column that the table lacks would be taken for text.
        return _enclosed(name, "`")

    def literal(self, number: float) -> str:
        # Its parser can miss by one bit on the shortest digits, which may lie close to a tie.
        is_short = abs(number) < 1e7 and (256 * float(number)).is_integer()
        return repr(float(number)) if is_short else f"{number:.17e}"

    def is_text(self, column: str) -> str:
        return f"TYPEOF({column}) = 'text'"

    def number(self, column: str) -> str:
        # Its CSV import stores an empty cell as empty text, which would be cast to 0.
        return f"CAST(NULLIF({column}, '') AS REAL)"

    def number_check(self, column: str) -> str:
        # Beside a number, text becomes one only if all of it is.
        return f"NULLIF({column}, '') = CAST({column} AS NUMERIC)"

    def number_or_null(self, column: str) -> str:
        return f"CASE WHEN {self.number_check(column)} THEN CAST({column} AS REAL) END"

    def microseconds(self, column: str, kind: TimeKind) -> str:
        text, offset = f"TRIM({column})", ""
        if kind == "date":
            # A month is its first day.
            text = f"SUBSTR({text} || '-01', 1, MAX(LENGTH({text}), 10))"
        elif kind == "duration":
            text = f"('1970-01-01 ' || SUBSTR('0' || NULLIF({text}, ''), INSTR({text}, ':') - 1))"
        else:
            # STRFTIME knows only one way to write an offset. This reads -03:30 and -0330 as -330.
            zone = self._zone(column, kind)
            digits = f"CAST(SUBSTR(REPLACE({zone}, ':', '') || '00', 1, 5) AS INTEGER)"
            text = f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({zone}))"
            offset = f" - 60 * ({digits} - {digits} / 100 * 40)"
        # STRFTIME rounds to milliseconds, so the fraction of a second is taken out and read by itself.
        seconds = f"(STRFTIME('%s', SUBSTR({text}, 1, 19)){offset})"
        return f"({seconds} * 1e6 + ROUND(CAST('0' || SUBSTR({text}, 20) AS REAL) * 1e6))"

    def is_time(self, column: str, kind: TimeKind) -> str:
        start = "[0-9]*:[0-9][0-9]" if kind == "duration" else "[0-9]" * 4 + "-[0-9][0-9]"
        zone = self._zone(column, kind)
        is_zone = f"({zone} IN ('Z', 'UTC') OR {zone} GLOB '[-+][0-9][0-9]*')"
        tests = [
            f"{self._time_text(column)} GLOB '{start}*'",
            is_zone if kind == "instant" else f"{zone} = ''",
            f"{self.microseconds(column, kind)} IS NOT NULL",
        ]
        return f"CASE WHEN {self._time_text(column)} IS NOT NULL THEN {' AND '.join(tests)} END"

    def require_durations(self, column: str) -> None:
        raise ValueError(f"SQLite has no type for the durations of {column}. Fit on a number of days.")

    def _zone(self, column: str, kind: TimeKind) -> str:
        """Whatever follows the time of day."""
        return f"LTRIM(SUBSTR(TRIM({column}), {1 if kind == 'duration' else 11}), 'T0123456789:. ')"


class PostgreSQL(SQL):
    spaces = r"E' \t\n\r\u00a0'"
    collation = '"default"'

    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        # What a backslash means in a plain string depends on a setting of the server.
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def literal(self, number: float) -> str:
        return f"{float(number)!r}::float8"

    def is_text(self, column: str) -> str:
        return f"JSON_TYPEOF(TO_JSON({column})) = 'string'"

    def flag(self, column: str) -> str:
        # It has no cast from a boolean to a float.
        return self.number(f"REPLACE(REPLACE({self.as_text(column)}, 'true', '1'), 'false', '0')")

    def microseconds(self, column: str, kind: TimeKind) -> str:
        text = self._time_text(column)
        time = {
            "date": f"CAST(REGEXP_REPLACE({text}, '(?<=^.......)$', '-01') AS TIMESTAMP)",
            "instant": f"CAST({text} AS TIMESTAMPTZ)",
            "duration": f"CAST({text} AS INTERVAL)",
        }[kind]
        return f"CAST(EXTRACT(EPOCH FROM {time}) * 1000000 AS DOUBLE PRECISION)"

    def exp(self, power: str) -> str:
        # Unlike LEAST and GREATEST, these keep a NULL.
        return f"EXP(float8larger(float8smaller({power}, {_LARGEST_EXPONENT}), -{_LARGEST_EXPONENT}))"

    def _time_text(self, column: str) -> str:
        # JSON writes a date as ISO 8601, whatever the session's DateStyle.
        return f"NULLIF(TRIM(TO_JSON({column}) #>> '{{}}'), '')"


class DuckDB(SQL):
    spaces = "CONCAT(' ', CHR(9), CHR(10), CHR(13), CHR(160))"
    collation = "C"

    def literal(self, number: float) -> str:
        # Without an exponent it would be a DECIMAL.
        shortest = repr(float(number))
        return shortest if "e" in shortest else f"{shortest}e0"

    def is_text(self, column: str) -> str:
        return f"TYPEOF({column}) ~ '(VARCHAR|ENUM).*'"

    def microseconds(self, column: str, kind: TimeKind) -> str:
        text = self._time_text(column)
        sql_type, respelt = {
            "date": ("TIMESTAMP", f"{text} || '-01'"),
            "instant": ("TIMESTAMPTZ", f"REPLACE(REPLACE({text}, ' +', '+'), ' -', '-')"),
            "duration": ("INTERVAL", f"TRANSLATE({text}, ',+', '')"),
        }[kind]
        time = f"COALESCE(TRY_CAST({column} AS {sql_type}), CAST({respelt} AS {sql_type}))"
        return f"CAST(EPOCH_US({time}) AS DOUBLE)"


DIALECTS: dict[str, SQL] = {"sqlite": SQLite(), "postgres": PostgreSQL(), "duckdb": DuckDB()}


def _enclosed(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again.")
    return quote + text.replace(quote, quote * 2) + quote
