"""``glassfit next``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

import glassfit as gf
from glassfit.cli import options, values
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.models import MODEL_OPTIONS, Choice
from glassfit.cli.outputs import WRITING
from glassfit.cli.planning import ALLOWED, SHEET_OPTIONS, RunSheet
from glassfit.cli.training import Roles, Task, open_training, read_rows, role_options
from glassfit.data.files.cells import match
from glassfit.data.files.options import Reading
from glassfit.data.formula.terms import named_columns


def goal(text: str) -> str | float:
    return text.lower() if text.isalpha() else float(text)


_RUNS = [
    option(
        "--goal",
        "What the runs are for: precision (the default), maximum, minimum, or a probability whose "
        "threshold is sought, such as 0.5 for a V50.",
        type=goal,
        default="precision",
        metavar="GOAL",
    ),
    option("--runs", "How many runs to make next; 1 by default.", "n", type=click.IntRange(1), metavar="N"),
    option(
        "--factor",
        "Where the runs may be: a range, speed=800:1200, or values, plate=A,B. By default a column takes "
        "what it has had in DATA.",
        "region",
        type=values.limits,
        metavar="NAME=VALUES",
        multiple=True,
    ),
    ALLOWED,
    column("--stimulus", "For a probability, the column along which its threshold is sought."),
]
_COLUMNS = role_options(
    "target",
    "formula",
    "pos_label",
    "drop",
    "categorical_features",
    "numeric",
    "sample_weight",
    "trials",
    "exposure",
    "skip_missing_target",
)


@command(
    "[DATA]",
    Section("Choosing the runs", _RUNS, ("asked", given)),
    replace(MODEL_OPTIONS, options=[each for each in MODEL_OPTIONS.options if each is not options.costs]),
    Section("Naming the columns", _COLUMNS, ("roles", Roles)),
    Section(WRITING, SHEET_OPTIONS, ("run_sheet", RunSheet)),
    options.READING,
    options.RUNNING,
    examples="""
        shots.csv --target through --goal 0.5 --factor speed=700:1100
        runs.xlsx --formula "yield ~ poly(heat, 2) + poly(hours, 2)" --goal maximum --runs 4
    """,
)
def next_command(
    data: Path | None,
    asked: dict[str, Any],
    choice: Choice,
    roles: Roles,
    run_sheet: RunSheet,
    reading: Reading,
    **running: Any,
) -> None:
    """Choose the next runs of a test from its results so far.

    Before the first run, leave out DATA. By default the model is logistic for a probability, and else linear.
    """
    seeks_threshold = not isinstance(asked["goal"], str)
    is_generalised = choice.family or roles.trials or roles.exposure
    choice = replace(
        choice, name=choice.name or ("glm" if is_generalised else "logistic" if seeks_threshold else "linear")
    )
    entry = choice.entry(roles.formula)
    roles = choice.settle(entry, roles)
    region, rows, labelled = dict(asked.pop("region", ())), {}, list[str]()
    if data is not None:
        made = read_rows(open_training(data, reading, roles), roles)
        region = {match(name, made.columns.names) or name: limits for name, limits in region.items()}
        rows, labelled = made.arguments, [name for name in made.columns.categorical if name in made.X]
        if region and not named_columns(roles.formula):
            # A run sheet also has dates, names and remarks.
            rows["X"] = made.X[[name for name in made.X if name in {*region, *made.roles.values()}]]
            labelled = [name for name in labelled if name in region]
    # The first shots of a test may all have one outcome, which does not show that it is a class.
    task = Task(
        roles.task == "classification" or (roles.task == "auto" and seeks_threshold),
        roles.pos_label,
        labelled,
    )
    runs = gf.next_runs(
        choice.build(entry, roles, running, task), **rows, region=region or None, **asked, **running
    )
    run_sheet.write(runs.assign(**dict.fromkeys(roles.targets if roles.target or data else [], np.nan)), [])
