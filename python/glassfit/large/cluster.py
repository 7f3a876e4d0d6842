"""A Dask data frame as a source of rows. Dask schedules the tasks, and repeats those of a lost worker."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any, Self, TypeVar
from weakref import WeakSet

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.data.files.cells import refuse_repeats
from glassfit.large.source import Part
from glassfit.messages import quoted
from glassfit.progress import Reporter

T = TypeVar("T")

_ROW_ORDER = "(glassfit's row order)"
_FETCHED_AT_ONCE = 4


class DaskFrame:
    """As a context manager, it releases its futures on exit, which a traceback would keep alive."""

    def __init__(self, frame: Any, names: Sequence[str], report: Reporter) -> None:
        """`names` are the columns that any pass will read."""
        from dask import config
        from dask.base import get_scheduler

        self.names, self.report = tuple(names), report
        # Dask plans partitions by the columns that are read, and its other shuffles order rows by chance.
        # One plan for all passes gives each the same rows in the same places.
        with config.set({"dataframe.shuffle.method": "tasks"}):
            self._partitions = frame[[name for name in frame.columns if str(name) in names]].to_delayed()
        self.numeric = frozenset(str(name) for name, dtype in frame.dtypes.items() if dtype.kind in "iuf")
        #: The current `distributed.Client`; None where Dask computes on this machine without one.
        self.client: Any = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
        self._futures: WeakSet[Any] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for future in list(self._futures):
            future.release()

    def submit(self, task: Callable[..., object], *arguments: Any) -> Any:
        return self._owned([self.client.submit(task, *arguments, pure=False)])[0]

    def map(self, task: Callable[..., object], items: list[Any], **options: Any) -> list[Any]:
        return self._owned(self.client.map(task, items, pure=False, **options))

    def _owned(self, futures: list[Any]) -> list[Any]:
        self._futures.update(futures)
        return futures

    @property
    def n_rows(self) -> int:
        return sum(self._lengths)

    @cached_property
    def _lengths(self) -> list[int]:
        return _compute(_delayed(self._partitions, lambda _: len))

    def each(
        self, task: Callable[[Part], T], names: Sequence[str], marks: AnyArray | None = None
    ) -> Iterator[T]:
        in_list = partial(listed, task)
        if self.client is None:
            results: Iterable[list[T]] = _compute(self._tasks(in_list, names, marks))
        else:
            results = self.in_turn(self.started(in_list, names, marks))
        return chain.from_iterable(results)

    def started(
        self, task: Callable[[Part], list[T]], names: Sequence[str], marks: AnyArray | None = None
    ) -> list[Any]:
        """Futures of each partition's results, which stay on the workers."""
        return self._owned(list(self.client.compute(self._tasks(task, names, marks))))

    def by_worker(
        self, task: Callable[[Part], list[T]], names: Sequence[str], marks: AnyArray | None
    ) -> Iterable[list[Any]]:
        """As `started`, in groups that each finished on one worker."""
        from distributed import wait

        wait(futures := self.started(task, names, marks))  # type: ignore[no-untyped-call]
        holders, groups = self.client.who_has(futures), defaultdict(list)
        for future in futures:
            groups[min(holders.get(future.key) or [""])].append(future)
        return groups.values()

    def in_turn(self, futures: list[Any]) -> Iterator[Any]:
        """Yields the futures' results, fetching a few at a time. It empties the list."""
        n_planned = len(futures)
        while futures:
            yield from self.client.gather(futures[:_FETCHED_AT_ONCE])
            del futures[:_FETCHED_AT_ONCE]
            self.report(n_planned - len(futures), n_planned)

    def _tasks(
        self, task: Callable[[Part], list[T]], names: Sequence[str], marks: AnyArray | None
    ) -> list[Any]:
        spans = [] if marks is None else list(pairwise(accumulate(self._lengths, initial=0)))

        def task_of(number: int) -> Callable[[pd.DataFrame], list[T]]:
            return partial(_run, task, names, number, None if marks is None else marks[slice(*spans[number])])

        return _delayed(self._partitions, task_of)


def column_names(frame: Any) -> tuple[str, ...]:
    names = tuple(map(str, frame.columns))
    refuse_repeats(names, "The Dask data frame")
    return names


def worker_runner(n_threads: int | None = None) -> _core.Runner:
    """A runner that stops when its Dask task is cancelled. By default it uses all the worker's threads."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def end_if_unwanted(done: int, planned: int) -> None:
        if task.state == "cancelled":
            # Not an error, as Dask may want the task again by the time that it has ended.
            raise Reschedule

    return _core.Runner(n_threads or worker.state.nthreads, end_if_unwanted)


def listed(task: Callable[[Part], T], part: Part) -> list[T]:
    return [task(part)]


def _run(
    task: Callable[[Part], list[T]],
    names: Sequence[str],
    number: int,
    marks: AnyArray | None,
    frame: pd.DataFrame,
) -> list[T]:
    columns = {str(name): column for name, column in frame.items() if str(name) in names}
    if len(frame) and (lacked := [name for name in names if name not in columns]):
        raise ValueError(f"Partition {number} of the Dask data frame lacks {quoted(lacked)}.")
    if marks is not None and len(marks) != len(frame):
        raise ValueError(
            f"Partition {number} of the Dask data frame changes from pass to pass. Call its persist()."
        )
    # Dask gives every task one thread.
    return task(Part(columns, number, marks, _core.Runner(1))) if len(frame) else []


def _delayed(partitions: list[Any], task_of: Callable[[int], Callable[[pd.DataFrame], object]]) -> list[Any]:
    from dask.delayed import delayed

    return [delayed(task_of(number), pure=False)(part) for number, part in enumerate(partitions)]


def _compute(tasks: list[Any]) -> list[Any]:
    from dask.base import compute

    return list(compute(*tasks))  # type: ignore[no-untyped-call]


def by_whole_groups(frame: Any, by: list[Any], task: Callable[[pd.DataFrame], T]) -> list[T]:
    """`task` on partitions that each hold all rows of their groups, in the order of `frame`."""
    numbered = frame.map_partitions(_numbered, meta=frame._meta.assign(**{_ROW_ORDER: 0}))
    results = _compute(_delayed(numbered.shuffle(on=by).to_delayed(), lambda _: partial(_in_order, task)))
    return [result for found in results for result in found]


def _numbered(frame: pd.DataFrame, partition_info: dict[str, Any]) -> pd.DataFrame:
    return frame.assign(**{_ROW_ORDER: (partition_info["number"] << 32) + np.arange(len(frame))})


def _in_order(task: Callable[[pd.DataFrame], T], frame: pd.DataFrame) -> list[T]:
    return [task(frame.sort_values(_ROW_ORDER).drop(columns=_ROW_ORDER))] if len(frame) else []
