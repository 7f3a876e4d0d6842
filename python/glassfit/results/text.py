"""Numbers and tables as a person reads them."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray


def number(value: object, digits: int = 4) -> str:
    """Significant digits, without an exponent in the range that people write out."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return "" if value is None or value is pd.NA or value is pd.NaT else str(value)
    if math.isnan(value):
        return ""
    if 10 ** (digits - 1) <= abs(float(value)) < 1e12:
        return f"{float(value):,.0f}"
    return f"{float(value) + 0.0:.{digits}g}"


def significant(values: FloatArray, digits: int) -> FloatArray:
    """Rounded to so many significant digits."""
    sizes = np.where(np.isfinite(values) & (np.abs(values) > 1e-290), np.abs(values), 1)
    places = digits - 1 - np.floor(np.log10(sizes))
    # Whole powers of ten are exact, where their inverses are not.
    up, down = 10 ** places.clip(0), 10 ** (-places).clip(0)
    return np.asarray(np.round(values * up / down) / up * down)


def amount(value: float, largest: float, sign: str = "") -> str:
    """The value with enough decimals to show `largest` to three digits, so that shares add up."""
    decimals = max(2 - math.floor(math.log10(largest)), 0) if largest else 0
    return f"{value:{sign},.{decimals}f}" if decimals <= 8 else f"{value:{sign}.3g}"


def percent(share: float) -> str:
    """A rounded percentage, which is never 0% or 100% unless that is exact."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.095 else f"{share:.0%}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every cell as text."""
    return table.astype(object).map(number)


def table_text(table: pd.DataFrame, most_rows: int = 80) -> str:
    """Aligned text, with words to the left and numbers to the right, cut after `most_rows`."""
    if table.empty:
        return "(none)"
    shown = readable(table.head(most_rows))
    wordy = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
    for name in wordy:
        width = max(len(str(name)), *map(len, shown[name]))
        shown[name] = shown[name].str.ljust(width)
    shown.columns = pd.Index(
        [str(name).ljust(len(shown[name].iloc[0])) if name in wordy else name for name in shown]
    )
    with pd.option_context("display.max_colwidth", None):
        lines = shown.to_string(index_names=False).splitlines()
    if len(table) > most_rows:
        lines.append(f"... and {len(table) - most_rows:,} more rows")
    return "\n".join(line.rstrip() for line in lines)


def settings_text(settings: Mapping[Any, Any]) -> str:
    return ", ".join(f"{name}={number(value) or value}" for name, value in settings.items())


def sentences_text(sentences: Iterable[str]) -> str:
    """Each starts a line, and a long one continues indented."""
    return "\n".join(textwrap.fill(sentence, 100, subsequent_indent="  ") for sentence in sentences)
