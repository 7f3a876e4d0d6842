"""A rule in words, for a reader."""

from dataclasses import dataclass

from glassfit.base.predictors.rules import Line, Rule
from glassfit.data.codings import Dates, Durations, Levels
from glassfit.data.conditions import PlainWording, Region
from glassfit.data.schema import Schema
from glassfit.results.text import number


@dataclass(frozen=True)
class RuleWording:
    schema: Schema

    def conditions(self, rule: Rule) -> str:
        """Such as ``age ≥ 40 and site is north``."""
        tests = [f"{self.schema.name(j)} {self._test(j, region)}" for j, region in rule.conditions.items()]
        is_ambiguous = len(tests) > 1
        return " and ".join(f"({t})" if is_ambiguous and " or " in t else t for t in tests) or "always"

    def _test(self, column: int, region: Region) -> str:
        wording, coding = PlainWording(self.schema), self.schema.coding(column)
        if isinstance(coding, Levels) and not coding.ordered and region.codes is not None:
            others = frozenset(range(len(coding.labels))) - region.codes
            if 0 < len(others) < len(region.codes):
                excluded = wording.test(column, Region(codes=others, missing=not region.missing))
                return excluded.replace("is ", "is not ", 1)
        return wording.test(column, region)

    def effect(self, rule: Rule, score: int, sign: int) -> str:
        """Such as ``1.2 + 0.05 × (age − 40)``."""
        constant = number(sign * rule.values[score] + 0.0)
        if rule.line is None:
            return constant
        slope = sign * rule.line.slopes[score] + 0.0
        if not rule.conditions:
            return f"{number(slope)} × {self.distance(rule.line)}"
        return f"{constant} {'−' if slope < 0 else '+'} {number(abs(slope))} × {self.distance(rule.line)}"

    def distance(self, line: Line) -> str:
        """What a slope multiplies, such as ``(min(age, 60) − 40)``."""
        column, text = line.column, self.schema.name(line.column)
        low, high = (self.schema.show(column, end) for end in (line.low, line.high))
        text = f"max({text}, {low})" if line.knots[0] else text
        text = f"min({text}, {high})" if line.knots[1] else text
        origin = self.schema.show(column, line.origin)
        if isinstance(self.schema.coding(column), Dates | Durations):
            return f"days from {origin} to {text}"
        if line.origin == 0:
            return text
        return f"({text} + {origin[1:]})" if line.origin < 0 else f"({text} − {origin})"
