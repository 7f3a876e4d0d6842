"""The page of a forecast."""

from functools import partial
from typing import Any

import numpy as np

from glassfit.arrays import TableLike
from glassfit.messages import counted
from glassfit.models.forecast import Forecaster
from glassfit.models.forecast.backtest import FEWEST_PERIODS
from glassfit.reporting.page import Figures, Heading, Pictures, Points, Section
from glassfit.results.plots.svg import picture
from glassfit.results.text import number, percent

_MOST_DRAWN, _MOST_LISTED = 4, 50
_CAUTION = "It continues past patterns. It knows of no change that the data or the drivers do not show."


def forecast_sections(
    model: Forecaster, future: TableLike, series: Any, horizon: int | None = None, level: float = 0.9
) -> list[Section]:
    """`series` lists those to draw; by default the largest."""
    index, horizon = model.series_, model._usual_horizon(future) if horizon is None else horizon
    totals, by_size = model.predict_total(horizon, level, future), model._by_size
    span, sure = f"the next {counted(horizon, index.calendar.period_name)}", f"{percent(level)} interval"
    conclusion, drawn = Section("Conclusion"), Section("The forecasts, and why")
    figures = {f"{index.columns.target} in {span}": number(totals["forecast"].sum())}
    if len(index) == 1:
        figures[sure] = f"{number(totals['lower'][0])} to {number(totals['upper'][0])}"
    conclusion.blocks.append(Figures(figures))
    tested = Section("How good it was in the past")
    if model._has_history and (room := int(model.history_.lengths.max()) - FEWEST_PERIODS) > 1:
        past = model.backtest(min(horizon, room // 2), level)
        conclusion.blocks += ["It was tried on past periods that it had not seen.", Points(past.sentences)]
        tested.blocks += [
            Pictures([picture(past.plot, "The error by how far ahead")]),
            past.overall,
            Points(past.notes),
        ]
    else:
        conclusion.blocks.append("It has not been tested here on periods that it has not seen.")
    if len(index) > 1:
        largest = totals.iloc[by_size[:_MOST_LISTED]].set_index(index.columns.by)
        conclusion.blocks += [
            f"Totals over {span} with their {sure}s, for {len(largest):,} of {len(index):,} series:",
            largest,
        ]
    forecasts = model.predict(horizon, level, future).drop(columns=index.columns.by)
    chosen = (
        by_size[:_MOST_DRAWN]
        if series is None
        else map(index.position, series if isinstance(series, list) else [series])
    )
    for position in chosen:
        name, first = tuple(index.labels.iloc[position]) or None, position * horizon
        now, following = index.times([position], np.arange(2))
        draw = partial(model.plot, series=name, horizon=horizon, level=level, future=future)
        title, own = index.title(position), forecasts.iloc[first : first + horizon, 1:]
        drawn.blocks += [
            Heading(title),
            Pictures(
                [
                    picture(draw, f"The forecast of {title}"),
                    picture(partial(draw, kind="parts"), f"The parts of {title}"),
                ]
            ),
            Points(model.why(following, now, series=name, future=future).sentences),
            own.set_axis([index.describe(position, step + 1) for step in range(horizon)]),
        ]
    method = Section("The method", [model.summary()])
    cautions = Section("Where not to trust it", [Points([*model.notes_, _CAUTION])])
    return [section for section in (conclusion, drawn, tested, method, cautions) if section.blocks]
