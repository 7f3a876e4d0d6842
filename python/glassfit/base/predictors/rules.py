"""An intercept, plus a few rules that each add a constant or a straight line where their conditions hold."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.conditions import Region
from glassfit.data.schema import Schema
from glassfit.sections import section, stored


@dataclass(frozen=True, eq=False)
class Line:
    """It adds ``slopes * distances(cells)``."""

    column: int
    origin: float
    low: float
    high: float
    #: Whether the search chose `low`, and `high`. Otherwise they only mark where the training rows ended.
    knots: tuple[bool, bool]
    slopes: FloatArray

    def distances(self, cells: FloatArray) -> FloatArray:
        """A missing cell counts as the origin."""
        return np.where(np.isnan(cells), 0.0, cells.clip(self.low, self.high) - self.origin)


@dataclass(frozen=True, eq=False)
class Rule:
    """Where all `conditions` hold, it adds `values` and its `line` to the scores."""

    #: By column. A new label passes where a missing one does.
    conditions: dict[int, Region]
    values: FloatArray
    line: Line | None
    #: The mean and the standard deviation of what it adds to the training rows.
    means: FloatArray
    importance: float
    #: The training rows in which it holds.
    n_rows: float

    @property
    def columns(self) -> list[int]:
        return sorted({*self.conditions, *([self.line.column] if self.line else [])})


@section("predictor.rules")
class RulePredictor(Predictor):
    rule_set: _core.RuleSet = stored("rules")
    #: By position, the number of labels of each column that has labels.
    label_counts: dict[int, int] = stored("label_counts")

    form: ClassVar[str] = "rules"

    @cached_property
    def _state(self) -> dict[str, Any]:
        return self.rule_set.state()

    @property
    def intercepts(self) -> FloatArray:
        return np.array(self._state["intercepts"])

    @property
    def rules(self) -> list[Rule]:
        """The most important first."""
        return [
            Rule(
                {each["column"]: self._region(**each) for each in rule["conditions"]},
                np.array(rule["values"]),
                rule["line"] and Line(**rule["line"] | {"slopes": np.array(rule["line"]["slopes"])}),
                np.array(rule["means"]),
                rule["importance"],
                rule["n_rows"],
            )
            for rule in self._state["rules"]
        ]

    def _region(self, column: int, region: dict[str, Any], missing: bool) -> Region:
        if "Levels" in region:
            return Region(codes=frozenset(region["Levels"]), missing=missing)
        low, high = region["Between"]
        if column not in self.label_counts:
            return Region(low, high, missing=missing)
        codes = frozenset(code for code in range(self.label_counts[column]) if low <= code < high)
        return Region(codes=codes, missing=missing)

    @property
    def n_scores(self) -> int:
        return len(self.intercepts)

    @property
    def size(self) -> int:
        """Every intercept, constant, slope, threshold and knot, and each label that a condition names."""

        def n_named(column: int, region: dict[str, Any], missing: bool) -> int:
            if "Between" in region:
                return max(sum(map(math.isfinite, region["Between"])), 1)
            return max(min(n := len(region["Levels"]), self.label_counts[column] - n), 1)

        return self.n_scores + sum(
            sum(n_named(**each) for each in rule["conditions"])
            + self.n_scores * bool(rule["conditions"])
            + (self.n_scores + sum(rule["line"]["knots"]) if rule["line"] else 0)
            for rule in self._state["rules"]
        )

    def suits(self, schema: Schema) -> bool:
        counts = self.label_counts
        return (self._state["n_columns"], counts) == (schema.n_columns, schema.label_counts) and all(
            (rule.line is None or rule.line.column not in counts)
            and all(
                region.codes is None or (j in counts and max(region.codes, default=-1) < counts[j])
                for j, region in rule.conditions.items()
            )
            for rule in self.rules
        )

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        return self.rule_set.scores(table, runner)

    def using(self, columns: list[int]) -> Self:
        return replace(self, rule_set=self.rule_set.using(columns))

    def unused_labels(self, schema: Schema) -> dict[int, list[int]]:
        unused = {j: set(range(count)) for j, count in self.label_counts.items()}
        for rule in self.rules:
            for j, region in rule.conditions.items():
                if region.codes is not None:
                    unused[j] = unused[j] & region.codes if region.missing else unused[j] - region.codes
        # A threshold on ordered labels uses the place of each.
        return {
            j: sorted(codes)
            for j, codes in unused.items()
            if len(codes) == self.label_counts[j] or not getattr(schema.coding(j), "ordered", False)
        }

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """A rule's columns share equally what it adds beyond its training mean."""
        base = self.intercepts + sum(rule.means for rule in self.rules)
        return Contributions(self.rule_set.shares(table, runner), base, self.scores(table, schema, runner))
