"""What a formula learns from the training rows: how each term is coded, and the constants of its factors."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.codings import Coding, LeftOut, Levels
from glassfit.data.formula.bases import learn_basis
from glassfit.data.formula.derivation import MOST_COEFFICIENTS, Derivation, LabelFactor, NumberFactor, Term
from glassfit.data.formula.factors import Factor
from glassfit.data.formula.terms import Formula
from glassfit.data.schema import Schema
from glassfit.messages import ParameterError, quoted, suggestion

_KEPT_BASES: ContextVar[Derivation | None] = ContextVar("kept_bases", default=None)


@contextmanager
def bases_of(derivation: Derivation | None) -> Iterator[None]:
    """Fits inside keep these polynomials and splines, so that their coefficients mean the same."""
    token = _KEPT_BASES.set(derivation)
    try:
        yield
    finally:
        _KEPT_BASES.reset(token)


def has_basis(factor: Factor) -> bool:
    return factor.function in ("poly", "ns")


def learn_numbers(
    factor: Factor, values: FloatArray, weights: FloatArray | None, copies: FloatArray | None
) -> tuple[NumberFactor, FloatArray]:
    """The factor and its rows × functions, from its expression's `values`. `copies` are frequencies."""
    basis = None
    if has_basis(factor):
        kept = {each.name: each for each in getattr(_KEPT_BASES.get(), "factors", ())}
        basis = kept[factor.name].basis if factor.name in kept else learn_basis(factor, values, copies)
    functions = values[:, None] if basis is None else basis(values)
    means = _core.Table.dense(len(values), [functions]).profile(weights, _core.Runner(1))["mean"]
    return NumberFactor(factor.name, factor.expression, basis, means), functions


def learn_derivation(
    formula: Formula, source: Schema, computed: Callable[[Factor], NumberFactor], *, has_contrasts: bool
) -> Derivation:
    """`computed` learns a factor that is more than a column."""
    empty = Derivation(source, (), (), (), formula.has_intercept, has_contrasts)
    codings = {name: source.coding(j) for name, j in empty.positions.items()}

    def learnt(factor: Factor) -> LabelFactor | NumberFactor:
        first, is_column = codings[factor.columns[0]], factor.expression.is_column
        if isinstance(first, Levels) and is_column and factor.function in ("", "C"):
            return LabelFactor(factor.columns[0], _reference(factor, first))
        if is_column and not factor.function:
            mean = source.profile.mean[[empty.positions[factor.columns[0]]]]
            return NumberFactor(factor.name, factor.expression, None, mean)
        for name in factor.columns:
            if isinstance(levels := codings[name], Levels | LeftOut) and not _is_flag(levels):
                factor.node.refuse(f"computes with {name!r}, which holds labels and not numbers.")
        return computed(factor)

    for factor in formula.also_bare:
        if all(type(label) in (int, float) for label in getattr(codings.get(factor.name), "labels", [""])):
            factor.node.refuse(f"takes {factor.name!r} both for numbers and for labels. Write it one way.")
    used = [term for term in formula.terms if not any(_is_left_out(each, codings) for each in term)]
    places = {factor: k for k, factor in enumerate(dict.fromkeys(each for term in used for each in term))}
    factors = tuple(map(learnt, places))
    terms = [[places[factor] for factor in term] for term in used]
    are_labels = [isinstance(factor, LabelFactor) for factor in factors]
    derivation = replace(
        empty,
        factors=factors,
        terms=tuple(_coded(terms, are_labels, formula.has_intercept, has_contrasts)),
        offsets=tuple(each for each in map(learnt, formula.offsets) if isinstance(each, NumberFactor)),
    )
    if (count := derivation.n_coefficients) > MOST_COEFFICIENTS:
        widest = derivation.name(max(derivation.terms, key=lambda term: math.prod(derivation.widths(term))))
        problem = f"needs {count:,} coefficients, most for {widest}; the limit is {MOST_COEFFICIENTS:,}."
        raise ParameterError("formula", problem)
    return derivation


def _is_left_out(factor: Factor, codings: dict[str, Coding]) -> bool:
    return (
        factor.expression.is_column
        and not factor.function
        and isinstance(codings[factor.columns[0]], LeftOut)
    )


def _is_flag(coding: object) -> bool:
    """Whether it codes booleans, whose codes equal their values."""
    return isinstance(coding, Levels) and repr(coding.labels) == "(False, True)"


def _reference(factor: Factor, levels: Levels) -> int:
    if (label := dict(factor.options).get("reference")) is None:
        return 0
    if (code := levels.index.find([label])[0]) < 0:
        hint = suggestion(label, levels.labels)
        factor.node.refuse(f"has the reference {label!r}, but the labels are {quoted(levels.labels)}.{hint}")
    return code


def _coded(
    terms: list[list[int]], are_labels: list[bool], has_intercept: bool, has_contrasts: bool
) -> Iterator[Term]:
    """R's rule: a factor drops its reference label if an earlier term holds the rest of this one.

    Without an intercept, the first factor of labels keeps it.
    """
    earlier = {0}
    for factors in terms:
        bits, are_contrasts = sum(1 << k for k in factors), []
        for k in factors:
            rest, drops = bits - (1 << k), has_contrasts and are_labels[k]
            drops = drops and (rest in earlier or any(rest & other == rest for other in earlier))
            are_contrasts.append(drops and has_intercept)
            has_intercept |= are_labels[k]
        earlier.add(bits)
        yield Term(tuple(factors), tuple(are_contrasts))
