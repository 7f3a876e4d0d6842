"""The report as a whole."""

import os
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PureWindowsPath
from typing import Any

from glassfit import _core
from glassfit.analysis.comparison.result import Comparison
from glassfit.arrays import TableLike, VectorLike
from glassfit.atomic import write_atomically
from glassfit.data.roles import all_roles
from glassfit.messages import ParameterError, counted, gathered_warnings
from glassfit.models.forecast import Forecaster
from glassfit.results.html import render
from glassfit.rules import FLAG, NONE, Rule

_TEXT = NONE | Rule("text", lambda value: isinstance(value, str))
_PATH = NONE | Rule("the name or path of a file", lambda value: isinstance(value, str | os.PathLike))


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` gives: one HTML page that needs no network.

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
    source: str | os.PathLike[str] | None = None,
    by: Any = None,
    costs: Any = None,
    readable_only: bool = False,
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
    source : path, optional
        The file that the data came from. The foot of the page gives its name, and never its folder.
    by : column name, list of names, or values, optional
        The groups whose results are compared, as in `audit`. A column of `X` need not be a predictor.
        By default the page takes a column that matters.
    costs : dict or table, optional
        What mistakes cost, as in `compare`. They set the threshold, and rank a comparison's models again.
    readable_only : bool, default False
        Whether to leave the opaque models of a comparison out of the recommendation.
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
    from glassfit.reporting import forecast, model_page
    from glassfit.reporting.calculator import calculator
    from glassfit.reporting.evidence import of_comparison, of_model
    from glassfit.reporting.page import Section, page

    FLAG.check("show_rows", show_rows)
    FLAG.check("readable_only", readable_only)
    (NONE | FLAG).check("unseen", unseen)
    _TEXT.check("title", title)
    _PATH.check("source", source)
    if readable_only and not isinstance(model, Comparison):
        raise ParameterError(
            "readable_only", "chooses among the models of a comparison, and this is one model."
        )
    if isinstance(model, Forecaster):
        for name in (name for name, value in {"by": by, "costs": costs}.items() if value is not None):
            raise ParameterError(name, "is not for a forecast.")
        sections = forecast.sections(model, roles.pop("future", X), cases, **roles)
        title = title or f"Forecasting {model.series_.columns.target}"
        return Report(page(title, sections, _foot(source, forecast.size(model))))
    # What the fit warned of is in the page already, and would be repeated by every refit.
    with gathered_warnings([], repeat=False):
        if isinstance(model, Comparison):
            if costs is not None or readable_only:
                model = model.reconsider(costs=costs, readable_only=readable_only or None)
            evidence = of_comparison(model, X, y, unseen=unseen, by=by, **all_roles(roles))
        else:
            evidence = of_model(model, X, y, unseen=unseen, costs=costs, by=by, **all_roles(roles))
        evidence = replace(evidence, shows_rows=show_rows)
        form = calculator(evidence)
        sections = model_page.sections(
            evidence, cases, Section("Try a case", [form.html] * evidence.has_columns)
        )
    size = counted(evidence.own.n_training_rows_ if evidence.own else evidence.X.shape[0], "row")
    if evidence.own and evidence.evaluation and not evidence.validation:
        size = f"fitted to {size}, and tested on {len(evidence.evaluation):,}"
    return Report(
        page(title or f"Predicting {evidence.scale.target}", sections, _foot(source, size), form.script_hash)
    )


def _foot(source: str | os.PathLike[str] | None, size: str) -> list[str]:
    # A Windows path knows both separators.
    name = "" if source is None else f"{PureWindowsPath(os.fspath(source)).name}, "
    return [f"Data: {name}{size}.", f"Made on {date.today()} with glassfit {_core.__version__}."]
