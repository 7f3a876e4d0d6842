"""Saving and loading models, by file and by pickle."""

import os
from pathlib import Path
from typing import Any

from glassfit.atomic import write_atomically
from glassfit.saving.container import MAGIC, pack, unpack
from glassfit.saving.state import fitted_state, is_saved


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with its column schema and none of its training rows.

    A file already at `path` is replaced only once the new one is complete.
    """
    if not (isinstance(model, PickledInFormat) and is_saved(model)):
        kind = type(model)
        raise TypeError(
            f"glassfit saves only its own models, and {kind.__module__}.{kind.__name__} is not one."
        )
    if not fitted_state(model):
        raise ValueError(f"This {type(model).__name__} is not fitted yet, so there is nothing to save.")
    write_atomically(path, pack(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model. No code from the file runs, and a damaged file is refused."""
    with Path(path).open("rb") as file:
        start = file.read(len(MAGIC))
        content = start + file.read() if start == MAGIC else start
    model = unpack(content, repr(os.fspath(path)))
    if not isinstance(model, PickledInFormat):
        raise ValueError(f"{os.fspath(path)!r} is damaged: it holds no model.")
    return model


class PickledInFormat:
    """Pickles fitted state in the model format, so that pickles outlast releases as files do."""

    def __getstate__(self) -> dict[str, Any]:
        learnt = fitted_state(self)
        foreign: list[Any] = []
        settings = {name: value for name, value in vars(self).items() if name not in learnt}
        return {"settings": settings, "fitted": pack(learnt, foreign), "foreign": foreign}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["settings"], **unpack(state["fitted"], "The pickled model", state["foreign"]))
