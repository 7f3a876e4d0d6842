"""The chance that some runs detect an effect of each term."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.analysis.planning.basis import Basis, labelled_columns, read_formula
from glassfit.analysis.planning.factors import Factor, as_frame, as_table
from glassfit.analysis.planning.plan import Plan
from glassfit.analysis.planning.planner import VARIANCE_RATIO, TooFewRuns
from glassfit.analysis.planning.strata import BLOCK, WHOLE_PLOT, Strata
from glassfit.arrays import Axes, FloatArray, TableLike
from glassfit.base.covariance import LEVEL
from glassfit.base.estimator import JOBS, SEED, as_seed
from glassfit.base.families import Family
from glassfit.deferred import special
from glassfit.messages import ParameterError, counted, quoted, suggestion
from glassfit.progress import progress
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import NONE, SEVERAL, real, whole

#: Of the settings among which a term's least favourable pair is sought.
_MOST_SETTINGS = 1_500
_MOST_MEAN = 1e12


@dataclass(frozen=True, eq=False)
class PlannedTest:
    """The checked arguments of `power` that are not about the runs."""

    effect: Any
    alpha: float
    family: Family
    dispersion: float
    trials: int
    n_simulations: int
    seed: int
    n_jobs: int | None

    @classmethod
    def read(
        cls,
        effect: Any,
        alpha: float,
        family: str,
        *,
        link: str | None = None,
        trials: int = 1,
        dispersion: float | None = None,
        theta: float | None = None,
        n_simulations: int = 4_000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Self:
        LEVEL.check("alpha", alpha)
        whole(1, 10**9).check("trials", trials)
        (NONE | real(1e-6, 100)).check("dispersion", dispersion)
        whole(100, 10**7).check("n_simulations", n_simulations)
        SEED.check("random_state", random_state)
        JOBS.check("n_jobs", n_jobs)
        chosen = Family.of(family, link, theta=theta)
        chosen.check_roles(trials=None if trials == 1 else trials)
        if chosen.needs_shape:
            raise ParameterError(str(chosen.shape_name), f"is needed to simulate the {family} family.")
        is_exact = chosen.variance_power == 0
        if is_exact and not chosen.has_default_link:
            raise ParameterError("link", f"must be the identity for the power of the {family} family.")
        if (chosen.dispersion == "estimated" and not is_exact) == (dispersion is None):
            problem = "is needed for" if dispersion is None else "is not for"
            raise ParameterError("dispersion", f"{problem} the {family} family.")
        return cls(
            effect, alpha, chosen, dispersion or 1.0, trials, n_simulations, as_seed(random_state), n_jobs
        )

    @property
    def is_exact(self) -> bool:
        return self.family.variance_power == 0

    def table(self, basis: Basis, runs: pd.DataFrame, strata: Strata) -> pd.DataFrame:
        matrix, effects = basis.matrix(runs), self._effects(basis)
        if len(runs) < (
            fewest := basis.n_columns + strata.blocks.shape[1] + (self.family.dispersion == "estimated")
        ):
            raise TooFewRuns(
                "runs",
                f"has {counted(len(runs), 'row')}, but to test the {counted(basis.n_columns, 'term')} of the "
                f"formula needs at least {fewest} runs.",
            )
        basis.refuse_aliased(np.hstack([strata.blocks, matrix]), "in these runs. Drop it, or add runs.")
        if not self.is_exact and (strata.plots.size or not basis.has_intercept):
            raise ValueError(
                f"Power in the {self.family.name} family needs an intercept, and no whole plots."
            )
        covariance, rows = strata.covariance(matrix), {}
        is_between, between, within = strata.degrees_of_freedom(matrix)
        for term in (term for term in basis.terms if term.name in effects):
            values, df = basis.values_of(term, _MOST_SETTINGS), len(term.positions)
            shape, variance = _least_favourable(values, covariance[np.ix_(term.positions, term.positions)])
            df_residual = max(between if is_between[term.positions].all() else within, 0)
            if self.is_exact:
                noncentrality = effects[term.name] ** 2 / variance
                rows[term.name] = {"power": self._exact(df, df_residual, noncentrality)}
            else:
                # The effect's share at each run: 0 where the term is least, and 1 where it is greatest.
                shares = matrix[:, term.positions] @ shape - (values @ shape).min()
                fixed = np.hstack(
                    [np.delete(matrix, term.positions, 1), strata.blocks, matrix[:, term.positions]]
                )
                found = self._simulated(fixed, df, df_residual, shares, effects[term.name])
                rows[term.name] = {
                    "power": found,
                    "std_error": np.sqrt(found * (1 - found) / self.n_simulations),
                }
            rows[term.name] |= {"df": df, "df_residual": df_residual}
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"))

    def _exact(self, df: int, df_residual: int, noncentrality: float) -> float:
        if not df_residual:
            return 0.0
        critical = float(special.fdtri(df, df_residual, 1 - self.alpha))
        # Far out in its tail the distribution function is NaN.
        return float(1 - np.nan_to_num(special.ncfdtr(df, df_residual, min(noncentrality, 1e9), critical)))

    def _simulated(
        self, matrix: FloatArray, df: int, df_residual: int, shares: FloatArray, pair: Any
    ) -> float:
        """The tested columns are the last `df`."""
        low, high = self.family.score(pair)
        distinct, first, copies = np.unique(matrix.round(10), axis=0, return_index=True, return_counts=True)
        means = np.clip(self.family.mean(low + (high - low) * shares[first].round(9)), *self.family.bounds)
        runs = (np.ascontiguousarray(distinct), copies.tolist(), means)
        with progress("Simulating") as report:
            distribution, runner = (
                (self.family.spec, self.dispersion, self.trials),
                _core.Runner(self.n_jobs, report),
            )
            drops = _core.simulate_tests(distribution, runs, df, self.n_simulations, self.seed, runner)
        if self.family.dispersion == "estimated":
            return float(np.mean(drops > df * special.fdtri(df, df_residual, 1 - self.alpha)))
        return float(np.mean(drops > special.chdtri(df, self.alpha)))

    def _effects(self, basis: Basis) -> dict[str, Any]:
        names = [term.name for term in basis.terms]
        given = self.effect if isinstance(self.effect, Mapping) else dict.fromkeys(names, self.effect)
        for name in (name for name in given or [None] if name not in names):
            hint = suggestion(name, names) or f" The terms are {quoted(names)}."
            raise ParameterError("effect", f"names {name!r}, which is not a term.{hint}")
        low, high = self.family.bounds
        mean = real(low, min(high, _MOST_MEAN), ends="()")
        for effect in given.values():
            if self.is_exact:
                real(-_MOST_MEAN, _MOST_MEAN).check("effect", effect)
            elif not (SEVERAL.allows(effect) and len(effect) == 2 and all(map(mean.allows, effect))):
                pair = (
                    "probabilities, such as (0.5, 0.8)"
                    if self.family.takes_trials
                    else "means, such as (2, 3)"
                )
                raise ParameterError(
                    "effect", f"must be a pair of {pair}, each {mean.description}, but it is {effect!r}."
                )
        return dict(given)

    def notes(self, table: pd.DataFrame) -> list[str]:
        if isinstance(self.effect, Mapping):
            size = "by its own effect"
        elif self.is_exact:
            size = f"by {counted(abs(self.effect), 'standard deviation')} of the noise"
        else:
            size = "from {} to {}".format(*map(number, self.effect))
        notes = [
            f"Power is the chance of p < {self.alpha:g} if the term moves the mean {size} over its range."
        ]
        if (table["df"] > 1).any():
            notes.append(
                "A term with several degrees of freedom is given the shape that is hardest to detect."
            )
        if not self.is_exact:
            notes.append(
                f"It is from {self.n_simulations:,} simulated likelihood-ratio tests ({self.family.title}), "
                "in which the other terms have no effect."
            )
        if self.is_exact and len(untested := table.index[table["df_residual"] == 0]):
            notes.append(f"No degrees of freedom are left to test {quoted(untested)}.")
        return notes


def _least_favourable(values: FloatArray, covariance: FloatArray) -> tuple[FloatArray, float]:
    """Of all coefficients that give a term the range 1, the hardest to detect, and 1 / their noncentrality.

    They part the two settings whose difference has the greatest variance.
    """
    products = values @ covariance @ values.T
    variances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    low, high = np.unravel_index(np.argmax(variances >= variances.max() * (1 - 1e-9)), variances.shape)
    return covariance @ (values[high] - values[low]) / variances[low, high], float(variances[low, high])


@dataclass(frozen=True, eq=False, repr=False)
class Power(PrintsAsSummary):
    """What `power` gives.

    Attributes
    ----------
    table : DataFrame
        By term: `power`, its `std_error` if it was simulated, and the test's `df` and `df_residual`.
    n_runs : int
    """

    _test: PlannedTest
    _basis: Basis
    _runs: pd.DataFrame
    _variance_ratio: float

    @cached_property
    def table(self) -> pd.DataFrame:
        strata = Strata.of(self._runs, self._basis.factors, self._variance_ratio)
        return self._test.table(self._basis, self._runs, strata)

    def _computed(self) -> Self:
        """Raises now what `table` would."""
        _ = self.table
        return self

    @classmethod
    def of(
        cls, runs: Any, formula: str | None, test: PlannedTest, variance_ratio: float | None = None
    ) -> Self:
        (NONE | VARIANCE_RATIO).check("variance_ratio", variance_ratio)
        factors: Mapping[str, Factor] = {}
        if isinstance(runs, Plan):
            variance_ratio = variance_ratio or runs.variance_ratio
            if formula in (None, runs.formula):
                return cls(test, runs._basis, runs.all_runs, variance_ratio)
            runs, factors = runs.all_runs, runs._region.factors
        elif isinstance(runs, int | np.integer):
            raise ParameterError(
                "runs", "must be a plan or a table of runs. gf.plan_runs makes one of any size."
            )
        table = as_frame(runs)
        strata = [name for name in (BLOCK, WHOLE_PLOT) if name in table and name not in factors]
        parsed = read_formula(formula or ".", [name for name in table.columns if name not in strata], strata)
        for k, bar in enumerate(parsed.bars):
            if bar.effects.terms or k:
                bar.node.refuse(
                    "cannot be allowed for in power, which takes one term such as (1 | oven_load)."
                )
            table = table.assign(**{WHOLE_PLOT: table.groupby(list(bar.group)).ngroup()})
            table = table.drop(columns=BLOCK) if bar.group == (BLOCK,) else table
        labels = labelled_columns(parsed) | set(strata)
        factors = {
            name: factors[name]
            if name in factors and name not in labels
            else Factor.of_column(name, table[name], has_labels=name in labels)
            for name in replace(parsed, bars=(), offsets=()).columns
        }
        kept = table[[name for name in (BLOCK, WHOLE_PLOT) if name in table and name not in factors]]
        table = pd.concat([kept.reset_index(drop=True), as_table(factors.values(), table, "runs")], axis=1)
        return cls(test, Basis(parsed, factors, table), table, variance_ratio or 1.0)

    @property
    def n_runs(self) -> int:
        return len(self._runs)

    def summary(self) -> Summary:
        """The power of each term, with notes on what it means."""
        stats = {"runs": self.n_runs, "alpha": self._test.alpha}
        return Summary(
            f"Power of {counted(self.n_runs, 'run')}", self.table, stats, self._test.notes(self.table)
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each term's power against the number of runs, if these runs are repeated."""
        from glassfit.analysis.planning.plots import power_curves

        found = [self]
        for copies in (2, 3, 4, 6, 8):
            if copies < 4 or found[-1].table["power"].min() < 0.95:
                found.append(self.repeated(copies))
        return power_curves(found, self.n_runs, None, ax)

    def repeated(self, copies: int) -> "Power":
        """The power if all the runs are made so many times, in further blocks and whole plots."""
        whole(1).check("copies", copies)
        runs = self._runs.iloc[np.tile(np.arange(self.n_runs), copies)].reset_index(drop=True)
        for name in {BLOCK, WHOLE_PLOT} & set(runs) - set(self._basis.factors):
            runs[name] = pd.factorize(runs[name])[0] * copies + runs.index // self.n_runs
        return Power(self._test, self._basis, runs, self._variance_ratio)._computed()


def power(
    runs: Plan | TableLike,
    formula: str | None = None,
    effect: Any = 1.0,
    alpha: float = 0.05,
    family: str = "gaussian",
    *,
    link: str | None = None,
    trials: int = 1,
    dispersion: float | None = None,
    theta: float | None = None,
    variance_ratio: float | None = None,
    n_simulations: int = 4_000,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Power:
    """For each term, the chance that these runs find its effect significant.

    It is exact for least squares, and simulated for any other family.

    Parameters
    ----------
    runs : Plan or table
        The columns ``block`` and ``whole_plot`` of a table count as they do in a plan.
    formula : str, optional
        By default that of the plan, or the main effects of the table's columns.
    effect : float, pair or dict by term, default 1
        The change in the mean over a term's range, in standard deviations of the noise. For any other
        family than the Gaussian, the means at the two ends of that range, such as ``(0.5, 0.8)``.
    alpha : float, default 0.05
        The significance level of a two-sided test.
    family : str, default "gaussian"
        As in `GeneralizedLinearRegression`.
    link : str, optional
    trials : int, default 1
        In each run, for the binomial family.
    dispersion : float, optional
        Needed for the gamma family, where it is the squared coefficient of variation, and for the Tweedie.
    theta : float, optional
        Needed for the negative binomial family.
    variance_ratio : float, optional
        The variance between whole plots, over that of the noise: by default the plan's, or 1.
    n_simulations : int, default 4,000
    random_state : int, numpy generator or None, default 0
    n_jobs : int, optional

    Returns
    -------
    Power
    """
    test = PlannedTest.read(
        effect,
        alpha,
        family,
        link=link,
        trials=trials,
        dispersion=dispersion,
        theta=theta,
        n_simulations=n_simulations,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return Power.of(runs, formula, test, variance_ratio)._computed()
