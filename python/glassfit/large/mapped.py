"""All rows in a temporary file that is mapped to memory, for solvers that go over them many times."""

import shutil
import tempfile
from functools import partial

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.batches import Batch, Census
from glassfit.data.schema import Schema, assemble
from glassfit.data.training import TrainingData
from glassfit.large.rows import Rows
from glassfit.large.source import Part


def mapped(rows: Rows, seed: int, runner: _core.Runner) -> tuple[TrainingData, FloatArray | None]:
    """The data of a fit, and its offsets. The system keeps in memory only what it has room for."""
    schema = rows.schema
    stored, start, census = _mapped_matrix(schema.n_columns + 3, rows.source.n_rows), 0, None
    for cells, counts in rows.each(partial(_cells, schema)):
        span = slice(start, start := start + counts.n_rows)
        for place, values in enumerate(cells):
            if values is not None:
                stored[place, span] = values
        census = counts if census is None else census.merge(counts)
    assert census is not None
    *columns, target, weights, offsets = stored[:, :start]
    table = assemble(columns, schema.codings, start)
    given = weights if census.is_weighted else None
    data = rows.training_data(census, table, target, given, rows.kept(), seed, runner)
    return data, None if rows.encoder.roles.exposure is None else offsets


def _cells(schema: Schema, batch: Batch, part: Part) -> tuple[list[FloatArray | None], Census]:
    columns = map(batch.table.column, range(schema.n_columns))
    return [*columns, batch.target, batch.weights, batch.offsets], Census.of(batch, schema, part.runner)


def _mapped_matrix(n_columns: int, n_rows: int) -> FloatArray:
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
