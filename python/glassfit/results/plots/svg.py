"""A plot as compact SVG that can stand inside an HTML page beside others."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from glassfit.results.plots.canvas import ANY_SIZE

_GEOMETRY = ("d", "x", "y", "width", "height")
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")
_LONGEST_LABEL = 500
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Picture:
    svg: Markup
    caption: str
    #: The natural width in CSS pixels.
    width: int


def picture(draw: Callable[[Axes], object], caption: str, size: tuple[float, float] | None = None) -> Picture:
    """`caption` is also the text alternative. Text stays text, in the reader's own fonts.

    `size` is in inches; by default the plot chooses it.
    """
    settings = {"svg.fonttype": "none", "svg.hashsalt": caption}
    with style.context("default"), rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure, buffer = Figure(size, layout="constrained"), io.StringIO()
        draw(figure.add_subplot(gid=None if size else ANY_SIZE))
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():
        _trim(element)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": caption[:_LONGEST_LABEL]}
    return Picture(
        Markup(ElementTree.tostring(root, encoding="unicode")), caption, round(figure.get_figwidth() * 96)
    )


def _trim(element: ElementTree.Element) -> None:
    """HTML needs no namespaces, and the ids of groups would repeat from picture to picture."""
    element.tag, element.tail = element.tag.rpartition("}")[2], None
    element.attrib = {
        name.rpartition("}")[2]: " ".join(_LONG_DECIMALS.sub(r"\1", value).split())
        if name in _GEOMETRY
        else value
        for name, value in element.attrib.items()
        if (element.tag, name) != ("g", "id")
    }
    if element.tag == "g":
        element.text = None
