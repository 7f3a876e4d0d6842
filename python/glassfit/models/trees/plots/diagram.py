"""A tree from left to right, so that conditions read as lines of text."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from glassfit.data.conditions import PlainWording
from glassfit.models.trees.nodes import Nodes
from glassfit.results.plots.canvas import GREY, RED, axes, label, plain
from glassfit.results.plots.outcomes import SCALE, Outcomes
from glassfit.results.text import number

# In points, at full size.
_FONT, _LINE, _LETTER, _PAD, _BAR, _ACROSS, _DOWN = 8.5, 12.0, 5.6, 4.0, 5.0, 16.0, 7.0
_LINE_LETTERS, _CONDITION_LINES = 26, 3
#: Deeper splits are drawn only on the chosen row's path, unless more leaves are asked for.
_USUAL_DEPTH = 6


class _BoxText(Text):
    """Text that shrinks with its box, whatever room the axes are given in the end."""

    def draw(self, renderer: RendererBase) -> None:
        pixels = self.get_transform().get_matrix()[0, 0]
        self.set_fontsize(max(_FONT * pixels / renderer.points_to_pixels(1.0), 1.0))
        super().draw(renderer)


def draw_diagram(nodes: Nodes, outcomes: Outcomes, path: list[int], max_leaves: int, ax: Axes | None) -> Axes:
    opened = nodes.largest_splits(max_leaves, max(_USUAL_DEPTH, max_leaves // 3), set(path))
    texts = _texts(nodes, outcomes, opened)
    height = _LINE * max(len(condition) + len(facts) for condition, facts in texts.values()) + 2 * _PAD + _BAR
    widths = np.zeros(max(nodes.depth[list(texts)]) + 1)
    for node, (condition, facts) in texts.items():
        longest = max(map(len, condition + facts))
        widths[nodes.depth[node]] = max(widths[nodes.depth[node]], _LETTER * longest + 2 * _PAD)
    lefts = np.cumsum(widths + _ACROSS) - widths - _ACROSS
    ends = [node for node in texts if node not in opened]
    middles = {node: (place + 0.5) * (height + _DOWN) for place, node in enumerate(ends)}
    for node in sorted(opened, reverse=True):
        middles[node] = (middles[int(nodes.left[node])] + middles[int(nodes.left[node]) + 1]) / 2

    across, down = lefts[-1] + widths[-1] + 2 * _PAD, len(ends) * (height + _DOWN)
    legend_room = 0.0 if outcomes.classes is None else 1.2
    ax = axes(ax, (max(across / 72 + legend_room, 4.5), down / 72 + 0.5))
    ax.set(xlim=(-_PAD, across - _PAD), ylim=(down, 0), aspect="equal", anchor="NW")
    ax.set_axis_off()
    for node, (condition, facts) in texts.items():
        left, width, top = lefts[nodes.depth[node]], widths[nodes.depth[node]], middles[node] - height / 2
        colour, thickness = (RED, 2.0) if node in path else (GREY, 0.7)
        face = "white" if node in opened else "#F4F4F4"
        ax.add_patch(Rectangle((left, top), width, height, fc=face, ec=colour, lw=thickness, zorder=3))
        for line, text in enumerate(condition + facts):
            weight = "bold" if line < len(condition) else "normal"
            place = left + _PAD, top + _PAD + line * _LINE
            ax.add_artist(
                _BoxText(
                    *place, plain(text), weight=weight, verticalalignment="top", zorder=4, in_layout=False
                )
            )
        _draw_bar(ax, outcomes, node, (left + _PAD, top + height - _PAD - _BAR), width - 2 * _PAD)
        for child in (int(nodes.left[node]), int(nodes.left[node]) + 1) if node in opened else ():
            colour, thickness = (RED, 2.0) if child in path else (GREY, 0.7)
            xs = left + width + _ACROSS * np.array([0, 0.5, 0.5, 1])
            ys = np.repeat([middles[node], middles[child]], 2)
            ax.plot(xs, ys, color=colour, lw=thickness, zorder=2 if child in path else 1)
    marked = ", with the row's path marked" if path else ""
    ax.set_title(f"Tree of {label(outcomes.subject)}{marked}", loc="left")
    outcomes.add_legend(ax)
    return ax


def _texts(nodes: Nodes, outcomes: Outcomes, opened: set[int]) -> dict[int, tuple[list[str], list[str]]]:
    """For each node from left to right, the lines of its condition and of its facts."""
    wording = PlainWording(nodes.schema, shortens=True)
    below = nodes.leaves_below()
    sizes = nodes.sizes
    texts = {}
    for node, parent, regions in nodes.walk(opened):
        column = int(nodes.column[parent])
        condition = (
            f"{nodes.schema.name(column)} {wording.test(column, regions[column])}" if node else "all rows"
        )
        facts = textwrap.wrap(
            f"{outcomes.text(node)}, n\xa0=\xa0{number(sizes[node])}", _LINE_LETTERS + 6, max_lines=2
        )
        if node not in opened and below[node] > 1:
            facts.append(f"splits into {below[node]:,} leaves")
        texts[node] = (
            textwrap.wrap(condition, _LINE_LETTERS, max_lines=_CONDITION_LINES, placeholder=" …"),
            facts,
        )
    return texts


def _draw_bar(ax: Axes, outcomes: Outcomes, node: int, corner: tuple[float, float], width: float) -> None:
    """The class shares, or the mean's place between the lowest node's and the highest's."""
    if outcomes.classes is None:
        place = (outcomes.values[node, 0] - outcomes.values.min()) / (np.ptp(outcomes.values) or np.inf)
        parts = [(place, SCALE(0.0)), (1 - place, "#DDDDDD")]
    else:
        parts = list(zip(outcomes.values[node], outcomes.class_colours(), strict=True))
    start = corner[0]
    for share, colour in parts[:: -1 if outcomes.positive == 1 else 1]:
        if share > 0:
            ax.add_patch(Rectangle((start, corner[1]), share * width, _BAR, fc=colour, lw=0, zorder=4))
        start += share * width
