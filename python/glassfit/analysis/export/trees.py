"""The outputs of a tree, a forest or a boosted model."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Fork, Part, Shares, total

Nodes = dict[str, Any]


def tree_parts(ensemble: _core.TreeEnsemble, columns: Columns) -> list[list[Part]]:
    literal, (base, scale, members) = columns.dialect.literal, _core.ensemble_members(ensemble)
    every = [(first, _core.tree_nodes(tree)) for first, tree in members]
    # Without a base, as in a tree or a forest, a leaf's value is the mean target of its rows.
    for _, nodes in [] if any(base) else every:
        weights = nodes["weight"]
        if (are_small := (nodes["left"] < 0) & (weights < columns.scope.fewest_rows))[1:].any():
            nodes["values"] = np.where(are_small[:, None], np.nan, nodes["values"])
            columns.scope.withheld_share += weights[are_small].sum() / weights[0]
    scores = []
    for output, start in enumerate(base):
        trees = [
            (nodes, nodes["values"][:, output - first])
            for first, nodes in every
            if 0 <= output - first < nodes["values"].shape[1]
        ]
        parts = [Part(literal(start))] if start or not trees else []
        if trees:
            value = total([_tree(nodes, values.tolist(), columns) for nodes, values in trees])
            value = value if scale == 1 else f"({literal(scale)} * {value})"
            parts.append(Part(value, partial(_shapley, trees, scale, columns)))
        scores.append(parts)
    return scores


def stump_values(ensemble: _core.TreeEnsemble, columns: Columns) -> Iterator[tuple[int, str]]:
    """Of trees that have one split and one output: each one's column and unscaled value."""
    for _, tree in _core.ensemble_members(ensemble)[2]:
        nodes = _core.tree_nodes(tree)
        yield int(nodes["column"][0]), _tree(nodes, nodes["values"][:, 0].tolist(), columns)


def _tree(nodes: Nodes, values: list[float], columns: Columns) -> str:
    dialect = columns.dialect
    built: list[Fork | str] = [*map(dialect.literal, values)]
    for node, test, passed, failed in reversed(list(_splits(nodes, columns))):
        built[node] = dialect.fork(test, built[passed], built[failed])
    return dialect.decision(built[0])


def _splits(nodes: Nodes, columns: Columns) -> Iterator[tuple[int, str, int, int]]:
    """Each node before its children, with its test and the children of the rows that pass and that fail it.

    Missing cells and new labels fail every test, so the side that is tested for is the one without them.
    """
    dialect = columns.dialect
    fields = (nodes[key].tolist() for key in ("left", "column", "threshold", "missing_left"))
    for node, (left, position, threshold, tests_right) in enumerate(zip(*fields, strict=True)):
        if left < 0:
            continue
        if (labels := columns.labels(position)) is not None:
            goes_left = np.arange(len(labels)) < threshold
            if node in nodes["level_sets"]:
                words = nodes["level_sets"][node].astype("<u8").view(np.uint8)
                goes_left = np.unpackbits(words, count=len(labels), bitorder="little")
            test = columns.has_label(position, (goes_left != tests_right).nonzero()[0].tolist())
        elif not math.isinf(threshold):
            test = f"{columns.value(position)} {'>=' if tests_right else '<'} {dialect.literal(threshold)}"
        elif tests_right != (threshold > 0):
            test = dialect.fails(dialect.is_null(columns.value(position)))
        else:
            test = dialect.never
        yield node, test, left + tests_right, left + 1 - tests_right


def _shapley(trees: list[tuple[Nodes, Any]], scale: float, columns: Columns) -> Shares:
    """Path-dependent Shapley values, in JavaScript.

    A leaf is its value times a factor for each column on its path. That is whether the row meets the path's
    conditions on the column if the column is known, and else the share of the training weight that does.
    """
    dialect, leaves, used, longest = columns.dialect, [], set(), 1
    for nodes, values in trees:
        weights = nodes["weight"].tolist()
        #: By node and column: the share of the weight, and the name of the factor.
        paths: dict[int, dict[int, tuple[float, str]]] = {0: {}}
        for node, test, *children in _splits(nodes, columns):
            path, position = paths.pop(node), int(nodes["column"][node])
            share, above = path.get(position, (1.0, ""))
            used.add(position)
            for child, condition in zip(children, (test, dialect.fails(test)), strict=True):
                own = share * weights[child] / weights[node]
                met = dialect.all_of([f"{above}[2]", condition]) if above else condition
                factor = columns.named(f"[{position},{dialect.literal(own)},{met}]")
                paths[child] = path | {position: (own, factor)}
        for leaf, path in paths.items():
            # A constant has no shares, so a leaf that is left out counts as the tree's mean.
            if abs(value := scale * (values[leaf] - values[0])) > 0:
                factors = ",".join(factor for _, factor in path.values())
                leaves.append(f"[{dialect.literal(value)},{factors}]")
                longest = max(longest, len(path))
    points, sizes = np.polynomial.legendre.leggauss((longest + 1) // 2)
    rule = np.column_stack([(points + 1) / 2, sizes / 2]).tolist()
    shares = columns.named(f"SHAPLEY([{','.join(leaves)}], {rule})")
    return [each for j in sorted(used) for each in columns.credit(j, f"COALESCE({shares}[{j}], 0)")]
