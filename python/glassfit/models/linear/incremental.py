"""Exact fits to rows that keep arriving."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.parameters import estimator, fitted
from glassfit.data import vectors
from glassfit.data.batches import Batch
from glassfit.data.codings import Levels, as_label, factorize
from glassfit.data.containers import RawTable, read_table
from glassfit.data.inference import learn_column
from glassfit.data.notes import Notes
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData, learn_schema, read_rows
from glassfit.messages import warn
from glassfit.models.linear.base import LinearRegressor
from glassfit.models.linear.condensed import Digest
from glassfit.sections import section, stored


@section("batches")
class Seen:
    """The rows so far."""

    schema: Schema = stored("schema")
    digest: Digest = stored(
        "statistics",
        check=lambda seen: (
            seen.digest.census.suits(seen.schema)
            and all(each.terms.suits(seen.schema) for each in seen.digest.scatters.values())
        ),
    )
    target_name: str = stored("target_name")
    #: With the rows of weight 0.
    n_given: int = stored("n_given")
    column_notes: list[str] = stored("column_notes")

    def data(self, runner: _core.Runner) -> TrainingData:
        notes = self.digest.census.notes(self.n_given, self.column_notes)
        return self.digest.condensed(self.schema, self.target_name, self.n_given, notes, runner)

    def with_labels_of(self, raw: RawTable, owner: str) -> Self:
        schema, digest, sources = self.schema, self.digest, self.schema.sources(raw, owner)
        for j, known in self.schema.codings.items():
            if isinstance(known, Levels):
                levels = _widened(known, raw.series(sources[j]), schema.name(j))
                if levels.labels != known.labels and known.labels:
                    codes = np.array([levels.labels.index(label) for label in known.labels])
                    digest = digest.recoded(j, codes, len(levels.labels))
                    schema = replace(schema, codings=schema.codings | {j: levels})
        return replace(self, schema=schema, digest=digest)


def _weighs_nothing(sample_weight: VectorLike, given: RawTable) -> bool:
    if sample_weight is None or np.ndim(sample_weight) == 0:
        return False
    weights = vectors.read_vector(sample_weight, "sample_weight", given.n_rows, given.index)
    return not vectors.non_negative_numbers(weights, "sample_weight").any()


def _widened(known: Levels, cells: pd.Series, name: str) -> Levels:
    """In the order that `cells` declare if that has every label, and otherwise sorted."""
    found = [as_label(value) for value in factorize(cells, name)[1]]
    if set(found) <= set(known.labels):
        return known
    labels: pd.Series = pd.Series([*known.labels, *found], dtype=object)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        declared = [as_label(value) for value in cells.dtype.categories.tolist()]
        if set(known.labels) <= set(declared):
            labels = labels.astype(pd.CategoricalDtype(declared, cells.dtype.ordered))
    levels = learn_column(labels, name, marked=True, weights=None, notes=Notes()).coding
    assert isinstance(levels, Levels)
    return replace(levels, from_objects=known.from_objects)


@estimator
class IncrementalRegressor(LinearRegressor):
    """A squared-error fit that can take its rows a batch at a time.

    Attributes
    ----------
    seen_ : Seen
        After `partial_fit` or `fit_large`, the sums of the rows so far.
    """

    seen_: Seen = fitted("batches", optional=True)

    def partial_fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Adds rows, and gives the fit to all rows of all calls. The first call fixes each column's kind.

        It continues from `gf.fit_large`, but not from `fit`, which keeps no sums of its rows.
        """
        earlier: Seen | None = vars(self).get("seen_")
        if earlier is None and self.__sklearn_is_fitted__():
            warn("partial_fit cannot continue from fit, so it starts anew. Use it from the first rows on.")
        with self._fitting_to(lambda _: self._see(earlier, X, y, sample_weight)) as data:
            self._fit(data)
        return self

    def _see(
        self, earlier: Seen | None, X: TableLike, y: VectorLike, sample_weight: VectorLike
    ) -> TrainingData:
        given, runner, owner = read_table(X), self._runner(), type(self).__name__
        if earlier is not None and _weighs_nothing(sample_weight, given):
            self.seen_ = replace(earlier, n_given=earlier.n_given + given.n_rows)
            return self.seen_.data(runner)
        raw, series, weights, _ = read_rows(given, y, sample_weight)
        if earlier is None:
            schema, table = learn_schema(raw, self.categorical_features, weights, notes := Notes(), runner)
            digest = Digest.of(Batch(raw, table, vectors.numeric_target(series), weights), schema, runner)
            self.seen_ = Seen(schema, digest, vectors.name_of(series), given.n_rows, notes.sentences)
        else:
            seen = earlier.with_labels_of(raw, owner)
            added = Digest.of(Batch.of(seen.schema, raw, series, weights, owner=owner), seen.schema, runner)
            digest = seen.digest.merge(added, seen.schema)
            self.seen_ = replace(seen, digest=digest, n_given=seen.n_given + given.n_rows)
        return self.seen_.data(runner)
