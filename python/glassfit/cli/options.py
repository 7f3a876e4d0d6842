"""Options that several commands share."""

import click

from glassfit.cli import values
from glassfit.cli.command import Section, option
from glassfit.cli.values import Named, OutputFile
from glassfit.data.files.options import ORDERS, Reading
from glassfit.rules import WEIGHT_TYPE

READING = Section(
    "Reading the file",
    [
        option("--sheet", "The sheet of a workbook.", metavar="NAME"),
        option(
            "--missing", "Text that stands for no value.", "missing_values", metavar="TEXT", multiple=True
        ),
        option("--decimal", "The decimal mark, which settles 1.234.", metavar="[point|comma]"),
        option(
            "--date-order", "The order of day, month and year, which settles 01/02/2024.", type=Named(ORDERS)
        ),
        option("--first-year", "Two-digit years count from this one.", type=int, metavar="YEAR"),
        option("--header-line", "The line that holds the column names.", type=click.IntRange(1), metavar="N"),
        option("--skip-lines", "Lines to leave out, such as 2,40-45,90-.", metavar="LINES", multiple=True),
        option("--separator", "The character between cells, or 'tab'.", metavar="CHAR"),
        option("--encoding", "The encoding of a text file that is not Unicode.", metavar="NAME"),
    ],
    ("reading", Reading.of),
)

seed = option(
    "--seed",
    "The seed of everything random; 0 by default.",
    "random_state",
    type=click.IntRange(0),
    default=0,
    metavar="N",
)
jobs = option(
    "--jobs", "The number of threads; all cores by default.", "n_jobs", type=click.IntRange(1), metavar="N"
)
RUNNING = Section("Running", [seed, jobs])

weight_type = option(
    "--weight-type",
    "With frequency, a weight is a number of copies of its row.",
    type=Named(WEIGHT_TYPE.words),
)
costs = option(
    "--costs",
    "What it costs to misjudge a case of each class, such as bad=5,good=1. For one kind of mistake, write "
    "ACTUAL:PREDICTED=5. Any other mistake costs 1.",
    type=values.costs,
    metavar="CLASS=COST,...",
)
level = option("--level", "The level of the intervals; 0.95 by default.", type=float, metavar="SHARE")
label = option(
    "--label", "The class whose probability is meant; by default the positive one.", metavar="CLASS"
)
save = option("--save", "Write the model to this file.", type=OutputFile())
report = option("--report", "Write an HTML page for a reader who does not program.", type=OutputFile())
show_rows = option("--show-rows", "Let the report draw single rows and name rare labels.")


def settings(help: str) -> click.Option:
    """``--set``, which reaches the parameters that have no option of their own."""
    return option("--set", help, "settings", type=values.setting, metavar="NAME=VALUE", multiple=True)
