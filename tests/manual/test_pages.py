"""The Python in the README and the manual runs, page by page, and what they point to exists."""

import re

import pytest

import glassfit as gf
from manual.pages import EXAMPLES, PAGES, ROOT, code_of, run

# test_examples.py runs the worked examples.
WITH_CODE = [page for page in PAGES if code_of(page) and page.parent != EXAMPLES]
#: They compare every family of model on a real table.
SLOW = ("README", "comparing")


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in SLOW)) for page in WITH_CODE],
)
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   (\S+)$", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), re.M)
    public = [*gf.__all__, *(f"metrics.{name}" for name in gf.metrics.__all__)]
    assert set(public) - set(listed) == {"__version__", "metrics"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_names_in_the_text_are_public(page):
    assert set(re.findall(r"\bgf\.(\w+)", page.read_text(encoding="utf-8"))) <= set(gf.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_page_installs_glassfit_by_name(page):
    """The name on PyPI is not this project's, so such a command could fetch a stranger's code."""
    assert not re.search(r"pip install\W+glassfit", page.read_text(encoding="utf-8"))


def test_the_worked_family_is_the_one_in_the_core():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    (shown,) = re.findall(r"^```rust\n(.*?)^```", page, re.M | re.S)
    source = (ROOT / "rust/core/src/family/distributions/tweedie.rs").read_text(encoding="utf-8")
    assert " ".join(shown.split()) in " ".join(source.split())
