"""``glassfit compare``, ``fit`` and ``predict``."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import click

import glassfit as gf
from glassfit.atomic import replacing, write_atomically
from glassfit.base.estimator import innermost
from glassfit.base.families import FAMILIES, LINKS
from glassfit.base.lifetimes import DISTRIBUTIONS
from glassfit.base.registry import entries
from glassfit.cli import options
from glassfit.cli.factors import Questions, question_options
from glassfit.cli.forecast import forecast
from glassfit.cli.models import build, choose_entry, family_settings, require_relativities, task_of
from glassfit.cli.outputs import check_outputs, require_csv
from glassfit.cli.planning import plan
from glassfit.cli.predictions import Request, write_predictions
from glassfit.cli.training import Roles, is_too_large, open_training, read_training
from glassfit.data.files.options import Reading
from glassfit.data.files.writing import csv_table
from glassfit.results.summary import Summary


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(gf.__version__, prog_name="glassfit")
def glassfit() -> None:
    """Models that a person can read, check and defend, from a CSV, TSV, Parquet or Excel file."""


glassfit.add_command(forecast)
glassfit.add_command(plan)


@glassfit.command(short_help="Try every family of model and recommend one.")
@click.argument("data", type=options.existing_file)
@options.role_options
@options.weight_type_option
@options.report_option
@options.show_rows_option
@options.output("--save", "Write the recommended model.")
@click.option("--scoring", metavar="NAME", help="Such as roc_auc; by default R² or negative log loss.")
@click.option("--require", type=float, metavar="SCORE", help="The score that is good enough.")
@click.option("--tolerance", type=click.FloatRange(0), metavar="GAP", help="How far below the best will do.")
@click.option(
    "--time-limit", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="300 by default."
)
@options.seed_option
@options.jobs_option
@options.reading_options
def compare(
    data: Path,
    roles: Roles,
    reading: Reading,
    report: Path | None,
    show_rows: bool,
    save: Path | None,
    seed: int,
    jobs: int | None,
    **criteria: Any,
) -> None:
    """Try every family of model, and recommend the most interpretable that is good enough."""
    check_outputs({"--report": report, "--save": save}, [data])
    table = read_training(open_training(data, reading, roles, jobs), roles)
    board = gf.compare(
        table.X,
        table.y,
        **table.roles,
        formula=roles.formula,
        task="classification" if table.classify else "regression",
        pos_label=table.positive,
        categorical_features=table.categorical or None,
        n_jobs=jobs,
        random_state=seed,
        **{name: value for name, value in criteria.items() if value is not None},
    )
    if report:
        gf.report(board, show_rows=show_rows).save(report)
    _print(board.summary())
    if save:
        if board.recommended is None:
            raise ValueError(f"No model reaches --require, so --save has nothing to write to {save}.")
        innermost(board.recommended).file_settings_ = table.file_settings
        gf.save(board.recommended, save)


@glassfit.command()
@click.argument("data", type=options.existing_file)
@click.option(
    "--model",
    "name",
    type=options.Named(entries("fit")),
    help="Needed unless --formula has a term with a bar.",
)
@click.option("--family", type=options.Named([*FAMILIES, *DISTRIBUTIONS]), help="The target's distribution.")
@click.option("--link", type=options.Named(LINKS), help="The function of the mean that the terms add up to.")
@options.role_options
@options.weight_type_option
@options.report_option
@options.show_rows_option
@options.output("--save", "Write the fitted model.")
@options.output("--relativities", "Write what each level multiplies the mean or the odds by, as CSV.")
@question_options
@click.option(
    "--set",
    "settings",
    type=options.setting,
    metavar="NAME=VALUE",
    multiple=True,
    help="A parameter of the estimator, such as max_depth=3 or threshold=0.2. Repeatable.",
)
@click.option(
    "--in-batches/--in-memory", default=None, help="How to read DATA; by default in batches if it is large."
)
@options.seed_option
@options.jobs_option
@options.reading_options
def fit(
    data: Path,
    name: str | None,
    family: str | None,
    link: str | None,
    roles: Roles,
    reading: Reading,
    report: Path | None,
    show_rows: bool,
    save: Path | None,
    relativities: Path | None,
    questions: Questions,
    settings: tuple[tuple[str, Any], ...],
    weight_type: str | None,
    in_batches: bool | None,
    seed: int,
    jobs: int | None,
) -> None:
    """Fit one model and print its summary."""
    check_outputs({"--report": report, "--save": save, "--relativities": relativities}, [data])
    entry = choose_entry(name, roles.formula)
    if relativities:
        require_relativities(entry)
    chosen = family_settings(entry, roles, family, link) | dict(settings)
    values = (each for _, value in settings for each in (value if isinstance(value, list) else [value]))
    task = task_of(entry, roles, has_family=family is not None)
    roles = replace(roles, task=task, mentioned=tuple(map(str, values)))
    shared: dict[str, Any] = {"weight_type": weight_type or "auto", "random_state": seed, "n_jobs": jobs}
    shared["formula"] = roles.formula
    estimator = partial(build, entry, chosen, shared)
    rows: dict[str, Any] = {}
    model: Any
    file = open_training(data, reading, roles, jobs)
    if is_too_large(file, data) if in_batches is None else in_batches:
        # It is slow to import.
        from glassfit.cli.large import fit_in_batches

        model = fit_in_batches(file, roles, jobs, estimator)
    else:
        table = read_training(file, roles)
        rows = {"X": table.X, "y": table.y, **table.roles}
        model = estimator(table).fit(**rows)
        model.file_settings_ = table.file_settings
    answers = list(questions.answers(model, rows))
    if relativities:
        write_atomically(relativities, csv_table(model.relativities().table.reset_index()))
    if save:
        gf.save(model, save)
    if report:
        gf.report(model, **rows, show_rows=show_rows).save(report)
    _print(model.summary(), *answers)


@glassfit.command(short_help="Add a saved model's predictions to a table.")
@click.argument("model", type=options.existing_file)
@click.argument("data", type=options.existing_file)
@options.request_options
@options.output("--output", "Write the CSV here, not to standard output.")
@click.option(
    "--threshold", type=click.FloatRange(0, 1), metavar="P", help="Of two classes, positive above this."
)
@options.reading_options
def predict(
    model: Path,
    data: Path,
    reading: Reading,
    request: Request,
    output: Path | None,
    threshold: float | None,
) -> None:
    """Write the rows of DATA as CSV, with a saved MODEL's prediction for each."""
    check_outputs({"--output": output}, [model, data])
    require_csv(output)
    fitted = gf.load(model)
    if isinstance(fitted, gf.Forecaster):
        raise ValueError(f"{model} holds a Forecaster. Give it to glassfit forecast --update.")
    if threshold is not None:
        if not hasattr(fitted, "threshold"):
            raise ValueError(f"--threshold is for classes, and {model} holds a {type(fitted).__name__}.")
        fitted.threshold = threshold
    with replacing(output) if output else _standard_output() as file:
        write_predictions(fitted, data, reading, request, file)


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    """A mistake in a late row must not leave a result that looks whole."""
    with TemporaryFile(prefix="glassfit-") as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)


def _print(*summaries: Summary) -> None:
    """In UTF-8 even where the output is a file on Windows, whose code page lacks the minus sign."""
    click.echo("\n\n".join(map(str, summaries)).encode())
