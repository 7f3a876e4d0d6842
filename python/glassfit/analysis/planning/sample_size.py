"""How many runs reach a power."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.planning.plan import Plan
from glassfit.analysis.planning.planner import MOST_RUNS, Planner, TooFewRuns
from glassfit.analysis.planning.power import PlannedTest, Power
from glassfit.arrays import Axes
from glassfit.base.covariance import LEVEL
from glassfit.messages import ParameterError, counted, setting
from glassfit.results.summary import Summary, WritesExcel

_OF_THE_TEST = ("link", "trials", "dispersion", "theta", "n_simulations")
#: Of the searches that only narrow down the number of runs.
_QUICK_EFFORT = 0.02


class RunsNeeded(int, WritesExcel):
    """What `runs_needed` gives: the number of runs, as an `int` that has these attributes too.

    Attributes
    ----------
    runs : int
    table : DataFrame
        The power of each term with so many runs, as in `power`.
    plan : Plan or None
        Those runs, if factors were given.
    """

    plan: Plan | None
    _found: Power
    _target: float
    #: The power with about so many runs, or None if they are too few.
    _power_of: Callable[[int], Power | None]

    @property
    def runs(self) -> int:
        return int(self)

    @property
    def table(self) -> pd.DataFrame:
        return self._found.table

    def summary(self) -> Summary:
        """The power of each term with so many runs."""
        found = self._found.summary()
        title = f"{counted(int(self), 'run')} give each term a power of {self._target:g} or more"
        return Summary(title, found.table, found.stats, found.notes)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | ({} if self.plan is None else {"Runs": self.plan.table})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each term's power against the number of runs."""
        from glassfit.analysis.planning.plots import power_curves

        sizes = np.unique(np.linspace(0.2 * self, 1.8 * self, 13).round().clip(1, MOST_RUNS)).astype(int)
        found = [*filter(None, map(self._power_of, sizes.tolist())), self._found]
        return power_curves(found, self._found.n_runs, self._target, ax)

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def runs_needed(
    factors: Any,
    formula: str | None = None,
    effect: Any = 1.0,
    power: float = 0.8,
    alpha: float = 0.05,
    family: str = "gaussian",
    *,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> RunsNeeded:
    """The fewest runs that give every term a power: the sample size of a test.

    Parameters
    ----------
    factors : dict, Plan or table
        Factors as in `plan_runs`, for which a plan of each size is sought. Or runs, which are repeated whole.
    formula : str, optional
        By default, main effects.
    effect : float, pair or dict by term, default 1
        As in `power`. With a dict, only the terms that it names have to reach the power.
    power : float, default 0.8
    alpha : float, default 0.05
    family : str, default "gaussian"
    random_state : int, numpy generator or None, default 0
    n_jobs : int, optional
    **options
        The further arguments of `power` and, with factors, those of `plan_runs`.

    Returns
    -------
    RunsNeeded
        An `int`, with the `plan` and its `table` of powers.
    """
    LEVEL.check("power", power)
    of_test = {name: options.pop(name) for name in _OF_THE_TEST if name in options}
    test = PlannedTest.read(effect, alpha, family, random_state=random_state, n_jobs=n_jobs, **of_test)
    reaches, plan = partial(_reaches, target=power), None
    advice = f" Is {setting('effect')} meant to be so small?"
    if isinstance(factors, Mapping):
        effort = options.pop("effort", 1.0)
        planner = Planner(factors, formula or ".", random_state=test.seed, n_jobs=n_jobs, **options)
        if planner.block_sizes:
            raise ParameterError("blocks", "must be a number here, since their sizes are what is sought.")
        plan_of = cache(planner.plan)

        @cache
        def power_of(n_runs: int, effort: float = _QUICK_EFFORT) -> Power | None:
            try:
                return Power.of(plan_of(n_runs, effort), None, test)._computed()
            except TooFewRuns:
                return None

        advice = f" Give more {setting('whole_plots')}." if planner.n_plots else advice
        most = 64 * planner.n_plots if planner.n_plots else MOST_RUNS
        n_runs = _least(power_of, planner.fewest_runs, most, power, advice)
        # A full search finds other plans, and one of another size may be better balanced.
        while not reaches(power_of(n_runs, effort)):
            n_runs += 1 + n_runs // 1000
        while n_runs > 1 and reaches(power_of(n_runs - 1, effort)):
            n_runs -= 1
        found, plan = power_of(n_runs, effort), plan_of(n_runs, effort)
        at_size: Callable[[int], Power | None] = power_of
    else:
        once = Power.of(factors, formula, test, **options)
        size = once.n_runs

        @cache
        def repeated(copies: int) -> Power | None:
            try:
                return once.repeated(copies)
            except TooFewRuns:
                return None

        copies = _least(repeated, 1, max(MOST_RUNS // size, 1), power, advice)
        n_runs, found, at_size = copies * size, repeated(copies), lambda n: repeated(math.ceil(n / size))
    assert found is not None
    result = RunsNeeded(n_runs)
    vars(result).update(plan=plan, _found=found, _target=power, _power_of=at_size)
    return result


def _reaches(found: Power | None, target: float) -> bool:
    return found is not None and found.table["power"].min() >= target


def _least(power_of: Callable[[int], Power | None], low: int, most: int, target: float, advice: str) -> int:
    """By doubling, and then by halving."""
    high = low
    while not _reaches(found := power_of(high), target):
        if high >= most:
            powers = found.table["power"] if found else pd.Series({"each term": 0.0})
            raise ValueError(
                f"Even {counted(found.n_runs if found else high, 'run')} give {powers.idxmin()!r} "
                f"a power of only {powers.min():.2f}.{advice}"
            )
        low, high = high + 1, min(2 * high, most)
    return low + bisect_left(range(low, high), True, key=lambda size: _reaches(power_of(size), target))
