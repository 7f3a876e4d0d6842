"""How a formula's columns are computed from the user's, with all that was learnt in training."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.codings import Levels
from glassfit.data.containers import matrix_view
from glassfit.data.formula.bases import Basis
from glassfit.data.formula.expressions import Expression
from glassfit.data.formula.syntax import MOST_DEPTH
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.data.sizes import ensure_cells
from glassfit.data.vectors import refuse_rows
from glassfit.sections import section, stored

MOST_COEFFICIENTS = 100_000
#: A model of no columns is fitted to one of zeros, by this name.
NO_COLUMN = "(no column)"
#: From this many cells on, a product of labels and numbers is stored without its zeros.
_SPARSE_CELLS = 16

#: A column's encoded cells, by name.
Cells: TypeAlias = Callable[[str], FloatArray]


@section("formula.labels", eq=True)
class LabelFactor:
    name: str = stored("name")
    #: The code of the label that the others are compared with.
    reference: int = stored("reference")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)


@section("formula.numbers")
class NumberFactor:
    name: str = stored("name")
    expression: Expression = stored("expression", check=lambda factor: factor.columns)
    #: If there is one, the factor is its functions of the expression.
    basis: Basis | None = stored("basis")
    #: The training mean of each basis function, or of the expression.
    means: FloatArray = stored("means", shape="functions")

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns

    def of(self, values: FloatArray) -> FloatArray:
        """Rows × functions, from the expression's values."""
        return values[:, None] if self.basis is None else self.basis(values)


@section("formula.term")
class Term:
    """The products of one function or label from each factor, with the first factor's changing fastest."""

    #: Positions in `Derivation.factors`.
    factors: tuple[int, ...] = stored("factors", shape="factors")
    #: For each factor, whether it leaves out its reference label.
    are_contrasts: tuple[bool, ...] = stored("are_contrasts", shape="factors")


@section("formula.derivation")
class Derivation:
    """A term of labels alone is one column of codes. Any other has a column for each product."""

    source: Schema = stored("source", own_axes=True)
    factors: tuple[LabelFactor | NumberFactor, ...] = stored("factors")
    terms: tuple[Term, ...] = stored("terms", check=lambda own: own.is_well_formed)
    offsets: tuple[NumberFactor, ...] = stored("offsets")
    has_intercept: bool = stored("has_intercept")
    #: Whether factors use treatment contrasts. Otherwise every label and every cell has a code.
    has_contrasts: bool = stored("has_contrasts")

    @property
    def is_well_formed(self) -> bool:
        every = (*self.factors, *self.offsets)
        return (
            all(name in self.positions for factor in every for name in factor.columns)
            and all(
                isinstance(levels := self.coding(each), Levels) and 0 <= each.reference < len(levels.labels)
                for each in every
                if isinstance(each, LabelFactor)
            )
            and all(0 < len(term.factors) <= MOST_DEPTH for term in self.terms)
            and all(0 <= k < len(self.factors) for term in self.terms for k in term.factors)
            and self.n_coefficients <= MOST_COEFFICIENTS
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.source.names)}

    def coding(self, factor: LabelFactor | NumberFactor) -> Any:
        """The coding of the factor's first column."""
        return self.source.coding(self.positions[factor.columns[0]])

    def factors_of(self, term: Term) -> list[LabelFactor | NumberFactor]:
        return [self.factors[k] for k in term.factors]

    def columns_of(self, term: Term) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors_of(term) for name in factor.columns))

    def name(self, term: Term) -> str:
        return ":".join(factor.name for factor in self.factors_of(term))

    def is_of_labels(self, term: Term) -> bool:
        return all(isinstance(factor, LabelFactor) for factor in self.factors_of(term))

    def codes(self, factor: LabelFactor, is_contrast: bool) -> IntArray:
        """The codes of the labels that a term has, in order."""
        others = np.delete(np.arange(len(self.coding(factor).labels)), factor.reference)
        return others if is_contrast else np.append(factor.reference, others)

    def widths(self, term: Term) -> list[int]:
        return [
            len(self.coding(each).labels) - is_contrast if isinstance(each, LabelFactor) else len(each.means)
            for each, is_contrast in zip(self.factors_of(term), term.are_contrasts, strict=True)
        ]

    @property
    def n_coefficients(self) -> int:
        return sum(math.prod(self.widths(term)) for term in self.terms)

    @cached_property
    def owners(self) -> IntArray:
        """For each derived column, the position of its term."""
        counts = [1 if self.is_of_labels(term) else math.prod(self.widths(term)) for term in self.terms]
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def shares_columns(self) -> bool:
        """Whether some derived column cannot change while the others stay."""
        names = [name for k in self.owners.tolist() for name in self.columns_of(self.terms[k])]
        return len(set(names)) < len(names)

    def product_names(self, term: Term) -> list[str]:
        """Such as ``sex[M]:log2(dose)`` and ``poly(x, 2)[1]``."""
        parts = []
        for each, is_contrast in zip(self.factors_of(term), term.are_contrasts, strict=True):
            if isinstance(each, LabelFactor):
                labels = self.coding(each).labels
                parts.append([f"{each.name}[{labels[code]}]" for code in self.codes(each, is_contrast)])
            else:
                numbered = [f"{each.name}[{k + 1}]" for k in range(len(each.means))]
                parts.append(numbered if len(numbered) > 1 else [each.name])
        return crossed(parts)

    def plain_column(self, term: Term) -> int | None:
        """The position of the user's column that the term is, if it is one."""
        first, *others = self.factors_of(term)
        if isinstance(first, LabelFactor):
            is_plain = not first.reference
        else:
            is_plain = first.basis is None and first.expression.is_column
            is_plain = is_plain and not isinstance(self.coding(first), Levels)
        return self.positions[first.columns[0]] if is_plain and not others else None

    @cached_property
    def plain_columns(self) -> list[int | None]:
        return [self.plain_column(term) for term in self.terms]

    def cells(self, table: _core.Table) -> Cells:
        """A reader of columns by name, for a table that `source` has encoded."""
        return cache(lambda name: table.column(self.positions[name]))

    def derive(
        self, table: _core.Table, index: pd.Index | None, known: Mapping[str, FloatArray] | None = None
    ) -> _core.Table:
        """`known` has the values of any factors that are computed already. Errors name rows by `index`."""
        if not len(self.owners):
            return _core.Table.dense(table.n_rows, [np.zeros((table.n_rows, 1))])
        if self.plain_columns == list(range(table.n_columns)):
            return table
        cells = self.cells(table)

        @cache
        def values(k: int) -> FloatArray:
            if isinstance(factor := self.factors[k], LabelFactor):
                return cells(factor.name)
            if known and factor.name in known:
                return known[factor.name]
            return factor.of(factor.expression.checked_values(cells, factor.name, index))

        return _core.Table.beside(
            [
                self._block(term, [*map(values, term.factors)]) if j is None else table.terms([(j, "plain")])
                for term, j in zip(self.terms, self.plain_columns, strict=True)
            ]
        )

    def is_undefined(self, table: _core.Table) -> AnyArray:
        """For each row, whether it has no missing cell and yet no value of some factor or offset."""
        cells, found = self.cells(table), np.zeros(table.n_rows, bool)
        for each in (*self.factors, *self.offsets):
            if isinstance(each, NumberFactor) and not each.expression.is_column:
                is_missing = np.any([np.isnan(cells(name)) for name in each.columns], axis=0)
                found |= np.isnan(each.expression.values(cells)) & ~is_missing
        return found

    def offset(self, table: _core.Table, index: pd.Index | None) -> FloatArray | None:
        cells = self.cells(table)
        parts = [each.expression.checked_values(cells, each.name, index) for each in self.offsets]
        for each, part in zip(self.offsets, parts, strict=True):
            refuse_rows(np.isnan(part), index, f"{each.name} is missing", "An offset is needed in every row.")
        return sum(parts[1:], parts[0]) if parts else None

    def products(self, term: Term, values: Sequence[FloatArray], *, sum_to_zero: bool = False) -> FloatArray:
        """Rows × products, from each factor's codes or numbers. A new label is an average one."""
        n_rows = len(values[0])
        ensure_cells((n_rows, math.prod(self.widths(term))), f"The term {self.name(term)}", bytes_each=16)
        result = None
        for each, is_contrast, own in zip(self.factors_of(term), term.are_contrasts, values, strict=True):
            if isinstance(each, LabelFactor):
                codes, shares = self.codes(each, is_contrast), self.coding(each).shares
                part = (own == codes[:, None]).astype(np.float64)
                if not (own >= 0).all():
                    part[:, own == UNKNOWN_LEVEL], part[:, np.isnan(own)] = shares[codes, None], np.nan
                if sum_to_zero and is_contrast:
                    part -= 1 - part.sum(axis=0)
            else:
                part = own.T
            with np.errstate(over="ignore", invalid="ignore"):
                crossing = part if result is None else part[:, None] * result
            result = crossing.reshape(math.prod(crossing.shape[:-1]), n_rows)
        return np.asarray(result).T

    def factor_codes(self, term: Term, cell_codes: FloatArray) -> list[FloatArray]:
        """Each factor's codes, in rows whose cell has a new label. See `cell_codes`."""
        places = np.unravel_index((UNKNOWN_LEVEL - 1 - cell_codes).astype(np.intp), self._radices(term))
        return [place.astype(np.float64) + UNKNOWN_LEVEL for place in places]

    def _radices(self, term: Term) -> list[int]:
        return [len(self.coding(factor).labels) + 1 for factor in self.factors_of(term)]

    def _block(self, term: Term, values: list[FloatArray]) -> _core.Table:
        n_rows, factors = len(values[0]), self.factors_of(term)
        if self.is_of_labels(term):
            return _core.Table.dense(n_rows, [self.cell_codes(term, values)[:, None]])
        widths = zip(factors, self.widths(term), strict=True)
        n_cells = math.prod(width for factor, width in widths if isinstance(factor, LabelFactor))
        if self.has_contrasts and n_cells >= _SPARSE_CELLS:
            lowest = [own.min(initial=0) for own in values]
            pairs = zip(factors, lowest, strict=True)
            if all(low >= (0 if isinstance(each, LabelFactor) else -np.inf) for each, low in pairs):
                return self._sparse_products(term, values)
        return _core.Table.dense(n_rows, [self.products(term, values)])

    def _places(self, term: Term, values: Sequence[FloatArray]) -> Iterator[FloatArray]:
        """What each factor of labels adds to a row's position among the products; −∞ if it has none."""
        strides = np.cumprod([1, *self.widths(term)])
        for k, factor in enumerate(self.factors_of(term)):
            if isinstance(factor, LabelFactor):
                codes = self.codes(factor, term.are_contrasts[k])
                places = np.full(len(self.coding(factor).labels) + 2, -np.inf)
                places[codes], places[-2] = np.arange(len(codes)) * strides[k], np.nan
                yield places.take(np.fmax(values[k], -2).astype(np.intp))

    def cell_codes(self, term: Term, values: list[FloatArray]) -> FloatArray:
        """With contrasts, 0 stands for every cell that has no product.

        Below `UNKNOWN_LEVEL` are the cells with a new label, in which the other labels still count.
        """
        first, *others = self._places(term, values)
        codes: FloatArray = np.maximum(sum(others, first + any(term.are_contrasts)), 0)
        if any(np.fmin.reduce(own, initial=0) < 0 for own in values):
            is_new = np.any([own < 0 for own in values], axis=0) & ~np.isnan(codes)
            places = tuple((own[is_new] - UNKNOWN_LEVEL).astype(np.intp) for own in values)
            is_mixed = others and self.has_contrasts
            below = 1 + np.ravel_multi_index(places, self._radices(term)) if is_mixed else 0
            codes[is_new] = UNKNOWN_LEVEL - below
        return codes

    def _sparse_products(self, term: Term, values: list[FloatArray]) -> _core.Table:
        from scipy import sparse

        widths, places = self.widths(term), np.add.reduce(list(self._places(term, values)))
        rows = np.flatnonzero(places >= 0)
        columns, cells = places[rows, None].astype(np.intp), np.ones((len(rows), 1))
        for k, factor in enumerate(self.factors_of(term)):
            if isinstance(factor, NumberFactor):
                steps = math.prod(widths[:k]) * np.arange(widths[k])
                columns = np.hstack([columns + step for step in steps])
                cells = np.hstack([cells * own[:, None] for own in values[k][rows].T])
        starts = np.append(0, np.cumsum(places >= 0)) * cells.shape[1]
        matrix = sparse.csr_array((cells.ravel(), columns.ravel(), starts), (len(places), math.prod(widths)))
        return matrix_view(matrix.tocsc())


def crossed(parts: Sequence[Sequence[str]]) -> list[str]:
    return [":".join(reversed(names)) for names in product(*reversed(parts))]
