"""``glassfit contrast``, ``counterfactual`` and ``prove``, which ask why, what if, and whether ever."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

import glassfit as gf
from glassfit.base.estimator import innermost
from glassfit.base.protocol import roles_of
from glassfit.cli import options, values
from glassfit.cli.cases import Cases, load_model, model_column, model_columns
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import OUTPUTS, Outputs
from glassfit.data.files.cells import match
from glassfit.data.files.options import Reading
from glassfit.messages import counted

_TIME_LIMIT = option("--time-limit", "The time for the search; 10 by default.", type=float, metavar="SECONDS")


def _line(flag: str, help: str) -> click.Option:
    return option(flag, help, type=click.IntRange(1), metavar="LINE")


def _limits(flag: str, help: str) -> click.Option:
    forms = " Give a range, age=30:60, or values, site=north,south."
    return option(flag, help + forms, type=values.limits, metavar="COLUMN=LIMITS", multiple=True)


@command(
    "MODEL DATA",
    Section(
        "Choosing the cases",
        [
            _line(
                "--before",
                "The line of DATA that holds the earlier case. A file of two cases needs no lines.",
            ),
            _line("--after", "The line that holds the later case."),
            options.label,
        ],
    ),
    OUTPUTS,
    options.READING,
    examples="model.glassfit parts.csv --before 14 --after 15",
)
def contrast_command(
    model: Path,
    data: Path,
    before: int | None,
    after: int | None,
    label: str | None,
    outputs: Outputs,
    reading: Reading,
) -> None:
    """Say why the predictions for two cases differ."""
    fitted = load_model(model)
    rows = _cases(fitted, data, reading, {"--before": before, "--after": after})
    outputs.deliver({"Contrast": gf.contrast(fitted, rows[:1], rows[1:], label=label)})


@command(
    "MODEL DATA",
    Section(
        "Stating the question",
        [
            _line("--line", "The line of DATA that holds the case. A file of one case needs none."),
            option("--to", "The class to reach.", "target", metavar="CLASS"),
            option(
                "--at-least", "The prediction or probability to reach or exceed.", type=float, metavar="VALUE"
            ),
            option(
                "--at-most",
                "The prediction or probability to reach or stay below.",
                type=float,
                metavar="VALUE",
            ),
            options.label,
            column("--vary", "The columns that may change; by default any.", multiple=True),
            _limits("--bounds", "What a column may become; by default its training range."),
            _TIME_LIMIT,
        ],
    ),
    OUTPUTS,
    options.READING,
    examples="model.glassfit applicants.csv --line 7 --to good --vary amount --vary months",
)
def counterfactual_command(
    model: Path,
    data: Path,
    line: int | None,
    target: str | None,
    at_least: float | None,
    at_most: float | None,
    vary: tuple[str, ...],
    bounds: tuple[tuple[str, Any], ...],
    outputs: Outputs,
    reading: Reading,
    **asked: Any,
) -> None:
    """Find the least change that gives a case another prediction."""
    fitted = load_model(model)
    if (target is None) == (at_least is None and at_most is None):
        raise ValueError(
            "Say what to reach: either a class with --to, or a range with --at-least and --at-most."
        )
    if target is not None and not hasattr(fitted, "classes_"):
        raise ValueError(f"--to is for classes, and {model} predicts a number. Pass --at-least or --at-most.")
    found = gf.counterfactual(
        fitted,
        _cases(fitted, data, reading, {"--line": line}),
        (at_least, at_most) if target is None else target,
        model_columns(fitted, vary, "vary") or None,
        _by_column(fitted, bounds, "bounds"),
        **given(**asked),
    )
    outputs.deliver({"Counterfactual": found})


@command(
    "MODEL",
    Section(
        "Stating the claim",
        [
            _limits("--region", "Where the claim is to hold; by default over the training range."),
            column(
                "--rises-with", "Prove that the prediction never falls as this column rises.", multiple=True
            ),
            column("--falls-with", "Prove that it never rises as this column rises.", multiple=True),
            options.label,
            _TIME_LIMIT,
        ],
    ),
    OUTPUTS,
    examples="""
        model.glassfit --region speed=800:900 --region plate=steel
        model.glassfit --rises-with debt --falls-with income
    """,
)
def prove_command(
    model: Path,
    region: tuple[tuple[str, Any], ...],
    outputs: Outputs,
    label: str | None,
    time_limit: float | None,
    **claims: tuple[str, ...],
) -> None:
    """Prove bounds on a model's predictions, or their direction.

    Without --rises-with or --falls-with, it gives the lowest and the highest prediction in the region.
    """
    fitted = load_model(model)
    asked = given(region=_by_column(fitted, region, "region"), label=label, time_limit=time_limit)
    directions = {
        f"{claim.replace('_', ' ').capitalize()} {name}": gf.check_monotone(
            fitted, model_column(fitted, name, claim), increasing=claim == "rises_with", **asked
        )
        for claim, names in claims.items()
        for name in names
    }
    outputs.deliver(directions or {"Bounds": gf.prediction_bounds(fitted, **asked)})


def _by_column(model: Any, limits: Iterable[tuple[str, Any]], parameter: str) -> dict[str, Any]:
    """An exposure or an offset takes one number."""
    roles = [name for name in roles_of(model).values() if isinstance(name, str)]
    return {
        (role := match(name, roles)) or model_column(model, name, parameter): next(iter(own))
        if role and len(own) == 1
        else own
        for name, own in limits
    }


def _cases(model: Any, path: Path, reading: Reading, lines: dict[str, int | None]) -> pd.DataFrame:
    """The rows on the `lines`, which are by option, with any exposure and offset named as in training."""
    cases = Cases(model, path, reading, dict.fromkeys(["exposure", "offset"]))
    chosen: Sequence[int] = list(given(**lines).values())
    X, cells = cases.whole(lines=chosen)
    if len(chosen) < len(lines) and (chosen or len(X) != len(lines)):
        raise ValueError(
            f"{path} is not a file of {counted(len(lines), 'case')}. Pass {' and '.join(lines)}."
        )
    X = X.assign(**{str(innermost(model).roles_[role]): cells[name] for role, name in cases.roles.items()})
    return X.loc[list(chosen or X.index)]
