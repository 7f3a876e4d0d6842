"""``glassfit plan``: a run sheet to fill in."""

import re
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import glassfit as gf
from glassfit.analysis.planning.strata import BLOCK, WHOLE_PLOT
from glassfit.atomic import write_atomically
from glassfit.base.families import FAMILIES
from glassfit.cli import options
from glassfit.cli.outputs import check_outputs
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.files.writing import csv_table
from glassfit.data.formula.target import target_columns
from glassfit.messages import counted, quoted

#: A leading zero marks a code.
_NUMBER = r"\s*[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*"


def factor(text: str) -> tuple[str, Any]:
    """``speed=800:1200``, ``plate=A,B`` or ``layers=1,2,4``."""
    name, _, values = text.partition("=")
    if name.strip() and (ends := re.fullmatch(rf"({_NUMBER})(?::|\.\.)({_NUMBER})", values)):
        return name.strip(), (float(ends[1]), float(ends[2]))
    items = [item.strip() for item in values.split(",")]
    if not name.strip() or len(items) < 2 or not all(items):
        raise ValueError(
            f"{text!r} is neither a range, such as speed=800:1200, nor a list, such as plate=A,B."
        )
    return name.strip(), list(map(float, items)) if all(re.fullmatch(_NUMBER, i) for i in items) else items


def effect(text: str) -> Any:
    sizes = tuple(map(float, text.split(",")))
    return sizes[0] if len(sizes) == 1 else sizes


@click.command(short_help="Write a sheet of the runs to make in a test.")
@click.option(
    "--factor",
    "factors",
    type=factor,
    metavar="NAME=VALUES",
    multiple=True,
    required=True,
    help="A range, speed=800:1200, or a list, plate=A,B. Repeatable.",
)
@click.option(
    "--formula", default=".", metavar="TEXT", help="The model to be fitted; by default main effects."
)
@click.option("--runs", type=int, metavar="N", help="How many to make; with --effect, by default enough.")
@options.output("--output", "Write the sheet here, as .csv or .xlsx, not to standard output.")
@click.option("--overwrite", is_flag=True, help="Replace a sheet that exists, and any results in it.")
@options.column("--target", "An empty column for the outcome. Repeatable.", "targets", multiple=True)
@click.option("--criterion", type=options.Named("DI"), default="D", help="Precise effects, or predictions.")
@click.option("--allowed", metavar="CONDITION", multiple=True, help="What every run must meet. Repeatable.")
@click.option("--existing", type=options.existing_file, metavar="FILE", help="Runs already made.")
@click.option("--blocks", type=int, metavar="N", help="How many days or batches the runs are made in.")
@click.option("--hard-to-change", metavar="NAME", multiple=True, help="A factor set once a whole plot.")
@click.option("--whole-plots", type=int, metavar="N", help="How often the hard-to-change factors are set.")
@click.option("--variance-ratio", type=float, default=1.0, metavar="R", help="Between whole plots to within.")
@click.option("--effect", type=effect, metavar="SIZE", help="In standard deviations, or two means: 0.5,0.8.")
@click.option("--power", type=float, default=0.8, metavar="P", help="What enough runs reach; 0.8 by default.")
@click.option(
    "--alpha", type=float, default=0.05, metavar="P", help="The significance level; 0.05 by default."
)
@click.option(
    "--family", type=options.Named(FAMILIES), default="gaussian", help="The outcome's distribution."
)
@click.option(
    "--set",
    "settings",
    type=options.setting,
    metavar="NAME=VALUE",
    multiple=True,
    help="For the power: link, trials, dispersion, theta or n_simulations.",
)
@options.seed_option
@options.jobs_option
@options.reading_options
def plan(
    factors: tuple[tuple[str, Any], ...],
    formula: str,
    runs: int | None,
    output: Path | None,
    overwrite: bool,
    targets: tuple[str, ...],
    existing: Path | None,
    hard_to_change: tuple[str, ...],
    whole_plots: int | None,
    effect: Any,
    power: float,
    alpha: float,
    family: str,
    settings: tuple[tuple[str, Any], ...],
    seed: int,
    jobs: int | None,
    reading: Reading,
    **design: Any,
) -> None:
    """Write the runs of an optimal plan in random order, with an empty column for their outcomes."""
    _check_output(output, existing, overwrite=overwrite)
    targets = targets or target_columns(formula) or ("response",)
    names = [*(name for name, _ in factors), *targets]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ValueError(f"{quoted(repeated)} is given twice among the factors and the target.")
    if whole_plots is not None and not hard_to_change:
        raise ValueError("--whole-plots needs --hard-to-change, to name the factors that they hold fixed.")
    if effect is None and (settings or family != "gaussian"):
        raise ValueError("--family and --set are for the power, which needs --effect.")
    given = dict(factors)
    shared: dict[str, Any] = {"random_state": seed, "n_jobs": jobs}
    design |= {"whole_plots": dict.fromkeys(hard_to_change, whole_plots), **shared}
    design["existing"] = None if existing is None else _read_runs(existing, reading, given)
    if existing and not hard_to_change and WHOLE_PLOT in set(design["existing"]) - set(given):
        raise ValueError("--existing has whole plots. Name their factors with --hard-to-change.")
    test = {"effect": effect, "alpha": alpha, "family": family, **dict(settings)}
    if runs is None and effect is not None:
        runs = int(gf.runs_needed(given, formula, power=power, **test, **design))
    found = gf.plan_runs(given, formula, runs, **design)
    summaries = [found.summary()] + ([] if effect is None else [gf.power(found, **test | shared).summary()])
    sheet = found.table.reindex(columns=[*found.table.columns, *targets], fill_value=np.nan)
    is_workbook = output is not None and output.suffix.lower() == ".xlsx"
    if output is None:
        sys.stdout.buffer.write(csv_table(sheet))
    elif is_workbook:
        gf.to_excel({"Runs": sheet}, output)
    else:
        write_atomically(output, csv_table(sheet))
    written = [] if output is None else [f"Wrote {counted(len(sheet), 'run')} to {output}."]
    click.echo("\n\n".join([*map(str, summaries), *written]).encode(), err=output is None)


def _check_output(output: Path | None, existing: Path | None, *, overwrite: bool) -> None:
    check_outputs({"--output": output}, [existing] if existing else [])
    if output and output.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"--output writes .csv or .xlsx. Name it {output.with_suffix('.csv').name!r}, say.")
    if output and output.exists() and not overwrite:
        raise ValueError(f"{output} exists, and may hold results. Choose another name, or pass --overwrite.")


def _read_runs(path: Path, reading: Reading, factors: dict[str, Any]) -> pd.DataFrame:
    table = Table([File(path)], reading, list(factors))
    table.hold()
    names = {table.header.find(name, "--factor names"): name for name in factors}
    labels = [own for own, name in names.items() if isinstance(factors[name][0], str)]
    numbers = [own for own in names if own not in labels]
    labels += [name for name in (BLOCK, WHOLE_PLOT) if name in table.header.names and name not in names]
    spellings = Survey(table, numbers).infer([*numbers, *labels], categorical=labels, numeric=numbers)
    return pd.concat(frame for _, frame in table.frames(spellings)).rename(columns=names)
