"""Sphinx's settings. `make docs` builds the site."""

import inspect
import re
import sys
import typing
from pathlib import Path

import glassfit

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "glassfit"
release = glassfit.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "example_output"]
templates_path = ["_site"]
exclude_patterns = ["_site"]
myst_heading_anchors = 3
highlight_language = "text"
smartquotes_action = "D"  # Dashes only, so that a quoted value can be copied.

html_theme = "furo"
html_title = f"glassfit {release}"
html_static_path = ["_site/site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False

default_role = "literal"
autodoc_typehints = "none"
add_module_names = False
# Types in docstrings are plain words, such as "a table", and no links.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"


def _results():
    """The class of glassfit's own that each public function returns, which is shown on its page."""
    for module in (glassfit, glassfit.metrics):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            returned = inspect.signature(function).return_annotation
            result = (typing.get_args(returned) or [returned])[0]
            if inspect.isclass(result) and result.__module__.startswith("glassfit."):
                yield name, (result.__module__, result.__name__)


autosummary_context = {"results": dict(_results())}


def _skip(app, what, name, member, skip, options):
    """Leaves out the methods of scikit-learn and of int, and the fields that a class's docstring lists."""
    document = app.env.current_document
    if not document.autodoc_class:
        return skip
    owner = getattr(sys.modules[document.autodoc_module], document.autodoc_class)
    is_field = hasattr(owner, "fit") and name in getattr(owner, "__dataclass_fields__", ())
    is_listed = re.search(rf"^\s*(\w+, )*{name}(, \w+)* : ", owner.__doc__, re.M) is not None
    is_foreign = str(getattr(member, "__module__", "")).startswith(("sklearn", "glassfit.base.sklearn_bases"))
    return skip or is_field or is_listed or is_foreign or (issubclass(owner, int) and hasattr(int, name))


def setup(app):
    app.connect("autodoc-skip-member", _skip)
