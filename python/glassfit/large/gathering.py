"""All rows in one place, for fits that go over them many times: as bins, or in a temporary file."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.estimator import Estimator
from glassfit.data.batches import ColumnTotals
from glassfit.data.schema import Schema, assemble
from glassfit.data.training import TrainingData
from glassfit.deferred import sklearn
from glassfit.large.bins import Bins, joined_columns
from glassfit.large.cluster import DaskFrame, listed, worker_runner
from glassfit.large.rows import Encoder, Rows, SourceBatch
from glassfit.messages import HeldWarning, held_warnings, warn
from glassfit.sections import fitted_state


def binned(rows: Rows, bins: Bins, totals: ColumnTotals) -> TrainingData:
    """All rows in memory, binned to one byte a cell."""
    _core.ensure_memory(
        float(totals.n_rows) * (rows.schema.n_columns + 16), f"Binning {totals.n_rows:,} rows"
    )
    columns = bins.blank(totals.n_rows)
    if _fill(columns, rows.each(bins.code)) != totals.n_rows:
        raise ValueError("The source changed while it was read.")
    data = rows.encoder.training_data(totals.schema, columns, bins.table, rows.role_cells(), rows.runner)
    pa.default_memory_pool().release_unused()
    return data


def mapped(rows: Rows) -> TrainingData:
    """All rows in a memory-mapped temporary file."""
    stored, found = mapped_matrix(rows.schema.n_columns, rows.source.n_rows), list[ColumnTotals]()

    def batches() -> Iterable[list[AnyArray]]:
        for columns, totals in rows.each(_cells):
            found[:] = [found[0].merge(totals) if found else totals]
            yield columns

    n_rows = _fill(list(stored), batches())
    return rows.encoder.training_data(
        found[0].schema,
        list(stored[:, :n_rows]),
        partial(_table, rows.schema),
        rows.role_cells(),
        rows.runner,
    )


def _table(schema: Schema, columns: list[AnyArray]) -> _core.Table:
    return assemble(columns, schema.codings, len(columns[0]))


def _cells(batch: SourceBatch) -> tuple[list[AnyArray], ColumnTotals]:
    return list(map(batch.table.column, range(batch.table.n_columns))), ColumnTotals.of(batch)


def _fill(columns: list[AnyArray], batches: Iterable[list[AnyArray]]) -> int:
    """Copies the batches into the columns, and returns the number of rows."""
    end = 0
    for batch in batches:
        span = slice(end, end := end + len(batch[0]))
        for whole, cells in zip(columns, batch, strict=True):
            whole[span] = cells
    return end


def mapped_matrix(n_columns: int, n_rows: int) -> FloatArray:
    folder = tempfile.gettempdir()
    needed, free = 8 * n_columns * n_rows, shutil.disk_usage(folder).free
    # The system ends a process that writes to a map on a full disk.
    if needed > free:
        raise ValueError(
            f"This fit needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. Set "
            "TMPDIR to a larger disk."
        )
    with tempfile.TemporaryFile(prefix="glassfit-") as file:
        return np.asarray(np.memmap(file, np.float64, "w+", shape=(n_columns, max(n_rows, 1))))


def fit_on_worker(model: Estimator, rows: Rows, frame: DaskFrame, bins: Bins, data: TrainingData) -> None:
    """Fits on one worker of a cluster, which must have room for all binned rows."""
    encoder = rows.encoder
    columns = frame.submit(joined_columns, frame.started(*rows.task(bins.code)))
    cells = frame.started(partial(listed, encoder.role_cells), encoder.roles.others)
    fitted, warnings = frame.submit(
        _fit, sklearn.clone(model), encoder, data.schema, bins, columns, cells
    ).result()
    model._replace_fitted(fitted_state(fitted))
    for message, category in warnings:
        warn(message, category)


def _fit(
    model: Estimator,
    encoder: Encoder,
    schema: Schema,
    bins: Bins,
    columns: list[AnyArray],
    cells: Sequence[list[pd.DataFrame]],
) -> tuple[Estimator, list[HeldWarning]]:
    data = encoder.training_data(schema, columns, bins.table, chain.from_iterable(cells), worker_runner())
    with held_warnings() as held, model._fitting_to(lambda _: data):
        model._fit(data)
    return model, list(held.values())
