"""The terms of a linear model, learnt from a table: its columns in treatment coding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.data.codings import Dates, Durations, LeftOut, Levels
from glassfit.data.formula.derivation import Derivation, LabelFactor
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.labels import Label
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.data.sizes import dense_cells
from glassfit.messages import joined, quoted
from glassfit.sections import section, stored

#: In `Design.levels`: the column's own value, and whether it is missing.
VALUE, IS_MISSING = -1, -2


#: A column's name, and a label with the code 0, or else None with `VALUE` or `IS_MISSING`. It identifies
#: a term in any design that has it.
TermKey: TypeAlias = tuple[str, Label | None, int]


class FormulaTerm(NamedTuple):
    """A term in R's sense, such as ``wool:tension``, with all its coefficients."""

    name: str
    factors: tuple[str, ...]
    #: The user's columns that it is computed from.
    columns: tuple[str, ...]
    #: The positions of its coefficients in the design.
    positions: IntArray


@section("design")
class Design:
    """Each array has one entry for each term. The terms of one column are adjacent."""

    #: The position of the term's column.
    owners: IntArray = stored("columns", shape="terms")
    #: The code of the term's level, `VALUE` or `IS_MISSING`.
    levels: IntArray = stored("levels", shape="terms")
    #: Weighted training means, which also stand in for missing cells and new labels.
    means: FloatArray = stored("means", shape="terms")
    fills_missing: bool = stored("fills_missing")

    @classmethod
    def of(
        cls, schema: Schema, missing_shares: FloatArray, *, fills_missing: bool, has_intercept: bool = True
    ) -> Self:
        if not schema.codings and not schema.profile.n_missing.any():
            positions = np.arange(schema.n_columns)
            return cls(positions, np.full_like(positions, VALUE), schema.profile.mean, fills_missing)
        whole, marked = _coded_whole(schema, has_intercept), _marked_missing(schema)
        entries = [
            (j, *term)
            for j in range(schema.n_columns)
            for term in _terms_of(schema, j, missing_shares[j] if j in marked else None, int(j not in whole))
        ]
        owners, levels, means = np.array(entries).reshape(-1, 3).T
        return cls(owners.astype(np.intp), levels.astype(np.intp), means.copy(), fills_missing)

    def __len__(self) -> int:
        return len(self.owners)

    def suits(self, schema: Schema) -> bool:
        """Whether each term's column and level are in `schema`."""
        counts = schema.label_counts
        return all(
            0 <= j < schema.n_columns
            and (level == IS_MISSING or level in (range(counts[j]) if j in counts else [VALUE]))
            for j, level in zip(self.owners.tolist(), self.levels.tolist(), strict=True)
        )

    def take(self, terms: IntArray) -> Self:
        return replace(self, owners=self.owners[terms], levels=self.levels[terms], means=self.means[terms])

    def keys(self, schema: Schema) -> list[TermKey]:
        levelled = schema.levels
        return [
            (schema.name(j), levelled[j].labels[level], 0) if level >= 0 else (schema.name(j), None, level)
            for j, level in zip(self.owners.tolist(), self.levels.tolist(), strict=True)
        ]

    def names(self, schema: Schema) -> list[str]:
        """``age``, ``famhist[Present]``, ``income is missing``."""
        names, of_levels = schema.names, {j: schema.level_names(j) for j in schema.label_counts}
        return [
            of_levels[j][level] if level >= 0 else names[j] if level == VALUE else f"{names[j]} is missing"
            for j, level in zip(self.owners.tolist(), self.levels.tolist(), strict=True)
        ]

    def by_term(self, derivation: Derivation) -> Iterator[tuple[int, IntArray]]:
        """The place of each of a formula's terms that has coefficients, and the positions of those."""
        return _runs(derivation.owners[self.owners])

    def formula_terms(self, schema: Schema) -> list[FormulaTerm]:
        """The formula terms that have coefficients. Without a formula, each column is one term."""
        if not isinstance(schema, DerivedSchema):
            return [FormulaTerm(n := schema.name(j), (n,), (n,), own) for j, own in _runs(self.owners)]
        derivation, found = schema.derivation, []
        for k, own in self.by_term(derivation):
            term = derivation.terms[k]
            factors = tuple(factor.name for factor in derivation.factors_of(term))
            found.append(FormulaTerm(derivation.name(term), factors, derivation.columns_of(term), own))
        return found

    def view(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> _core.Table:
        """The design matrix of an encoded table, without an intercept. Nothing is copied.

        The terms of a column of labels all read its codes, from which the core takes their sums.
        """
        gaps = np.zeros(table.n_columns, np.intp)
        if self.fills_missing:
            used = np.unique(self.owners)
            read = table if len(used) == len(gaps) else table.terms([(j, "plain") for j in used.tolist()])
            gaps[used] = read.profile(None, runner)["n_missing"]
        if not (schema.codings or gaps.any()) and len(self) == schema.n_columns:
            return table
        if (key := (schema, (gaps > 0).tobytes())) not in (latest := _READINGS.get(self, {})):
            entries = zip(self.owners.tolist(), self.levels.tolist(), self.means.tolist(), strict=True)
            readings = [(j, _reading(schema, j, level, mean, gaps)) for j, level, mean in entries]
            _READINGS[self] = latest = {key: _core.Readings(readings)}
        terms = table.read_as(latest[key])
        return (
            self._with_new_labels(terms, table, schema, runner)
            if isinstance(schema, DerivedSchema)
            else terms
        )

    def _with_new_labels(
        self, terms: _core.Table, table: _core.Table, schema: DerivedSchema, runner: _core.Runner
    ) -> _core.Table:
        """Fills interactions that have a new label with the average over that factor's levels."""
        crossed = [j for j in schema.label_counts if len(schema.term(j).factors) > 1]
        if not crossed:
            return terms
        lowest = table.terms([(j, "plain") for j in crossed]).profile(None, runner)["min"]
        for j in (j for j, code in zip(crossed, lowest, strict=True) if code < UNKNOWN_LEVEL):
            if len(own := np.flatnonzero(self.owners == j)):
                term, codes, cells = schema.term(j), table.column(j), dense_cells(terms, own.tolist(), "X")
                is_new = codes < UNKNOWN_LEVEL
                products = schema.derivation.products(
                    term, schema.derivation.factor_codes(term, codes[is_new])
                )
                levels = self.levels[own]
                cells[is_new] = products[:, (levels - any(term.are_contrasts)).clip(0)] * (levels >= 0)
                places = np.arange(len(self))
                places[own] = len(self) + np.arange(len(own))
                both = _core.Table.beside([terms, _core.Table.dense(len(cells), [cells])])
                terms = both.terms([(k, "plain") for k in places.tolist()])
        return terms


#: Caches each design's latest readings, which with thousands of levels cost more than a prediction.
_READINGS = WeakKeyDictionary[Design, dict[tuple[Schema, bytes], _core.Readings]]()


def _runs(owners: IntArray) -> Iterator[tuple[int, IntArray]]:
    values, starts = np.unique(owners, return_index=True)
    return zip(values.tolist(), np.split(np.arange(len(owners)), starts[1:]), strict=False)


def with_intercept(names: list[str]) -> list[str]:
    """The rows of a table of coefficients. A column may have taken the intercept's name."""
    return ["(intercept)" if "intercept" in names else "intercept", *names]


def has_fixed_terms(schema: Schema, *, has_intercept: bool) -> bool:
    """Whether each column has the same terms whichever others are in the model."""
    return has_intercept or len(schema.levels) < 2


def _coded_whole(schema: Schema, has_intercept: bool) -> set[int]:
    """The columns with a term for every level. As in R, that is the first factor without an intercept."""
    if isinstance(schema, DerivedSchema):
        return {j for j in schema.label_counts if not any(schema.term(j).are_contrasts)}
    return set() if has_intercept else set(sorted(schema.label_counts)[:1])


def _marked_missing(schema: Schema) -> set[int]:
    """The columns that get an "is missing" term. Of derived columns with the same gaps, only the first."""
    gaps = np.flatnonzero(schema.profile.n_missing).tolist()
    if not isinstance(schema, DerivedSchema):
        return set(gaps)
    derivation = schema.derivation
    lacking = {name for name, j in derivation.positions.items() if schema.source.profile.n_missing[j]}
    causes = {frozenset(lacking.intersection(derivation.columns_of(schema.term(j)))): j for j in gaps[::-1]}
    return set(causes.values())


def _terms_of(
    schema: Schema, position: int, missing_share: float | None, first_level: int
) -> Iterator[tuple[int, float]]:
    coding, profile = schema.coding(position), schema.profile
    if isinstance(coding, Levels):
        yield from list(enumerate(coding.shares.tolist()))[first_level:]
    elif not isinstance(coding, LeftOut):
        yield VALUE, profile.mean[position]
    if missing_share is not None:
        yield IS_MISSING, missing_share


def _reading(schema: Schema, position: int, level: int, mean: float, gaps: IntArray) -> object:
    coding = schema.coding(position)
    if isinstance(coding, Levels):
        # Missing is one more level, whose code no cell has.
        code, fill = (len(coding.labels), 1.0) if level == IS_MISSING else (level, mean)
        return {"level": {"code": code, "share": mean, "fill": fill}}
    if level == IS_MISSING:
        return "is_missing"
    # A column without missing values is read in place.
    return {"filled": mean} if gaps[position] else "plain"


def _references(schema: Schema, has_intercept: bool) -> dict[int, int]:
    """By the user's column, the code of the label that some term leaves out."""
    if not isinstance(schema, DerivedSchema):
        return dict.fromkeys(schema.label_counts.keys() - _coded_whole(schema, has_intercept), 0)
    derivation = schema.derivation
    return {
        derivation.positions[factor.name]: factor.reference
        for term in derivation.terms
        for factor, is_contrast in zip(derivation.factors_of(term), term.are_contrasts, strict=True)
        if is_contrast and isinstance(factor, LabelFactor)
    }


def coding_notes(schema: Schema, *, has_intercept: bool, without: Sequence[int] = ()) -> Iterator[str]:
    references, unused = _references(schema, has_intercept), set(map(schema.name, without))
    schema = schema.source
    references = {j: code for j, code in references.items() if schema.name(j) not in unused}
    levelled = {j: levels.labels for j, levels in schema.levels.items() if j in references}
    if baselines := [f"{schema.name(j)} = {own[references[j]]}" for j, own in levelled.items() if own[1:]]:
        which = "reference" if any(references.values()) else "first"
        yield f"Each level is compared with its column's {which}: {joined(baselines)}."
    if single := [schema.name(j) for j, labels in levelled.items() if len(labels) == 1]:
        yield f"With only one label, {quoted(single)} can explain nothing."
    if timed := [schema.name(j) for j, c in schema.codings.items() if isinstance(c, Dates | Durations)]:
        yield f"The effect of {quoted(timed)} is for one day; dates count from 1970-01-01."
    if len(gaps := np.flatnonzero(schema.profile.n_missing)):
        where = schema.describe_missing(schema.profile.n_missing, gaps)
        yield f"Missing values in {where} were filled with the mean and got an 'is missing' term."
