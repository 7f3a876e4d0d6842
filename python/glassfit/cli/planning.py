"""``glassfit plan`` and ``power``: a run sheet to fill in, and what it can find."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import glassfit as gf
from glassfit.analysis.planning.strata import BLOCK, WHOLE_PLOT
from glassfit.base.families import FAMILIES, LINKS
from glassfit.cli import options, values
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import OUTPUTS, WRITING, Outputs, plot_option, show, write_frame
from glassfit.cli.training import listed_columns
from glassfit.cli.values import InputFile, Named, OutputFile
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.formula.target import target_columns
from glassfit.data.formula.terms import named_columns
from glassfit.messages import counted, quoted


@dataclass(frozen=True)
class RunSheet:
    """Where runs are written. People type results into such a file, so it is not replaced unasked."""

    output: Path | None
    overwrite: bool

    def __post_init__(self) -> None:
        if self.output and self.output.exists() and not self.overwrite:
            raise ValueError(
                f"{self.output} exists, and may hold results. Choose another name, or pass --overwrite."
            )

    def write(self, runs: pd.DataFrame, results: Sequence[Any]) -> None:
        write_frame(self.output, runs)
        if said := [*results, *[f"Wrote {counted(len(runs), 'run')} to {self.output}."] * bool(self.output)]:
            show(said, err=self.output is None)


def factor(text: str) -> tuple[str, Any]:
    """A whole range, or two values or more."""
    name, limits = values.limits(text)
    if len(limits) < 2 or None in limits:
        raise ValueError(
            f"{text!r} is neither a range, such as speed=800:1200, nor a list, such as plate=A,B."
        )
    return name, sorted(limits) if isinstance(limits, set) else limits


def effect(text: str) -> Any:
    sizes = tuple(map(float, text.split(",")))
    return sizes[0] if len(sizes) == 1 else sizes


def _test(settings: tuple[tuple[str, Any], ...], **others: Any) -> dict[str, Any]:
    return given(**others) | dict(settings)


SHEET_OPTIONS = [
    option(
        "--output",
        "Write the runs to a .csv or .xlsx file, and not to standard output.",
        type=OutputFile(".csv", ".xlsx"),
    ),
    option("--overwrite", "Replace a sheet that exists, with any results in it."),
]
ALLOWED = option(
    "--allowed",
    "What every run must meet, such as 'speed * load < 4000'.",
    metavar="CONDITION",
    multiple=True,
)
_FORMULA = option(
    "--formula", "The model that will be fitted; by default main effects.", default=".", metavar="TEXT"
)
_VARIANCE_RATIO = option(
    "--variance-ratio",
    "The variance between whole plots over that within them; 1 by default.",
    type=float,
    metavar="R",
)
_POWER = "Finding the power"
_TEST = Section(
    _POWER,
    [
        option(
            "--effect",
            "The effect to find, in standard deviations of the noise. For another family than the "
            "Gaussian, give the two means, such as 0.5,0.8.",
            type=effect,
            metavar="SIZE",
        ),
        option("--alpha", "The significance level; 0.05 by default.", type=float, metavar="P"),
        option("--family", "The distribution of the outcome.", type=Named(FAMILIES)),
        option("--link", "The link of that family.", type=Named(LINKS)),
        options.settings("One of trials, dispersion, theta and n_simulations."),
    ],
    ("test", _test),
)
_DESIGN = [
    option(
        "--factor",
        "A range, speed=800:1200, or a list, plate=A,B.",
        "factors",
        type=factor,
        metavar="NAME=VALUES",
        multiple=True,
        required=True,
    ),
    _FORMULA,
    option(
        "--runs",
        "How many runs to make. With --effect, the default is enough of them.",
        type=int,
        metavar="N",
    ),
    column("--target", "An empty column for the outcome.", "targets", multiple=True),
    option("--criterion", "D (the default) makes effects precise, and I predictions.", type=Named("DI")),
    ALLOWED,
    option("--existing", "A file of the runs that have been made already.", type=InputFile()),
    option("--blocks", "The number of days or batches in which the runs are made.", type=int, metavar="N"),
    option(
        "--hard-to-change", "A factor that is set once for each whole plot.", metavar="NAME", multiple=True
    ),
    option("--whole-plots", "How often the hard-to-change factors are set.", type=int, metavar="N"),
    _VARIANCE_RATIO,
]


@command(
    "",
    Section("Stating the test", _DESIGN),
    _TEST,
    Section(
        _POWER,
        [option("--power", "The power that enough runs reach; 0.8 by default.", type=float, metavar="P")],
    ),
    Section(WRITING, SHEET_OPTIONS, ("run_sheet", RunSheet)),
    Section(WRITING, [plot_option], ("outputs", Outputs)),
    options.READING,
    options.RUNNING,
    examples="""
        --factor speed=800:1200 --factor plate=steel,ceramic --runs 12 --output runs.xlsx
        --factor speed=800:1200 --factor plate=steel,ceramic --formula "depth ~ speed * plate" --effect 1.5
    """,
)
def plan_command(
    factors: tuple[tuple[str, Any], ...],
    formula: str,
    runs: int | None,
    targets: tuple[str, ...],
    existing: Path | None,
    hard_to_change: tuple[str, ...],
    whole_plots: int | None,
    test: dict[str, Any],
    power: float | None,
    run_sheet: RunSheet,
    outputs: Outputs,
    reading: Reading,
    **design: Any,
) -> None:
    """Plan the runs of a test, and write them as a sheet to fill in.

    The runs are an optimal design in random order, with an empty column for their outcomes.
    """
    targets = targets or target_columns(formula) or ("response",)
    names = [*(name for name, _ in factors), *targets]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ValueError(f"{quoted(repeated)} is given twice among the factors and the target.")
    if whole_plots is not None and not hard_to_change:
        raise ValueError("--whole-plots needs --hard-to-change, to name the factors that they hold fixed.")
    if (test or power) and "effect" not in test:
        raise ValueError(
            "--alpha, --family, --link, --power and --set are for the power, which needs --effect."
        )
    ranges, design = (
        dict(factors),
        given(**design) | {"whole_plots": dict.fromkeys(hard_to_change, whole_plots)},
    )
    if existing:
        labels = [name for name in ranges if isinstance(ranges[name][0], str)]
        design["existing"] = _read_runs(
            Table([File(existing)], reading, list(ranges)), ranges, labels, "--factor"
        )
        if not hard_to_change and WHOLE_PLOT in set(design["existing"]) - set(ranges):
            raise ValueError("--existing has whole plots. Name their factors with --hard-to-change.")
    if runs is None and test:
        runs = int(gf.runs_needed(ranges, formula, **given(power=power), **test, **design))
    results: list[Any] = [found := gf.plan_runs(ranges, formula, runs, **design)]
    if test:
        results.append(
            gf.power(found, **test, random_state=design["random_state"], n_jobs=design.get("n_jobs"))
        )
    outputs.draw(results[-1])
    run_sheet.write(found.table.reindex(columns=[*found.table.columns, *targets], fill_value=np.nan), results)


@command(
    "DATA",
    Section(
        "Stating the test",
        [
            option(
                "--formula",
                "The model that will be fitted, such as 'speed * plate'.",
                required=True,
                metavar="TEXT",
            ),
            column(
                "--categorical", "A factor whose numbers are labels.", "categorical_features", multiple=True
            ),
            _VARIANCE_RATIO,
        ],
    ),
    _TEST,
    Section(
        _POWER,
        [
            option(
                "--power", "Also find how often to repeat the runs for this power.", type=float, metavar="P"
            )
        ],
    ),
    OUTPUTS,
    options.READING,
    options.RUNNING,
    examples="runs.xlsx --formula 'speed * plate' --effect 1.5",
)
def power_command(
    data: Path,
    formula: str,
    categorical_features: tuple[str, ...],
    test: dict[str, Any],
    power: float | None,
    outputs: Outputs,
    reading: Reading,
    **more: Any,
) -> None:
    """Find the chance that the runs in a sheet will detect an effect."""
    if "effect" not in test:
        raise click.UsageError("Missing option '--effect'.")
    stated = sorted(named_columns(formula) - set(target_columns(formula)))
    table = Table([File(data)], reading, stated)
    names = stated or [name for name in table.header.names if name not in ("", *target_columns(formula))]
    runs = _read_runs(
        table, names, listed_columns(table.header, categorical_features, "--categorical"), "--formula"
    )
    results: dict[str, Any] = {"Power": gf.power(runs, formula, **test, **given(**more))}
    if power is not None:
        results["Runs needed"] = gf.runs_needed(runs, formula, power=power, **test, **given(**more))
    outputs.deliver(results)


def _read_runs(table: Table, factors: Collection[str], labelled: Collection[str], flag: str) -> pd.DataFrame:
    """The factors, under the names given here, and any blocks and whole plots."""
    table.hold()
    names = {table.header.find(name, f"{flag} names"): name for name in factors}
    strata = [name for name in (BLOCK, WHOLE_PLOT) if name in table.header.names and name not in names]
    labels = [own for own, name in names.items() if name in labelled]
    spellings = Survey(table).infer([*names, *strata], categorical=[*labels, *strata])
    runs = pd.concat(frame for _, frame in table.frames(spellings))
    return runs.astype(dict.fromkeys(labels, "category")).rename(columns=names)
