"""A column of times as instants that can be ordered and subtracted."""

import re
from collections.abc import Callable
from datetime import date

import numpy as np
import pandas as pd

from glassfit.data.cells import DATE_TYPES, DURATION_TYPES, content_type, native
from glassfit.data.codings import Durations
from glassfit.data.dates import DURATION_TEXT, MONTH_NAME, as_dates
from glassfit.data.vectors import finite_numbers, is_whole, refuse_missing

#: The names of periods that can be read in one way only, and the ISO text of each one's first day.
_PERIOD_NAMES: dict[str, Callable[[re.Match[str]], str]] = {
    r"(\d{4})[ -]?Q([1-4])": lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}",
    r"Q([1-4])[ -](\d{4})": lambda found: f"{found[2]}-{3 * int(found[1]) - 2:02}",
    r"((?:19|20)\d\d)M?(0[1-9]|1[0-2])": lambda found: f"{found[1]}-{found[2]}",
    rf"(\d{{4}})[ -]({MONTH_NAME})": lambda found: f"{found[1]}-{_month(found[2])}",
    rf"({MONTH_NAME})[ -](\d{{4}})": lambda found: f"{found[2]}-{_month(found[1])}",
    r"(\d{4})[ -]?W(\d\d?)": lambda found: str(date.fromisocalendar(int(found[1]), int(found[2]), 1)),
}


def read_times(cells: pd.Series, name: str) -> pd.Series:
    """Dates, or numbers. Text must be ISO times or name periods, since other text could sort out of order."""
    cells = native(cells)
    refuse_missing(cells.isna().to_numpy(), cells, f"The time column {name!r}")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.codes if cells.cat.ordered else cells.astype(object)
    content = content_type(cells)
    is_text = content in ("string", "mixed")
    if content in (*DURATION_TYPES, "time") or (is_text and re.fullmatch(DURATION_TEXT, str(cells.iloc[0]))):
        return pd.Series(Durations().encode(cells, name))
    if content in DATE_TYPES or is_text:
        return as_dates(_in_iso(cells, name) if content == "string" else cells, name)
    if content == "integer":
        return cells.astype(np.int64)
    numbers = finite_numbers(cells, name)
    return pd.Series(
        numbers.astype(np.int64) if is_whole(numbers) and (abs(numbers) < 2**53).all() else numbers
    )


def _in_iso(texts: pd.Series, name: str) -> pd.Series:
    for pattern, first_day in _PERIOD_NAMES.items():
        if texts[:1].str.strip().str.fullmatch(pattern, case=False).any():
            found = {text: re.fullmatch(pattern, text.strip(), re.IGNORECASE) for text in texts.unique()}
            try:
                return texts.map({text: first_day(own) if own else text for text, own in found.items()})
            except ValueError as error:
                raise ValueError(f"Column {name!r} names a week that its year lacks. {error}.") from None
    return texts


def _month(name: str) -> str:
    months = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
    return f"{months.index(name[:3].lower()) + 1:02}"


def joined_periods(year: pd.Series, within: pd.Series, day: pd.Series | None = None) -> pd.Series:
    """Dates from a column of years, one of months, quarters or ISO weeks, and perhaps one of days.

    The second column holds quarters if its name starts with q, and weeks if it starts with w.
    """
    parts = pd.concat([year, within] if day is None else [year, within, day], axis=1)
    for name, cells in parts.items():
        refuse_missing(cells.isna().to_numpy(), cells, f"The time column {name!r}")
    places = parts.groupby(list(parts), sort=False, observed=True).ngroup().to_numpy()
    distinct = parts.iloc[np.unique(places, return_index=True)[1]].astype(str)
    texts = [cells.str.strip().str.removesuffix(".0") for _, cells in distinct.items()]
    letter = {"q": "Q", "w": "W"}.get(str(within.name)[:1].lower(), "")
    second = texts[1].str.replace(
        r"^\d+$", lambda found: f"{letter}{int(found[0]):0{2 - len(letter)}}", regex=True
    )
    name = " and ".join(map(str, parts))
    dates = pd.to_datetime(_in_iso(texts[0] + "-" + second, name), format="ISO8601", errors="coerce")
    if day is not None:
        dates = pd.to_datetime(dates.dt.strftime("%Y-%m-") + texts[2], format="%Y-%m-%d", errors="coerce")
    for row in np.flatnonzero(dates.isna())[:1]:
        raise ValueError(
            f"The time columns {name} must be a year, then a month, quarter or week, then any day, "
            f"but they hold {', '.join(distinct.iloc[row])}."
        )
    return pd.Series(dates.to_numpy()[places], year.index)
