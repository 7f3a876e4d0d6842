"""The parts that a report is made of, and their HTML within the page's limit of size."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from glassfit.results.html import render
from glassfit.results.plots.svg import Picture
from glassfit.results.summary import Summary

#: In bytes. With the case calculator, which has a limit of its own, a page stays under 1 MB.
_PAGE_SIZE, _BLOCK_SIZE = 560_000, 160_000
_LEFT_OUT = Markup('<p class="note">A part that is too large for this page is left out here.</p>')


class Figure(NamedTuple):
    """A number as text, with its interval or another remark."""

    value: str
    remark: str = ""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print."""

    text: str


@dataclass(frozen=True)
class Points:
    sentences: list[str]
    is_warning: bool = False


@dataclass(frozen=True)
class Figures:
    """Headline numbers, by what they mean."""

    values: dict[str, Figure]


@dataclass(frozen=True)
class Table:
    """Text is aligned to the left, and figures to the right. The first cell names its row."""

    headings: list[str]
    rows: list[list[str | Figure]]
    #: The position of a row to print in bold.
    marked: int | None = None


@dataclass(frozen=True)
class Bars:
    """By name, the length of a bar as a share of the longest, and its text."""

    values: dict[str, tuple[float, str]]


@dataclass(frozen=True)
class Pictures:
    pictures: list[Picture]
    #: If given, one for each picture. The caption then stands beneath it, above the picture.
    headings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """A part of the conclusion, with its label beside it."""

    label: str
    blocks: list["Block"]


@dataclass(frozen=True)
class Fold:
    """Closed until the reader opens it."""

    title: str
    blocks: list["Block"]


Block = (
    str | Heading | Note | Points | Figures | Table | Bars | Pictures | Entry | Fold | pd.DataFrame | Summary
)


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


class _Writer:
    """Writes blocks in order, for as long as they fit."""

    def __init__(self) -> None:
        self._room, self._is_leaving_out = _PAGE_SIZE, False

    def write(self, blocks: list[Block]) -> Markup:
        return Markup().join(map(self._write_block, filter(_has_content, blocks)))

    def _write_block(self, block: Block) -> Markup:
        if isinstance(block, Markup):
            return block
        content = self.write(block.blocks) if isinstance(block, Entry | Fold) else Markup()
        html = Markup(render("blocks.html", block=block, kind=type(block).__name__, content=content))
        if isinstance(block, Entry | Fold):
            return html
        size = len(html.encode(errors="replace"))
        was_leaving_out, self._is_leaving_out = self._is_leaving_out, size > min(self._room, _BLOCK_SIZE)
        if self._is_leaving_out:
            html = Markup() if was_leaving_out else _LEFT_OUT
        self._room -= len(html) if self._is_leaving_out else size
        return html


def _has_content(block: Block) -> bool:
    if isinstance(block, Entry | Fold):
        return any(map(_has_content, block.blocks))
    contents = {Points: "sentences", Figures: "values", Bars: "values", Table: "rows", Pictures: "pictures"}
    if type(block) in contents:
        return bool(getattr(block, contents[type(block)]))
    return not isinstance(block, str) or bool(block)


def page(title: str, sections: list[Section], foot: list[str], script_hash: str = "") -> str:
    """Sections without content are left out. Only the script of `script_hash` may run."""
    writer = _Writer()
    written = {section.title: writer.write(section.blocks) for section in sections}
    shown = {heading: html for heading, html in written.items() if html}
    return render("report.html", title=title, sections=shown, foot=foot, script_hash=script_hash)
