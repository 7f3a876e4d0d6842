"""The outputs of a tree, a forest or a boosted model."""

import math
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Fork, decision, fork, total


def tree_output(ensemble: _core.TreeEnsemble, output: int, columns: Columns) -> str:
    literal = columns.dialect.literal
    base, scale, members = _core.ensemble_members(ensemble)
    trees = [
        _tree(_core.tree_nodes(tree), output - first, columns)
        for first, tree in members
        if 0 <= output - first < tree.n_outputs
    ]
    if not trees:
        return literal(base[output])
    scaled = total(trees) if scale == 1 else f"({literal(scale)} * {total(trees)})"
    return total([literal(base[output]), scaled]) if base[output] else scaled


def _tree(nodes: dict[str, Any], output: int, columns: Columns) -> str:
    literal, true = columns.dialect.literal, columns.dialect.true
    lefts, positions, thresholds = (nodes[key].tolist() for key in ("left", "column", "threshold"))
    gaps_left, values = nodes["missing_left"].tolist(), nodes["values"][:, output].tolist()
    built: list[Fork | str] = [""] * len(lefts)
    for node in reversed(range(len(lefts))):
        if (left := lefts[node]) < 0:
            built[node] = literal(values[node])
            continue
        # Missing cells and new labels go with whatever fails the test of the other side.
        position, threshold, tests_right = positions[node], thresholds[node], gaps_left[node]
        if (labels := columns.labels(position)) is not None:
            goes_left = np.arange(len(labels)) < threshold
            if node in nodes["level_sets"]:
                words = nodes["level_sets"][node].astype("<u8").view(np.uint8)
                goes_left = np.unpackbits(words, count=len(labels), bitorder="little")
            test = columns.has_label(position, (goes_left != tests_right).nonzero()[0].tolist())
        elif math.isinf(threshold):
            test = f"{columns.value(position)} IS NOT NULL" if tests_right != (threshold > 0) else "1 = 0"
        else:
            test = f"{columns.value(position)} {'>=' if tests_right else '<'} {literal(threshold)}"
        built[node] = fork(test, built[left + tests_right], built[left + 1 - tests_right], true)
    return decision(built[0])
