"""All rows in this process at a byte a cell, for the models that learn from bins anyway."""

import numpy as np
import pyarrow as pa

from glassfit import _core
from glassfit.data.training import TrainingData
from glassfit.large.bins import Bins
from glassfit.large.rows import Rows


def binned(rows: Rows, max_bins: int, seed: int, runner: _core.Runner) -> TrainingData:
    bins, census = Bins.place(rows, max_bins)
    n_rows, start = census.n_rows, 0
    _core.ensure_memory(float(n_rows) * (rows.schema.n_columns + 16), f"Binning {n_rows:,} rows")
    columns, target = bins.blank(n_rows), np.empty(n_rows)
    weights = np.empty(n_rows) if census.is_weighted else None
    for coded in rows.each(bins.code):
        span = slice(start, start := start + len(coded.target))
        parts = [*coded.columns, coded.target, coded.weights]
        for whole, part in zip([*columns, target, weights], parts, strict=True):
            if whole is not None:
                whole[span] = part
    if start != n_rows:
        raise ValueError("The source changed while it was read.")
    pa.default_memory_pool().release_unused()
    return rows.training_data(census, bins.table(columns), target, weights, rows.kept(), seed, runner)
