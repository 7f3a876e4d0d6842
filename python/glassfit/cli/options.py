"""Options that commands share, and the kinds of value that they take."""

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import click

from glassfit.cli.predictions import Request
from glassfit.cli.training import Roles
from glassfit.data.files.options import ORDERS, Reading
from glassfit.messages import suggestion
from glassfit.rules import WEIGHT_TYPE

Command: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Command], Command]


class Named(click.Choice[str]):
    """One of a few names. A mistyped one is answered with the nearest."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(list(names), case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        hint = suggestion(value, self.choices) or f" Choose from {', '.join(self.choices)}."
        return f"{value!r} is unknown.{hint}"


def existing_file(text: str) -> Path:
    path = Path(text)
    if not path.exists():
        beside = [str(path.with_name(other.name)) for other in path.parent.glob("*") if other.is_file()]
        raise ValueError(f"there is no file {text!r}.{suggestion(text, beside)}")
    if not path.is_file():
        raise ValueError(f"{text!r} is not a file.")
    return path


def setting(text: str) -> tuple[str, Any]:
    """``max_depth=3``. The value is JSON, or else text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not NAME=VALUE.")
    try:
        return name, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except json.JSONDecodeError:
        return name, value


def gathered(into: type, name: str, *options: Decorator) -> Decorator:
    """Options that reach the command as one dataclass, whose fields they are. Its `of` checks them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**given: Any) -> None:
            value = getattr(into, "of", into)(
                **{field.name: given.pop(field.name) for field in fields(into) if field.name in given}
            )
            command(**given, **{name: value})

        decorated: Command = gathering
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def column(flag: str, help: str, *name: str, **more: Any) -> Decorator:
    return click.option(flag, *name, metavar="COLUMN", help=help, **more)


def output(flag: str, help: str) -> Decorator:
    return click.option(flag, type=Path, metavar="FILE", help=help)


reading_options = gathered(
    Reading,
    "reading",
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--missing",
        "missing_values",
        metavar="TEXT",
        multiple=True,
        help="Text that stands for no value. Repeatable.",
    ),
    click.option("--decimal", metavar="[point|comma]", help="The decimal mark: settles 1.234."),
    click.option("--date-order", type=Named(ORDERS), help="Day, month and year: settles 01/02/2024."),
    click.option("--first-year", type=int, metavar="YEAR", help="Years of two digits are from this one on."),
    click.option("--header-line", type=click.IntRange(1), metavar="N", help="The line of column names."),
    click.option(
        "--skip-lines",
        metavar="LINES",
        multiple=True,
        help="Lines to leave out: 2,40-45,90-.",
    ),
    click.option("--separator", metavar="CHAR", help="What separates cells; 'tab' for a tab."),
    click.option("--encoding", metavar="NAME", help="Of a text file that is not Unicode."),
)

role_options = gathered(
    Roles,
    "roles",
    column("--target", "The column to predict, unless --formula names it."),
    click.option(
        "--formula", metavar="TEXT", help="The terms in R's notation, such as 'y ~ a * b + log(x)'."
    ),
    click.option(
        "--task",
        type=Named(["auto", "regression", "classification"]),
        default="auto",
        help="By default a target of labels or of two whole numbers is classes.",
    ),
    click.option("--positive", metavar="LABEL", help="Of two classes, the one that results are about."),
    column("--drop", "A column not to learn from. Repeatable, or several with commas.", multiple=True),
    column("--categorical", "A column of labels, however they look. Repeatable.", multiple=True),
    column("--numeric", "A column of numbers, however they look. Repeatable.", multiple=True),
    column("--weight", "The weight of each row.", "sample_weight"),
    column("--exposure", "For a model of rates: the time or distance over which each row was counted."),
    column("--offset", "What is added to each row's score, on the scale of the link."),
    column("--trials", "For the binomial family: the trials, of which the target is the successes."),
    column("--event", "For lifetimes: yes where the unit failed, and no where it was still running."),
    click.option("--failed", metavar="LABEL", help="The value of --event that is a failure, such as 2."),
    column("--upper", "For lifetimes: the unit failed after the target's time, and by this one."),
    column("--groups", "Rows that belong together. Errors allow for it, and validation is on other groups."),
    column("--time", "The rows' order. Errors allow for it, and validation is on later times."),
    click.option("--no-time", is_flag=True, help="The rows have no order, though a column holds dates."),
    click.option("--skip-missing-target", is_flag=True, help="Leave out the rows that have no target."),
)

weight_type_option = click.option(
    "--weight-type",
    type=Named(WEIGHT_TYPE.words),
    help="With frequency, a weight is a number of copies of its row.",
)
request_options = gathered(
    Request,
    "request",
    click.option("--explain", is_flag=True, help="Add each column's share of each prediction."),
    click.option(
        "--interval", type=click.FloatRange(0, 1), metavar="LEVEL", help="Add limits, such as those of 0.95."
    ),
    click.option(
        "--interval-kind",
        type=Named(["prediction", "confidence"]),
        help="Limits of a new outcome, or of the mean.",
    ),
    click.option("--quantile", type=float, metavar="Q", help="Add this quantile: 0.1 is the B10 life."),
    click.option(
        "--exceedance", type=float, metavar="VALUE", help="Add the chance of an outcome above this."
    ),
    column(
        "--exposure", "The time or distance to predict each count for, if it is not named as in training."
    ),
    column("--offset", "The offset, if it is not named as in training."),
    column("--trials", "For --interval: the trials, if they are not named as in training."),
)
report_option = output("--report", "Write an HTML page for a reader who does not program.")
show_rows_option = click.option(
    "--show-rows", is_flag=True, help="Let the report draw single rows and name rare labels."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Of all that is random."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Threads; all cores by default."
)
