"""The README and the manual's pages, and the code in them."""

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from matplotlib import pyplot

from glassfit.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = ROOT / "docs" / "examples"


def code_of(page, language="python"):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def run(page):
    """The names that the page's Python defines."""
    exec(compile(code_of(page), str(page), "exec"), names := {})
    return names


def run_commands(page):
    for line in code_of(page, "sh").splitlines():
        assert not main(shlex.split(line)[1:])


def draw_pictures():
    """Saves what each worked example draws beside its page: `make pictures`."""
    for page in EXAMPLES.glob("*.md"):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run(page)
            if pyplot.get_fignums():
                pyplot.savefig("drawn.png", dpi=90)
                pyplot.close("all")
            run_commands(page)
            shutil.copy(next(Path().glob("*.png")), page.with_suffix(".png"))


if __name__ == "__main__":
    draw_pictures()
