"""The tests and means that ``glassfit fit`` prints below a summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click

import glassfit as gf
from glassfit.analysis.factors.multiplicity import ADJUSTMENTS
from glassfit.cli.options import Named, column, gathered, setting
from glassfit.results.summary import Summary


@dataclass(frozen=True)
class Questions:
    anova: bool
    type: int | None
    column: tuple[str, ...]
    by: tuple[str, ...]
    at: tuple[tuple[str, Any], ...]
    adjust: str | None
    reference: str | None

    def __post_init__(self) -> None:
        for name in ("by", "at", "adjust", "reference"):
            if getattr(self, name) and not self.column:
                raise ValueError(f"--{name} is for --means, which is not given.")

    def answers(self, model: Any, rows: dict[str, Any]) -> Iterator[Summary]:
        if self.anova or self.type:
            if not rows:
                raise ValueError("--anova needs the rows again after the fit. Pass --in-memory.")
            yield gf.anova(model, **rows, type=self.type or 2).summary()
        at = {name: [value for other, value in self.at if other == name] for name, _ in self.at}
        for name in self.column:
            means = gf.marginal_means(model, name, [other for other in self.by if other != name], at)
            summary, cells = means.summary(), means.table[means.columns[0]]
            if cells.nunique() > 1 and (cells.dtype == "category" or name in at or self.reference):
                adjust = self.adjust or ("dunnett" if self.reference else "tukey")
                pairs = means.pairs(adjust, reference=self.reference)
                heading = f"Each {pairs.columns.name}, with the adjustment {adjust!r}"
                summary.details[heading] = pairs.rename_axis(columns=None).set_index([*means.by, "contrast"])
            yield summary


question_options = gathered(
    Questions,
    "questions",
    click.option("--anova", is_flag=True, help="Also print a test of each term."),
    click.option("--anova-type", "type", type=click.IntRange(1, 3), metavar="N", help="1, 2 (default) or 3."),
    column(
        "--means",
        "Also print its levels' marginal means, and compare them. Repeatable.",
        "column",
        multiple=True,
    ),
    column("--by", "For --means: give them within each of its values. Repeatable.", multiple=True),
    click.option(
        "--at",
        type=setting,
        metavar="COLUMN=VALUE",
        multiple=True,
        help="For --means: a value to hold. Repeatable.",
    ),
    click.option("--adjust", type=Named(ADJUSTMENTS), help="For --means: how to allow for many comparisons."),
    click.option("--reference", metavar="LABEL", help="For --means: compare each level with this one alone."),
)
