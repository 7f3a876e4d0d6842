"""One call from a table to a recommended model."""

import math
import time as clock
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.comparison import families as family_table
from glassfit.analysis.comparison.formulas import SharedFormula
from glassfit.analysis.comparison.leaks import note_leaks
from glassfit.analysis.comparison.ranking import ScoredModels
from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.comparison.subjects import find_subjects
from glassfit.analysis.comparison.trials import run_trials
from glassfit.analysis.comparison.verdict import Standard
from glassfit.analysis.validation.baselines import null_predictions
from glassfit.analysis.validation.dataset import INNER_FOLDS, Dataset
from glassfit.analysis.validation.dates import with_dates_as_time
from glassfit.analysis.validation.folds import Folds, Predictions
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import FORMULA
from glassfit.base.lifetimes import NO_TERMS
from glassfit.base.protocol import formula_of
from glassfit.base.registry import NULL, entries
from glassfit.data.containers import read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.target import read_target, refuse_other_targets, target_columns
from glassfit.data.formula.terms import left_side, named_columns
from glassfit.data.learning import marks_among_predictors
from glassfit.data.notes import Notes
from glassfit.data.roles import CENSORING_ROLES, FAMILY_ROLES, ROLES, given_roles, role_columns, without_roles
from glassfit.messages import ParameterError, quoted, setting
from glassfit.metrics.decisions import COSTS
from glassfit.rules import NONE, Rule, one_of, real

_MODELS = NONE | Rule("a dict of estimators by name", lambda value: isinstance(value, Mapping))


def compare(
    X: TableLike,
    y: VectorLike = None,
    models: Mapping[str, Any] | None = None,
    scoring: Any = None,
    tolerance: float | None = None,
    require: float | None = None,
    time: Any = None,
    groups: Any = None,
    time_limit: float | None = 300.0,
    *,
    costs: Any = None,
    readable_only: bool = False,
    formula: str | None = None,
    families: Iterable[str] | None = None,
    task: str = "auto",
    cv: Any = 5,
    by: Any = None,
    pos_label: Any = None,
    categorical_features: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    **roles: Any,
) -> Comparison:
    """Score every family on the same folds, and recommend the easiest to read that is good enough.

    Parameters
    ----------
    X : table
    y : a value for each row, unless `formula` or that of one of `models` names it
    models : dict, optional
        Estimators of your own to add, by name.
    scoring : str or callable, optional
        A scikit-learn scorer; by default R², negative log loss, or with an exposure, an offset or trials
        the negative deviance. With `event` or `upper` it is ``"log_likelihood"`` or ``"concordance"``.
    tolerance : float, optional
        How far below the best score is good enough; by default one standard error of the difference.
    require : float, optional
        The score that is good enough, whatever the best is.
    time, groups, cv, by, **roles
        As in `cross_validate`. With `exposure`, `offset`, `trials`, `event` or `upper`, the models are those
        that take it.
    time_limit : float or None, default 300
        Seconds. A family that cannot finish is marked so. A model of another library cannot be
        stopped within a fold.
    costs : dict or table, optional
        What mistakes cost, such as ``{"bad": 5, "good": 1}`` by the actual class, or ``{("bad", "good"): 5}``
        by the actual and the predicted class. Every model then predicts the class of least expected cost,
        and the default score is the negative mean cost.
    readable_only : bool, default False
        Never recommends an opaque model. Those are still scored, to show what leaving them out costs.
    formula : str, optional
        For every family's estimator. With an offset, the models are those that take one. Random effects add
        a mixed model, and the other families get their groups as labels.
    families : list of str, optional
        The rows of the table to try; all by default.
    task : {"auto", "regression", "classification"}, default "auto"
        By default a target of text, categories or two whole numbers is classes.
    pos_label, categorical_features, n_jobs
        For every family's estimator.
    random_state : int, default 0
        The seed of the folds, and of every family.

    Returns
    -------
    Comparison
    """
    start = clock.monotonic()
    _MODELS.check("models", models)
    standard = Standard(tolerance, require, readable_only)
    COSTS.check("costs", costs)
    is_by_cost = costs is not None and scoring in (None, "neg_mean_cost")
    (NONE | real(0, ends="(]")).check("time_limit", time_limit)
    one_of("auto", "regression", "classification").check("task", task)
    known = [*entries("compare"), family_table.LOG_LINEAR, *family_table.mixed_entries()]
    is_asked, families = families is not None, known if families is None else families
    names = [families] if isinstance(families, str) else list(families)
    for name in names:
        one_of(*known).check("Each of families", name)
    FORMULA.check("formula", formula)
    formulas = [formula, *map(formula_of, (models or {}).values())]
    y = _target(formulas, X, y)
    has_family = not FAMILY_ROLES.keys().isdisjoint(given_roles(roles))
    classify = not has_family and family_table.has_classes(y) if task == "auto" else task == "classification"
    if pos_label is not None and not classify:
        problem = f"is for classes, and y is taken as numbers. Pass {setting('task', 'classification')}."
        raise ParameterError("pos_label", problem)
    roles |= {"time": time, "groups": groups}
    if formula is None and _has_only_lifetimes(X, roles):
        formula = formulas[0] = NO_TERMS
        names = [
            name
            for name in names
            if is_asked or getattr(entries("compare").get(name), "needs_lifetimes", False)
        ]
    data = Dataset.read(
        X, y, has_classes=classify, by=by, formulas=formulas, random_state=random_state, **roles
    )
    shared = {"missing": "indicator", "pos_label": pos_label, "n_jobs": n_jobs, "random_state": data.seed}
    taken = data.response.columns | {name: name for name in target_columns(data.formula)}
    kept = {role: None if name in named_columns(formula) else name for role, name in taken.items()}
    raw = with_names(read_table(X)) if read_table(data.X).names else read_table(X)
    terms = SharedFormula.read(formula, with_names(read_table(X)) if formula else raw, data.response)
    shared |= {
        "categorical_features": marks_among_predictors(categorical_features, raw, kept),
        "formula": terms.plain,
    }
    by_target = {
        name: kind.suits(data.response, scoring) for name, kind in entries("compare").items() if kind.suits
    }
    names = [name for name in names if is_asked or by_target.get(name, True)]
    candidates = family_table.candidates(names, models or {}, data.response, terms, shared)

    # A fault in the data shows here, as an error, and not as the failure of every family.
    notes, null = Notes(), data.fit(candidates[0].estimator)
    reader = null
    is_censored = family_table.is_censored(data.response)
    if is_censored or terms.has_offsets:
        # These null models read none of the predictors.
        plain = data.with_response(event=None, upper=None, lower=None)
        reader = plain.fit(entries("compare")[NULL].build(classify=classify, **shared))
    notes.sentences += reader._data_notes
    unsuited = [name for name in names if name not in {candidate.name for candidate in candidates}]
    special = [
        family_table.LOG_LINEAR,
        *(() if terms.has_bars else family_table.mixed_entries()),
        *(name for name, each in entries("compare").items() if each.needs_lifetimes),
    ]
    special = [*family_table.mixed_entries()] if is_censored else special
    if unsuited := [name for name in unsuited if is_asked or name not in special]:
        notes.add(f"Left out for not suiting the target or its roles: {quoted(unsuited)}.")
    if terms.has_bars and classify:
        notes.add(
            f"To try a mixed model of two classes, write them as 0 and 1 and pass {setting('trials', 1)}."
        )
    leaks = note_leaks(data, reader.schema_.source, notes)
    end = start + (time_limit or math.inf)
    data = data if is_censored else _with_dates_as_time(data, shared, cv, notes)
    scoring = scoring or family_table.default_scoring(terms.with_offset_as_role(data.response))
    scorer = Scoring.choose(None if is_by_cost else scoring, null, data.response.classes)
    folds = Folds(data, cv, scorer if costs is None else scorer.with_costs(costs, as_score=is_by_cost))
    trials = {trial.candidate.name: trial for trial in run_trials(candidates, folds, end)}
    if not terms.has_offsets:
        trials[NULL].predictions = null_predictions(folds, null)
    finished = [trial.candidate for trial in trials.values() if not trial.failure]
    scored = ScoredModels(trials, folds, null, leaks, notes.sentences, None)
    # The chosen models are refitted first, since the time limit keeps a reserve for them.
    board = scored.rank(standard)
    subjects = _on_new_subjects(finished, folds, cv, end, keeps_labels=terms.has_bars)
    return board if subjects is None else replace(scored, subjects=subjects).rank(standard)


def _target(formulas: list[str | None], X: TableLike, y: VectorLike) -> VectorLike:
    """The first formula is that of the families. A model of the user's cannot change a y that is given."""
    refuse_other_targets(formulas)
    stated = next(filter(target_columns, formulas), None)
    left = left_side(stated) if stated and stated != formulas[0] and y is not None else None
    if left and not (left.expression.is_column or getattr(y, "name", None) == left.name):
        left.node.refuse(f"predicts {left.name}, and the other models y. Leave y out to compare on that.")
    return read_target(stated, X, y)


def _has_only_lifetimes(X: TableLike, roles: dict[str, Any]) -> bool:
    """Whether there are no predictors, so that only distributions can be compared."""
    given, raw = {role: cells for role, cells in given_roles(roles).items() if role in ROLES}, read_table(X)
    return bool(given.keys() & CENSORING_ROLES) and not without_roles(raw, role_columns(raw, given)).n_columns


def _with_dates_as_time(data: Dataset, shared: dict[str, Any], cv: Any, notes: Notes) -> Dataset:
    """A small forest decides for all, since it can use whatever neighbouring dates give away."""
    response = data.response.per_trial()
    settings = shared | {"n_estimators": 20, "min_samples_leaf": 3}
    forest = entries("fit")["forest"].build(classify=response.classes is not None, **settings)
    rates = response.target if response.exposure is None else response.target / response.exposure
    plain = replace(data, response=replace(response, target=rates, exposure=None, offset=None))
    timed = with_dates_as_time(plain, forest, cv, notes)
    return (
        data if timed is plain else replace(timed, response=replace(data.response, time=timed.response.time))
    )


def _on_new_subjects(
    candidates: list[family_table.Candidate], folds: Folds, cv: Any, end: float, *, keeps_labels: bool
) -> tuple[str, dict[str, Predictions]] | None:
    """A column that looks like an identifier, and the predictions with its subjects kept whole."""
    data = folds.data
    if data.response.groups is not None or data.encoded is None or (found := find_subjects(data)) is None:
        return None
    # Every label is new in the test rows, so the column keeps its place and says nothing.
    X = pd.DataFrame(data.X).copy()
    if not keeps_labels:
        X.isetitem(found[0], np.zeros(len(X)))
    try:
        grouped = Folds(
            replace(data.with_response(groups=found[1]), X=X),
            cv if isinstance(cv, int) else INNER_FOLDS,
            folds.scoring,
        )
        trials = run_trials(candidates, grouped, end)
    except ValueError:
        # Without a subject, the other rows may be of one class.
        return None
    return str(data.encoded[0].name(found[0])), {
        trial.candidate.name: trial.predictions for trial in trials if not trial.failure
    }
