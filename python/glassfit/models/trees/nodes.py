"""A fitted tree as arrays, and the part of each column that reaches a node."""

import heapq
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.codings import Levels
from glassfit.data.conditions import Region
from glassfit.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Nodes:
    """Node 0 is the root. A split's right child follows its `left`, which is -1 at a leaf."""

    schema: Schema
    column: IntArray
    left: IntArray
    threshold: FloatArray
    #: For each split on unordered levels, the codes that go left, as bits.
    level_sets: dict[int, AnyArray]
    missing_left: AnyArray
    depth: AnyArray
    weight: FloatArray
    #: Nodes × outputs.
    values: FloatArray
    #: No split is shown that has a side of less weight.
    fewest_shown: int = 0

    @classmethod
    def of(cls, model: _core.TreeEnsemble, schema: Schema, fewest_shown: int = 0) -> Self:
        return cls(schema, **_core.tree_nodes(model), fewest_shown=fewest_shown)

    @property
    def sizes(self) -> AnyArray:
        """`weight`, as integers where it counts rows."""
        counts = (self.weight == np.floor(self.weight)).all() and self.weight[0] < 2**53
        return self.weight.astype(np.int64) if counts else self.weight

    def goes_left(self, node: int, cells: AnyArray) -> AnyArray:
        """For encoded cells that are not missing."""
        if node not in self.level_sets:
            return np.asarray(cells < self.threshold[node])
        bits = np.unpackbits(self.level_sets[node].astype("<u8").view(np.uint8), bitorder="little")
        return np.isin(cells, np.flatnonzero(bits))

    def walk(self, opened: Collection[int] | None = None) -> Iterator[tuple[int, int, dict[int, Region]]]:
        """Each node from left to right, before its children, with its parent and its region in
        every column that was split above it. Only `opened` nodes are entered, if they are given."""
        pending: list[tuple[int, int, dict[int, Region]]] = [(0, -1, {})]
        while pending:
            yield (visit := pending.pop())
            node, _, regions = visit
            left, column = int(self.left[node]), int(self.column[node])
            if left >= 0 and (opened is None or node in opened):
                first, second = self._divide(node, regions.get(column) or self._everything(column))
                pending += [
                    (left + 1, node, regions | {column: second}),
                    (left, node, regions | {column: first}),
                ]

    def path_to(self, node: int) -> list[int]:
        splits = np.flatnonzero(self.left >= 0)
        parents = np.zeros_like(self.left)
        parents[self.left[splits]] = parents[self.left[splits] + 1] = splits
        path = [node]
        while path[-1]:
            path.append(int(parents[path[-1]]))
        return path[::-1]

    def largest_splits(
        self, n_leaves: int, max_depth: float = math.inf, path: Collection[int] = ()
    ) -> set[int]:
        """The splits to show where only `n_leaves` fit: those on `path`, then the heaviest."""
        opened: set[int] = set()
        queue = [(False, 0.0, 0)]
        while queue and len(opened) + 1 < n_leaves:
            node = heapq.heappop(queue)[-1]
            left = int(self.left[node])
            can_be_shown = left >= 0 and self.weight[left : left + 2].min() >= self.fewest_shown
            if can_be_shown and (node in path or self.depth[node] < max_depth):
                opened.add(node)
                for child in (left, left + 1):
                    heapq.heappush(queue, (child not in path, -self.weight[child], child))
        return opened

    def leaves_below(self) -> IntArray:
        counts = np.ones_like(self.left)
        for node in np.flatnonzero(self.left >= 0)[::-1].tolist():
            counts[node] = counts[self.left[node]] + counts[self.left[node] + 1]
        return counts

    def _everything(self, column: int) -> Region:
        coding = self.schema.coding(column)
        return Region(codes=frozenset(range(len(coding.labels)))) if isinstance(coding, Levels) else Region()

    def _divide(self, node: int, region: Region) -> tuple[Region, Region]:
        missing_left = bool(self.missing_left[node])
        left = replace(region, missing=region.missing and missing_left)
        right = replace(region, missing=region.missing and not missing_left)
        if region.codes is None:
            threshold = float(self.threshold[node])
            return replace(left, high=min(left.high, threshold)), replace(
                right, low=max(right.low, threshold)
            )
        codes = np.array(list(region.codes))
        chosen = frozenset(codes[self.goes_left(node, codes)].tolist())
        return replace(left, codes=chosen), replace(right, codes=region.codes - chosen)
