"""The data, the model itself, and what it relies on."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from glassfit.analysis.effects.dependence import partial_dependence
from glassfit.analysis.effects.importance import permutation_importance
from glassfit.analysis.effects.plots import dependence
from glassfit.analysis.effects.queries import query
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import MixedPredictor, TablePredictor
from glassfit.base.protocol import roles_of
from glassfit.data.codings import Dates, Durations, LeftOut, Levels, TimesOfDay
from glassfit.data.containers import is_sparse, take_rows
from glassfit.data.roles import ORDERING_ROLES
from glassfit.data.schema import Schema
from glassfit.messages import counted, joined
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Pictures, Points, Section
from glassfit.reporting.plots import disclosed_dependence
from glassfit.results.plots.bars import bars
from glassfit.results.plots.canvas import thinned
from glassfit.results.plots.svg import picture

_MOST_COLUMNS = 200
_SAMPLED_ROWS = 300
_CURVES = 4
_INFERENCE = ["std_error", "statistic", "p_value", "lower", "upper"]
_KINDS = {
    Levels: "labels",
    Dates: "dates",
    Durations: "durations",
    TimesOfDay: "times of day",
    LeftOut: "left out",
}


def data_section(evidence: Evidence) -> Section:
    schema, own = evidence.shown_schema, evidence.shown
    shown = range(min(schema.n_columns, _MOST_COLUMNS))
    table = pd.DataFrame(
        [
            (_KINDS.get(type(schema.coding(j)), "numbers"), _extent(schema, j), schema.profile.n_missing[j])
            for j in shown
        ],
        pd.Index([schema.name(j) for j in shown], name="Column"),
        ["Holds", "Values in training", "Missing"],
    )
    n_rows = own.n_training_rows_ if own else evidence.X.shape[0]
    opening = (
        f"The table has {counted(n_rows, 'row')} and {counted(schema.n_columns, 'column')} to predict from."
    )
    notes = [*(own._data_notes if own else [])]
    if aside := [column for role, column in evidence.named_roles.items() if role in ORDERING_ROLES]:
        notes.append(f"{joined(map(str, aside))} served to split the rows for testing.")
    if not evidence.shows_rows:
        notes.append(
            "So that this page gives away no row, ranges are rounded outwards, pictures show groups of "
            "rows, and labels that the model does not use or that few rows have are withheld."
        )
    return Section("The data", [opening, table, Points(notes)])


def _extent(schema: Schema, position: int) -> str:
    coding, low, high = schema.coding(position), schema.profile.min[position], schema.profile.max[position]
    if isinstance(coding, Levels):
        shown = np.delete(np.array([*map(str, coding.labels)], object), list(coding.withheld)).tolist()
        return joined(shown + [f"{len(coding.withheld):,} withheld"] * bool(coding.withheld))
    if isinstance(coding, LeftOut) or low > high:
        return ""
    return f"{schema.show(position, low)} to {schema.show(position, high)}"


def model_section(evidence: Evidence) -> Section:
    if (own := evidence.shown) is None:
        return Section("The model", [f"It is a {type(evidence.model).__name__}, which cannot be shown here."])
    summary = own.summary()
    caution = "Its table follows. Measures of fit there are training figures unless they say otherwise."
    if "standardized" in summary.table and (unused := summary.table["estimate"] == 0).any():
        summary = replace(summary, table=summary.table[~unused], details={})
        caution += f" It leaves out {counted(unused.sum(), 'term')} that the model does not use."
    has_intervals = "p_value" in summary.table or isinstance(vars(own).get("predictor_"), TablePredictor)
    if has_intervals and (ignored := _ignored_roles(evidence)):
        table = summary.table.drop(columns=_INFERENCE, errors="ignore")
        caution += (
            f" It was fitted without the {joined(ignored)} of these rows, so its standard errors and "
            "intervals would not hold, and are left out."
        )
        return Section("The model", [caution, replace(summary, table=table, stats={}, details={})])
    # For a model that chose its own settings, `plot` shows the choosing.
    drawn = [picture(getattr(own, "plot_coefficients", own.plot), f"{summary.title}.")]
    if _has_group_effects(own):
        drawn.append(picture(own.plot, "How far each group lies from the population."))
    return Section("The model", [Pictures(drawn), caution, summary])


def _has_group_effects(model: Estimator | None) -> bool:
    predictor = getattr(model, "predictor_", None)
    return isinstance(predictor, MixedPredictor) and any(each.values.any() for each in predictor.groupings)


def _ignored_roles(evidence: Evidence) -> list[str]:
    """Those that make the training rows dependent, and that the model's fit was not told of."""
    given = evidence.training.response.roles if evidence.training else {}
    told = {*roles_of(evidence.own), *["groups"] * getattr(evidence.own, "_takes_bars", False)}
    return [role for role in ORDERING_ROLES if role in given and role not in told]


def influence(evidence: Evidence) -> tuple[pd.Series, str]:
    """The columns that move the model's output, the strongest first, and what is measured."""
    if evidence.X is None or is_sparse(evidence.X):
        return pd.Series(dtype=float), ""
    if evidence.own is not None:
        explanation = evidence.own.explain(take_rows(evidence.X, _sample(evidence.X.shape[0])))
        sizes = np.abs(explanation.values).mean(axis=0).reshape(evidence.schema.n_columns, -1).mean(axis=1)
        ranked = pd.Series(sizes, explanation.columns)
        measured = f"Average effect on {explanation.output_name}"
    elif evidence.evaluation is not None:
        data = evidence.evaluation.data.take(_sample(len(evidence.evaluation)))
        roles = {role: values for role, values in data.response.roles.items() if role not in ORDERING_ROLES}
        shuffled = permutation_importance(evidence.model, data.X, data.response.y, n_repeats=3, **roles)
        ranked, measured = shuffled.importances, f"Fall in {shuffled.scoring} on these rows when shuffled"
    else:
        return pd.Series(dtype=float), ""
    return ranked[ranked > 0].sort_values(ascending=False, kind="stable"), measured


def _sample(n_rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(n_rows)[thinned(n_rows, _SAMPLED_ROWS)])


def influence_section(evidence: Evidence, ranked: pd.Series, measured: str) -> Section:
    if ranked.empty:
        return Section("What matters")
    ranking = picture(
        partial(bars, ranked, measured),
        f"How much each column moves the answer. {ranked.index[0]} moves it most.",
    )
    asked = query(evidence.model, evidence.X, **evidence.roles)
    curves = []
    for name in (
        name for name in ranked.index[:_CURVES] if pd.notna(asked.columns[asked.position(name)]).any()
    ):
        whole = partial_dependence(evidence.model, evidence.X, name, max_rows=_SAMPLED_ROWS, **evidence.roles)
        if result := whole if evidence.shows_rows else disclosed_dependence(whole, evidence.shown_schema):
            draw = partial(dependence, result, shows_rows=evidence.shows_rows)
            curves.append(picture(draw, f"How the answer follows {name} when all else stays as it is."))
    return Section("What matters", [Pictures([ranking]), Pictures(curves)])
