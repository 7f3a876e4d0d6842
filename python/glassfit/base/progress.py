"""A progress bar for long work that a person is watching."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 2.0


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the steps done and planned (0 if unknown)."""
    start = time.monotonic()
    bar: Any = None

    def report(done: int, planned: int) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - start < _QUIET_SECONDS or not _is_watched():
                return
            from tqdm import tqdm

            bar = cleanup.enter_context(tqdm(desc=title, initial=done, leave=False, unit=" steps"))
        bar.total = max(planned, done) if planned else None
        bar.update(done - bar.n)

    with ExitStack() as cleanup:
        yield report


@contextmanager
def steps(title: str, planned: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of the planned steps."""
    counter = itertools.count(1)
    with progress(title) as report:
        yield lambda: report(next(counter), planned)
