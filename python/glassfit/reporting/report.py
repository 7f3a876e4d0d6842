"""The report as a whole."""

import os
from dataclasses import dataclass
from typing import Any

from glassfit import _core
from glassfit.arrays import TableLike, VectorLike
from glassfit.atomic import write_atomically
from glassfit.comparison.result import Comparison
from glassfit.data.vectors import name_of
from glassfit.messages import gathered_warnings
from glassfit.reporting.evidence import of_comparison, of_model
from glassfit.results.html import render


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page that needs no network and runs no script."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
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
    time: Any = None,
    groups: Any = None,
    sample_weight: VectorLike = None,
) -> Report:
    """A page on a fitted model or on the result of `compare`, for a reader who does not program.

    Parameters
    ----------
    X, y : optional
        Rows to judge the model by. A comparison needs none.
    cases : optional
        Rows to explain, as a table or as row labels of `X`; or results of `contrast`.
    unseen : bool, optional
        Whether the model was fitted without these rows. By default the training table is recognised
        and cross-validated with `time`, `groups` and `sample_weight`, and any other is predicted as it
        stands. With a model of another library, the rows are taken for its training table.
    """
    from glassfit.reporting.sections import sections

    # What the fit warned of is in the page already, and would be repeated by every refit.
    with gathered_warnings([], repeat=False):
        if isinstance(model, Comparison):
            evidence = of_comparison(model, X, y, unseen=unseen)
        else:
            evidence = of_model(
                model, X, y, unseen=unseen, sample_weight=sample_weight, time=time, groups=groups
            )
        parts = sections(evidence, cases)
    target = name_of(evidence.trial.y) if evidence.trial else getattr(evidence.model, "target_name_", "y")
    return Report(
        render(
            "report.html", title=title or f"Predicting {target}", sections=parts, version=_core.__version__
        )
    )
