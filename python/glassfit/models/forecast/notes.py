"""What a fit did with gaps, short series and odd values, in sentences."""

from collections.abc import Iterator

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.data.vectors import is_whole
from glassfit.messages import counted, setting
from glassfit.models.forecast.backtest import METHODS
from glassfit.models.forecast.panel import Panel
from glassfit.models.forecast.series import SeriesIndex

#: The core gives a series with fewer values no trend.
_FEWEST_FOR_TREND = 5
_MANY_GAPS, _MOSTLY_GAPS = 0.25, 0.5
#: A period of the season that has no row so many times running is not missing by accident.
_SEASONS_THAT_SHOW_A_CLOSURE = 4


def refuse_doubtful_gaps(index: SeriesIndex, panel: Panel, n_rows: int, season: int) -> None:
    """A list of orders has no row for a period without any, and skipping those would overstate demand."""
    if n_rows >= len(panel.values):
        return
    is_gap = np.isnan(panel.values)
    position = int((n_gaps := np.add.reduceat(is_gap, panel.starts[:-1], dtype=np.intp)).argmax())
    present, own, name = panel.values[~is_gap], np.isnan(panel.take(position).values), index.name(position)
    many = f"Many periods have no row, {n_gaps.max():,} of them in {name}"
    choice = (
        f"Pass {setting('gaps', 'zero')} if there was nothing in those periods, or "
        f"{setting('gaps', 'missing')} if their values are unknown."
    )
    if n_rows <= (1 - _MOSTLY_GAPS) * len(is_gap):
        raise ValueError(
            f"{many}, where {index.describe(position, 1)} follows {index.describe(position, 0)}. {choice} "
            "If each row is the next period, number the periods 1, 2, 3 instead."
        )
    if n_rows <= (1 - _MANY_GAPS) * len(is_gap) and present.min() > 0 and is_whole(present):
        raise ValueError(f"{many}, and no row has a 0. {choice}")
    if len(own) >= _SEASONS_THAT_SHOW_A_CLOSURE * season:
        for back in np.flatnonzero(np.bincount(np.arange(len(own)) % season, ~own[::-1]) == 0)[:1]:
            raise ValueError(
                f"There is no row for {index.describe(position, -back)} in {name}, nor for that "
                f"{index.calendar.period_name} of any other season. {choice}"
            )


def fit_notes(model: _core.Forecaster, index: SeriesIndex, panel: Panel) -> Iterator[str]:
    traits, season = model.traits(), model.settings()["season_length"]

    def where(flags: AnyArray) -> str:
        first, n_others = index.name(int(flags.argmax())), int(np.count_nonzero(flags)) - 1
        return f"{first} and {counted(n_others, 'other')}" if n_others else first

    def any_of(cells: AnyArray) -> AnyArray:
        return np.logical_or.reduceat(cells, panel.starts[:-1])

    is_gap, ends = np.isnan(panel.values), index.calendar.count(index.ends)
    found = {
        f"Periods without a value ({is_gap.sum():,}) were skipped, and not taken for 0, in {{}}.": any_of(
            is_gap
        ),
        "The forecasts of {} start earlier than the others, after their own last period.": ends < ends.max(),
        f"With fewer than {_FEWEST_FOR_TREND} values, {{}} got a flat forecast and a wide interval.": (
            traits["n_values"] < _FEWEST_FOR_TREND
        ),
        f"A season needs {2 * season} periods, so {{}} got none.": (panel.lengths < 2 * season)
        & (season > 1),
        "Every value is 0 in {}, and so are the forecast and its limits.": ~any_of(np.abs(panel.values) > 0),
        "Demand is intermittent in {}, so the forecast is a mean rate, which few periods will equal.": (
            traits["order_chance"] > 0
        ),
        "Values far from their neighbours in {} were taken for one-offs, which do not recur.": (
            traits["n_one_offs"] > 0
        ),
    }
    for sentence, flags in found.items():
        if flags.any():
            yield sentence.format(where(flags))
    std_errors = model.estimates()[:, len(METHODS) + 1 :: 3]
    for name, is_unknown in zip(index.columns.drivers, (std_errors == 0).T, strict=True):
        if is_unknown.any():
            yield f"{name!r} has no effect in {where(is_unknown)}, where it varied too little to show one."
