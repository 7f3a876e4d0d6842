"""Where a command's results go: to the terminal, to a table's file and to a picture."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import click
import pandas as pd

import glassfit as gf
from glassfit.atomic import replacing
from glassfit.cli.command import Section, option
from glassfit.cli.values import OutputFile, TableFile
from glassfit.data.files.writing import Batch, write_table
from glassfit.results.summary import PrintsAsSummary, Summary

WRITING = "Writing the results"


@dataclass(frozen=True)
class Outputs:
    output: Path | None = None
    plot: Path | None = None

    def deliver(self, results: Mapping[str, Any], pictured: Any = None) -> None:
        """Prints `results`, which are by the names of their sheets. The last is the one that is drawn."""
        self.draw([*results.values()][-1] if pictured is None else pictured)
        if self.output:
            write_results(self.output, results)
        show(results.values())

    def draw(self, result: Any, **options: Any) -> None:
        if self.plot:
            # It is slow to import.
            from matplotlib import pyplot

            pyplot.switch_backend("agg")
            figure = result.plot(**options).figure.figure
            with replacing(self.plot) as file:
                figure.savefig(file, format=self.plot.suffix[1:].lower(), dpi=150)
            pyplot.close(figure)


plot_option = option(
    "--plot", "Draw the result in a .png, .svg or .pdf file.", type=OutputFile(".png", ".svg", ".pdf")
)
table_option = option(
    "--output",
    "Write the table to a CSV, .xlsx or .parquet file, and not to standard output.",
    type=TableFile(),
)
OUTPUTS = Section(
    WRITING,
    [
        option(
            "--output",
            "Also write the results to a file: all of them to .xlsx, or the last table to CSV or .parquet.",
            type=TableFile(),
        ),
        plot_option,
    ],
    ("outputs", Outputs),
)


def show(results: Iterable[Any], *, err: bool = False) -> None:
    """In UTF-8 even where the output is a file on Windows, whose code page lacks the minus sign."""
    printed = (
        each if isinstance(each, PrintsAsSummary | Summary | str) else each.summary() for each in results
    )
    click.echo("\n\n".join(map(str, printed)).encode(), err=err)


def write_results(path: Path, results: Mapping[str, Any]) -> None:
    # It is slow to import.
    from glassfit.results.workbooks import tables_of

    if path.suffix.lower() == ".xlsx":
        gf.to_excel(results, path)
    else:
        write_frame(path, tables_of([*results.values()][-1])[""])


def write_frame(path: Path | None, table: pd.DataFrame) -> None:
    write_batches(path, [[(str(name), cells) for name, cells in table.items()]])


def write_batches(path: Path | None, batches: Iterable[Batch]) -> None:
    """Without a `path`, as CSV to standard output."""
    with replacing(path) if path else _standard_output() as file:
        write_table(file, path.suffix.lower() if path else "", batches)


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    """A mistake in a late row must not leave a result that looks whole."""
    with TemporaryFile(prefix="glassfit-") as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)
