"""The outputs of a tree, a forest or a boosted model."""

import math

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Fork, decision, fork, total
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
    literal, true = columns.dialect.literal, columns.dialect.true
    lefts, gaps_left, values = (
        nodes.left.tolist(),
        nodes.missing_left.tolist(),
        nodes.values[:, output].tolist(),
    )
    positions, thresholds = nodes.column.tolist(), nodes.threshold.tolist()
    built: list[Fork | str] = [""] * len(lefts)
    for node in reversed(range(len(lefts))):
        if (left := lefts[node]) < 0:
            built[node] = literal(values[node])
            continue
        # Missing cells and new labels go with whatever fails the test of the other side.
        position, threshold, tests_right = positions[node], thresholds[node], gaps_left[node]
        if (labels := columns.labels(position)) is not None:
            test = columns.has_label(position, _codes(nodes, node, len(labels), right=tests_right))
        elif math.isinf(threshold):
            test = f"{columns.value(position)} IS NOT NULL" if tests_right != (threshold > 0) else "1 = 0"
        else:
            test = f"{columns.value(position)} {'>=' if tests_right else '<'} {literal(threshold)}"
        built[node] = fork(test, built[left + tests_right], built[left + 1 - tests_right], true)
    return decision(built[0])


def _codes(nodes: Nodes, node: int, n_labels: int, *, right: bool) -> list[int]:
    """The levels that go to one side of a split."""
    if node not in nodes.level_sets:
        return [code for code in range(n_labels) if (code >= nodes.threshold[node]) == right]
    bits = np.unpackbits(
        nodes.level_sets[node].astype("<u8").view(np.uint8), count=n_labels, bitorder="little"
    )
    return list((bits != right).nonzero()[0].tolist())
