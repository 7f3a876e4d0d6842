"""One series of a model, in parts that add up to its past values and to its forecasts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.messages import ParameterError, counted
from glassfit.models.forecast.backtest import METHODS
from glassfit.models.forecast.panel import Panel
from glassfit.models.forecast.reasons import FLOOR, LEVEL, NOISE, ONE_OFF, SEASON, TREND, ForecastReasons
from glassfit.models.forecast.series import SeriesIndex
from glassfit.results.text import number

LONGEST_HORIZON = 10_000


@dataclass(frozen=True, eq=False)
class OneSeries:
    """Periods are counted in steps from the series' last: 0 is that one, and 1 the next."""

    #: Of this series alone.
    model: _core.Forecaster
    index: SeriesIndex
    position: int
    past: Panel

    @cached_property
    def driver_names(self) -> list[str]:
        """As parts, of which none may have a driver's name."""
        own = (LEVEL, TREND, SEASON, ONE_OFF, NOISE, FLOOR)
        return [f"{name} (driver)" if name in own else name for name in self.index.columns.drivers]

    def future(self, data: TableLike, horizon: int, first_needed: int = 1) -> Panel:
        return self.index.future(data, np.array([self.position]), horizon, first_needed=first_needed)

    def parts(self, future: Panel) -> pd.DataFrame:
        cells = self.model.parts(self.past.in_core, future.in_core)
        steps = np.arange(1 - len(self.past.values), len(future.values) + 1)
        parts = pd.DataFrame(cells, steps, [LEVEL, TREND, SEASON, *self.driver_names, ONE_OFF, NOISE])
        rest = parts[NOISE]
        return parts.assign(**{NOISE: rest.where(steps <= 0, 0.0), FLOOR: rest.where(steps > 0, 0.0)})

    def steps_to(self, period: Any, name: str) -> int:
        steps = self.index.steps_to(period, self.position, name)
        if steps > LONGEST_HORIZON:
            raise ValueError(f"{name} is {steps:,} periods ahead, and the most is {LONGEST_HORIZON:,}.")
        if steps <= 0 and np.isnan(
            np.append(np.nan, self.past.values)[max(len(self.past.values) + steps, 0)]
        ):
            raise ValueError(
                f"{name} is {self.when(steps)}, for which the model holds no value of "
                f"{self.index.name(self.position)}. One from a file holds only the last period."
            )
        return steps

    def when(self, steps: int) -> str:
        return self.index.describe(self.position, steps)

    def at(self, steps: int, data: TableLike) -> tuple[pd.Series, FloatArray]:
        """The parts of one period, and its drivers."""
        future = self.future(data, max(steps, 0), steps)
        drivers = future.drivers[-1] if steps > 0 else self.past.drivers[steps - 1]
        return self.parts(future).iloc[len(self.past.values) + steps - 1], drivers

    def forecast_at(self, steps: int, drivers: FloatArray) -> pd.Series:
        future = Panel.blank(np.array([steps]), len(drivers))
        future.drivers[:] = drivers
        return self.parts(future).iloc[-1]

    def figure(self, steps: int) -> str:
        return f"the {'forecast for' if steps > 0 else 'value in'} {self.when(steps)}"

    @property
    def effects(self) -> FloatArray:
        """Drivers × (coefficient, standard error, centre)."""
        return self.model.estimates()[0, len(METHODS) :].reshape(-1, 3)

    def why(self, period: Any, against: Any, data: TableLike) -> ForecastReasons:
        after, drivers = self.at(steps := self.steps_to(period, "period"), data)
        if against is None:
            words = [
                f"at {number(new)}, against its usual {number(old)}"
                for old, new in zip(self.effects[:, 2], drivers, strict=True)
            ]
            return self._reasons(after * 0, after, (None, self.figure(steps)), words, [])
        before, earlier = self.at(other := self.steps_to(against, "against"), data)
        words = [
            f"going from {number(old)} to {number(new)}" for old, new in zip(earlier, drivers, strict=True)
        ]
        return self._reasons(before, after, (self.figure(other), self.figure(steps)), words, [])

    def revision(
        self, period: Any, previous: Self, data: TableLike, previous_data: TableLike
    ) -> ForecastReasons:
        steps, their_steps = self.steps_to(period, "period"), previous.steps_to(period, "period")
        if (n_new := their_steps - steps) < 0 or their_steps < 1:
            raise ParameterError(
                "previous",
                f"must end before {self.when(steps)} and no later than this model, but it has "
                f"{self.index.name(self.position)} up to {previous.when(0)}.",
            )
        after, drivers = self.at(steps, data)
        planned = drivers if previous_data is None else previous.at(their_steps, previous_data)[1]
        before, remarks = previous.forecast_at(their_steps, planned), ["No period has come in since."]
        # The earlier parts are stated from this model's last period and its drivers' means, so that
        # time that merely passes moves nothing from one part to another.
        moved = pd.Series(
            previous.effects[:, 0] * (self.effects[:, 2] - previous.effects[:, 2]), self.driver_names
        )
        if n_new:
            expected = previous.forecast_at(n_new, self.past.drivers[-1])
            moved[TREND] = expected[TREND] if steps > 0 else before[TREND]
            remarks = [
                f"Since then {counted(n_new, self.index.calendar.period_name)} came in. The value in "
                f"{self.when(0)} was {number(self.past.values[-1])}, where {number(expected.sum())} "
                "was expected."
            ]
        moved[LEVEL] = -moved.sum()
        before = before - moved.reindex(before.index, fill_value=0.0)
        words = [
            "whose effect was estimated anew"
            if old == new
            else f"revised from {number(old)} to {number(new)}"
            for old, new in zip(planned, drivers, strict=True)
        ]
        names = f"the forecast made after {previous.when(0)}", self.figure(steps)
        return self._reasons(before, after, names, words, remarks)

    def _reasons(
        self, before: pd.Series, after: pd.Series, names: Any, words: list[str], remarks: list[str]
    ) -> ForecastReasons:
        table = pd.DataFrame({"before": before, "after": after, "contribution": after - before})
        is_idle = table.index.isin([ONE_OFF, NOISE, FLOOR]) & (table == 0).all(axis=1)
        columns = self.index.columns
        phrases = {
            part: f"The event {name}" if name in columns.events else f"The driver {name}, {said},"
            for part, name, said in zip(self.driver_names, columns.drivers, words, strict=True)
        }
        return ForecastReasons(table[~is_idle], self.index.title(self.position), names, phrases, remarks)
