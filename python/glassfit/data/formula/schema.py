"""The schema of a model with a formula: the derived columns, and the user's behind them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.data.codings import NUMBERS, Coding, LeftOut, Levels
from glassfit.data.containers import RawTable, read_row, read_table
from glassfit.data.formula.derivation import NO_COLUMN, Derivation, LabelFactor, Term, crossed
from glassfit.data.schema import Profile, Schema, column_name, level_counts
from glassfit.sections import section, stored

_BASELINE = "(baseline)"


@section("schema.derived")
class DerivedSchema(Schema):
    derivation: Derivation = stored("derivation", check=lambda schema: schema.is_well_formed)
    #: Whether the formula named the columns of an array: x0, x1 and so on.
    numbers_columns: bool = stored("numbers_columns")

    @classmethod
    def learn(
        cls, derivation: Derivation, table: _core.Table, weights: FloatArray | None, runner: _core.Runner
    ) -> Self:
        """`table` has the derived columns of the training rows."""
        names, codings = derived_columns(derivation)
        for j, coding in codings.items():
            if isinstance(coding, Levels) and derivation.plain_column(_term(derivation, j)) is None:
                codings[j] = coding.with_shares_in(table.column(j), weights)
        is_source = derivation.plain_columns == list(range(derivation.source.n_columns))
        profile = derivation.source.profile if is_source else Profile(**table.profile(weights, runner))
        return cls(names, codings, profile, derivation, numbers_columns=False)

    @property
    def is_well_formed(self) -> bool:
        names, codings = derived_columns(self.derivation)
        counts = {j: len(coding.labels) for j, coding in codings.items() if isinstance(coding, Levels)}
        return len(names) == len(self.given_names or ()) and counts == self.label_counts

    @property
    def source(self) -> Schema:
        return self.derivation.source

    def with_source(self, source: Schema) -> Self:
        derivation = replace(self.derivation, source=source)
        names, codings = derived_columns(derivation)
        for j, levels in self.codings.items():
            if isinstance(levels, Levels) and isinstance(renamed := codings[j], Levels):
                codings[j] = replace(renamed, shares=levels.shares)
        return replace(self, given_names=names, codings=codings, derivation=derivation)

    def source_codes(self, codes: Mapping[int, Sequence[int]]) -> dict[int, list[int]]:
        """From codes by derived column: by the user's column, the labels that are in no other cell."""
        derivation = self.derivation
        found: dict[int, list[set[int]]] = defaultdict(list)
        uses = Counter(name for term in derivation.terms for name in derivation.columns_of(term))
        for j, own in codes.items():
            if not derivation.is_of_labels(term := self.term(j)):
                continue
            factors = derivation.factors_of(term)
            labels = np.indices([len(derivation.coding(each).labels) for each in factors], np.float64)
            cells = derivation.cell_codes(term, [each.ravel() for each in labels])
            is_given = np.isin(cells, own).reshape(labels.shape[1:])
            for axis, factor in enumerate(factors):
                are_all = is_given.all(axis=tuple(k for k in range(len(factors)) if k != axis))
                found[derivation.positions[factor.name]].append(set(np.flatnonzero(are_all).tolist()))
        return {
            j: sorted(set.intersection(*each))
            for j, each in found.items()
            if len(each) == uses[self.source.name(j)]
        }

    def term(self, position: int) -> Term:
        return _term(self.derivation, position)

    def named(self, X: TableLike) -> TableLike:
        if self.source.given_names == (NO_COLUMN,):
            raw = read_row(X) if isinstance(X, pd.Series) else read_table(X)
            return RawTable(np.zeros((raw.n_rows, 1)), raw.n_rows, (NO_COLUMN,), raw.index)
        return with_names(read_table(X)) if self.numbers_columns else X

    def derive(self, table: _core.Table, index: pd.Index | None = None) -> _core.Table:
        derived = self.derivation.derive(table, index)
        return (
            derived if derived is table else derived.with_levels(level_counts(self.codings, self.n_columns))
        )

    def encode(self, X: TableLike, *, unknown: float = np.nan, owner: str = "the model") -> _core.Table:
        return self.derive(self.source.encode(self.named(X), unknown=unknown, owner=owner), row_labels(X))

    def encode_plain_row(self, X: TableLike) -> _core.Table | None:
        return None

    def level_names(self, position: int) -> list[str]:
        if len((term := self.term(position)).factors) == 1:
            return super().level_names(position)
        return [_BASELINE] * any(term.are_contrasts) + self.derivation.product_names(term)


def row_labels(X: TableLike) -> pd.Index | None:
    return X.index if isinstance(X, RawTable | pd.DataFrame) else None


def with_names(raw: RawTable) -> RawTable:
    return (
        raw if raw.names else replace(raw, labels=tuple(column_name(None, j) for j in range(raw.n_columns)))
    )


def derived_columns(derivation: Derivation) -> tuple[tuple[str, ...], dict[int, Coding]]:
    """The names and codings of the derived columns. The shares of interaction cells are still 0."""
    columns = [each for term in derivation.terms for each in _columns(derivation, term)]
    names, codings = zip(*columns or [(NO_COLUMN, LeftOut())], strict=True)
    return names, {j: coding for j, coding in enumerate(codings) if coding != NUMBERS}


def _term(derivation: Derivation, position: int) -> Term:
    return derivation.terms[int(derivation.owners[position])]


def _columns(derivation: Derivation, term: Term) -> Iterator[tuple[str, Coding]]:
    factors = [each for each in derivation.factors_of(term) if isinstance(each, LabelFactor)]
    if (position := derivation.plain_column(term)) is not None:
        yield derivation.name(term), derivation.source.coding(position)
    elif not derivation.is_of_labels(term):
        yield from ((name, NUMBERS) for name in derivation.product_names(term))
    elif len(factors) == 1:
        levels, codes = derivation.coding(factors[0]), derivation.codes(factors[0], False)
        labels = tuple(levels.labels[code] for code in codes)
        yield factors[0].name, Levels(labels, levels.shares[codes], from_objects=levels.from_objects)
    else:
        parts = [
            [_part(derivation.coding(factor).labels[code]) for code in derivation.codes(factor, is_contrast)]
            for factor, is_contrast in zip(factors, term.are_contrasts, strict=True)
        ]
        cells = (*[_BASELINE] * any(term.are_contrasts), *crossed(parts))
        yield derivation.name(term), Levels(cells, np.zeros(len(cells)))


def _part(label: object) -> str:
    """Quoted where two cells could otherwise have one name."""
    return repr(str(label)) if ":" in str(label) else str(label)
