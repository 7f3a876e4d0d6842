"""The calculator of a report's model, or the reason that it has none."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from glassfit.analysis.decisions.directions import class_direction, read_directions
from glassfit.analysis.export.columns import Scope
from glassfit.analysis.export.forms import as_in_table
from glassfit.analysis.export.javascript.answers import (
    Answer,
    NotExported,
    TooLarge,
    answer,
    without_searches,
)
from glassfit.analysis.export.javascript.columns import Fields
from glassfit.analysis.export.javascript.dialect import FUNCTIONS, JAVASCRIPT, array
from glassfit.analysis.export.javascript.intervals import conformal_interval, own_interval
from glassfit.arrays import TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.protocol import classes_of, output_name, roles_of
from glassfit.base.withholding import FEWEST_ROWS
from glassfit.data.roles import given_roles, with_remembered
from glassfit.data.schema import Schema
from glassfit.data.vectors import subject_of
from glassfit.messages import held_warnings, joined, setting
from glassfit.reporting.calculator.inputs import Input, inputs
from glassfit.reporting.calculator.ranges import ranges
from glassfit.reporting.disclosure import disclosed_schema
from glassfit.reporting.evidence import Evidence
from glassfit.results.html import render
from glassfit.results.text import percent

#: Of the page's megabyte.
MOST_BYTES = 400_000
#: A calculator that has no answer for more of the cases is of little use.
_MOST_WITHHELD = 0.25
_TOO_LARGE = "This model is too large to be held in the page, so there is no calculator."


@dataclass(frozen=True)
class Calculator:
    html: Markup
    #: The source that a Content-Security-Policy needs for the script; empty if there is none.
    script_hash: str = ""


@dataclass(frozen=True)
class _Reasons:
    """The contributions of `explain`, and what `reasons` needs to put them in words."""

    #: What the contributions are to, and the heading of each output's column.
    subject: str = ""
    headings: list[str] = field(default_factory=list)
    base: list[float] = field(default_factory=list)
    directions: list[dict[str, Any]] = field(default_factory=list)
    #: Expressions for the contributions by place and output, and for the position in `directions`.
    shares: str = "[]"
    direction: str = "0"


def calculator(evidence: Evidence) -> Calculator:
    """Where the whole would not fit in the page, it does without the reasons, or the model's interval."""
    for has_reasons, has_interval in ((True, True), (True, False), (False, False)):
        try:
            with held_warnings():
                found = _calculator(evidence, has_reasons=has_reasons, has_interval=has_interval)
        except TooLarge:
            break
        except NotExported as error:
            name = type(error.args[0]).__name__
            return _absent(f"This model ({name}) cannot be written into the page, so there is no calculator.")
        if len(found.html.encode(errors="replace")) <= MOST_BYTES:
            return found
    return _absent(_TOO_LARGE)


def _absent(sentence: str) -> Calculator:
    return Calculator(Markup("<p>{}</p>").format(sentence))


def _calculator(evidence: Evidence, *, has_reasons: bool, has_interval: bool) -> Calculator:
    model, fields = without_searches(evidence.model), Fields(_shown_schema(evidence))
    scope = Scope("v", fewest_rows=0 if evidence.shows_rows else FEWEST_ROWS)
    found = answer(model, fields, scope)
    if scope.withheld_share > _MOST_WITHHELD:
        return _absent(
            "There is no calculator, because this model has many leaves of one or two rows, which it would "
            f"give away. A report with {setting('show_rows', True)} has one."
        )
    if sum(map(len, scope.names)) > MOST_BYTES:
        raise TooLarge
    member, interval = found.members[0], None
    if hasattr(model, "half_width"):
        interval = conformal_interval(model, found)
    elif has_interval:
        interval = own_interval(found, _no_rows(member.model))
    intervals = ranges(found, interval, evidence.evaluation)
    reasons = _reasons(found, fields) if has_reasons else _Reasons()
    results = {
        "outputs": array(map(member.columns.checked, found.outputs)),
        "choice": found.choice or "0",
        "intervals": array(intervals),
        "points": array(array([JAVASCRIPT.data(name), own]) for name, own in found.points().items()),
        "shares": reasons.shares,
        "direction": reasons.direction,
    }
    shown = inputs(fields, member.roles, evidence.roles, takes_missing=member.inner._accepts_missing)
    if not shown:
        return _absent("This model gives every case the same answer, so there is no calculator.")
    page = _wording(found) | {
        "inputs": [vars(each) | {"options": None} for each in shown],
        "directions": reasons.directions,
        "hasWithheld": bool(scope.withheld_share),
    }
    script = render(
        "calculator.js",
        functions=FUNCTIONS,
        definitions=scope.definitions,
        results=results,
        page=JAVASCRIPT.data(page),
    )
    notes = [*_notes(found, fields, shown, is_rounded=not evidence.shows_rows)]
    if not intervals:
        notes.append("There is no interval, either from the model or from its errors on unseen rows.")
    if not has_reasons:
        notes.append("The model is too large for the page to give its reasons.")
    html = render("calculator.html", page=page, inputs=shown, reasons=reasons, notes=notes, script=script)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Calculator(Markup(html), f"'sha256-{digest}'")


def _shown_schema(evidence: Evidence) -> Schema:
    """The page names few labels of another library's wrapper, but the model inside it needs them."""
    if evidence.own is not None:
        return as_in_table(evidence.shown_schema, evidence.own, roles_of(evidence.model))
    return (
        evidence.schema
        if evidence.shows_rows
        else disclosed_schema(evidence.schema, evidence.X.shape[0], evidence.label_sizes)
    )


def _no_rows(model: Estimator) -> TableLike:
    """A table of the model's columns, for learning what it would answer without showing it any row."""
    schema = model._input_schema
    columns = given_roles(with_remembered(model.roles_, dict.fromkeys(model.roles_))).values()
    if schema.given_names is None:
        return np.zeros((0, model.n_features_in_ + len(set(columns))))
    return pd.DataFrame(dict.fromkeys([*schema.names, *columns], np.zeros(0)))


def _wording(found: Answer) -> dict[str, Any]:
    member = found.members[0]
    if (classes := classes_of(member.model)) is not None:
        subjects = [subject_of(member.model.target_name_, classes, k) for k in range(len(classes))]
        threshold = "" if found.threshold is None else percent(found.threshold)
        return {"subjects": subjects, "positive": found.positive, "threshold": threshold, "isShare": True}
    name = output_name(member.model, None, member.roles)
    if (quantile := getattr(member.inner, "_target_quantile", None)) is not None:
        name += f" (the {100 * quantile:g}% quantile)"
    return {"subjects": [name], "positive": 0, "threshold": "", "isShare": "trials" in member.inner.roles_}


def _reasons(found: Answer, fields: Fields) -> _Reasons:
    model, named = found.members[0].model, found.members[0].columns.named
    explanations = [each.model.explain(_no_rows(each.model)) for each in found.members]
    explanation, contributions = explanations[0], found.contributions()
    known = read_directions(model, _no_rows(model), explanation, None)
    shares = named(
        array(array(contributions.get(name, ["0"] * len(found.members[0].scores))) for name in fields.places)
    )
    headings, options = ["Contribution"], known.options
    if (classes := explanation.classes) is not None:
        headings = [*map(str, classes.tolist())]
        pairs = product(range(len(classes)), repeat=2)
        options = [class_direction(model.target_name_, classes, k, rival, known.scale) for k, rival in pairs]
        rival = f"ARGMAX({array(found.outputs)}.map((p, k) => k === {found.choice} ? -1 : p))"
        direction = f"{found.choice} * {len(classes)} + {rival}"
    elif known.adverse is not None:
        direction = str(known.adverse)
    elif len(found.outputs) == 2:
        direction = found.choice
    else:
        direction = f"+({options[1].weights[0]} * SUM({shares}.flat()) > 0)"
    base = np.mean([np.atleast_1d(each.base_value) for each in explanations], axis=0).tolist()
    directions = [vars(each) | {"weights": each.weights.tolist()} for each in options]
    return _Reasons(explanation.output_name, headings, base, directions, shares, direction)


def _notes(found: Answer, fields: Fields, shown: list[Input], *, is_rounded: bool) -> Iterator[str]:
    if unused := [name for name in fields.schema.names if name not in fields.places]:
        yield f"The answer does not depend on {joined(unused)}."
    if is_rounded and any(each.ends for each in shown):
        yield "The ranges are rounded outwards, so a case just outside the data may get no warning."
    if any(each.options and each.range for each in shown):
        yield (
            "Labels that are rare, unused or may identify someone are not listed. The nearest choice is "
            "“a new label”, but the model may have an answer of its own for such a label."
        )
    if found.members[0].columns.scope.withheld_share:
        yield (
            "Leaves of one or two training rows are withheld. A case in one gets no answer, and the reasons "
            "count such a leaf as an average one."
        )
    if found.is_calibrated:
        yield "The reasons are those of the model before its probabilities were calibrated."
