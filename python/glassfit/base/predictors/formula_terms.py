"""A linear predictor term by term of its formula, as functions of the user's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.base.predictors.linear import LinearPredictor
from glassfit.data.design import IS_MISSING
from glassfit.data.formula.derivation import Derivation, LabelFactor, NumberFactor, Term


@dataclass(frozen=True, eq=False)
class WeightedTerm:
    """A weighted sum of a term's products."""

    #: The categorical factors come first.
    factors: Sequence[LabelFactor | NumberFactor]
    #: An axis for each factor, and then scores. That of labels is by code, and ends with a new label.
    weights: FloatArray
    #: The sum where a cell is missing.
    filled: FloatArray

    @classmethod
    def of(
        cls, derivation: Derivation, term: Term, weights: FloatArray, filled: FloatArray
    ) -> "WeightedTerm":
        """`weights` are products × scores."""
        factors = derivation.factors_of(term)
        weights = weights.reshape(*derivation.widths(term), weights.shape[1], order="F")
        for axis, (factor, is_contrast) in enumerate(zip(factors, term.are_contrasts, strict=True)):
            if isinstance(factor, LabelFactor):
                shares = derivation.coding(factor).shares
                by_code = np.zeros((len(shares) + 1, *np.delete(weights.shape, axis)))
                by_code[derivation.codes(factor, is_contrast)] = np.moveaxis(weights, axis, 0)
                by_code[-1] = np.einsum("k,k...->...", shares, by_code[:-1])
                weights = np.moveaxis(by_code, 0, axis)
        order = sorted(range(len(factors)), key=lambda k: isinstance(factors[k], NumberFactor))
        return cls([factors[k] for k in order], weights.transpose(*order, -1), filled)

    @classmethod
    def of_column(cls, derivation: Derivation, position: int) -> "WeightedTerm":
        """One derived column of numbers, which is missing where a cell is."""
        k = int(derivation.owners[position])
        weights = np.zeros((np.prod(derivation.widths(derivation.terms[k])), 1))
        weights[position - np.searchsorted(derivation.owners, k)] = 1
        return cls.of(derivation, derivation.terms[k], weights, np.full(1, np.nan))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def n_labelled(self) -> int:
        return sum(isinstance(factor, LabelFactor) for factor in self.factors)

    def at_labels(self, codes: Sequence[FloatArray]) -> FloatArray:
        """Rows × the axes of numbers × scores. A missing label counts as a new one."""
        places = tuple(np.fmax(own, -1).astype(np.intp) for own in codes)
        return self.weights[places] if places else self.weights[None]


def weighted_terms(
    predictor: LinearPredictor, derivation: Derivation
) -> Iterator[tuple[WeightedTerm, IntArray]]:
    """Each term of the formula, with the positions of its coefficients."""
    design, coefficients = predictor.design, predictor.coefficients.T
    for k, own in design.by_term(derivation):
        term, is_mark = derivation.terms[k], design.levels[own] == IS_MISSING
        if derivation.is_of_labels(term):
            places = design.levels[own] - any(term.are_contrasts)
        else:
            places = design.owners[own] - np.searchsorted(derivation.owners, k)
        weights = np.zeros((np.prod(derivation.widths(term)), predictor.n_scores))
        weights[places[~is_mark]] = coefficients[own[~is_mark]]
        filled = np.where(is_mark, 1.0, design.means[own]) @ coefficients[own]
        weighted = WeightedTerm.of(derivation, term, weights, filled)
        if derivation.is_of_labels(term) and len(term.factors) == 1:
            # The average effect of a column includes that of its missing cells.
            weighted.weights[-1] = design.means[own] @ coefficients[own]
        yield weighted, own


def offset_terms(derivation: Derivation) -> list[WeightedTerm]:
    return [WeightedTerm([offset], np.ones((1, 1)), np.full(1, np.nan)) for offset in derivation.offsets]
