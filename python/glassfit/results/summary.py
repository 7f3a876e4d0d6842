"""A fitted model, or any other result, as a table with measures and notes."""

import os
import textwrap
from dataclasses import dataclass, field
from typing import Any, cast

import pandas as pd

from glassfit.results.html import render
from glassfit.results.text import number, table_text

_WIDTH = 100
_UNBREAKABLE_SPACE = "\N{NO-BREAK SPACE}"


class WritesExcel:
    """Gives `to_excel` to whatever has a `summary()`."""

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the tables, measures and notes to an Excel workbook, as `gf.to_excel` does."""
        # It is slow to import.
        from glassfit.results.workbooks import to_excel

        to_excel(self, path)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        """The sheets by heading. The first is the main table, and has the heading ``""``.

        A result's own `table` takes the place of its summary's, which may be shortened for reading.
        """
        tables = cast(PrintsAsSummary, self).summary()._excel_tables()
        if isinstance(whole := getattr(self, "table", None), pd.DataFrame):
            if not set(tables[""].columns) <= {*whole.columns, *whole.index.names}:
                tables["Summary"] = tables[""]
            tables[""] = whole
        return tables


@dataclass(frozen=True, eq=False, repr=False)
class Summary(WritesExcel):
    """What `summary` gives. It prints in a terminal and shows in a notebook.

    Attributes
    ----------
    title : str
    table : DataFrame
    stats : dict
        Where they apply, ``n df_residual r2 sigma sigma2_mle log_likelihood deviance aic bic
        converged``, as R defines them.
    notes : list of str
        What was done to the data, and what to distrust.
    details : dict
        Further tables or preformatted text, by heading.
    """

    title: str
    table: pd.DataFrame
    stats: dict[str, Any]
    notes: list[str]
    details: dict[str, pd.DataFrame | str] = field(default_factory=dict)

    def __repr__(self) -> str:
        parts = [self.title, table_text(self.table)]
        for heading, detail in self.details.items():
            parts.append(f"{heading}\n{detail if isinstance(detail, str) else table_text(detail)}")
        shown = (
            f"{name}:{_UNBREAKABLE_SPACE}{number(value)}"
            for name, value in self.stats.items()
            if number(value)
        )
        parts.append(textwrap.fill("   ".join(shown), _WIDTH).replace(_UNBREAKABLE_SPACE, " "))
        notes = (
            textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in self.notes
        )
        parts.append("\n".join(notes))
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return render("summary.html", summary=self)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.table} | {
            heading: pd.DataFrame({heading: detail.splitlines()}) if isinstance(detail, str) else detail
            for heading, detail in self.details.items()
        }


class PrintsAsSummary(WritesExcel):
    """Gives a result that has a `summary()` its printed, notebook and Excel forms."""

    def summary(self) -> Summary:
        """The result as a table with measures and notes, which is also how it prints."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
