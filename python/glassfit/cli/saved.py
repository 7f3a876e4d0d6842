"""``glassfit show``, ``audit`` and ``sql``, which start from a saved model."""

from pathlib import Path
from typing import Any

import glassfit as gf
from glassfit.analysis.export.sql_dialects import DIALECTS
from glassfit.atomic import write_atomically
from glassfit.base.estimator import innermost
from glassfit.base.protocol import formula_of, roles_of
from glassfit.cli import options
from glassfit.cli.cases import Cases, load_model
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import OUTPUTS, WRITING, Outputs, show
from glassfit.cli.training import listed_columns, with_target
from glassfit.cli.values import Named, OutputFile
from glassfit.data.files.cells import match
from glassfit.data.files.options import Reading
from glassfit.data.formula.target import target_columns


@command(
    "MODEL",
    Section(WRITING, [options.report]),
    OUTPUTS,
    examples="model.glassfit --output model.xlsx --plot model.png",
)
def show_command(model: Path, outputs: Outputs, report: Path | None) -> None:
    """Print a saved model, or write it as a workbook, a picture or a page."""
    fitted = gf.load(model)
    if report:
        gf.report(fitted).save(report)
    outputs.deliver({"Model": fitted})


@command(
    "MODEL DATA",
    Section(
        "Choosing what to compare",
        [
            column(
                "--by", "The groups to compare. It need not be a predictor.", multiple=True, required=True
            ),
            column("--target", "The actual outcome, if it is not named as in training."),
            option("--skip-missing-target", "Leave out the rows whose outcome is not known."),
            options.label,
            options.level,
        ],
    ),
    Section(WRITING, [options.report, options.show_rows]),
    OUTPUTS,
    options.READING,
    examples="model.glassfit last-year.csv --by sex --by region --output audit.xlsx",
)
def audit_command(
    model: Path,
    data: Path,
    by: tuple[str, ...],
    target: str | None,
    skip_missing_target: bool,
    report: Path | None,
    show_rows: bool,
    outputs: Outputs,
    reading: Reading,
    **asked: Any,
) -> None:
    """Compare a saved model's errors between groups.

    DATA should hold cases that the model was not fitted to, with their outcomes. For the training file
    itself, use glassfit fit --audit, which cross-validates.
    """
    fitted = load_model(model)
    cases = Cases(fitted, data, reading, dict.fromkeys(["sample_weight", "exposure", "offset", "trials"]))
    header, stated = cases.table.header, target_columns(formula_of(fitted))
    if stated and target:
        raise ValueError(f"--target cannot be given, since the model's formula predicts {stated[0]!r}.")
    wanted = stated or [target or innermost(fitted).target_name_]
    targets = {name: header.find(name, "holds the actual outcome") for name in wanted}
    orders = {
        role: found
        for role, name in roles_of(fitted).items()
        if role in ("groups", "time") and (found := match(str(name), header.names))
    }
    groups = listed_columns(header, by, "--by")
    X, values = cases.whole([*targets.values(), *orders.values(), *groups])
    values = with_target(values, targets[wanted[0]], header, skip=skip_missing_target)
    roles = {role: values[name] for role, name in (cases.roles | orders).items()}
    X = X.loc[values.index].assign(**{name: values[targets[name]] for name in stated})
    rows: dict[str, Any] = {
        "X": X,
        "y": None if stated else values[targets[wanted[0]]],
        "by": values[groups],
        **roles,
    }
    audit = gf.audit(fitted, **rows, **given(**asked))
    if report:
        gf.report(fitted, **rows, source=data, show_rows=show_rows).save(report)
    outputs.deliver({"Audit": audit})


@command(
    "MODEL",
    Section(
        "Options",
        [
            option("--dialect", "The database; SQLite by default.", type=Named(DIALECTS)),
            options.label,
            column("--exposure", "The exposure, if it is not named as in training."),
            column("--offset", "The offset, if it is not named as in training."),
            option("--output", "Write the SQL to this file, and not to standard output.", type=OutputFile()),
        ],
    ),
    examples="model.glassfit --dialect postgres --output score.sql",
)
def sql_command(model: Path, output: Path | None, **asked: Any) -> None:
    """Write a saved model as one SQL expression.

    It gives the prediction, or a classifier's probability, from columns that are named as in training.
    """
    expression = gf.to_sql(load_model(model), **given(**asked))
    if output:
        write_atomically(output, f"{expression}\n".encode())
    else:
        show([expression])
