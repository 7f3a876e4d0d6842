"""A Dask data frame as a source of rows. Dask schedules the tasks, and repeats those of a lost worker."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import pandas as pd

from glassfit import _core
from glassfit.arrays import RowArray
from glassfit.files.rows import refuse_repeats
from glassfit.large.source import Part

T = TypeVar("T")

_ROW_ORDER = "(glassfit's row order)"


class DaskFrame:
    def __init__(self, frame: Any, report: Callable[[int, int], None]) -> None:
        self.names = tuple(map(str, frame.columns))
        refuse_repeats(self.names, "The Dask data frame")
        self._frame, self._report = frame, report
        self._labels = dict(zip(self.names, frame.columns, strict=True))
        self.numeric = frozenset(str(name) for name, dtype in frame.dtypes.items() if dtype.kind in "iuf")

    @property
    def n_rows(self) -> int:
        return sum(self._lengths)

    @cached_property
    def _lengths(self) -> list[int]:
        return _compute(self._frame[[self._frame.columns[0]]], lambda _: len)

    def each(
        self, task: Callable[[Part], T], names: Sequence[str], marks: RowArray | None = None
    ) -> Iterator[T]:
        spans = [] if marks is None else list(pairwise(accumulate(self._lengths, initial=0)))

        def task_of(number: int) -> Callable[[pd.DataFrame], list[T]]:
            return partial(_run, task, number, None if marks is None else marks[slice(*spans[number])])

        results = _compute(self._frame[[self._labels[name] for name in names]], task_of)
        self._report(len(results), len(results))
        return (result for found in results for result in found)


def _run(task: Callable[[Part], T], number: int, marks: RowArray | None, frame: pd.DataFrame) -> list[T]:
    columns = {str(name): column for name, column in frame.items()}
    # Dask gives every task one thread.
    return [task(Part(columns, number, marks, _core.Runner(1)))] if len(frame) else []


def _compute(frame: Any, task_of: Callable[[int], Callable[[pd.DataFrame], T]]) -> list[T]:
    from dask.base import compute
    from dask.delayed import delayed

    tasks = [delayed(task_of(number), pure=False)(part) for number, part in enumerate(frame.to_delayed())]
    return list(compute(*tasks))  # type: ignore[no-untyped-call]


def by_whole_groups(frame: Any, by: list[Any], task: Callable[[pd.DataFrame], T]) -> list[T]:
    """`task` on partitions that each hold all rows of their groups, in the order of `frame`."""
    numbered = frame.assign(**{_ROW_ORDER: 1})
    numbered[_ROW_ORDER] = numbered[_ROW_ORDER].cumsum()
    results = _compute(numbered.shuffle(on=by), lambda _: partial(_in_order, task))
    return [result for found in results for result in found]


def _in_order(task: Callable[[pd.DataFrame], T], frame: pd.DataFrame) -> list[T]:
    return [task(frame.sort_values(_ROW_ORDER).drop(columns=_ROW_ORDER))] if len(frame) else []
