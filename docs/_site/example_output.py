"""Runs each page's Python as the site is built, and puts what a block prints and draws beneath it."""

import base64
import contextlib
import io
import tempfile
import textwrap
import warnings

import matplotlib
import pandas as pd
from docutils import nodes
from matplotlib import pyplot

import glassfit


def _as_printed(values, options):
    print(*values, **options, file=(text := io.StringIO()))
    return text.getvalue().strip("\n")


def _output(code, namespace, *, has_pictures):
    """A box for each warning and each call of `print`, and then the figures, unless the page stores them."""
    printed = []
    namespace["print"] = lambda *values, **options: printed.append(_as_printed(values, options))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", glassfit.DataWarning)
        exec(code, namespace)
    said = dict.fromkeys(f"{warning.category.__name__}: {warning.message}" for warning in caught)
    for text in [*(textwrap.fill(line, 100) for line in said), *printed]:
        yield nodes.literal_block(text, text, language="text", classes=["printed"])
    if has_pictures:
        pyplot.close("all")
    for number in pyplot.get_fignums():
        figure = pyplot.figure(number)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=140)
        yield nodes.image(
            uri=f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}",
            alt=figure.get_suptitle() or "The plot that the code above draws",
            width=f"{figure.get_figwidth() * 85:.0f}px",
            classes=["drawn"],
        )
        pyplot.close(figure)


def _run_page(app, doctree):
    blocks = [block for block in doctree.findall(nodes.literal_block) if block.get("language") == "python"]
    namespace = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in blocks:
            code = compile(block.astext(), app.env.docname, "exec")
            output = _output(code, namespace, has_pictures=app.env.docname.startswith("examples/"))
            block.parent.insert(block.parent.index(block) + 1, list(output))


def setup(app):
    matplotlib.use("Agg")
    pd.set_option("display.max_columns", None, "display.width", 120)
    # Ahead of Sphinx's own handler, which collects the page's images.
    app.connect("doctree-read", _run_page, priority=100)
