"""A penalised fit as a table. It has no tests, because the penalty biases every estimate."""

from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import Axes
from glassfit.base.families import Family
from glassfit.base.linear_model import LinearModel
from glassfit.base.tasks import Classifier
from glassfit.data.design import with_intercept
from glassfit.messages import counted, quoted
from glassfit.models.linear.penalised.solver import PenalisedFit
from glassfit.results.summary import Summary

_MOST_SHOWN = 40


def model_name(family: Family, l1_ratio: float) -> str:
    """``Lasso logistic regression``."""
    penalty = "Lasso" if l1_ratio == 1 else "Ridge" if l1_ratio == 0 else "Elastic-net"
    return f"{penalty} {family.title}"


def score_name(family: Family, subject: str, n_outputs: int) -> str:
    return f"class scores of {subject}" if n_outputs > 1 else family.score_name(subject)


def _table(model: LinearModel, fit: PenalisedFit) -> pd.DataFrame:
    """The estimates for `pos_label`, or with more than two classes by class and term."""
    first = 0 if fit.fit_intercept else 1
    estimates = np.column_stack([fit.intercepts, fit.coefs])[:, first:]
    index = pd.Index(with_intercept(model.term_names_)[first:], name="term")
    if isinstance(model, Classifier) and model._positive is None:
        index = pd.MultiIndex.from_product([model.classes_, index], names=["class", "term"])
    elif isinstance(model, Classifier) and model._positive == 0:
        estimates = 0.0 - estimates
    standardized = estimates * np.append(np.nan, fit.deviations)[first:]
    return pd.DataFrame({"estimate": estimates.ravel(), "standardized": standardized.ravel()}, index)


def penalised_summary(model: LinearModel, fit: PenalisedFit) -> Summary:
    """Each term's estimate, and `standardized`: the effect of one standard deviation of it."""
    table = _table(model, fit)
    if fit.family.ratio and len(fit.coefs) == 1:
        with np.errstate(over="ignore"):
            table[fit.family.ratio] = np.exp(table["estimate"])

    stats: dict[str, Any] = {"n": fit.n, "alpha": fit.alpha, "l1_ratio": fit.l1_ratio}
    stats |= {"n_terms": int(fit.coefs.any(axis=0).sum())} | ({} if fit.r2 is None else {"r2": fit.r2})
    stats |= {fit.family.shape_name: fit.family.shape} if fit.family.shape_name else {}
    stats |= {"deviance": fit.deviance, "converged": fit.converged}
    details: dict[str, pd.DataFrame | str] = {}
    if len(table) > _MOST_SHOWN:
        sizes = table["standardized"].abs().fillna(0).to_numpy()
        largest = np.argsort(-sizes, kind="stable")[: min(_MOST_SHOWN // 2, np.count_nonzero(sizes))]
        details["Largest effects"] = table.iloc[largest]
    title = f"{model_name(fit.family, fit.l1_ratio)} of {model._subject}"
    return Summary(title, table, stats, [*model.notes_, *_notes(model, fit)], details)


def _notes(model: LinearModel, fit: PenalisedFit) -> list[str]:
    notes = []
    if fit.alpha > 0:
        notes.append("The penalty shrinks the estimates towards 0, so they have no p-values or intervals.")
    notes.append("'standardized' is the effect of one standard deviation of a term.")
    if not fit.standardize and fit.alpha > 0:
        notes.append("With standardize=False, the penalty on a column depends on its units.")
    if len(fit.coefs) > 1:
        notes.append("Each class has its own score, and only the differences between scores matter.")
    names, unused, constant = np.array(model.term_names_, object), ~fit.coefs.any(axis=0), fit.deviations == 0
    if (idle := unused & constant).any():
        notes.append(f"Being constant, {quoted(names[idle])} can explain nothing.")
    if (dropped := unused & ~constant).any():
        notes.append(
            f"Set to 0: {quoted(names[dropped])} ({dropped.sum():,} of {counted(len(names), 'term')}). "
            "Such a term may still matter, if one that was kept carries the same information."
        )
    return notes


def plot_penalised(model: LinearModel, fit: PenalisedFit, ax: Axes | None) -> Axes:
    return model._plot_terms(_table(model, fit), score_name(fit.family, model._subject, len(fit.coefs)), ax)
