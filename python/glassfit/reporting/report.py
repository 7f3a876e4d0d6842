"""The report as a whole."""

import os
from dataclasses import dataclass, replace
from typing import Any

from glassfit import _core
from glassfit.analysis.comparison.result import Comparison
from glassfit.arrays import TableLike, VectorLike
from glassfit.atomic import write_atomically
from glassfit.base.protocol import last_step
from glassfit.data.roles import all_roles
from glassfit.messages import gathered_warnings
from glassfit.models.forecast import Forecaster
from glassfit.reporting.evidence import of_comparison, of_model
from glassfit.results.html import render
from glassfit.rules import FLAG


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` gives: one HTML page that needs no network and runs no script.

    Attributes
    ----------
    html : str
    """

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An earlier file at `path` is replaced only once the new one is complete."""
        write_atomically(path, self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"<Report of {len(self.html) / 1000:,.0f} kB; .save(path) writes it>"

    def _repr_html_(self) -> str:
        return render("framed.html", html=self.html)


def report(
    model: Any,
    X: TableLike = None,
    y: VectorLike = None,
    cases: Any = None,
    *,
    title: str | None = None,
    unseen: bool | None = None,
    show_rows: bool = False,
    **roles: Any,
) -> Report:
    """A page on a fitted model or on the result of `compare`, for a reader who does not program.

    Parameters
    ----------
    model : fitted estimator, Comparison or Forecaster
        A forecaster takes `horizon`, `level` and `future`, and as `cases` the series to draw.
    X : table, optional
    y : a value for each row, optional
        Rows to judge the model by. A comparison needs none.
    cases : table, row labels of `X`, or results of `contrast`, optional
        What to explain. Exactly two rows are also contrasted.
    title : str, optional
        By default it names the target.
    unseen : bool, optional
        Whether the model was fitted without these rows. By default the training table is recognised
        and cross-validated, and any other is predicted as it stands. With a model of another
        library, the rows are taken for its training table.
    show_rows : bool, default False
        Whether to draw single rows, and to give every label and exact range. By default points are
        binned, and labels that the model does not use or that few rows have are withheld.
    **roles
        `time`, `groups` and the others of `cross_validate`; by default the columns that the fit named.

    Returns
    -------
    Report
    """
    from glassfit.reporting.forecast import forecast_sections
    from glassfit.reporting.sections import sections

    FLAG.check("show_rows", show_rows)
    if isinstance(model, Forecaster):
        parts = forecast_sections(model, roles.pop("future", X), cases, **roles)
        return _page(title or f"Forecasting {model.series_.columns.target}", parts)
    # What the fit warned of is in the page already, and would be repeated by every refit.
    with gathered_warnings([], repeat=False):
        gather = of_comparison if isinstance(model, Comparison) else of_model
        evidence = gather(model, X, y, unseen=unseen, **all_roles(roles))
        parts = sections(replace(evidence, shows_rows=show_rows), cases)
    target = getattr(last_step(evidence.model), "target_name_", "y")
    title = title or f"Predicting {evidence.evaluation.data.response.name if evidence.evaluation else target}"
    return _page(title, parts)


def _page(title: str, sections: list[Any]) -> Report:
    return Report(render("report.html", title=title, sections=sections, version=_core.__version__))
