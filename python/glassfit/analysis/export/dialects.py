"""What differs between databases: names, literals, and how a cell becomes a number."""

from fractions import Fraction
from typing import ClassVar

#: PostgreSQL stops with an error where exp overflows or underflows.
_LARGEST_EXPONENT = 700


class Dialect:
    """Values are 64-bit floats throughout, so no integer division or decimal type comes into it."""

    #: What is trimmed from a label: space, tab, line ends and the no-break space.
    spaces: ClassVar[str]
    true: ClassVar[str] = "TRUE"

    def name(self, name: str) -> str:
        return _enclosed(name, '"')

    def identity(self, name: str) -> bytes:
        """Names with the same identity are one column to the database."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return _enclosed(text, "'")

    def literal(self, number: float) -> str:
        raise NotImplementedError

    def number(self, column: str) -> str:
        """NULL where the cell is NULL or NaN."""
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def microseconds(self, column: str, kind: str) -> str:
        """Of a `kind` ``INTERVAL``, or since 1970 of a ``TIMESTAMP`` or ``TIMESTAMPTZ``."""
        raise NotImplementedError

    def exp(self, power: str) -> str:
        return f"EXP({power})"


class SQLite(Dialect):
    spaces = "CHAR(32, 9, 10, 13, 160)"
    # TRUE would mean a column of that name, if there is one.
    true = "1"

    def name(self, name: str) -> str:
        # In double quotes, the name of a column that the table lacks would be taken for text.
        return _enclosed(name, "`")

    def literal(self, number: float) -> str:
        # Its parser can miss by one bit on the shortest digits, which may lie close to a tie.
        shortest = repr(float(number))
        return shortest if Fraction(shortest) == number else f"{number:.17e}"

    def number(self, column: str) -> str:
        # Its CSV import stores an empty cell as empty text, which would be cast to 0.
        return f"CAST(NULLIF({column}, '') AS REAL)"

    def microseconds(self, column: str, kind: str) -> str:
        if kind == "INTERVAL":
            raise ValueError(f"SQLite has no type for the durations of {column}. Fit on a number of days.")
        # STRFTIME rounds to milliseconds, so the fraction of a second is taken out and read by itself.
        rest = f"SUBSTR({column}, 20)"
        seconds = f"STRFTIME('%s', SUBSTR({column}, 1, 19) || LTRIM({rest}, '.0123456789'))"
        return f"({seconds} * 1e6 + ROUND(CAST('0' || {rest} AS REAL) * 1e6))"


class PostgreSQL(Dialect):
    spaces = r"E' \t\n\r\u00a0'"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        # What a backslash means in a plain string depends on a setting of the server.
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def literal(self, number: float) -> str:
        return f"{float(number)!r}::float8"

    def microseconds(self, column: str, kind: str) -> str:
        return f"CAST(EXTRACT(EPOCH FROM CAST({column} AS {kind})) * 1000000 AS DOUBLE PRECISION)"

    def exp(self, power: str) -> str:
        # Unlike LEAST and GREATEST, these keep a NULL.
        return f"EXP(float8larger(float8smaller({power}, {_LARGEST_EXPONENT}), -{_LARGEST_EXPONENT}))"


class DuckDB(Dialect):
    spaces = "CONCAT(' ', CHR(9), CHR(10), CHR(13), CHR(160))"

    def literal(self, number: float) -> str:
        # Without an exponent it would be a DECIMAL.
        shortest = repr(float(number))
        return shortest if "e" in shortest else f"{shortest}e0"

    def microseconds(self, column: str, kind: str) -> str:
        return f"CAST(EPOCH_US(CAST({column} AS {kind})) AS DOUBLE)"


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "postgres": PostgreSQL(), "duckdb": DuckDB()}


def _enclosed(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again.")
    return quote + text.replace(quote, quote * 2) + quote
