"""Proofs for a model with a formula, in the user's columns. What cannot be bounded stays unknown."""

import time
from dataclasses import replace

import numpy as np

from glassfit.analysis.proofs.boxes import TermSum, independent_sums
from glassfit.analysis.proofs.domains import Domain, nearest_row
from glassfit.analysis.proofs.provers import Goal, Maximum, Prover, as_table
from glassfit.analysis.proofs.sampled import SampledSearch
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import LinearPredictor
from glassfit.base.predictors.formula_terms import WeightedTerm, offset_terms, weighted_terms
from glassfit.data.formula.derivation import Derivation


class FormulaSearch(SampledSearch):
    """A row at which the formula is not defined has NaN for its outputs."""

    def __init__(self, model: Estimator, derivation: Derivation) -> None:
        super().__init__(model)
        self._derivation, self._schema = derivation, derivation.source

    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        if self._model.predictor_.form != "network":
            tops = self.maxima([goal.weights for goal in goals], domains, seconds and seconds / 2)
            for top, goal in zip(tops, goals, strict=True):
                if top.bound < goal.floor - 1e-9 * abs(goal.floor):
                    return None, True
        return super().nearest(goals, start, domains, seconds and seconds / 2, is_retry=is_retry)

    def _outputs(self, rows: FloatArray) -> FloatArray:
        outputs = np.full((len(rows), self._model.predictor_.n_scores), np.nan)
        if (is_defined := ~self._derivation.is_undefined(as_table(self._schema, rows))).any():
            table = as_table(self._schema, rows[is_defined])
            offset = self._derivation.offset(table, None)
            scores = self._model._scores(self._model.schema_.derive(table))
            outputs[is_defined] = scores if offset is None else scores + offset[:, None]
        return outputs

    def _named(self, domains: list[Domain]) -> dict[str, Domain]:
        return dict(zip(self._schema.names, domains, strict=True))

    def _row(self, cells: dict[str, float], domains: list[Domain]) -> FloatArray:
        """Near the training means a probability is least likely to be rounded to 0 or 1."""
        row = nearest_row(self._schema.profile.mean, domains)
        row[[self._derivation.positions[name] for name in cells]] = list(cells.values())
        return row


class LinearFormulaProver(FormulaSearch):
    def __init__(self, model: Estimator, derivation: Derivation, predictor: LinearPredictor) -> None:
        super().__init__(model, derivation)
        self._terms = [term for term, _ in weighted_terms(predictor, derivation)] + offset_terms(derivation)
        self._intercepts = predictor.intercepts

    def maxima(self, scores: list[FloatArray], domains: list[Domain], seconds: float | None) -> list[Maximum]:
        found = []
        for weights in scores:
            end = _end(seconds and seconds / len(scores))
            tops = [
                part.maximum(end) for part in independent_sums(self._scored(weights), self._named(domains))
            ]
            row = self._row({name: cell for cells, _, _ in tops for name, cell in cells.items()}, domains)
            bound = self._intercepts @ weights + sum(bound for _, bound, _ in tops)
            found.append(Maximum(row, float(bound), all(is_exact for _, _, is_exact in tops)))
        return found

    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        name = self._schema.name(column)
        if not (terms := [term for term in self._scored(weights) if name in term.columns]):
            return None, True
        pair, is_complete = TermSum.of(terms, self._named(domains)).find_fall(name, _end(seconds))
        if pair is not None:
            return np.array([self._row(cells, domains) for cells in pair]), True
        return (None, True) if is_complete else super().find_fall(weights, column, domains, seconds)

    def _scored(self, weights: FloatArray) -> list[WeightedTerm]:
        terms = [
            replace(term, weights=term.weights @ weights[:, None], filled=term.filled @ weights[:, None])
            for term in self._terms
        ]
        return [term for term in terms if term.weights.any() or term.filled.any()]


class DerivedProver(FormulaSearch):
    """`inner` reasons about the derived columns as if each were free, which covers more rows than exist."""

    def __init__(self, model: Estimator, derivation: Derivation, inner: Prover) -> None:
        super().__init__(model, derivation)
        self._inner = inner

    def maxima(self, scores: list[FloatArray], domains: list[Domain], seconds: float | None) -> list[Maximum]:
        free, end, found = self._derived_domains(domains), _end(seconds), []
        tops = [None] * len(scores) if free is None else self._inner.maxima(scores, free, seconds)
        rows = np.vstack([self._anywhere(domains) for _ in range(5)])
        for weights, top in zip(scores, tops, strict=True):
            bound = np.inf if top is None else top.bound
            for offset in offset_terms(self._derivation):
                signed = replace(offset, weights=offset.weights * weights.sum())
                bound += TermSum.of([signed], self._named(domains)).maximum(end)[1]
            tried = rows
            for _ in range(10):
                values = np.nan_to_num(self._outputs(tried) @ weights, nan=-np.inf)
                tried = self._near(best := tried[values.argmax()], best, domains)
            found.append(Maximum(best, bound, bool(np.isclose(values.max(), bound, rtol=1e-12, atol=0))))
        return found

    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        if self._never_falls(weights, column, domains, seconds and seconds / 2):
            return None, True
        return super().find_fall(weights, column, domains, seconds and seconds / 2)

    def _never_falls(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> bool:
        """It holds if each derived column moves one way, and the model follows each in that way."""
        derivation, name, named, end = (
            self._derivation,
            self._schema.name(column),
            self._named(domains),
            _end(seconds),
        )

        def rises(term: WeightedTerm, sign: float) -> bool:
            return TermSum.of([replace(term, weights=sign * term.weights)], named).find_fall(name, end) == (
                None,
                True,
            )

        if (free := self._derived_domains(domains)) is None or not all(
            rises(offset, weights.sum()) for offset in offset_terms(derivation) if name in offset.columns
        ):
            return False
        for j, k in enumerate(derivation.owners.tolist()):
            if name not in derivation.columns_of(term := derivation.terms[k]):
                continue
            if derivation.plain_column(term) is not None:
                sign = 1
            elif derivation.is_of_labels(term):
                return False
            else:
                sign = next(
                    (sign for sign in (1, -1) if rises(WeightedTerm.of_column(derivation, j), sign)), 0
                )
            if not sign or free[j].has_missing:
                return False
            fall, is_complete = self._inner.find_fall(
                sign * weights, j, free, max(end - time.monotonic(), 0.01) if seconds else None
            )
            if fall is not None or not is_complete:
                return False
        return True

    def _derived_domains(self, domains: list[Domain]) -> list[Domain] | None:
        """None where some cannot be stated."""
        derivation, named, found = self._derivation, self._named(domains), []
        for j, k in enumerate(derivation.owners.tolist()):
            if (plain := derivation.plain_column(term := derivation.terms[k])) is not None:
                found.append(domains[plain])
                continue
            own = TermSum.of([WeightedTerm.of_column(derivation, j)], named)
            if (boxes := own.whole()) is None:
                return None
            if derivation.is_of_labels(term):
                found.append(Domain.of(derivation.cell_codes(term, list(boxes[0].T))))
            elif np.array_equal(boxes[0], boxes[1], equal_nan=True):
                found.append(Domain.of(own.values(boxes[0])))
            elif np.isnan(boxes).any():
                return None
            else:
                # Rounding may put a value just outside its interval.
                value = own.enclose(boxes).value
                ends = np.array([value.low.min(), value.high.max()])
                found.append(Domain(*np.nan_to_num(ends + 1e-12 * np.abs(ends) * [-1, 1]).tolist()))
        return found or [Domain.of([0.0])]


def _end(seconds: float | None) -> float:
    return time.monotonic() + (np.inf if seconds is None else seconds)
