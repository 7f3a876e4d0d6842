"""What ``glassfit fit`` can ask of its model, beyond the summary."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

import glassfit as gf
from glassfit.analysis.factors.multiplicity import ADJUSTMENTS
from glassfit.base.registry import Entry
from glassfit.cli import options, values
from glassfit.cli.cases import model_column
from glassfit.cli.command import Section, column, given, option
from glassfit.cli.models import require_method
from glassfit.cli.training import Training
from glassfit.messages import ParameterError, joined, setting
from glassfit.results.summary import Summary

#: The options that only adjust others, with those others.
_ADJUSTED = {
    "at": ("means", "inverse"),
    "adjust": ("means",),
    "reference": ("means",),
    "probability": ("inverse",),
    "tolerance": ("alternatives",),
}
_NEED_ROWS = ("anova", "type", "inverse", "test_hazards", "validate", "audit", "alternatives")


@dataclass(frozen=True)
class Questions:
    """Each field is an option."""

    anova: bool
    type: int | None
    means: tuple[str, ...]
    adjust: str | None
    reference: str | None
    inverse: str | None
    probability: tuple[float, ...]
    at: tuple[tuple[str, Any], ...]
    test_hazards: bool
    cov: str | None
    level: float | None
    validate: bool
    audit: bool
    alternatives: bool
    tolerance: float | None

    def check(self, entry: Entry, *, has_groups: bool, has_report: bool) -> None:
        for name, others in _ADJUSTED.items():
            if given(value=getattr(self, name)) and not any(getattr(self, other) for other in others):
                raise ValueError(
                    f"{setting(name)} is for {joined(map(setting, others), 'or')}, which is not given."
                )
        if has_groups and not (self.means or self.inverse or self.audit or has_report):
            raise ValueError("--by is for --means, --inverse, --audit or --report, and none is given.")
        if self.audit and not has_groups:
            raise ValueError("--audit compares groups. Name their column with --by.")
        if self.test_hazards:
            require_method(entry, "test_proportional_hazards", "--test-hazards")

    def refuse_without_rows(self, *, groups_report: bool) -> None:
        for name in [name for name in _NEED_ROWS if getattr(self, name)] + ["by"] * groups_report:
            raise ValueError(f"{setting(name)} needs the rows again after the fit. Pass --in-memory.")

    def answers(
        self, model: Any, table: Training | None, by: Sequence[str], seed: int
    ) -> tuple[dict[str, Any], Any]:
        """The model and then each answer, by the name of its sheet; and the last of them, to be drawn."""
        rows = {} if table is None else table.arguments
        results, pictured = {"Model": self._summary(model, rows)}, model
        for name, pictured in self._tests(model, rows, by):
            results[name] = pictured
        for name in self.means:
            with _column_from("means"):
                results[f"Means of {name}"], pictured = self._means(model, rows, name, by)
        if table is not None and (self.validate or self.audit):
            results["Validation"] = pictured = gf.cross_validate(model, **rows, random_state=seed)
            if self.audit:
                rows = {name: value for name, value in rows.items() if value is not False}
                held_out: dict[str, Any] = {"by": table.groups, "predictions": pictured.predictions}
                results["Audit"] = pictured = gf.audit(model, **rows, **held_out, **given(level=self.level))
        return results, pictured

    def _summary(self, model: Any, rows: dict[str, Any]) -> Any:
        taken = inspect.signature(model.summary).parameters
        if self.cov and "cov" not in taken:
            raise ValueError(
                f"--cov is not for a {type(model).__name__}, which has no choice of standard errors."
            )
        asked = self._errors(rows) | given(level=self.level if "level" in taken else None)
        return model.summary(**asked) if asked else model

    def _errors(self, rows: dict[str, Any]) -> dict[str, Any]:
        """Another kind of errors than the fit's needs the rows."""
        return {"cov": self.cov, **rows} if self.cov else {}

    def _tests(self, model: Any, rows: dict[str, Any], by: Sequence[str]) -> Iterator[tuple[str, Any]]:
        if self.anova or self.type:
            yield "ANOVA", gf.anova(model, **rows, **given(type=self.type, cov=self.cov))
        if self.test_hazards:
            yield "Proportional hazards", model.test_proportional_hazards(**rows)
        if self.inverse:
            with _column_from("inverse"):
                yield "Inverse prediction", self._inverse(model, rows, self.inverse, by)
        if self.alternatives:
            yield (
                "Alternatives",
                gf.alternatives(model, rows["X"], rows["y"], **given(tolerance=self.tolerance)),
            )

    def _inverse(self, model: Any, rows: dict[str, Any], name: str, by: Sequence[str]) -> Any:
        at = self._held(model)
        for other in (other for other in at if len(at[other]) > 1):
            raise ValueError(f"--inverse holds each column at one value, but --at gives {other!r} several.")
        return gf.inverse_predict(
            model,
            **rows,
            column=model_column(model, name, "inverse"),
            probability=list(self.probability) or 0.5,
            at={other: cells[0] for other, cells in at.items()},
            by=[model_column(model, other, "by") for other in by] or None,
            **given(level=self.level),
        )

    def _held(self, model: Any) -> dict[str, list[Any]]:
        at = [(model_column(model, name, "at"), value) for name, value in self.at]
        return {name: [value for other, value in at if other == name] for name, _ in at}

    def _means(self, model: Any, rows: dict[str, Any], name: str, by: Sequence[str]) -> tuple[Summary, Any]:
        name, at = model_column(model, name, "means"), self._held(model)
        within = [other for each in by if (other := model_column(model, each, "by")) != name]
        means = gf.marginal_means(model, name, within, at, **given(level=self.level), **self._errors(rows))
        summary, cells = means.summary(), means.table[means.columns[0]]
        if cells.nunique() > 1 and (cells.dtype == "category" or name in at or self.reference):
            adjust = self.adjust or ("dunnett" if self.reference else "tukey")
            pairs = means.pairs(adjust, reference=self.reference)
            heading = f"Each {pairs.columns.name}, with the adjustment {adjust!r}"
            summary.details[heading] = pairs.rename_axis(columns=None).set_index([*means.by, "contrast"])
        return summary, means


@contextmanager
def _column_from(option: str) -> Iterator[None]:
    """Two options set a parameter that is called `column`, each that of another function."""
    try:
        yield
    except ParameterError as error:
        raise ParameterError(
            option if error.parameter == "column" else error.parameter, error.problem
        ) from None


QUESTIONS = Section(
    "Questioning the model",
    [
        option("--anova", "Test each term."),
        option(
            "--anova-type",
            "The type of those tests: 1, 2 (default) or 3.",
            "type",
            type=click.IntRange(1, 3),
            metavar="N",
        ),
        column("--means", "Give the marginal mean at each of its levels, and compare them.", multiple=True),
        option("--adjust", "How --means allows for many comparisons.", type=values.Named(ADJUSTMENTS)),
        option("--reference", "Let --means compare each level with this one alone.", metavar="LABEL"),
        column("--inverse", "Find its value at which the probability is one half, such as a V50 or an LD50."),
        option("--probability", "Another probability for --inverse.", type=float, metavar="P", multiple=True),
        option(
            "--at",
            "Hold a column at this value for --means or --inverse.",
            type=values.setting,
            metavar="COLUMN=VALUE",
            multiple=True,
        ),
        option("--test-hazards", "Test whether the hazards of a Cox model are proportional."),
        option("--cov", "Another kind of standard errors, such as classical, HC3 or CR1.", metavar="NAME"),
        options.level,
        option("--validate", "Score the model on rows that it was not fitted to, by cross-validation."),
        option("--audit", "Compare the cross-validated errors of the groups in --by."),
        option("--alternatives", "List the other models of this kind that are nearly as good."),
        option(
            "--tolerance",
            "The share by which an alternative's loss may be higher; 0.01 by default.",
            type=float,
            metavar="SHARE",
        ),
    ],
    ("questions", Questions),
)
