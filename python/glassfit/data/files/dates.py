"""The ways in which people write a date, and the time of day after it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.files.cells import Column, blanked, flags, matches

#: The layouts of a day that depend on the order of day, month and year, with spaces between the parts.
_LAYOUTS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_PLAIN_LAYOUTS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y"),
)
ORDERS = tuple(_LAYOUTS)

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}[-/]\d\d|\d\d?[-/]\d{4}",
    # With points, a short year needs the other parts in full, or 1.2.10 would be a date.
    r"\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    rf"\d\d?\.?[-/ ]?{_MONTH}[-/ ]?(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}",
    rf"{_MONTH}[- ]\d{{4}}|{_MONTH}-\d\d|\d{{4}}[- ]{_MONTH}(?:[- ]\d\d?)?",
)
_STAMP = (
    rf"(?i)^(?P<day>{'|'.join(_DAYS)})"
    r"(?:(?:T|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|(?P<zone_hour>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)


@dataclass(frozen=True)
class Stamps:
    """Text cut into the parts of a date. Each part is null where a cell is nothing like one."""

    parts: dict[str, Column]

    @classmethod
    def of(cls, text: Column) -> Self:
        found = pc.extract_regex(text, _STAMP)
        return cls(dict(zip((field.name for field in found.type), found.flatten(), strict=True)))

    def days(self, order: str) -> AnyArray:
        """NaT where a cell is no day in this order."""
        found = self.parts["day"].dictionary_encode()
        days = np.array(
            [*(_day(text, order) for text in found.dictionary.to_pylist()), None], "datetime64[D]"
        )
        return days[np.asarray(found.indices.fill_null(-1), dtype=np.intp)]

    def have_zone(self) -> AnyArray:
        return matches(self.parts["zone"], ".+")

    def have_points(self) -> AnyArray:
        return matches(self.parts["day"], r"\d\d?\..*")

    def have_short_year(self) -> AnyArray:
        day = self.parts["day"]
        return flags(pc.invert(pc.match_substring_regex(day, r"\d{4}")))

    def values(self, order: str) -> AnyArray:
        """In UTC where a cell gives its zone."""
        hours, half = self._number("hour"), self.parts["half"]
        hours = np.where(matches(half, ".+"), hours % 12 + 12 * matches(half, "[pP]."), hours)
        zone_hours = self._number("zone_hour")
        minutes = 60 * (hours - zone_hours) + self._number("minute")
        minutes -= np.copysign(self._number("zone_minute"), zone_hours)
        microseconds = np.round(1e6 * (60 * minutes + self._number("second"))).astype(np.int64)
        instants: AnyArray = self.days(order) + microseconds.astype("timedelta64[us]")
        return instants

    def _number(self, name: str) -> FloatArray:
        part = self.parts[name]
        return np.asarray(blanked(part, flags(pc.equal(part, ""))).cast(pa.float64()).fill_null(0))


def _day(text: str, order: str) -> datetime | None:
    words = [word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[A-Za-z]+", text)]
    for layout in (*_LAYOUTS[order], *_PLAIN_LAYOUTS):
        if layout.count("%") == len(words):
            with suppress(ValueError):
                return datetime.strptime(" ".join(words), layout)
    return None
