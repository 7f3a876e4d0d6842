"""The interface that files and Dask frames offer to a large fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Part:
    """One partition of a Dask frame, or one batch of a file."""

    columns: Mapping[str, pd.Series]
    #: Its place among the parts.
    number: int
    #: Its rows' entries in the `marks` of the pass.
    marks: AnyArray | None
    runner: _core.Runner


class Source(Protocol):
    names: tuple[str, ...]
    #: The columns whose type is a number in every part.
    numeric: frozenset[str]

    @property
    def n_rows(self) -> int: ...

    def each(
        self, task: Callable[[Part], T], names: Sequence[str], marks: AnyArray | None = None
    ) -> Iterator[T]:
        """One pass: the results of a picklable `task` on the named columns of each part that has rows."""


def is_dask_frame(source: object) -> bool:
    return type(source).__module__.partition(".")[0] in ("dask", "dask_expr") and hasattr(source, "iloc")
