"""What a search chooses among: the columns, or a formula's terms."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from glassfit.arrays import IntArray
from glassfit.data.codings import LeftOut
from glassfit.data.design import Design
from glassfit.data.formula.derivation import LabelFactor, NumberFactor
from glassfit.data.formula.expressions import Column
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Candidates:
    names: list[str]
    #: For each of the schema's columns, its candidate.
    owners: IntArray
    #: The positions of the candidates that may be chosen.
    usable: list[int]
    #: For each, its lower-order terms, which must be chosen with it. Empty if there is no formula.
    needs: list[list[int]]
    noun: str

    @classmethod
    def of(cls, schema: Schema) -> Self:
        if not (isinstance(schema, DerivedSchema) and len(schema.derivation.owners)):
            usable = [j for j in range(schema.n_columns) if not isinstance(schema.coding(j), LeftOut)]
            return cls(list(schema.names), np.arange(schema.n_columns), usable, [], "column")
        derivation = schema.derivation
        powers = [sum(map(_powers, derivation.factors_of(term)), Counter[str]()) for term in derivation.terms]
        by_name: dict[str, list[int]] = {}
        for k, own in enumerate(powers):
            by_name.setdefault(min(own), []).append(k)
        needs = [[k for name in own for k in by_name.get(name, ()) if powers[k] < own] for own in powers]
        names = [*map(derivation.name, derivation.terms)]
        return cls(names, derivation.owners, list(range(len(names))), needs, "term")

    def widths(self, terms: Design) -> list[int]:
        """The number of coefficients of each."""
        return list(np.bincount(self.owners[terms.owners], minlength=len(self.names)).tolist())


def _powers(factor: LabelFactor | NumberFactor) -> Counter[str]:
    """``I(x^2)`` counts as x twice, so that it keeps x."""
    match factor.expression.steps if isinstance(factor, NumberFactor) and not factor.basis else ():
        case Column(name=name), float(power), "^" if power > 1 and power.is_integer():
            return Counter({name: int(power)})
    return Counter([factor.name])
