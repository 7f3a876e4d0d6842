"""``glassfit fit``."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import glassfit as gf
from glassfit.cli import options
from glassfit.cli.command import Section, command, option
from glassfit.cli.models import MODEL_OPTIONS, Choice, require_method
from glassfit.cli.outputs import OUTPUTS, WRITING, Outputs, write_results
from glassfit.cli.questions import QUESTIONS, Questions
from glassfit.cli.training import ROLE_OPTIONS, Roles, is_too_large, open_training, read_training
from glassfit.cli.values import TableFile
from glassfit.data.files.options import Reading
from glassfit.metrics.decisions import read_costs

_RELATIVITIES = option(
    "--relativities",
    "Write what each level multiplies the mean or the odds by, as a table.",
    type=TableFile(),
)
_IN_BATCHES = click.Option(
    ["--in-batches/--in-memory"], default=None, help="How to read DATA; by default in batches if it is large."
)


@command(
    "DATA",
    MODEL_OPTIONS,
    ROLE_OPTIONS,
    QUESTIONS,
    Section(WRITING, [options.save, options.report, options.show_rows, _RELATIVITIES]),
    OUTPUTS,
    Section(options.READING.heading, [_IN_BATCHES]),
    options.READING,
    options.RUNNING,
    examples="""
        loans.csv --target status --model scorecard --save model.glassfit
        looms.csv --formula "breaks ~ wool * tension" --model linear --anova --means tension
        shots.csv --target through --model logistic --inverse speed
        units.csv --target hours --event failed --model weibull --report life.html
    """,
)
def fit_command(
    data: Path,
    choice: Choice,
    roles: Roles,
    questions: Questions,
    reading: Reading,
    outputs: Outputs,
    report: Path | None,
    show_rows: bool,
    save: Path | None,
    relativities: Path | None,
    in_batches: bool | None,
    **running: Any,
) -> None:
    """Fit one model and print its summary."""
    entry = choice.entry(roles.formula)
    if relativities:
        require_method(entry, "relativities", "--relativities")
    questions.check(entry, has_groups=bool(roles.by), has_report=report is not None)
    roles = choice.settle(entry, roles)
    build = partial(choice.build, entry, roles, running)
    file, table = open_training(data, reading, roles, running["n_jobs"]), None
    model: Any
    if is_too_large(file, data) if in_batches is None else in_batches:
        # It is slow to import.
        from glassfit.cli.large import fit_in_batches

        questions.refuse_without_rows(groups_report=bool(roles.by and report))
        model = fit_in_batches(file, roles, running["n_jobs"], build)
    else:
        table = read_training(file, roles)
        model = build(table.task).fit(**table.arguments)
        model.file_settings_ = table.file_settings
    if hasattr(model, "classes_") and hasattr(model, "costs"):
        # A fit lets the costs of the classes 0, 1, ... pass, since scikit-learn may have numbered the labels.
        read_costs(model.costs, model.classes_, model._positive)
    # Whatever can be refused comes before the first file is written.
    results, pictured = questions.answers(model, table, roles.by, running["random_state"])
    ratios = model.relativities() if relativities else None
    rows: dict[str, Any] = {} if table is None else table.arguments | {"by": table.groups}
    page = gf.report(model, **rows, source=data, show_rows=show_rows) if report else None
    if save:
        gf.save(model, save)
    if relativities:
        write_results(relativities, {"Relativities": ratios})
    if report and page:
        page.save(report)
    outputs.deliver(results, pictured)
