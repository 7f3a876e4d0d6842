"""``glassfit fit`` on a file that is too large to hold."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

import pandas as pd

from glassfit.base.estimator import Estimator
from glassfit.cli.training import Columns, Roles, Task
from glassfit.data.files.table import Table
from glassfit.large import rows
from glassfit.large.files import Files, as_source
from glassfit.large.fitting import fit_source, refuse_unsupported
from glassfit.large.source import Part
from glassfit.progress import Reporter, progress

#: Enough of the target's first cells, and of its distinct values, to tell classes from numbers.
_SHOWN_VALUES = 1000


def fit_in_batches(
    table: Table, roles: Roles, jobs: int | None, build: Callable[[Task], Estimator]
) -> Estimator:
    if roles.skip_missing_target:
        raise ValueError("--skip-missing-target needs all rows in memory. Leave it out, or pass --in-memory.")
    if roles.order:
        raise ValueError("--order needs all rows in memory. Leave it out, or pass --in-memory.")
    columns = Columns.of(table.header, replace(roles, by=()))
    with ExitStack() as cleanup:
        with progress("Reading") as table.report:
            spellings, settings = columns.spellings(table)
            source = cleanup.enter_context(as_source(table, spellings, jobs))
        table.report = lambda done, planned: None
        used = rows.Roles.among(
            source.names, tuple(columns.predictors), columns.target, roles.formula, **columns.roles
        )
        model = build(Task.of(_values_of(source, used), columns, roles))
        try:
            refuse_unsupported(model)
        except ValueError:
            raise ValueError(
                f"{type(model).__name__} cannot read {table.header.source} in batches. Use another "
                "--model, such as boosting or additive, or pass --in-memory."
            ) from None

        def opened(report: Reporter) -> nullcontext[tuple[Files, rows.Roles]]:
            table.report = report
            return nullcontext((source, used))

        fit_source(model, opened).file_settings_ = settings
        return model


def _values_of(source: Files, roles: rows.Roles) -> pd.Series:
    """Some of the target's cells, with all of its values if those are few."""
    found: list[pd.Series] = []
    for cells in source.each(partial(_target, roles), roles.others):
        first, distinct = found or (cells[: 2 * _SHOWN_VALUES], cells[:0])
        found = [first, pd.concat([distinct, cells]).drop_duplicates()[:_SHOWN_VALUES]]
        if len(found[1]) == _SHOWN_VALUES:
            break
    return pd.Series(pd.concat(found)).dropna()


def _target(roles: rows.Roles, part: Part) -> pd.Series:
    return roles.counted(part).columns[roles.target]
