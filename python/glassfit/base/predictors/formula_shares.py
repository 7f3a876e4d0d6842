"""The contributions of a formula's derived columns, shared among the user's."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.base.predictors.formula_terms import WeightedTerm, offset_terms, weighted_terms
from glassfit.base.predictors.linear import LinearPredictor
from glassfit.data.formula.derivation import Cells, Derivation, NumberFactor
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.data.sizes import ensure_cells

_MOST_EXACT_COLUMNS = 8


def by_source(
    derived: Contributions, predictor: Predictor, derivation: Derivation, table: _core.Table
) -> Contributions:
    """`table` has the user's columns. The scores gain the formula's offsets.

    A linear model's interaction is split by Shapley's rule, so that no share depends on a reference label
    or on where a number's 0 lies. Any other model's is split equally.
    """
    ensure_cells(shape := (table.n_rows, table.n_columns, predictor.n_scores), "The explanation")
    values, base, scores = np.zeros(shape), np.array(derived.base), np.array(derived.scores)
    cells, places = derivation.cells(table), derivation.positions
    for j, k in enumerate(derivation.owners.tolist()):
        for name in (columns := derivation.columns_of(derivation.terms[k])):
            values[:, places[name]] += derived.values[:, j] / len(columns)
    if isinstance(predictor, LinearPredictor):
        for term, own in weighted_terms(predictor, derivation):
            if len(term.columns) > 1:
                start, shares = _shapley(term, derivation, cells)
                shift = start - predictor.coefficients[:, own] @ predictor.design.means[own]
                # A row that lacks a cell keeps the equal split.
                unequal = np.nan_to_num(shares - shares.mean(axis=1, keepdims=True))
                values[:, [places[name] for name in term.columns]] += unequal - shift / len(term.columns)
                base += shift
    for term in offset_terms(derivation):
        start, shares = _shapley(term, derivation, cells)
        values[:, [places[name] for name in term.columns]] += shares
        base, scores = base + start, scores + start + shares.sum(axis=1)
    return Contributions(values, base, scores)


def _shapley(term: WeightedTerm, derivation: Derivation, cells: Cells) -> tuple[FloatArray, FloatArray]:
    """The term with every factor at its training mean, and rows × columns × scores of shares in the rest."""
    columns, means = term.columns, derivation.source.profile.mean

    @cache
    def functions(factor: NumberFactor, known: frozenset[str]) -> FloatArray:
        if not known:
            return factor.means[None]
        own = factor.of(
            factor.expression.values(
                lambda name: cells(name) if name in known else means[derivation.positions[name]]
            )
        )
        return own if len(known) == len(factor.columns) else np.where(np.isnan(own), factor.means, own)

    def worth(known: frozenset[str]) -> FloatArray:
        codes = [
            cells(each.name) if each.name in known else np.array([UNKNOWN_LEVEL])
            for each in term.factors[: term.n_labelled]
        ]
        sums = term.at_labels(codes)
        for each in term.factors:
            if isinstance(each, NumberFactor):
                sums = np.einsum("nk...,nk->n...", sums, functions(each, known.intersection(each.columns)))
        return sums

    start = worth(frozenset())[0]
    shares = np.zeros((len(cells(columns[0])), len(columns), len(start)))
    for members, weights in coalitions(len(columns)):
        shares += weights[:, None] * (worth(frozenset(columns[j] for j in members)) - start)[:, None]
    return start, shares


def coalitions(n: int) -> Iterator[tuple[Sequence[int], FloatArray]]:
    """Sets of the n columns, each with the weight of its gain over the empty set in every column's share."""
    if n > _MOST_EXACT_COLUMNS:
        # An order and its reverse are exact for sums and for products of two.
        for order in (range(n), range(n)[::-1]):
            for size in range(1, n + 1):
                weights = np.zeros(n)
                weights[order[size - 1]], weights[list(order[size : size + 1])] = 0.5, -0.5
                yield order[:size], weights
        return
    for size in range(1, n + 1):
        for members in combinations(range(n), size):
            weights = np.full(n, -1 / (n * math.comb(n - 1, size)) if size < n else 0.0)
            weights[list(members)] = 1 / (n * math.comb(n - 1, size - 1))
            yield members, weights
