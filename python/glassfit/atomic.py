"""Writing a file so that a failure loses nothing."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Readers see the old file or the whole new one. A replaced file keeps its permissions."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glassfit-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
