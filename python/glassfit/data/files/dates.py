"""The ways in which people write a date, and a time of day."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from glassfit.arrays import AnyArray
from glassfit.data.dates import MONTH_NAME, parse_dates
from glassfit.data.files.cells import Array, blanked, concatenated, matches, parts

#: The layouts of a day that depend on the order of day, month and year, with spaces between the parts.
_LAYOUTS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_PLAIN_LAYOUTS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y"),
)
#: Years of two digits start here unless the user says otherwise. The last 29 are as likely a century earlier.
_FIRST_YEAR, DOUBTFUL_FROM = 1969, np.datetime64("2040")

_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}[-/]\d\d|\d\d?[-/]\d{4}|\d\d\.\d{4}",
    # With points, a short year needs the other parts in full, or 1.2.10 would be a date.
    r"\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    rf"\d\d?\.?[-/ ]?{MONTH_NAME}[-/ ]?(?:\d\d){{1,2}}|{MONTH_NAME} \d\d?,? \d{{4}}",
    rf"{MONTH_NAME}[- ]\d{{4}}|{MONTH_NAME}-\d\d|\d{{4}}[- ]{MONTH_NAME}(?:[- ]\d\d?)?",
)
CLOCK = r"(?i)(?P<hour>\d+)(?P<minute>:[0-5]\d)(?P<second>:[0-5]\d(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
_ZONE = r"Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?"
_DATE = rf"(?i)(?P<day>{'|'.join(_DAYS)})(?:(?:T|,? +)(?P<clock>\d[\d:.]+(?: ?[ap]m)?) ?(?P<zone>{_ZONE})?)?"
ISO = r"\d{4}-(?:0[1-9]|1[0-2])(?:-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?)?"
ZONED = rf"(?i).*:.*(?:{_ZONE})"
DOTTED = r"\d\d?\..*"
DOTTED_MONTH = r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d"
SHORT_YEAR = r"(?:\D*\d\d?\b)*\D*(?:[ T]\d\d?:.*)?|\d\d?\pL+\d\d"


def read_dates(text: Array, order: str, first_year: int | None = None) -> AnyArray:
    """NaT where a cell is no date in this order; in UTC where it gives its zone."""
    is_iso = matches(text, ISO)
    others, text = blanked(text, is_iso), blanked(text, ~is_iso)
    if (respelt := matches(others, _DATE)).any():
        part = parts(others.filter(respelt), _DATE)
        zone = pc.replace_substring_regex(part["zone"], r"\pL+", "Z")
        clock = read_clocks(pc.replace_substring_regex(part["clock"], "^$", "0:00"))
        days = _iso_days(part["day"], order, first_year or _FIRST_YEAR)
        text = pc.replace_with_mask(text, respelt, concatenated(days, "T", clock, zone))
    return _instants(text.to_pandas(), "ISO8601") if text.null_count < len(text) else _no_dates(len(text))


def read_clocks(text: Array) -> Array:
    """As ``HH:MM:SS`` in 24 hours; null where a cell is no time."""
    part = parts(text, CLOCK)
    hour, half = np.asarray(part["hour"].cast("float64").fill_null(0)).astype(np.int64), part["half"]
    hour = np.where(matches(half, ".+"), hour % 12 + 12 * matches(half, "[pP]."), hour)
    second = pc.replace_substring(pc.replace_substring_regex(part["second"], "^$", ":00"), ",", ".")
    return concatenated(pc.utf8_lpad(pc.cast(hour, text.type), 2, "0"), part["minute"], second)


def _iso_days(text: Array, order: str, first_year: int) -> Array:
    found = text.dictionary_encode()
    words = pc.replace_substring_regex(found.dictionary, r"(\pL{3})\pL*", r" \1 ")
    words = pc.utf8_trim_whitespace(pc.replace_substring_regex(words, r"\W+", " ")).to_pandas()
    days = _no_dates(len(words))
    for layout in (*_LAYOUTS[order], *_PLAIN_LAYOUTS):
        if (unread := np.isnat(days)).any():
            read = _instants(words[unread], layout)
            days[unread] = _from_year(read, first_year) if "%y" in layout else read
    return pc.cast(pc.cast(days, "date32"), text.type).take(found.indices)


def _from_year(days: AnyArray, first_year: int) -> AnyArray:
    """Moved by whole centuries into the hundred years from `first_year`."""
    months = days.astype("datetime64[M]")
    centuries = (months.view(np.int64) // 12 + 1970 - first_year) // 100
    return np.asarray(months - (1200 * centuries).astype("timedelta64[M]") + (days - months))


def _instants(texts: pd.Series, layout: str) -> AnyArray:
    return np.asarray(parse_dates(texts, layout).dt.tz_convert(None), "datetime64[us]")


def _no_dates(count: int) -> AnyArray:
    return np.full(count, "NaT", "datetime64[us]")
