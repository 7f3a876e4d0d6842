"""A progress bar for long work that a person is watching, and deadlines for work that must end."""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

#: Is called with the steps done and planned (0 if unknown).
Reporter: TypeAlias = Callable[[int, int], None]

_QUIET_SECONDS = 2.0
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
#: Work inside other work leaves the bar to the outermost.
_is_nested: ContextVar[bool] = ContextVar("is_nested", default=False)


class OutOfTime(Exception):
    """Ends work that has passed its `deadline`."""


@contextmanager
def deadline(moment: float) -> Iterator[None]:
    """Any fit inside raises `OutOfTime` soon after `time.monotonic()` passes `moment`."""
    token = _deadline.set(min(moment, _deadline.get()))
    try:
        yield
    finally:
        _deadline.reset(token)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(title: str) -> Iterator[Reporter]:
    """Shows a bar once the work has taken a while."""
    start, is_nested = time.monotonic(), _is_nested.get()
    bar: Any = None

    def report(done: int, planned: int) -> None:
        nonlocal bar
        if time.monotonic() > _deadline.get():
            raise OutOfTime
        if bar is None:
            if is_nested or time.monotonic() - start < _QUIET_SECONDS or not _is_watched():
                return
            from tqdm import tqdm

            bar = cleanup.enter_context(tqdm(desc=title, initial=done, leave=False, unit=" steps"))
        bar.total = max(planned, done) if planned else None
        bar.update(done - bar.n)

    with ExitStack() as cleanup:
        cleanup.callback(_is_nested.reset, _is_nested.set(True))
        yield report


@contextmanager
def steps(title: str, planned: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of the planned steps."""
    counter = itertools.count(1)
    with progress(title) as report:
        yield lambda: report(next(counter), planned)
