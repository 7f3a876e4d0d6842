"""``glassfit compare``."""

from pathlib import Path
from typing import Any

import click

import glassfit as gf
from glassfit.base.estimator import innermost
from glassfit.cli import options
from glassfit.cli.command import Section, command, given, option
from glassfit.cli.outputs import OUTPUTS, WRITING, Outputs
from glassfit.cli.training import ROLE_OPTIONS, Roles, open_training, read_training
from glassfit.data.files.options import Reading

_CRITERIA = [
    option("--scoring", "Such as roc_auc; by default R² or negative log loss.", metavar="NAME"),
    options.costs,
    option("--readable-only", "Recommend only a model that a person can read.", default=None),
    option("--require", "The score that is good enough, whatever the best is.", type=float, metavar="SCORE"),
    option(
        "--tolerance",
        "How far below the best score is good enough; by default one standard error.",
        type=click.FloatRange(0),
        metavar="GAP",
    ),
    option(
        "--time-limit",
        "The time for all the models together; 300 by default.",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
    ),
]


@command(
    "DATA",
    ROLE_OPTIONS,
    Section("Choosing the model", _CRITERIA, ("criteria", given)),
    Section(WRITING, [options.save, options.report, options.show_rows]),
    OUTPUTS,
    options.READING,
    options.RUNNING,
    examples="""
        loans.csv --target status --report report.html --save model.glassfit
        loans.csv --target status --costs bad=5,good=1 --readable-only --by region --report report.html
    """,
)
def compare_command(
    data: Path,
    roles: Roles,
    criteria: dict[str, Any],
    reading: Reading,
    outputs: Outputs,
    report: Path | None,
    show_rows: bool,
    save: Path | None,
    **running: Any,
) -> None:
    """Try every family of model, and recommend one.

    The recommendation is the most readable model that is about as good as the best.
    """
    if roles.by and not report:
        raise ValueError("--by gives results by group in the report. Pass --report too.")
    table = read_training(open_training(data, reading, roles, running["n_jobs"]), roles)
    board = gf.compare(
        **table.arguments,
        **given(weight_type=roles.weight_type, categorical_features=table.task.categorical or None),
        formula=roles.formula,
        task="classification" if table.task.classify else "regression",
        pos_label=table.task.positive,
        **criteria | running,
    )
    if report:
        gf.report(board, source=data, by=table.groups, show_rows=show_rows).save(report)
    outputs.deliver({"Comparison": board})
    if save:
        if board.recommended is None:
            raise ValueError(f"No model reaches --require, so --save has nothing to write to {save}.")
        innermost(board.recommended).file_settings_ = table.file_settings
        gf.save(board.recommended, save)
