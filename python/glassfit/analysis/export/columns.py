"""A table's columns in SQL, read as the model reads them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from glassfit.analysis.export.dialects import Dialect
from glassfit.analysis.export.expressions import case
from glassfit.data.codings import MICROSECONDS_A_DAY, Dates, Durations, Label, Levels, folded
from glassfit.data.schema import Schema
from glassfit.messages import quoted


class Columns:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self.schema, self.dialect = schema, dialect
        self._spellings: dict[int, list[tuple[str, list[str]]]] = {}
        alike = defaultdict(list)
        for name in schema.names:
            alike[dialect.identity(name)].append(name)
        for names in alike.values():
            if len(names) > 1:
                raise ValueError(f"The database cannot tell the columns {quoted(names)} apart. Rename one.")

    def labels(self, position: int) -> tuple[Label, ...] | None:
        coding = self.schema.coding(position)
        return coding.labels if isinstance(coding, Levels) else None

    def value(self, position: int) -> str:
        """The cell as a number, with dates in days; or a label as it stands. NULL where it is missing."""
        dialect, coding = self.dialect, self.schema.coding(position)
        name = dialect.name(self.schema.name(position))
        if isinstance(coding, Dates | Durations):
            kind = (
                "INTERVAL" if isinstance(coding, Durations) else "TIMESTAMP" + "TZ" * bool(coding.time_zone)
            )
            return f"({dialect.microseconds(name, kind)} / {dialect.literal(MICROSECONDS_A_DAY)})"
        if isinstance(coding, Levels) and not all(map(_fits_a_float, coding.labels)):
            return name
        return dialect.number(name)

    def has_label(self, position: int, codes: Iterable[int]) -> str:
        """True for these levels, and false or NULL for any other cell."""
        if position not in self._spellings:
            self._spellings[position] = self._spell(position)
        listed = defaultdict[str, list[str]](list)
        for code in codes:
            subject, literals = self._spellings[position][code]
            listed[subject] += literals
        tests = [f"{subject} IN ({', '.join(literals)})" for subject, literals in listed.items()]
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests) or '1 = 0'})"

    def by_label(self, position: int, values: Sequence[str], *, missing: str, unknown: str) -> str:
        """One of `values` for each level."""
        sharing = defaultdict(list)
        for code, value in enumerate(values):
            sharing[value].append(code)
        branches = [(self.has_label(position, codes), value) for value, codes in sharing.items()]
        return case([(f"{self.value(position)} IS NULL", missing), *branches], unknown)

    def _spell(self, position: int) -> list[tuple[str, list[str]]]:
        """For each level, an expression and the literals that it equals there."""
        dialect, cell, labels = self.dialect, self.value(position), self.labels(position) or ()
        if all(map(_fits_a_float, labels)):
            return [(cell, [dialect.literal(float(label))]) for label in labels]
        exact = f"CAST({cell} AS TEXT)"
        loose = f"LOWER(TRIM({exact}, {dialect.spaces}))"
        alike = Counter(map(_likeness, labels))
        return [
            (loose, self._respellings(label))
            if alike[_likeness(label)] == 1
            else (exact, [dialect.text(str(label))])
            for label in labels
        ]

    def _respellings(self, label: Label) -> list[str]:
        if isinstance(label, bool):
            return [self.dialect.text(text) for text in (folded(label), f"{label:d}", f"{label:.1f}")]
        text = str(label).strip(" \t\n\r\u00a0")
        if text.isascii():
            return [self.dialect.text(text.lower())]
        # Which other letters LOWER changes depends on the database, so the usual cases are all listed.
        cases = dict.fromkeys([text, text.lower(), text.upper(), text.title(), text.capitalize()])
        return [f"LOWER({self.dialect.text(own)})" for own in cases if own.casefold() == text.casefold()]


def _fits_a_float(label: Label) -> bool:
    return isinstance(label, float) or (type(label) is int and abs(label) <= 2**53)


def _likeness(label: Label) -> str:
    """Equal for labels that a database may fold together: it drops the dot of İ, which Python keeps."""
    return folded(label).replace("\u0307", "")
