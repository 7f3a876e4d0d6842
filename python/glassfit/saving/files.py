"""Saving and loading models, by file and by pickle."""

import os
import sys
from pathlib import Path
from typing import Any

from glassfit import _core
from glassfit.atomic import write_atomically
from glassfit.saving.container import MAGIC, pack, unpack
from glassfit.saving.declared import check_declared
from glassfit.saving.sizes import check_sizes
from glassfit.saving.state import fitted_state, is_saved
from glassfit.saving.values import build

#: The file, a copy of one block, and the model, whose nodes are larger in memory than in the file.
_MEMORY_A_BYTE = 4


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with its column schema and none of its training rows.

    A file already at `path` is replaced only once the new one is complete and is known to load.
    """
    kind = type(model)
    if not (isinstance(model, PickledInFormat) and is_saved(model)):
        raise TypeError(
            f"glassfit saves only its own models, and {kind.__module__}.{kind.__name__} is not one."
        )
    if not fitted_state(model):
        raise ValueError(f"This {kind.__name__} is not fitted yet, so there is nothing to save.")
    content = pack(model)
    _open(content, f"Nothing was saved, because this {kind.__name__}")
    write_atomically(path, content)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model. No code from the file runs, and a damaged file is refused."""
    source = repr(os.fspath(path))
    with Path(path).open("rb") as file:
        if (content := file.read(len(MAGIC))) == MAGIC:
            _core.ensure_memory(_MEMORY_A_BYTE * os.fstat(file.fileno()).st_size, f"opening {source}")
            content += file.read()
    return _open(content, source)


def _open(content: bytes, source: str) -> Any:
    model = unpack(content, source, _build_checked)
    if not (isinstance(model, PickledInFormat) and fitted_state(model)):
        raise ValueError(f"{source} is damaged: it holds no fitted model.")
    return model


def _build_checked(cls: type[Any], arguments: dict[str, Any], state: dict[str, Any]) -> Any:
    if issubclass(cls, PickledInFormat) and cls is not getattr(sys.modules["glassfit"], cls.__name__, None):
        raise ValueError(f"{cls.__name__} is not one of glassfit's models")
    check_declared(cls, arguments, state)
    built = build(cls, arguments, state)
    if state:
        check_sizes(built)
    return built


class PickledInFormat:
    """Pickles fitted state in the model format, so that pickles outlast releases as files do.

    A pickle can run any code, so its fields are not checked as a file's are.
    """

    def __getstate__(self) -> dict[str, Any]:
        learnt = fitted_state(self)
        foreign: list[Any] = []
        settings = {name: value for name, value in vars(self).items() if name not in learnt}
        return {"settings": settings, "fitted": pack(learnt, foreign), "foreign": foreign}

    def __setstate__(self, state: dict[str, Any]) -> None:
        learnt = unpack(state["fitted"], "The pickled model", build, state["foreign"])
        vars(self).update(state["settings"], **learnt)
