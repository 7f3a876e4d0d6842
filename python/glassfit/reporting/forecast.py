"""The page of a forecast."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import TableLike
from glassfit.base.covariance import critical_value
from glassfit.messages import ParameterError, counted, joined
from glassfit.models.forecast import Forecaster
from glassfit.models.forecast.backtest import COMBINATION, FEWEST_PERIODS, NAIVE, SEASONAL_NAIVE, Backtest
from glassfit.reporting.page import (
    Block,
    Entry,
    Figure,
    Figures,
    Fold,
    Heading,
    Pictures,
    Points,
    Section,
    Table,
)
from glassfit.reporting.wording import LEVEL, Estimate, share, short
from glassfit.results.plots.svg import picture

_MOST_DRAWN, _MOST_LISTED, _MOST_FOLDED, _MOST_PERIODS = 4, 12, 200, 24
_CAUTION = "It continues past patterns. It knows of no change that the data or the drivers do not show."
_METHODS = {
    COMBINATION: "This forecast",
    NAIVE: "Repeating the last period",
    SEASONAL_NAIVE: "Repeating the last season",
}


def size(model: Forecaster) -> str:
    n_series = len(model.series_)
    return counted(model.states_.traits()["n_values"].sum(), "row") + f" in {n_series:,} series" * (
        n_series > 1
    )


def sections(
    model: Forecaster, future: TableLike, series: Any, horizon: int | None = None, level: float = 0.9
) -> list[Section]:
    """`series` lists those to draw; by default the largest."""
    index, horizon = model.series_, model._usual_horizon(future) if horizon is None else horizon
    totals, by_size = model.predict_total(horizon, level, future), model._by_size
    asked = series if isinstance(series, list) else [series]
    if len(asked) > _MOST_LISTED:
        raise ParameterError(
            "cases", f"has {len(asked):,} series, and a report draws at most {_MOST_LISTED}."
        )
    chosen = by_size[:_MOST_DRAWN].tolist() if series is None else [*map(index.position, asked)]
    forecasts = model.predict(horizon, level, future)
    past = None
    if model._has_history and (room := int(model.history_.lengths.max()) - FEWEST_PERIODS) > 1:
        past = model.backtest(min(horizon, room // 2), level)
    cautions = _cautions(model, past, horizon, level)
    span = f"the next {counted(horizon, index.calendar.period_name)}".replace("next 1 ", "next ")
    conclusion = [
        Entry("The question", [f"What will {index.columns.target} be in {span}?"]),
        Entry("The answer", _answer(model, totals, forecasts, span, level)),
        Entry("How sure", _sureness(past)),
        Entry("What drives it", [Points(_drivers(model, int(by_size[0]), future))]),
        Entry("Take care", [Points(cautions[:2])]),
    ]
    drawn = [
        block
        for position in chosen
        for block in _series(model, position, forecasts.iloc[position * horizon :][:horizon], level, future)
    ]
    folds: list[Block] = [Fold("The methods and their weights", [model.summary()])]
    if past is not None:
        chart = Pictures([picture(past.plot, "The error by how far ahead.")])
        folds.append(Fold("The backtest", [past.overall, chart, Points(past.notes)]))
    return [
        Section("Conclusion", [*conclusion]),
        Section("The largest series", _totals(model, totals, span, level) if len(index) > 1 else []),
        Section("The forecasts, and why", drawn[: 4 * _MOST_DRAWN]),
        Section("How well it predicted the past", _tested(past)),
        Section("Where not to trust it", [Points([*cautions, *model.notes_])]),
        Section("Further series", drawn[4 * _MOST_DRAWN :]),
        Section("Technical details", folds),
    ]


def _estimate(row: pd.Series) -> Estimate:
    return Estimate(*row[["forecast", "lower", "upper"]])


def _cells(row: pd.Series) -> list[str | Figure]:
    return [*map(Figure, _estimate(row).cell(short))]


def _answer(
    model: Forecaster, totals: pd.DataFrame, forecasts: pd.DataFrame, span: str, level: float
) -> list[Block]:
    index, total = model.series_, short(totals["forecast"].sum())
    meaning = f"{index.columns.target} in {span}"
    if len(index) > 1:
        first, k = short(forecasts["forecast"].iloc[:: len(forecasts) // len(index)].sum()), model._by_size[0]
        return [
            f"Plan for a total of {total} over all {len(index):,} series.",
            f"The largest is {index.title(k)}, with {short(totals['forecast'][k])}.",
            Figures(
                {
                    meaning: Figure(total, "Only each series has an interval, below."),
                    f"in the next {index.calendar.period_name}": Figure(first),
                }
            ),
        ]
    rows = {meaning: totals.iloc[0], f"in {index.describe(0, 1)}": forecasts.iloc[0]}
    figures = {
        text: Figure(short(row["forecast"]), f"{share(level)} interval {_estimate(row).limits(short)}")
        for text, row in rows.items()
    }
    return [
        (
            f"Plan for a total of {total}, or {short(forecasts['forecast'].mean())} a "
            f"{index.calendar.period_name}."
        ),
        f"The chance that the total exceeds {short(totals['upper'][0])} is about {share((1 - level) / 2)}.",
        Figures(figures),
    ]


def _totals(model: Forecaster, totals: pd.DataFrame, span: str, level: float) -> list[Block]:
    index = model.series_
    names = [", ".join(map(str, index.labels.iloc[k])) for k in model._by_size[:_MOST_FOLDED].tolist()]
    rows = [[name, *_cells(totals.iloc[k])] for name, k in zip(names, model._by_size.tolist(), strict=False)]
    headings = [", ".join(map(str, index.labels.columns)), "Forecast", f"{share(level)} interval"]
    further = Table(headings, rows[_MOST_LISTED:])
    return [
        f"These are the totals of {index.columns.target} over {span}.",
        Table(headings, rows[:_MOST_LISTED]),
        Fold(f"The next {len(further.rows):,} of the {len(index):,} series", [further]),
    ]


def _sureness(past: Backtest | None) -> list[Block]:
    if past is None:
        return ["It has not been tested here on periods that it has not seen."]
    error = short(past.overall["error"][COMBINATION])
    opening = f"Tried on past periods that it had not seen, a single forecast was off by {error} on average."
    return [" ".join([opening, *past.sentences])]


def _why(model: Forecaster, position: int, future: TableLike) -> list[str]:
    now, following = model.series_.times([position], np.arange(2))
    name = tuple(model.series_.labels.iloc[position]) or None
    return model.why(following, now, series=name, future=future).sentences


def _drivers(model: Forecaster, position: int, future: TableLike) -> list[str]:
    """Of one series: why its next period differs from its last, and the effect of each driver."""
    columns = model.series_.columns
    said = [" ".join(_why(model, position, future)[:3])]
    effects = model.effects_.iloc[position * len(columns.drivers) :] if columns.drivers else pd.DataFrame()
    for name, (value, error) in zip(columns.drivers, effects.to_numpy().tolist(), strict=False):
        margin = float(critical_value(LEVEL, np.inf)) * error
        effect = Estimate(abs(value), abs(value) - margin, abs(value) + margin)
        cause = f"The event “{name}”" if name in columns.events else f"Each unit more of {name}"
        chance = ", which could be chance" * effect.may_be_zero
        verb = "raises" if value >= 0 else "lowers"
        said.append(f"{cause} {verb} {model.series_.title(position)} by {effect.text(short)}{chance}.")
    return said


def _cautions(model: Forecaster, past: Backtest | None, horizon: int, level: float) -> list[str]:
    said, columns = [], model.series_.columns
    if past is not None:
        errors = past.overall["error"]
        if (best := errors.filter(list(_METHODS)).idxmin()) != COMBINATION:
            said.append(f"In the past, simply {_METHODS[str(best)].lower()} did better than this forecast.")
        if (coverage := past.overall["coverage"][COMBINATION]) < level - 0.1:
            said.append(
                f"Its intervals were too narrow in the past: they held only {share(coverage)} of the values."
            )
        if (tested := past.table.index.get_level_values("horizon").max()) < horizon:
            ahead = counted(tested, model.series_.calendar.period_name)
            said.append(f"The history is too short to test it further than {ahead} ahead.")
    if planned := [name for name in columns.drivers if name not in columns.events]:
        said.append(
            f"It takes the planned {joined(planned)} as certain. If the plan changes, so does the forecast."
        )
    return [*said, _CAUTION]


def _series(
    model: Forecaster, position: int, own: pd.DataFrame, level: float, future: TableLike
) -> list[Block]:
    index, horizon = model.series_, len(own)
    name, title = tuple(index.labels.iloc[position]) or None, index.title(position)
    draw = partial(model.plot, series=name, horizon=horizon, level=level, future=future)
    pictures = [
        picture(draw, f"The history and the forecast of {title}.", size=(5.4, 3.4)),
        picture(partial(draw, kind="parts"), f"The parts that add up to {title}.", size=(5.4, 3.4)),
    ]
    steps = range(min(horizon, _MOST_PERIODS))
    rows = [[index.describe(position, step + 1), *_cells(own.iloc[step])] for step in steps]
    return [
        Heading(title),
        Pictures(pictures),
        Points(_why(model, position, future)),
        Table([index.columns.time, "Forecast", f"{share(level)} interval"], rows),
    ]


def _tested(past: Backtest | None) -> list[Block]:
    if past is None:
        return []
    errors = past.overall["error"]
    rows: list[list[str | Figure]] = [
        [text, Figure(short(errors[key]))] for key, text in _METHODS.items() if key in errors
    ]
    return [
        "The forecast was made again from earlier dates, and compared with what then happened.",
        Table(["Method", "Average error"], rows, 0),
    ]
