"""A formula's model matrix in coded units, as a product of functions of a few factors each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np
import pandas as pd

from glassfit.analysis.planning.factors import Factor, Grid, connected
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.formula import Formula, parse
from glassfit.data.formula.derivation import Derivation, LabelFactor
from glassfit.data.formula.expressions import Column
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.model_matrix import ModelMatrix
from glassfit.messages import ParameterError
from glassfit.rules import Rule

MOST_TERMS = 500
_MOST_POINTS = 10_000
_FORMULA = Rule("text such as 'speed * plate'", lambda value: isinstance(value, str))

#: A product of parts of the formula's factors: each one's position, with that of a label or a function.
Function: TypeAlias = tuple[tuple[int, int], ...]


class Term(NamedTuple):
    name: str
    #: The factors that it is computed from.
    names: tuple[str, ...]
    positions: IntArray


def read_formula(formula: str, names: Sequence[str], reserved: Sequence[str] = ()) -> Formula:
    """A dot stands for the `names`. The formula may also name the `reserved`."""
    _FORMULA.check("formula", formula)
    others = [name for name in reserved if name not in names]
    parsed = parse(formula, [*names, *others], others)
    if not parsed.terms:
        raise ParameterError("formula", f"{formula!r} has no term to plan for.")
    return parsed


def labelled_columns(formula: Formula) -> set[str]:
    return {factor.columns[0] for factor in formula.factors if factor.function == "C"}


def on_their_scales(factors: Mapping[str, Factor], formula: Formula) -> dict[str, Factor]:
    """A range that is read only through a logarithm has its steps, and its middle, on that scale."""
    uses = {
        (step.name, str(after).startswith("log"))
        for factor in formula.factors
        for step, after in pairwise([*factor.expression.steps, ""])
        if isinstance(step, Column)
    }
    logged = {name for name, _ in uses if (name, False) not in uses}
    return {
        name: replace(factor, is_geometric=factor.is_range and name in logged and factor.values[0] > 0)
        for name, factor in factors.items()
    }


@dataclass(frozen=True, eq=False)
class _Component:
    """Factors that no expression joins to any other."""

    names: tuple[str, ...]
    grid: Grid
    functions: list[Function]
    #: Turns the functions' values into the coded ones.
    coding: FloatArray
    #: For each column of the model matrix, the position of its function.
    columns: IntArray


class Basis:
    """Spans what the formula spans in the user's units, so that plans suit the fit which follows.

    Wherever the formula has the lower terms, a function is made orthogonal to them over the region. So
    numbers run from −1 to 1, labels have orthonormal contrasts, and a main effect is an average one.
    """

    def __init__(self, formula: Formula, factors: Mapping[str, Factor], runs: pd.DataFrame | None = None):
        """Splines take their knots from `runs`, or else evenly."""
        formula = replace(formula, bars=(), offsets=())
        self.factors = {n: f for n, f in on_their_scales(factors, formula).items() if n in formula.columns}
        for name, factor in self.factors.items():
            if len(factor.values) < 2:
                raise ValueError(f"The factor {name!r} is always {factor}, so it has no effect to estimate.")
            if factor.is_range and name in labelled_columns(formula):
                raise ValueError(f"C({name}) needs a list of values for {name!r}, and not a range.")
        schema = ModelMatrix.learn(formula, _sample(self.factors.values(), runs)).schema
        assert isinstance(schema, DerivedSchema)
        self._derivation: Derivation = schema.derivation
        self.has_intercept = formula.has_intercept
        self.n_columns = self._derivation.n_coefficients + self.has_intercept
        if self.n_columns > MOST_TERMS:
            raise ParameterError("formula", f"has {self.n_columns:,} terms; a plan's limit is {MOST_TERMS}.")
        self.terms, columns = self._columns()
        self.links = connected(self.factors, (each.columns for each in self._derivation.factors))
        owners = {name: k for k, names in enumerate(self.links) for name in names}
        owner = [owners[each.columns[0]] for each in self._derivation.factors]
        parted = [
            tuple(tuple(part for part in column if owner[part[0]] == k) for k in range(len(self.links)))
            for column in columns
        ]
        self._components = [self._component(k, parted) for k in range(len(self.links))]

    def matrix(self, runs: pd.DataFrame) -> FloatArray:
        """Rows × columns. Factors that `runs` lacks are left out of the products."""
        matrix = np.ones((len(runs), self.n_columns))
        for component in self._within(runs.columns):
            matrix *= self._coded(component, runs)
        return matrix

    def depends_on(self, names: Iterable[str]) -> AnyArray:
        """For each column."""
        return sum((each.columns for each in self._within(names)), np.zeros(self.n_columns)) > 0

    def values_of(self, term: Term, most: int) -> FloatArray:
        """Distinct rows of a term's columns over the region, with its extremes."""
        components = [each for each in self._components if each.columns[term.positions].any()]
        values = np.ones((1, len(term.positions)))
        for component in components:
            own = self._coded(component, component.grid.table)[:, term.positions]
            if len(own) > most or (len(components) > 1 and self.factors[component.names[0]].is_range):
                own = own[extreme_rows(own)]
            values = np.unique((values[:, None] * own).reshape(-1, own.shape[1]).round(12), axis=0)
            values = values[np.random.default_rng(0).permutation(len(values))[:most]]
        return values

    def refuse_aliased(self, matrix: FloatArray, reason: str) -> None:
        """Names the first term that the columns before it explain. Any further columns come first."""
        lengths = np.linalg.norm(matrix, axis=0)
        kept = np.abs(np.diagonal(np.linalg.qr(matrix, mode="r")))
        is_aliased = np.append(kept, np.zeros(len(lengths) - len(kept))) <= 1e-7 * lengths
        for position in np.flatnonzero(is_aliased[-self.n_columns :])[:1]:
            self._refuse(position, reason)

    def _refuse(self, position: int, reason: str) -> NoReturn:
        name = next((term.name for term in self.terms if position in term.positions), "intercept")
        raise ValueError(f"The term {name!r} cannot be told apart from the others {reason}")

    def _within(self, names: Iterable[str]) -> list[_Component]:
        given = set(names)
        return [component for component in self._components if given.issuperset(component.names)]

    def _columns(self) -> tuple[list[Term], list[Function]]:
        derivation, terms = self._derivation, []
        columns: list[Function] = [()] * self.has_intercept
        for term in derivation.terms:
            choices = [
                derivation.codes(each, is_contrast).tolist()
                if isinstance(each, LabelFactor)
                else range(len(each.means))
                for each, is_contrast in zip(derivation.factors_of(term), term.are_contrasts, strict=True)
            ]
            own = [tuple(sorted(zip(term.factors, each, strict=True))) for each in product(*choices)]
            positions = len(columns) + np.arange(len(own))
            terms.append(Term(derivation.name(term), derivation.columns_of(term), positions))
            columns += own
        return terms, columns

    def _component(self, k: int, columns: list[tuple[Function, ...]]) -> _Component:
        """Each of `columns` has a function for each component."""
        partners: dict[Function, set[tuple[Function, ...]]] = {(): set()}
        for column in columns:
            partners.setdefault(column[k], set()).add((*column[:k], *column[k + 1 :]))
        functions = sorted(partners, key=lambda function: (len(function), not self._is_plain(function)))
        positions = np.array([functions.index(column[k]) for column in columns])
        grid = Grid.of([self.factors[name] for name in self.links[k]], _MOST_POINTS)
        values, weights = self._raw(functions, grid.table), grid.weights / grid.weights.sum()
        coding = np.eye(len(functions))
        for j, function in list(enumerate(functions))[1:]:
            lower = [i for i in range(j) if partners[function] <= partners[functions[i]]]
            size, others = np.abs(values[:, j]).max(), values[:, lower]
            for _ in range(2):
                slopes = (weights * values[:, j]) @ others / (weights @ others**2)
                values[:, j] -= others @ slopes
                coding[:, j] -= coding[:, lower] @ slopes
            if (spread := np.abs(values[:, j]).max()) <= 1e-13 * size:
                self._refuse(int(np.argmax(positions == j)), "at so few values of its factors. Give it more.")
            if any(isinstance(self._derivation.factors[factor], LabelFactor) for factor, _ in function):
                spread = np.sqrt(weights @ values[:, j] ** 2)
            elif 0 in lower:
                # The square of a coded number has half its range.
                n_lower = sum(self._reads(functions[i]) == self._reads(function) for i in lower)
                spread = np.ptp(values[:, j]) / (1 if n_lower else 2)
            values[:, j] /= spread
            coding[:, j] /= spread
        return _Component(self.links[k], grid, functions, coding, positions)

    def _is_plain(self, function: Function) -> bool:
        factors = (self._derivation.factors[k] for k, _ in function)
        return all(isinstance(each, LabelFactor) or each.expression.is_column for each in factors)

    def _reads(self, function: Function) -> set[str]:
        return {name for k, _ in function for name in self._derivation.factors[k].columns}

    def _coded(self, component: _Component, runs: pd.DataFrame) -> FloatArray:
        return (self._raw(component.functions, runs) @ component.coding)[:, component.columns]

    def _raw(self, functions: list[Function], runs: pd.DataFrame) -> FloatArray:
        derivation, parts = self._derivation, {}

        def cells(name: str) -> FloatArray:
            return derivation.source.encode_column(runs[name], derivation.positions[name]).astype(np.float64)

        for k in {k for function in functions for k, _ in function}:
            if isinstance(factor := derivation.factors[k], LabelFactor):
                parts[k] = cells(factor.name)[:, None] == np.arange(len(derivation.coding(factor).labels))
            else:
                parts[k] = factor.of(factor.expression.checked_values(cells, factor.name, None))
        values = np.ones((len(runs), len(functions)))
        for j, function in enumerate(functions):
            for k, position in function:
                values[:, j] *= parts[k][:, position]
        return values


def extreme_rows(values: FloatArray) -> IntArray:
    """Those at which some column is least or greatest."""
    return np.unique([values.argmin(axis=0), values.argmax(axis=0)])


def _sample(factors: Iterable[Factor], runs: pd.DataFrame | None) -> pd.DataFrame:
    """Has every label, and each number's settings equally often."""
    settings = {f.name: f.settings(201) if runs is None or not f.is_range else runs[f.name] for f in factors}
    size, random, columns = max(map(len, settings.values())), np.random.default_rng(0), {}
    for name, values in settings.items():
        spread = np.asarray(values)[random.permutation(size) * len(values) // size]
        columns[name] = pd.Categorical(spread, values) if spread.dtype == object else spread
    return pd.DataFrame(columns)
