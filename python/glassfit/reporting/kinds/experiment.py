"""A designed test: which factors matter, by the analysis of variance, and the mean at each setting."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from glassfit.analysis.factors.anova import Anova, anova
from glassfit.analysis.factors.means import MarginalMeans, marginal_means
from glassfit.arrays import FloatArray
from glassfit.data.codings import Levels
from glassfit.data.roles import SCORE_ROLES
from glassfit.messages import counted, joined
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Fold, Heading, Note, Pictures, Points, Section, Table
from glassfit.reporting.wording import Estimate, share, short
from glassfit.results.plots.canvas import sentence_case
from glassfit.results.plots.svg import picture

_MOST_FACTORS, _MOST_SETTINGS, _MOST_RUNS, _MOST_MEANS, _MOST_CROSSED = 12, 12, 5000, 40, 3
#: Numbers of more settings than this are a measurement, unless labels stand beside them.
_MOST_NUMERIC_SETTINGS = 5
_VERDICTS = {0.01: "Yes, clearly", 0.05: "Probably", math.inf: "Not shown"}


def findings(evidence: Evidence) -> Findings | None:
    """For a model with tests, each of whose columns has a few settings."""
    data, model = evidence.fitted_to, evidence.own
    if (
        data is None
        or not hasattr(model, "_inference")
        or evidence.ignored_roles
        or len(evidence.classes) > 2
    ):
        return None
    if len(data) > _MOST_RUNS or (settings := _settings(evidence)) is None:
        return None
    roles: dict[str, Any] = data.response.roles
    # Penalised, selected and saturated fits have no tests.
    with suppress(ValueError):
        tests = anova(model, data.X, data.response.y, **roles)
        return _findings(evidence, tests, settings) if tests.table["p_value"].notna().any() else None
    return None


def _settings(evidence: Evidence) -> dict[str, FloatArray] | None:
    """By factor, its values; None if the columns are not those of a designed test."""
    model: Any = evidence.own
    assert evidence.fitted_to is not None
    schema, X = model.schema_.source, evidence.fitted_to.X
    if not model.n_features_in_ > 0 or schema.n_columns > _MOST_FACTORS or model.roles_.keys() & SCORE_ROLES:
        return None
    table = model._encode_source(X)
    found = {name: np.unique(table.column(j), return_counts=True) for j, name in enumerate(schema.names)}
    settings = {name: values.astype(np.float64) for name, (values, _) in found.items()}
    most = _MOST_SETTINGS if schema.label_counts else _MOST_NUMERIC_SETTINGS
    is_designed = all(len(each) <= most and np.isfinite(each).all() for each in settings.values())
    is_repeated = all(2 * len(each) <= table.n_rows for each in settings.values())
    if not (is_designed and is_repeated and model._formula_offset(X) is None):
        return None
    # A number that one row alone has is that row's own value, and no setting.
    return {name: own[(found[name][1] > 1) | evidence.shows_rows] for name, own in settings.items()}


def _findings(evidence: Evidence, tests: Anova, settings: dict[str, FloatArray]) -> Findings:
    model: Any = evidence.own
    table, target = tests.table, evidence.scale.target
    columns = {term.name: term.columns for term in model.terms_.formula_terms(model.schema_)}
    strongest = [
        name for name in table["p_value"].sort_values(kind="stable").index if table["p_value"][name] < 0.05
    ]
    factors = list(dict.fromkeys(column for name in strongest for column in columns[name]))
    result = Findings(f"Which settings of {joined(settings)} change {target}, and by how much?")
    if not factors:
        result.answers.append(f"This test shows no effect of any factor on {target}.")
        result.cautions.append(
            "An effect that the test does not show may still be there, but too small for it to find."
        )
    else:
        idle = [name for name in settings if name not in factors]
        result.answers.append(
            f"{target} depends on {joined(factors)}."
            + f" No effect of {joined(idle, 'or')} was shown." * bool(idle)
        )
    for name in (name for name in strongest if len(columns[name]) > 1):
        first, *others = columns[name]
        result.cautions.append(
            f"The effect of {first} depends on {joined(others)}, so its average effect can mislead."
        )
    assert evidence.fitted_to is not None
    result.grounds.append(
        f"It rests on {counted(evidence.fitted_to.response.n_observations, 'observation')}."
    )
    result.sections.append(Section("Which factors matter", _tests(tests, columns)))
    result.folds.append(
        Fold(
            "Analysis of variance",
            [f"{tests.summary().title}.", tests.summary(), Points([*map(evidence.disclosed, tests.notes)])],
        )
    )
    crossed = (factors or list(settings)[:1])[:_MOST_CROSSED]
    while math.prod(len(settings[name]) for name in crossed) > _MOST_MEANS:
        crossed.pop()
    # A formula may have no value on the grid of means.
    with suppress(ValueError):
        _add_means(evidence, result, _means(evidence, crossed, settings), is_clear=bool(factors))
    return result


def _tests(tests: Anova, columns: dict[str, tuple[str, ...]]) -> list[Block]:
    table, rows = tests.table, []
    words = {name: f"{joined(own)} together" if len(own) > 1 else name for name, own in columns.items()}
    shown = [columns[name] for name in table.index[table["p_value"] < 0.05]]
    for name, p_value in table["p_value"].items():
        verdict = next((text for limit, text in _VERDICTS.items() if p_value < limit), "Cannot be told")
        own = set(columns[str(name)])
        if p_value >= 0.05 and (
            partners := {each for term in shown if own < set(term) for each in term} - own
        ):
            verdict = f"Through {joined(sorted(partners))}"
        rows.append(
            [
                words.get(str(name), str(name)),
                verdict,
                Figure("under 0.001" if p_value < 0.001 else short(float(f"{p_value:.2g}"))),
            ]
        )
    headings = ["Factor", "Does it matter?", "p-value"]
    if "sum_squares" in table:
        squares = [*table["sum_squares"], tests.stats["residual_sum_squares"]]
        rows.append(["Left unexplained", "", Figure("")])
        rows = [
            [*row, Figure(share(each / np.nansum(squares)))] for row, each in zip(rows, squares, strict=True)
        ]
        headings.append("Share of the variation")
    return [
        (
            "This is the analysis of variance (ANOVA). “Together” means that one factor's effect "
            "depends on another."
        ),
        Table(headings, rows),  # type: ignore[arg-type]
        Note(
            "The p-value is how often chance alone would give differences this large. Under "
            "0.05 is usually taken as real."
        ),
    ]


def _means(evidence: Evidence, crossed: list[str], settings: dict[str, FloatArray]) -> MarginalMeans:
    assert evidence.shown is not None
    schema = evidence.shown.schema_.source
    codings = {name: schema.coding(schema.position(name)) for name in crossed}
    at = {
        name: own.decode(settings[name]).tolist()
        for name, own in codings.items()
        if not isinstance(own, Levels)
    }
    return marginal_means(evidence.shown, crossed[0], crossed[1:], at)


def _add_means(evidence: Evidence, result: Findings, means: MarginalMeans, *, is_clear: bool) -> None:
    names = [*means.columns, *means.by]
    cells = list(zip(*map(means._shown, names), strict=True))
    estimates = [Estimate(*row) for row in means.table[["estimate", "lower", "upper"]].to_numpy().tolist()]
    write, values = evidence.scale.value, means.table["estimate"]
    settings = [" with ".join(map(" ".join, zip(names, own, strict=True))) for own in cells]
    for word, best in {"highest": values.max(), "lowest": values.min()}.items() if is_clear else ():
        for k in np.flatnonzero(values == best)[:1].tolist():
            result.figures[f"the {word} mean, at {settings[k]}"] = estimates[k].headline(write)
            if near := [
                settings[j] for j, each in enumerate(estimates) if j != k and each.lower <= best <= each.upper
            ]:
                result.answers.append(f"The {word} mean is hard to tell from that at {joined(near, 'or')}.")
    rows: list[list[str | Figure]] = [
        [*own, *map(Figure, each.cell(write))]
        if np.isfinite(each.value)
        else [*own, Figure("not tested"), Figure("")]
        for own, each in zip(cells, estimates, strict=True)
    ]
    caption = "The mean at each setting, with its 95% interval."
    caption += " Lines that are not parallel show factors that act together." * (len(names) > 1)
    result.sections[-1].blocks += [
        Heading("The mean at each setting"),
        Pictures([picture(means.plot, caption, size=(5.8, 3.6) if len(names) > 1 else None)]),
        Table(
            [
                *names,
                sentence_case(means.subject) if evidence.scale.is_probability else means.subject,
                "95% interval",
            ],
            rows,
        ),
    ]
