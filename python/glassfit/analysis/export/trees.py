"""The outputs of a tree, a forest or a boosted model."""

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Fork, decision, total
from glassfit.models.trees.nodes import Nodes


def tree_output(ensemble: _core.TreeEnsemble, output: int, columns: Columns) -> str:
    literal = columns.dialect.literal
    base, scale, members = _core.ensemble_members(ensemble)
    trees = [
        _tree(Nodes.of(tree, columns.schema), output - first, columns)
        for first, tree in members
        if 0 <= output - first < tree.n_outputs
    ]
    if not trees:
        return literal(base[output])
    scaled = total(trees) if scale == 1 else f"({literal(scale)} * {total(trees)})"
    return total([literal(base[output]), scaled]) if base[output] else scaled


def _tree(nodes: Nodes, output: int, columns: Columns) -> str:
    built: dict[int, Fork | str] = {}
    for node, left in reversed(list(enumerate(nodes.left.tolist()))):
        if left < 0:
            built[node] = columns.dialect.literal(nodes.values[node, output])
            continue
        # Missing cells and new labels go with whatever fails the test of the other side.
        gaps_left = bool(nodes.missing_left[node])
        test = _goes(nodes, node, columns, left=not gaps_left)
        rest = f"({test}) IS NOT {columns.dialect.true}"
        conditions = (rest, test) if gaps_left else (test, rest)
        built[node] = Fork.between(*zip(conditions, (built.pop(left), built.pop(left + 1)), strict=True))
    return decision(built[0])


def _goes(nodes: Nodes, node: int, columns: Columns, *, left: bool) -> str:
    """True for the known cells that go to one side of a split."""
    position, threshold = int(nodes.column[node]), nodes.threshold[node]
    if (labels := columns.labels(position)) is not None:
        return columns.has_label(
            position, np.flatnonzero(nodes.goes_left(node, np.arange(len(labels))) == left)
        )
    if np.isinf(threshold):
        return f"{columns.value(position)} IS NOT NULL" if left == (threshold > 0) else "1 = 0"
    return f"{columns.value(position)} {'<' if left else '>='} {columns.dialect.literal(threshold)}"
