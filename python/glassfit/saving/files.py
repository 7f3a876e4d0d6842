"""Saving and loading models."""

import os
from pathlib import Path
from typing import Any

from glassfit import _core
from glassfit.atomic import write_atomically
from glassfit.saving.building import build_checked
from glassfit.saving.container import MAGIC, pack, unpack
from glassfit.saving.pickles import PickledInFormat
from glassfit.sections import KINDS, fitted_state, is_fitted_model

#: The file, a copy of one block, and the model, whose nodes are larger in memory than in the file.
_MEMORY_A_BYTE = 4


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with its column schema and none of its training rows.

    A file already at `path` is replaced only once the new one is complete and is known to load.
    """
    kind = type(model)
    if not (isinstance(model, PickledInFormat) and kind in KINDS):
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
    model = unpack(content, source, build_checked)
    if not is_fitted_model(model):
        raise ValueError(f"{source} is damaged: it holds no fitted model.")
    return model
