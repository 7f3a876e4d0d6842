"""Saves the picture that each worked example draws beside its page: `make pictures`."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

from matplotlib import pyplot

for page in (Path(__file__).resolve().parents[1] / "examples").glob("*.md"):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with contextlib.redirect_stdout(io.StringIO()):
            exec("\n".join(blocks), {})
        if pyplot.get_fignums():
            pyplot.savefig(page.with_suffix(".png"), dpi=90)
            pyplot.close("all")
