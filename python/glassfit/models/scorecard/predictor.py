"""A scorecard as a sum of stumps, which SQL, proofs and explanations treat as any other trees."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.predictors import TreePredictor
from glassfit.data.conditions import Region
from glassfit.data.schema import Schema
from glassfit.sections import section

#: The core gives no condition more.
_MOST_POINTS = 1e6


class Item(NamedTuple):
    """One line of a card."""

    column: int
    region: Region
    #: Towards the second class.
    points: int
    #: Of the training weight that meets the condition.
    share: float


@section("predictor.points")
class PointsPredictor(TreePredictor):
    """log-odds = `intercept` + `slope` × the total. A stump's leaves hold 0 and a condition's points."""

    @cached_property
    def _parts(self) -> tuple[float, float, list[dict[str, FloatArray]]]:
        base, scale, members = _core.ensemble_members(self.ensemble)
        return base[0], scale, [_core.tree_nodes(tree) for _, tree in members]

    @property
    def intercept(self) -> float:
        return self._parts[0]

    @property
    def slope(self) -> float:
        return self._parts[1]

    @property
    def size(self) -> int:
        return self.ensemble.n_trees + 1

    def suits(self, schema: Schema) -> bool:
        leaves = (np.sort(np.abs(nodes["values"][1:, 0])) for nodes in self._parts[2])
        return (
            super().suits(schema)
            and self.slope > 0
            and all(len(own) == 2 and own[0] == own[1] % 1 == 0 < own[1] <= _MOST_POINTS for own in leaves)
        )

    def items(self, schema: Schema) -> list[Item]:
        return [_item(nodes, schema) for nodes in self._parts[2]]

    def totals(self, scores: FloatArray) -> IntArray:
        return np.rint((scores - self.intercept) / self.slope).astype(np.int64)

    def possible_totals(self, schema: Schema) -> IntArray:
        """Ascending."""
        items, totals = self.items(schema), np.zeros(1, np.int64)
        for column in {item.column for item in items}:
            own = [item for item in items if item.column == column]
            ends = {end for item in own for end in (item.region.low, item.region.high)} - {math.inf}
            cells = (
                range(schema.label_counts[column]) if column in schema.label_counts else ends | {-math.inf}
            )
            sums = {sum(item.points for item in own if _holds(item.region, cell)) for cell in cells}
            sums.add(sum(item.points for item in own if item.region.missing))
            totals = np.unique(totals[:, None] + list(sums))
        return totals


def _item(nodes: dict[str, FloatArray], schema: Schema) -> Item:
    column, threshold = int(nodes["column"][0]), float(nodes["threshold"][0])
    is_left = bool(nodes["values"][1, 0])
    leaf, missing = 1 if is_left else 2, bool(nodes["missing_left"][0]) == is_left
    if column in schema.label_counts:
        goes_left = np.arange(schema.label_counts[column]) < threshold
        if 0 in nodes["level_sets"]:
            words = nodes["level_sets"][0].astype("<u8").view(np.uint8)
            goes_left = np.unpackbits(words, count=len(goes_left), bitorder="little") > 0
        region = Region(codes=frozenset(np.flatnonzero(goes_left == is_left).tolist()), missing=missing)
    else:
        region = Region(high=threshold, missing=missing) if is_left else Region(threshold, missing=missing)
    return Item(column, region, int(nodes["values"][leaf, 0]), nodes["weight"][leaf] / nodes["weight"][0])


def _holds(region: Region, cell: float) -> bool:
    return region.low <= cell < region.high if region.codes is None else cell in region.codes
