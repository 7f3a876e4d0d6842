"""Dates, durations and times of day, from any of their spellings."""

import pandas as pd

from glassfit.arrays import IntArray
from glassfit.data.cells import DATE_TYPES, DURATION_TYPES, as_texts, content_type, factorize, uncategorised
from glassfit.messages import quoted

MONTH_TEXT = r"\d{4}-(?:0[1-9]|1[0-2])"
DAY_TEXT = rf"{MONTH_TEXT}-\d\d"
MONTH_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
#: What follows the hour.
CLOCK_TEXT = r":[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
ZONE_TEXT = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
#: Text that is taken for these values without being asked. Other layouts are as likely to be labels.
DATE_TEXT = rf"{MONTH_TEXT}|{DAY_TEXT}(?:[ T]\d\d{CLOCK_TEXT}(?:{ZONE_TEXT})?)?"
TIME_TEXT = rf"(?:[01]?\d|2[0-3]){CLOCK_TEXT}"
DURATION_TEXT = rf"-?\d+ days?(?:,? \+?\d+{CLOCK_TEXT})?|-?\d+{CLOCK_TEXT}"
#: How a missing date or duration is written as text.
NO_TIME = ["", "NaT"]


def parse_dates(texts: pd.Series, format: str = "ISO8601") -> pd.Series:
    """Instants in UTC, which text without a zone is taken to be in. NaT where a text is no date."""
    # pandas would read "now" and "today".
    texts = texts.where(texts.str.contains(r"\d", na=False))
    return pd.to_datetime(texts.str.replace(" UTC", "Z"), format=format, errors="coerce", utc=True)


def have_zones(texts: pd.Series) -> pd.Series:
    return texts.str.contains(rf"[ T]\d[\d:.]*{ZONE_TEXT}$")


def parse_durations(texts: pd.Series) -> pd.Series:
    """A time of day is the time since midnight. NaT where a text is neither."""
    # pandas would take a bare number for nanoseconds, and needs a clock's seconds.
    texts = texts.where(texts.str.contains(r"[:A-Za-z]", na=False))
    is_short = texts.str.contains(r"^[^:]*:\d\d$", na=False)
    return pd.to_timedelta(texts.mask(is_short, texts + ":00").astype(object), errors="coerce")


def as_dates(cells: pd.Series, name: str) -> pd.Series:
    """A period is its first instant. Cells of several zones, and text with any, are in UTC."""
    cells = uncategorised(cells)
    if cells.dtype.kind == "M":
        return cells
    content = content_type(cells)
    if content == "period":
        return pd.Series(pd.PeriodIndex(cells).to_timestamp(), cells.index)
    problem = f"Column {name!r} must hold dates, or text such as '2024-01-31'"
    if content not in (*DATE_TYPES, "string", "mixed"):
        raise TypeError(f"{problem}, but it holds {content} values.")
    if content in DATE_TYPES:
        try:
            return pd.to_datetime(cells)
        except ValueError:
            # Their zones differ. As text, equal times on a clock stay apart where the offsets differ.
            cells = cells.map(str, na_action="ignore")
    positions, texts = _distinct_texts(cells, name)
    dates = _all_read(parse_dates(texts), texts, problem)
    zoned, unzoned = texts[have_zones(texts)], texts[~have_zones(texts) & dates.notna()]
    if len(zoned) and len(unzoned):
        raise ValueError(
            f"Column {name!r} has {zoned.iloc[0]!r} with a time zone and {unzoned.iloc[0]!r} without. "
            "Give all or none a time zone."
        )
    dates = dates if len(zoned) else dates.dt.tz_localize(None)
    return pd.Series(dates.array.take(positions, allow_fill=True), cells.index)


def as_durations(cells: pd.Series, name: str) -> pd.Series:
    """A time of day is the time since midnight."""
    cells = uncategorised(cells)
    content = content_type(cells)
    if content in DURATION_TYPES:
        return pd.to_timedelta(cells)
    problem = f"Column {name!r} must hold durations or times of day, or text such as '08:30'"
    if content not in ("time", "string", "mixed"):
        raise TypeError(f"{problem}, but it holds {content} values.")
    positions, texts = _distinct_texts(cells, name)
    # pandas would add a time's offset to its hours.
    durations = parse_durations(texts.mask(texts.str.contains(rf":[\d.]+{ZONE_TEXT}$")))
    return pd.Series(_all_read(durations, texts, problem).array.take(positions, allow_fill=True), cells.index)


def _distinct_texts(cells: pd.Series, name: str) -> tuple[IntArray, pd.Series]:
    positions, found = factorize(cells, name)
    return positions, as_texts(found).str.strip()


def _all_read(values: pd.Series, texts: pd.Series, problem: str) -> pd.Series:
    if len(words := texts[values.isna() & ~texts.isin(NO_TIME)]):
        raise ValueError(f"{problem}, but it holds {quoted(words)}.")
    return values
