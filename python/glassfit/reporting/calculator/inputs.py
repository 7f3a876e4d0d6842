"""The calculator's fields, each with a typical value, the stops of its slider and the range of the data."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glassfit.analysis.export.javascript.columns import Fields
from glassfit.arrays import FloatArray
from glassfit.data.codings import MICROSECONDS_A_DAY, Dates, Levels, Numbers, TimesOfDay
from glassfit.data.labels import narrowed
from glassfit.data.roles import SCORE_ROLES
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.messages import written
from glassfit.results.text import significant

_N_STOPS = 60
#: A column is skewed if its mean lies this near its lowest value, as a share of its range.
_SKEWED = 0.15
#: By the days that a range of times exceeds, the number of units in a day that its slider steps by.
_TIME_UNITS = {10: 1, 0.4: 24, 0.01: 1440, -math.inf: 86_400}


@dataclass(frozen=True)
class Input:
    """Values are in the field's own unit, as `Fields` describes it."""

    name: str
    #: In the `cells` of the model's function.
    place: int
    #: The type of an HTML input, or "select".
    type: str
    typical: float | None
    is_required: bool
    #: Whether training had missing values here.
    had_missing: bool = False
    unit: str = ""
    #: By code, the text of each label.
    options: dict[int, str] = field(default_factory=dict)
    stops: list[float] = field(default_factory=list)
    #: The ends of the training range, as numbers and in words.
    ends: list[float] = field(default_factory=list)
    range: str = ""
    is_role: bool = False


def inputs(
    fields: Fields, roles: dict[str, str], given: dict[str, Any], *, takes_missing: bool
) -> list[Input]:
    """Of the columns that were read, in the table's order. `given` has the training values of `roles`."""
    found = [
        (_of_labels if isinstance(fields.schema.coding(j), Levels) else _of_values)(
            fields, j, not takes_missing
        )
        for j, name in enumerate(fields.schema.names)
        if name in fields.places
    ]
    for role, name in roles.items():
        if name not in fields.schema.names:
            typical = float(significant(np.median(given.get(role, SCORE_ROLES[role])), 1))
            unit = "" if role in name else f"the {role}"
            found.append(Input(name, fields.places[name], "number", typical, True, unit=unit, is_role=True))
    return found


def _of_labels(fields: Fields, position: int, is_required: bool) -> Input:
    schema, name = fields.schema, fields.schema.name(position)
    levels, offered = schema.coding(position), fields.offered(position)
    assert isinstance(levels, Levels)
    options = dict(zip(offered, schema.show_all(position, np.array([*offered], float)), strict=True))
    if len(offered) != 2 or not all(isinstance(label, bool) for label in offered.values()):
        options[int(UNKNOWN_LEVEL)] = "a new label"
    commonest = max(offered, key=levels.shares.__getitem__, default=UNKNOWN_LEVEL)
    had_missing = bool(schema.profile.n_missing[position])
    unlisted = f"{len(levels.withheld):,} not listed" if levels.withheld else ""
    place = fields.places[name]
    return Input(name, place, "select", commonest, is_required, had_missing, options=options, range=unlisted)


def _of_values(fields: Fields, position: int, is_required: bool) -> Input:
    schema, name = fields.schema, fields.schema.name(position)
    coding, profile, place = schema.coding(position), schema.profile, fields.places[name]
    low, high, mean = (float(each[position]) for each in (profile.min, profile.max, profile.mean))
    had_missing, is_whole = bool(profile.n_missing[position]), bool(profile.is_whole[position])
    if low > high:
        return Input(name, place, "number", None, is_required, had_missing)
    kind, unit, a_day = "number", "", 1.0
    if isinstance(coding, Numbers):
        stops, middle = slider_stops(low, high, mean, float(profile.deviation[position]), is_whole=is_whole)
        # A value that was stored in 32 bits is typed with fewer digits.
        ends = [min(low, _shortest(low)), max(high, _shortest(high))]
    else:
        a_day = MICROSECONDS_A_DAY / (fields.microseconds(position) or 1)
        units = 1 if is_whole else next(count for days, count in _TIME_UNITS.items() if high - low > days)
        stops, middle = _even_stops(low * units, high * units, is_whole=True) * (a_day / units), mean * a_day
        ends, unit = [round(low * a_day, 9), round(high * a_day, 9)], "days" if a_day == 1 else "hours"
        if isinstance(coding, Dates):
            kind = "date" if is_whole and not coding.time_zone else "datetime-local"
            unit, ends = (
                "UTC" * bool(coding.time_zone),
                [math.floor(ends[0] + 0.01), math.ceil(ends[1] - 0.01)],
            )
        elif isinstance(coding, TimesOfDay):
            kind, unit, stops = "time", "", stops[stops < a_day]
    typical = float(stops[np.abs(stops - middle).argmin()])
    if isinstance(coding, TimesOfDay):
        texts = schema.show_all(position, np.array([low, high]))
    else:
        cells = (
            Dates().decode(np.array([low, high]))
            if isinstance(coding, Dates)
            else (low * a_day, high * a_day)
        )
        texts = [*map(written, cells)]
    words = " to ".join(dict.fromkeys(texts))
    return Input(name, place, kind, typical, is_required, had_missing, unit, {}, stops.tolist(), ends, words)


def _shortest(value: float) -> float:
    return float(str(np.float32(value))) if abs(value) < 1e38 and narrowed(value) == value else value


def slider_stops(
    low: float, high: float, mean: float, deviation: float, *, is_whole: bool
) -> tuple[FloatArray, float]:
    """Round values, and a typical value. A skewed column's stops crowd at its low end, about its median."""
    if low < 0 or not 0 < (above := mean - low) < _SKEWED * (high - low) or low > deviation * 10:
        return _even_stops(low, high, is_whole=is_whole), mean
    # The median of a lognormal distribution with these moments.
    median = above / math.hypot(1, deviation / above)
    stops = significant(low + np.geomspace(median / 10, high - low, _N_STOPS), 2)
    stops = np.unique([low, *(stops.round() if is_whole else stops), high])
    return stops[(low <= stops) & (stops <= high)], low + median


def _even_stops(low: float, high: float, *, is_whole: bool) -> FloatArray:
    """The multiples of a round step within the range."""
    if not (least := (high - low) / _N_STOPS) > 1e-14 * abs(low):
        return np.array([low])
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    step = max(step, 1) if is_whole and high - low >= 1 else step
    multiples = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return np.array([round(float(each * step), max(-power, 0)) for each in multiples])
