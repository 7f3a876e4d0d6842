"""What the test of each term asks: contrasts that are 0 if it has no effect, and the models to compare."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glassfit.analysis.factors.models import is_estimable
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Covariance
from glassfit.base.inference.contrasts import Inference
from glassfit.data.design import IS_MISSING, Design, FormulaTerm
from glassfit.data.formula.derivation import Derivation, LabelFactor, Term
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.schema import Schema
from glassfit.data.sizes import ensure_cells
from glassfit.deferred import linalg

#: A term takes part in a relation of aliases from this share of the largest part.
_LEAST_PART = 1e-6


class Hypothesis(NamedTuple):
    term: FormulaTerm
    #: None if the design cannot estimate them.
    contrasts: FloatArray | None
    #: The positions of the coefficients that the larger model lacks too. None where the smaller model is
    #: no subset of the terms, but the whole model under the constraint of the contrasts.
    left_out: IntArray | None


@dataclass(frozen=True, eq=False)
class Hypotheses:
    design: Design
    schema: Schema
    inference: Inference
    #: Terms are adjusted for each other by this covariance.
    metric: Covariance

    @cached_property
    def terms(self) -> list[FormulaTerm]:
        return self.design.formula_terms(self.schema)

    def of_type(self, kind: int) -> list[Hypothesis]:
        if kind == 1:
            return self._in_sequence(self.terms, len(self.terms))
        if kind == 2:
            return [self._in_sequence([term, *self._containing(term)], 1)[0] for term in self.terms]
        return [self._unweighted(term) for term in self.terms]

    def _containing(self, term: FormulaTerm) -> list[FormulaTerm]:
        """For lmerTest, unlike car, a slope by label does not contain the label."""
        others = [other for other in self.terms if set(term.factors) < set(other.factors)]
        if self.inference.contrast_df is None:
            return others
        labels = set(map(self.schema.source.name, self.schema.source.label_counts))
        return [other for other in others if set(other.factors) - set(term.factors) <= labels]

    def _in_sequence(self, last: list[FormulaTerm], n_wanted: int) -> list[Hypothesis]:
        """With these terms moved to the end, the first few: each after all before it, ignoring the later."""
        if not last:
            return []
        positions = np.concatenate([term.positions for term in last])
        owners = np.repeat(np.arange(len(last)), [len(term.positions) for term in last])
        rows = self._coefficients(positions)
        is_kept, n_scores = rows.any(axis=1), len(self.inference.coefficients)
        rows, places = rows[is_kept], np.repeat(owners[is_kept], n_scores)
        rows = np.einsum("kj,st->kstj", rows, np.eye(n_scores)).reshape(len(places), n_scores * rows.shape[1])
        if len(rows) and (len(last) > 1 or len(self.terms) == 1):
            # Each contrast is freed of the later ones, as by Doolittle's elimination. lmerTest's degrees
            # of freedom depend on this choice of contrasts, and on a last term keeping its own.
            triangle = np.linalg.qr(self.metric.contrast_factor(rows[::-1]), mode="r")
            unit = triangle / np.diag(triangle)[:, None]
            rows = linalg.solve_triangular(unit, rows[::-1], trans="T")[::-1]
        return [Hypothesis(last[k], rows[places == k], positions[owners > k]) for k in range(n_wanted)]

    def _own(self, positions: IntArray) -> FloatArray:
        """The contrasts of one score that pick these coefficients."""
        n_scores, width = self.inference.coefficients.shape
        ensure_cells((n_scores * len(positions), n_scores * width), "The test of a term", bytes_each=48)
        return np.equal.outer(positions, np.arange(width)).astype(np.float64)

    def _coefficients(self, last: IntArray) -> FloatArray:
        """What those at the `last` positions would be if their terms came last; 0 for one then aliased."""
        rows, aliases = self._own(last), self.inference.aliases
        if aliases is None or not len(aliases):
            return rows
        relations = aliases * self._scales
        relations = relations / np.abs(relations[:, :-1]).max(axis=1, keepdims=True)
        is_free = np.ones(len(relations), bool)
        for k, position in reversed(list(enumerate(last.tolist()))):
            parts = np.abs(relations[:, position]) * is_free
            if parts.max() > _LEAST_PART:
                chosen = parts.argmax()
                pivot, is_free[chosen] = relations[chosen] / relations[chosen, position], False
                relations = relations - np.outer(relations[:, position], pivot)
                rows[:k] -= np.outer((pivot / self._scales * self._scales[position])[last[:k]], rows[k])
                rows[k] = 0
        return rows

    @cached_property
    def _scales(self) -> FloatArray:
        """About what a unit of each coefficient adds to a score."""
        deviations = np.where(self.design.levels >= 0, 1.0, self.schema.profile.deviation[self.design.owners])
        return np.append(
            np.where((deviations > 0) & (self.design.levels != IS_MISSING), deviations, 1.0), 1.0
        )

    def _unweighted(self, term: FormulaTerm) -> Hypothesis:
        """Type 3: the term's coefficients if every column of labels had contrasts that sum to zero."""
        if not isinstance(self.schema, DerivedSchema):
            return self._in_sequence([term], 1)[0]
        derivation, own = self.schema.derivation, self._derived(term)
        is_product = self.design.levels[term.positions] != IS_MISSING
        contrasts = self._own(term.positions)
        for other in self.terms:
            block = None if other is term else _sum_coded(derivation, own, self._derived(other))
            if block is not None:
                columns = other.positions[self.design.levels[other.positions] != IS_MISSING]
                contrasts[np.ix_(is_product, columns)] = block
        has_intercept = bool(self.inference.is_estimated[0, -1])
        is_of_all_cells = has_intercept and _sum_coded(derivation, own, Term((), ())) is not None
        if is_of_all_cells or not np.delete(contrasts, term.positions, axis=1).any():
            return self._in_sequence([term], 1)[0]
        contrasts = np.kron(np.eye(len(self.inference.coefficients)), contrasts).astype(np.float64)
        return Hypothesis(term, contrasts if is_estimable(contrasts, self.inference).all() else None, None)

    def _derived(self, term: FormulaTerm) -> Term:
        assert isinstance(self.schema, DerivedSchema)
        return self.schema.term(int(self.design.owners[term.positions[0]]))


def _sum_coded(derivation: Derivation, tested: Term, other: Term) -> FloatArray | None:
    """What the coefficients of `other` add to the sum-coded ones of `tested`; None if nothing.

    Each of those compares a label with the reference, averages over the labels of all other columns, and
    holds all other numbers at 0.
    """
    is_label = {k: isinstance(derivation.factors[k], LabelFactor) for k in (*tested.factors, *other.factors)}
    mine, theirs = (dict(zip(each.factors, each.are_contrasts, strict=True)) for each in (tested, other))
    if any(not is_label[k] or mine.get(k) for k in mine.keys() ^ theirs.keys()):
        return None
    places = []
    for each in (tested, other):
        widths = derivation.widths(each)
        found = np.indices(widths[::-1]).reshape(len(widths), int(np.prod(widths)))[::-1]
        places.append(dict(zip(each.factors, found, strict=True)))
    block = np.ones([int(np.prod(derivation.widths(each))) for each in (tested, other)])
    for k in other.factors:
        factor = derivation.factors[k]
        if not isinstance(factor, LabelFactor):
            block *= places[0][k][:, None] == places[1][k]
        elif k not in mine:
            block /= len(derivation.coding(factor).labels)
        else:
            rows, columns = (
                derivation.codes(factor, of[k])[at[k]] for of, at in zip((mine, theirs), places, strict=True)
            )
            block *= (rows[:, None] == columns) - 1.0 * mine[k] * (columns == factor.reference)
    return block
