"""The README and the manual's pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = ROOT / "docs" / "examples"


def code_of(page, language="python"):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))


def run(page):
    """The names that the page's Python defines."""
    exec(compile(code_of(page), str(page), "exec"), names := {})
    return names
