"""Which runs to make."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.planning.basis import Basis, on_their_scales, read_formula
from glassfit.analysis.planning.constraints import read_constraints
from glassfit.analysis.planning.factors import as_frame, as_table, read_factors
from glassfit.analysis.planning.plan import Plan
from glassfit.analysis.planning.region import Region
from glassfit.analysis.planning.strata import BLOCK, MOST_STRATA, WHOLE_PLOT, Strata, even_sizes, labelled
from glassfit.arrays import TableLike
from glassfit.base.estimator import JOBS, SEED, as_seed
from glassfit.data.formula import Formula
from glassfit.messages import ParameterError, counted, joined, setting, suggestion
from glassfit.rules import NONE, SEVERAL, one_of, real, whole

MOST_RUNS = 100_000
VARIANCE_RATIO = real(1e-6, 1e4)
_COUNT = whole(1, MOST_STRATA)


class TooFewRuns(ParameterError):
    """More runs would do."""


def plan_runs(
    factors: Mapping[str, Any],
    formula: str = ".",
    runs: int | None = None,
    criterion: str = "D",
    existing: TableLike = None,
    allowed: Any = None,
    whole_plots: Any = None,
    *,
    blocks: Any = None,
    variance_ratio: float = 1.0,
    effort: float = 1.0,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Plan:
    """The runs that estimate a formula's terms best: a D-optimal or I-optimal design of experiments.

    Parameters
    ----------
    factors : dict by name
        A range as a tuple, ``(800, 1200)``, or a list of labels or of the only numbers that can be set.
    formula : str, default "."
        The model that will be fitted, such as ``"speed * plate + I(speed^2)"``. By default, main effects.
    runs : int, optional
        How many to make, besides any `existing`. By default, four more than the fewest that would do.
    criterion : {"D", "I"}, default "D"
        D makes the coefficients precise, for testing effects. I makes predictions precise over the region.
    existing : table, optional
        Runs already made, with a column for each factor.
    allowed : str, function, table or list, optional
        A condition such as ``"speed < 1000 or plate == 'A'"``; a function that gives True or False for
        each row of a table; a table of the allowed combinations of some factors; or a list of conditions.
    whole_plots : dict, name or list of names, optional
        The hard-to-change factors of a split-plot design, with the number of times that they are set, as
        in ``{"oven": 6}``. Without a number, a whole plot has about four runs.
    blocks : int or list of int, optional
        The number of blocks, such as days or batches, or the runs in each.
    variance_ratio : float, default 1
        The variance between whole plots, over that between the runs of one.
    effort : float, default 1
        Multiplies the length of the search.
    random_state : int, numpy generator or None, default 0
        Of the search and the order of the runs.
    n_jobs : int, optional

    Returns
    -------
    Plan
    """
    (NONE | whole(1, MOST_RUNS)).check("runs", runs)
    real(0, 1e4, ends="(]").check("effort", effort)
    options = (criterion, existing, allowed, whole_plots)
    planner = Planner(
        factors,
        formula,
        *options,
        blocks=blocks,
        variance_ratio=variance_ratio,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return planner.plan(runs or sum(planner.block_sizes) or planner.fewest_runs + 4, effort)


class Planner:
    """The checked arguments of `plan_runs`, for any number of runs."""

    def __init__(
        self,
        factors: Mapping[str, Any],
        formula: str,
        criterion: str = "D",
        existing: TableLike = None,
        allowed: Any = None,
        whole_plots: Any = None,
        *,
        blocks: Any = None,
        variance_ratio: float = 1.0,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        one_of("D", "I").check("criterion", criterion)
        VARIANCE_RATIO.check("variance_ratio", variance_ratio)
        SEED.check("random_state", random_state)
        JOBS.check("n_jobs", n_jobs)
        (NONE | _COUNT | SEVERAL).check("blocks", blocks)
        self.formula, self.criterion, self.variance_ratio = formula, criterion, variance_ratio
        self.seed, self.n_jobs, self.factors = as_seed(random_state), n_jobs, read_factors(factors)
        self.block_sizes: list[int] = list(blocks) if SEVERAL.allows(blocks) else []
        for size in self.block_sizes:
            whole(1, MOST_RUNS).check("blocks", size)
        self.n_blocks = len(self.block_sizes) or (blocks or 0)
        self.hard, self.n_plots = _read_whole_plots(whole_plots, list(self.factors))
        for name, is_used in ((BLOCK, self.n_blocks), (WHOLE_PLOT, self.hard)):
            if is_used and name in self.factors:
                raise ParameterError(
                    "factors", f"has {name!r}, which the plan needs for a column. Rename it."
                )
        self.made = self._read_existing(existing)
        fixed = self._fixed_part(formula)
        self.factors, self.basis = on_their_scales(self.factors, fixed), Basis(fixed, self.factors)
        self.region = Region.of(self.factors, read_constraints(allowed, self.factors), self.basis)
        self.moments, self.known = self.region.moments(self.basis), self.basis.matrix(self.made)
        values, vectors = np.linalg.eigh(self.moments)
        root = (vectors * np.sqrt(values * (values > 1e-14 * values[-1]))).T
        reason = "in the allowed runs. Drop it from the formula, or allow more."
        self.basis.refuse_aliased(np.vstack([root, self.known]), reason)

    @property
    def fewest_runs(self) -> int:
        made = (
            np.hstack([self.known, Strata.of(self.made, self.factors, 1).blocks]) if len(self.made) else None
        )
        n_blocks = max(
            self.n_blocks + self.made.get(BLOCK, pd.Series()).nunique() * (self.n_blocks > 0) - 1, 0
        )
        return max(
            self.basis.n_columns + n_blocks - (0 if made is None else int(np.linalg.matrix_rank(made))), 1
        )

    def plan(self, n_runs: int, effort: float = 1.0) -> Plan:
        if n_runs < self.fewest_runs:
            further = f" and {counted(self.n_blocks, 'block')}" if self.n_blocks > 1 else ""
            raise TooFewRuns(
                "runs",
                f"is {n_runs}, but the formula has {counted(self.basis.n_columns, 'term')} to estimate"
                f"{', with its intercept' * self.basis.has_intercept}{further}. That needs at least "
                f"{counted(self.fewest_runs, 'more run' if len(self.made) else 'run')}, or fewer terms.",
            )
        layout, sizes = self._layout(n_runs)
        every = pd.concat([self.made[layout.columns], layout]) if len(self.made) else layout
        strata, size = Strata.of(every, self.factors, self.variance_ratio), self.basis.n_columns
        made, base = np.split(
            strata.beside(np.vstack([self.known, np.ones((n_runs, size))])), [len(self.made)]
        )
        moments = np.pad(self.moments, (0, base.shape[1] - size)) if self.criterion == "I" else None
        matrices = (np.ascontiguousarray(base), made.T @ made + strata.precision(size), moments)
        runs = self.region.search(
            self.basis, matrices, sizes, hard=self.hard, effort=effort, seed=self.seed, n_jobs=self.n_jobs
        )
        if not self.region.allows(runs).all():
            # A function depends on a factor that probing did not find.
            wider = [replace(each, names=tuple(self.factors)) for each in self.region.constraints]
            self.region = Region.of(self.factors, wider, self.basis)
            self.moments = self.region.moments(self.basis)
            return self.plan(n_runs, effort)
        table = self._shuffled(pd.concat([layout, runs], axis=1), sizes)
        all_runs = (
            pd.concat([self.made, table], ignore_index=True)[table.columns] if len(self.made) else table
        )
        return Plan(
            table, all_runs.copy(), self.formula, self.criterion, self.variance_ratio, self.basis, self.region
        )

    def _fixed_part(self, formula: str) -> Formula:
        """The formula of the fit may be given whole, with its blocks and whole plots."""
        parsed = read_formula(
            formula, list(self.factors), [BLOCK] * bool(self.n_blocks) + [WHOLE_PLOT] * bool(self.hard)
        )
        for bar in parsed.bars:
            if bar.effects.terms or set(bar.group) & set(self.factors):
                bar.node.refuse(
                    f"cannot be planned for. Use {setting('blocks')} or {setting('whole_plots')}."
                )
        terms = [
            term for term in parsed.terms if all(set(each.columns) <= set(self.factors) for each in term)
        ]
        for term in (term for term in parsed.terms if term not in terms):
            if [each.name for each in term] != [BLOCK] or not terms:
                term[0].node.refuse(
                    f"can have only {BLOCK} and (1 | {WHOLE_PLOT}) beside the factors' terms."
                )
        return replace(parsed, terms=tuple(terms))

    def _read_existing(self, existing: TableLike) -> pd.DataFrame:
        existing = existing.all_runs if isinstance(existing, Plan) else existing
        if existing is None or not len(existing):
            return pd.DataFrame(
                {name: factor.column(factor.values[:0]) for name, factor in self.factors.items()}
            )
        given = as_frame(existing)
        made, given = as_table(self.factors.values(), given, "existing"), given.reset_index(drop=True)
        if BLOCK not in self.factors and (self.n_blocks or BLOCK in given):
            made[BLOCK], self.n_blocks = given.get(BLOCK, "B1"), self.n_blocks or 1
        if self.hard:
            settings = made.groupby(self.hard, sort=False).ngroup()
            made[WHOLE_PLOT] = given.get(WHOLE_PLOT, "P" + (settings + 1).astype(str))
        elif WHOLE_PLOT in given and WHOLE_PLOT not in self.factors:
            raise ParameterError(
                "existing", f"has whole plots. Name their factors in {setting('whole_plots')}."
            )
        return made

    def _layout(self, n_runs: int) -> tuple[pd.DataFrame, list[int]]:
        """Each run's block and whole plot, and the sizes of the smaller of the two."""
        if self.block_sizes and sum(self.block_sizes) != n_runs:
            raise ParameterError("blocks", f"adds up to {sum(self.block_sizes)} runs, and not to {n_runs}.")
        if n_runs < (n_parts := max(self.n_blocks, self.n_plots or 1)):
            raise TooFewRuns("runs", f"is {n_runs}, which is too few for {n_parts} blocks or whole plots.")
        sizes = self.block_sizes or even_sizes(n_runs, self.n_blocks or 1)
        layout = pd.DataFrame(index=range(n_runs))
        if self.n_blocks:
            layout[BLOCK] = labelled("B", sizes, set(self.made.get(BLOCK, ())))
        if self.hard:
            counts = even_sizes(self._count_plots(n_runs), len(sizes))
            if min(counts) < 1 or any(count > size for count, size in zip(counts, sizes, strict=True)):
                raise ParameterError("whole_plots", "cannot be shared evenly among these blocks.")
            sizes = [each for pair in zip(sizes, counts, strict=True) for each in even_sizes(*pair)]
            layout[WHOLE_PLOT] = labelled("P", sizes, set(self.made.get(WHOLE_PLOT, ())))
        return layout, sizes

    def _count_plots(self, n_runs: int) -> int:
        n_terms = self.basis.has_intercept + sum(
            len(term.positions) for term in self.basis.terms if set(term.names) <= set(self.hard)
        )
        fewest = n_terms + max(self.n_blocks - 1, 0) - self.made.get(WHOLE_PLOT, pd.Series()).nunique()
        if self.n_plots and self.n_plots < fewest:
            raise ParameterError(
                "whole_plots",
                f"is {self.n_plots}, but the terms of {joined(self.hard)} alone need at least {fewest}.",
            )
        return self.n_plots or min(max(fewest + 2, n_runs // 4, self.n_blocks, 2), n_runs, MOST_STRATA)

    def _shuffled(self, table: pd.DataFrame, sizes: list[int]) -> pd.DataFrame:
        """Blocks stay in order, and the runs of a whole plot stay together."""
        random, labels = np.random.default_rng(self.seed), [WHOLE_PLOT] if self.hard else []
        blocks = pd.factorize(table[BLOCK])[0] if self.n_blocks else np.zeros(len(table))
        order = np.lexsort([random.random(len(table)), np.repeat(random.random(len(sizes)), sizes), blocks])
        shuffled = table.iloc[order].reset_index(drop=True)
        return shuffled.assign(**{n: table[n].unique()[pd.factorize(shuffled[n])[0]] for n in labels})


def _read_whole_plots(whole_plots: Any, names: list[str]) -> tuple[list[str], int | None]:
    """The hard-to-change factors, and any number of whole plots."""
    given = [] if whole_plots is None else [whole_plots] if isinstance(whole_plots, str) else whole_plots
    counts = set(given.values()) if isinstance(given, Mapping) else set()
    if not SEVERAL.allows(given) or len(counts) > 1:
        example = f"{{{names[0]!r}: 6}}" if names else "a dict"
        raise ParameterError(
            "whole_plots", f"must name the hard-to-change factors, with one number of whole plots: {example}."
        )
    for name in (hard := list(given)):
        if name not in names:
            raise ParameterError(
                "whole_plots", f"names {name!r}, which is not a factor.{suggestion(name, names)}"
            )
    (NONE | _COUNT).check("whole_plots", count := next(iter(counts), None))
    return hard, count
