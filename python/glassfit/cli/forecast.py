"""``glassfit forecast``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

import glassfit as gf
from glassfit.cli import options
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import WRITING, Outputs, plot_option, show, table_option, write_frame
from glassfit.cli.values import InputFile, Named
from glassfit.data.files.cells import match
from glassfit.data.files.finding import File
from glassfit.data.files.options import Reading
from glassfit.data.files.survey import Survey
from glassfit.data.files.table import Table
from glassfit.data.schema import listed_columns
from glassfit.messages import quoted, setting


@dataclass(frozen=True)
class Questions:
    """Each field is an option, with the name of the parameter that it sets."""

    backtest: bool
    period: str | None
    against: str | None
    previous: Path | None
    series: tuple[str, ...]

    def __post_init__(self) -> None:
        for name in () if self.period else given(against=self.against, previous=self.previous):
            raise ValueError(f"{setting(name)} is for --why, which is not given.")

    def answers(self, model: Any, future: pd.DataFrame, horizon: int | None, level: float) -> dict[str, Any]:
        results = {"Backtest": model.backtest(horizon, level)} if self.backtest else {}
        if self.period:
            previous = self.previous and _load(self.previous, "--previous")
            results["Why"] = model.why(
                self.period, self.against, series=self.series or None, previous=previous, future=future
            )
        return results


_COLUMNS = [
    column("--target", "The column to forecast."),
    column("--time", "The period of each row, or its year and then its month.", multiple=True),
    column("--by", "What tells the series apart.", multiple=True),
    column("--driver", "Numbers that move the target, such as a price.", "drivers", multiple=True),
    column("--event", "A column that is 1 in the periods of a one-off event.", "events", multiple=True),
]
_FORECAST = [
    option(
        "--horizon",
        "The number of periods to forecast; by default a season.",
        type=click.IntRange(1),
        metavar="N",
    ),
    option(
        "--level", "The level of the intervals; 0.9 by default.", type=float, default=0.9, metavar="SHARE"
    ),
    option("--total", "Give each series' sum over the horizon."),
    option(
        "--future",
        "The drivers' next values; by default the last rows of DATA that have no target.",
        type=InputFile(),
    ),
    option("--gaps", "What a period without a value is.", type=Named(["missing", "zero"])),
    option(
        "--season-length",
        "The periods in a season; by default from the dates.",
        type=click.IntRange(1),
        metavar="N",
    ),
    option("--update", "Continue this saved model with the rows of DATA.", type=InputFile(), metavar="MODEL"),
]
_QUESTIONS = [
    option("--backtest", "Measure the errors that forecasts from earlier periods would have had."),
    option("--why", "Break the forecast of this period into its parts.", "period", metavar="PERIOD"),
    option("--against", "Let --why explain the difference from this period.", metavar="PERIOD"),
    option(
        "--previous",
        "Let --why explain the revision since this saved model.",
        type=InputFile(),
        metavar="MODEL",
    ),
    option(
        "--series",
        "The series for --why and --plot, with a label for each --by.",
        metavar="LABEL",
        multiple=True,
    ),
]


@command(
    "DATA",
    Section("Naming the columns", _COLUMNS, ("named", dict)),
    Section("Forecasting", _FORECAST),
    Section("Questioning the forecast", _QUESTIONS, ("questions", Questions)),
    Section(WRITING, [table_option, plot_option], ("outputs", Outputs)),
    Section(WRITING, [options.save, options.report]),
    options.READING,
    Section(options.RUNNING.heading, [options.jobs]),
    examples="""
        demand.csv --target demand --time month --by part --horizon 12 --backtest --output forecast.xlsx
        new-rows.csv --update demand.glassfit --why 2025-03 --previous demand.glassfit --series A7
    """,
)
def forecast_command(
    data: Path,
    named: dict[str, Any],
    horizon: int | None,
    level: float,
    total: bool,
    future: Path | None,
    gaps: str | None,
    season_length: int | None,
    update: Path | None,
    questions: Questions,
    outputs: Outputs,
    report: Path | None,
    save: Path | None,
    reading: Reading,
    n_jobs: int | None,
) -> None:
    """Forecast the next periods of one series or many, with intervals."""
    if update is None:
        for role in (role for role in ("target", "time") if not named[role]):
            raise click.UsageError(f"Missing option '--{role}'.")
        frame, named, settings = _read(data, reading, n_jobs, named)
        model = gf.Forecaster(season_length=season_length or "auto", gaps=gaps or "auto", n_jobs=n_jobs)
        model.fit(frame, **named | {"target": named["target"][0]})
        model.file_settings_ = settings
    else:
        earlier = _load(update, "--update")
        if season_length not in (None, earlier.season_length_):
            raise ValueError(f"--update keeps the season of {earlier.season_length_} periods. Fit again.")
        named, settings = _columns_of(earlier, named), getattr(earlier, "file_settings_", {})
        frame = _read(data, reading, n_jobs, named, settings, optional=["events"])[0]
        model = earlier.set_params(gaps=gaps or earlier.gaps, n_jobs=n_jobs).update(frame)
    if future is not None:
        optional = ["by", "events"] if named["drivers"] else ["by"]
        frame = _read(future, reading, n_jobs, named | {"target": ()}, settings, optional)[0]
    asked: dict[str, Any] = {"horizon": horizon or model._usual_horizon(frame), "level": level}
    table = (model.predict_total if total else model.predict)(**asked, future=frame)
    answers = questions.answers(model, frame, horizon, level)
    if answers:
        outputs.draw([*answers.values()][-1])
    else:
        outputs.draw(model, **asked, future=frame, series=questions.series or None)
    if save:
        gf.save(model, save)
    if report:
        gf.report(model, frame, **asked, source=data).save(report)
    if outputs.output and outputs.output.suffix.lower() == ".xlsx":
        gf.to_excel({"Forecasts": table, **answers, "Model": model}, outputs.output)
    else:
        write_frame(outputs.output, table)
    if outputs.output:
        show([model, *answers.values()])
    elif said := [*(f"Note: {note}" for note in model.notes_), *answers.values()]:
        show(said, err=True)


def _load(path: Path, flag: str) -> gf.Forecaster:
    if not isinstance(model := gf.load(path), gf.Forecaster):
        raise ValueError(f"{flag} takes a forecaster, and {path} holds a {type(model).__name__}.")
    return model


def _columns_of(model: Any, named: dict[str, Any]) -> dict[str, Any]:
    """The model's own, with which those that are named must agree."""
    own = {role: getattr(model.series_.columns, role) for role in named}
    own["time"] = model.series_.columns.time_parts or own["time"]
    own["drivers"] = [name for name in own["drivers"] if name not in own["events"]]
    for role, names in given(**named).items():
        kept, names = listed_columns(own[role]), listed_columns(names)
        if {match(name, kept) for name in names} != set(kept):
            raise ValueError(
                f"--update keeps the model's columns: {setting(role)} cannot be {quoted(names)}."
            )
    return own


def _read(
    path: Path,
    reading: Reading,
    n_jobs: int | None,
    named: dict[str, Any],
    trained: Mapping[str, Any] | None = None,
    optional: Sequence[str] = (),
) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]:
    """The named columns, the file's names for them by role, and how it is written.

    For a model that is `trained` already, they take the names in `named`, and may lack an `optional` role's.
    """
    table = Table([File(path)], reading, listed_columns(named["time"]), trained=trained, n_jobs=n_jobs)
    columns = {
        role: {
            table.header.find(name, f"{setting(role)} names"): name
            for name in listed_columns(names)
            if role not in optional or match(name, table.header.names)
        }
        for role, names in named.items()
    }
    table.hold()
    names = {own: name for each in columns.values() for own, name in each.items()}
    survey = Survey(table, numeric := [*columns["target"], *columns["drivers"]])
    spellings = survey.infer(names, categorical=columns["by"], numeric=numeric)
    frame = pd.concat(frame for _, frame in table.frames(spellings))
    by_role = {role: list(own) for role, own in columns.items()}
    return frame if trained is None else frame.rename(columns=names), by_role, survey.settings(spellings)
