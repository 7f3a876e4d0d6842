"""Exact fits to rows that keep arriving."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.linear_model import LinearRegressor
from glassfit.base.parameters import estimator, fitted
from glassfit.base.withholding import without_extremes
from glassfit.data.batches import Batch, BatchData, pooled_profile
from glassfit.data.cells import factorize
from glassfit.data.codings import NUMBERS, Levels
from glassfit.data.containers import RawTable, read_table
from glassfit.data.inference import learn_column
from glassfit.data.labels import labels_of
from glassfit.data.learning import marked_columns
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.roles import (
    RoleColumns,
    given_roles,
    read_roles,
    role_columns,
    with_remembered,
    without_roles,
)
from glassfit.data.schema import UNKNOWN_LEVEL, Profile, Schema
from glassfit.data.statistics import SufficientStatistics, SummedData
from glassfit.data.training import refuse_empty
from glassfit.messages import held_warnings, setting, warn
from glassfit.sections import section, stored


@section("batches")
class PartialFitState:
    """The sufficient statistics of all rows that `partial_fit` has been given."""

    statistics: SufficientStatistics = stored("statistics")
    target_name: str = stored("target_name")
    #: The number of rows, including those of weight 0.
    n_given: int = stored("n_given")
    column_notes: list[str] = stored("column_notes")

    def data(self, model: Estimator, roles: RoleColumns) -> SummedData:
        are_copies = model.weight_type == "frequency"
        no_rows = Response(np.zeros(0), self.target_name, has_frequency_weights=are_copies, columns=roles)
        totals = self.statistics.totals
        totals = totals if are_copies or model._keeps_weight_scale else totals.with_relative_weights()
        data = BatchData.of(totals, no_rows, self.n_given, self.column_notes, 0, model._runner())
        return SummedData(**vars(data), statistics=self.statistics)

    def _in_file(self) -> dict[str, Any]:
        totals = self.statistics.totals
        totals = replace(totals, schema=without_extremes(totals.schema, totals.n_rows))
        return {"statistics": replace(self.statistics, totals=totals)}

    def derived_schema_for(self, raw: RawTable, response: Response, model: Estimator) -> Schema:
        """A formula's schema, updated with the ranges and the missing cells in `raw`."""
        schema = self.statistics.totals.schema
        source, runner = schema.source, model._runner()
        with held_warnings():
            table = source.encode(schema.named(raw), unknown=UNKNOWN_LEVEL, owner=type(model).__name__)
        later = Profile(**table.profile(response.weights, runner))
        for j in (j for j in source.label_counts if later.min[j] == UNKNOWN_LEVEL):
            raise ValueError(
                f"Column {source.name(j)!r} has a label that the first rows lacked. With a formula, "
                "partial_fit needs every label in its first call; gf.fit_large does not."
            )
        seen = self.statistics.totals.total_weight
        share = (weight := response.row_weights.sum()) / (seen + weight) * (later.min <= later.max)
        return schema.with_source(replace(source, profile=pooled_profile(source.profile, later, share)))

    def schema_for(self, raw: RawTable, model: Estimator, notes: Notes) -> Schema:
        """The schema, extended by the new labels in `raw` and by columns that were empty so far."""
        totals = self.statistics.totals
        schema, codings = totals.schema, dict(totals.schema.codings)
        marked = marked_columns(
            model.categorical_features, RawTable([None] * schema.n_columns, 0, schema.given_names)
        )
        for j, source in enumerate(schema.sources(raw, type(model).__name__)):
            if schema.profile.n_missing[j] == totals.n_rows:
                cells = raw.series(source)
                codings[j] = learn_column(
                    cells, schema.name(j), marked=j in marked, weights=None, notes=notes
                ).coding
            elif isinstance(known := codings.get(j), Levels):
                codings[j] = _widened(known, raw.series(source), schema.name(j), marked=j in marked)
        return replace(schema, codings={j: coding for j, coding in codings.items() if coding != NUMBERS})


def _widened(known: Levels, cells: pd.Series, name: str, *, marked: bool) -> Levels:
    """Adds the new labels, in the declared order of `cells` if that covers all, and otherwise sorted."""
    found = labels_of(factorize(cells, name)[1])
    if not (new := [label for label, code in zip(found, known.index.find(found), strict=True) if code < 0]):
        return known
    labels: pd.Series = pd.Series([*known.labels, *new], dtype=object)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        declared = labels_of(cells.dtype.categories)
        if set(known.labels) <= set(declared):
            labels = labels.astype(pd.CategoricalDtype(declared, cells.dtype.ordered))
    # With a weight of 2, labels do not look like identifiers.
    is_marked = marked or not all(isinstance(label, str) for label in labels) or cells.dtype == "category"
    levels = learn_column(
        labels, name, marked=is_marked, weights=np.full(len(labels), 2.0), notes=Notes()
    ).coding
    if not isinstance(levels, Levels):
        raise ValueError(
            f"Column {name!r} holds dates or times, but its first few were taken for labels. Start again "
            f"with the column converted, or list it in {setting('categorical_features')}."
        )
    return replace(levels, from_objects=known.from_objects)


@estimator
class IncrementalRegressor(LinearRegressor):
    """A squared-error fit that can take its rows a batch at a time.

    Attributes
    ----------
    seen_ : PartialFitState
        After `partial_fit` or `fit_large`, the sums of the rows so far.
    """

    seen_: PartialFitState = fitted("batches", optional=True)

    def partial_fit(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> Self:
        """Adds rows, and gives the fit to all rows of all calls.

        A column's first values fix its kind. It continues from `gf.fit_large`, but not from `fit`, which
        keeps no sums of its rows. With a formula, the first rows fix the labels and the constants.
        """
        earlier: PartialFitState | None = vars(self).get("seen_")
        if earlier is None and self.__sklearn_is_fitted__():
            warn("partial_fit cannot continue from fit, so it starts anew. Use it from the first rows on.")
        roles = with_remembered(self.roles_ if earlier else {}, {"sample_weight": sample_weight})
        with self._fitting_to(lambda _: self._add(earlier, read_table(X), y, given_roles(roles))) as data:
            self._fit(data)
        return self

    def _add(
        self, earlier: PartialFitState | None, whole: RawTable, y: VectorLike, roles: dict[str, Any]
    ) -> SummedData:
        runner, columns = self._runner(), role_columns(whole, roles)
        if earlier is None:
            first = self._read_training(whole, y, None, keeps_weight_scale=True, **roles)
            if first.formula is not None:
                first.formula.check_supported("partial_fit")
            statistics = SufficientStatistics.of(
                Batch(first.given, first.schema, first.table, first.response, runner)
            )
            notes = first.notes.sentences[first.kept is not None :]
            self.seen_ = PartialFitState(statistics, first.target_name, whole.n_rows, notes)
            return self.seen_.data(self, columns)
        refuse_empty(whole)
        self.seen_ = replace(earlier, n_given=earlier.n_given + whole.n_rows)
        if all(weights.any() for weights in read_roles(whole, roles).values()):
            response, kept = Response.read_counted(whole, self._target(whole, y), has_classes=False, **roles)
            raw, added = whole.take_rows(kept), Notes()
            if self.formula is None:
                schema = earlier.schema_for(raw := without_roles(raw, columns), self, added)
            else:
                schema = earlier.derived_schema_for(raw, response, self)
            batch = Batch(raw, schema, schema.encode(raw, owner=type(self).__name__), response, runner)
            statistics = earlier.statistics.merge(SufficientStatistics.of(batch), runner)
            self.seen_ = replace(
                self.seen_, statistics=statistics, column_notes=earlier.column_notes + added.sentences
            )
        return self.seen_.data(self, columns)
