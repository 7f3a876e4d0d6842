"""``glassfit forecast``."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

import glassfit as gf
from glassfit.atomic import write_atomically
from glassfit.cli import options
from glassfit.cli.outputs import check_outputs, require_csv
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.files.writing import csv_table
from glassfit.data.schema import listed_columns
from glassfit.messages import quoted, setting


@click.command(short_help="Forecast one series or many.")
@click.argument("data", type=options.existing_file)
@options.column("--target", "The column to forecast.")
@options.column("--time", "Each row's period.")
@options.column("--by", "What tells the series apart. Repeatable.", multiple=True)
@options.column("--driver", "Numbers that move the target. Repeatable.", "drivers", multiple=True)
@options.column("--event", "1 in the periods of a one-off event. Repeatable.", "events", multiple=True)
@click.option("--horizon", type=click.IntRange(1), metavar="N", help="Periods ahead; by default a season.")
@click.option("--level", type=float, default=0.9, metavar="SHARE", help="Of the intervals; 0.9 by default.")
@click.option("--total", is_flag=True, help="Give each series' sum over the horizon.")
@click.option(
    "--future",
    type=options.existing_file,
    metavar="FILE",
    help="The drivers' next values; by default the last rows of DATA that have no target.",
)
@click.option("--gaps", type=options.Named(["missing", "zero"]), help="What a period without a value is.")
@click.option("--season-length", type=click.IntRange(1), metavar="N", help="By default from the dates.")
@click.option(
    "--update", type=options.existing_file, metavar="MODEL", help="Continue this model, with its columns."
)
@options.output("--output", "Write the CSV here, not to standard output.")
@options.report_option
@options.output("--save", "Write the fitted model.")
@options.jobs_option
@options.reading_options
def forecast(
    data: Path,
    horizon: int | None,
    level: float,
    total: bool,
    future: Path | None,
    gaps: str | None,
    season_length: int | None,
    update: Path | None,
    output: Path | None,
    report: Path | None,
    save: Path | None,
    jobs: int | None,
    reading: Reading,
    **named: Any,
) -> None:
    """Write the next periods of each series in DATA as CSV, with intervals."""
    check_outputs(
        {"--output": output, "--report": report, "--save": save}, filter(None, [data, future, update])
    )
    require_csv(output)
    if update is None:
        for role in (role for role in ("target", "time") if named[role] is None):
            raise click.UsageError(f"Missing option '--{role}'.")
        frame, columns = _read(data, reading, jobs, named)
        model = gf.Forecaster(season_length=season_length or "auto", gaps=gaps or "auto", n_jobs=jobs)
        model.fit(frame, **columns | {"target": columns["target"][0], "time": columns["time"][0]})
    elif isinstance(earlier := gf.load(update), gf.Forecaster):
        if season_length not in (None, earlier.season_length_):
            raise ValueError(f"--update keeps the season of {earlier.season_length_} periods. Fit again.")
        named = _columns_of(earlier, named)
        frame = _read(data, reading, jobs, named, optional=["events"])[0]
        model = earlier.set_params(gaps=gaps or earlier.gaps, n_jobs=jobs).update(frame)
    else:
        raise ValueError(f"--update takes a forecaster, and {update} holds a {type(earlier).__name__}.")
    if future is not None:
        del named["target"]
        frame = _read(
            future, reading, jobs, named, optional=["by", "events"] if named["drivers"] else ["by"]
        )[0]
    asked: dict[str, Any] = {"horizon": horizon or model._usual_horizon(frame), "level": level}
    table = (model.predict_total if total else model.predict)(**asked, future=frame)
    if save:
        gf.save(model, save)
    if report:
        gf.report(model, frame, **asked).save(report)
    if output:
        write_atomically(output, csv_table(table))
        click.echo(str(model.summary()).encode())
    else:
        sys.stdout.buffer.write(csv_table(table))
        for note in model.notes_:
            click.echo(f"Note: {note}", err=True)


def _columns_of(model: Any, named: dict[str, Any]) -> dict[str, Any]:
    """The model's own, with which those that are named must agree."""
    own = {role: getattr(model.series_.columns, role) for role in named}
    own["drivers"] = [name for name in own["drivers"] if name not in own["events"]]
    for role, given in named.items():
        if given and set(names := listed_columns(given)) != set(listed_columns(own[role])):
            raise ValueError(
                f"--update keeps the model's columns: {setting(role)} cannot be {quoted(names)}."
            )
    return own


def _read(
    path: Path, reading: Reading, jobs: int | None, named: dict[str, Any], optional: Sequence[str] = ()
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The named columns, and the file's own names for them. It may lack those of an `optional` role."""
    table = Table([File(path)], reading, [named["time"]], n_jobs=jobs)
    present = {name.strip().lower() for name in table.header.names}
    named = named | {role: [name for name in named[role] if name.lower() in present] for role in optional}
    columns = {
        role: [table.header.find(name, f"{setting(role)} names") for name in listed_columns(each)]
        for role, each in named.items()
    }
    table.hold()
    numeric = [*columns.get("target", []), *columns["drivers"]]
    names = [*dict.fromkeys(name for each in columns.values() for name in each)]
    spellings = Survey(table, numeric).infer(names, categorical=columns["by"], numeric=numeric)
    return pd.concat(frame for _, frame in table.frames(spellings)), columns
