"""One call from a table to a recommended model."""

import math
import time as clock
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.comparison import families as family_table
from glassfit.analysis.comparison.leaks import note_leaks
from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.comparison.subjects import find_subjects
from glassfit.analysis.comparison.trials import Trial, run_trials
from glassfit.analysis.comparison.verdict import Verdict, decide
from glassfit.analysis.validation.baselines import LAST_PERIOD, LAST_SEASON, baselines, null_predictions
from glassfit.analysis.validation.cross_validation import BASELINE_WORDING, summarise
from glassfit.analysis.validation.dataset import INNER_FOLDS, Dataset
from glassfit.analysis.validation.dates import with_dates_as_time
from glassfit.analysis.validation.folds import Folds
from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import FORMULA
from glassfit.base.lifetimes import NO_TERMS
from glassfit.base.protocol import formula_of
from glassfit.base.registry import NULL, entries
from glassfit.data.containers import read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.target import read_target, refuse_other_targets, target_columns
from glassfit.data.formula.terms import left_side, named_columns, parse
from glassfit.data.notes import Notes
from glassfit.data.roles import CENSORING_ROLES, FAMILY_ROLES, ROLES, given_roles, role_columns, without_roles
from glassfit.data.training import marks_among_predictors
from glassfit.messages import ParameterError, gathered_warnings, quoted, setting
from glassfit.results.text import number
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
    """Score every family on the same folds, and recommend the most interpretable that is good enough.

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
    formula : str, optional
        For every family's estimator.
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
    (NONE | real(0)).check("tolerance", tolerance)
    (NONE | real()).check("require", require)
    (NONE | real(0, ends="(]")).check("time_limit", time_limit)
    one_of("auto", "regression", "classification").check("task", task)
    known = [*entries("compare"), family_table.LOG_LINEAR]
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
    shared |= {
        "categorical_features": marks_among_predictors(categorical_features, raw, kept),
        "formula": formula,
    }
    by_target = {
        name: kind.suits(data.response, scoring) for name, kind in entries("compare").items() if kind.suits
    }
    names = [name for name in names if is_asked or by_target.get(name, True)]
    candidates = family_table.candidates(names, models or {}, data.response, shared)

    # A fault in the data shows here, as an error, and not as the failure of every family.
    notes, null = Notes(), data.fit(candidates[0].estimator)
    reader = null
    if is_censored := family_table.is_censored(data.response):
        # The null model of lifetimes reads no column.
        plain = data.with_response(event=None, upper=None, lower=None)
        reader = plain.fit(entries("compare")[NULL].build(classify=False, **shared))
    notes.sentences += reader._data_notes
    unsuited = [name for name in names if name not in {candidate.name for candidate in candidates}]
    special = [
        family_table.LOG_LINEAR,
        *(name for name, each in entries("compare").items() if each.needs_lifetimes),
    ]
    if unsuited := [name for name in unsuited if is_asked or is_censored or name not in special]:
        notes.add(f"Left out for not suiting the target or its roles: {quoted(unsuited)}.")
    leaks = note_leaks(data, reader.schema_.source, notes)
    end = start + (time_limit or math.inf)
    data = data if is_censored else _with_dates_as_time(data, shared, cv, notes)
    scorer = Scoring.choose(
        scoring or family_table.default_scoring(data.response), null, data.response.classes
    )
    folds = Folds(data, cv, scorer)
    trials = {trial.candidate.name: trial for trial in run_trials(candidates, folds, end)}
    trials[NULL].predictions = null_predictions(folds, null)
    verdict, refitted = _settle(trials, folds, tolerance, require)
    references, chosen = baselines(folds, null), verdict.recommended or verdict.best
    for name in filter(references.__contains__, (LAST_PERIOD, LAST_SEASON)):
        repeat = references[name].value
        beats = "better than" if repeat > trials[chosen].predictions.value else "no better than"
        notes.add(f"Simply {BASELINE_WORDING[name]} scores {number(repeat)}, {beats} the chosen model.")
    finished = {name: trial for name, trial in trials.items() if not trial.failure}
    if folds.scoring.scorer == "neg_log_loss" and (
        certain := [n for n, t in finished.items() if t.was_sure_and_wrong]
    ):
        notes.add(
            f"{quoted(certain)} gave probability 0 to something that happened, which log loss punishes "
            f"hard. {setting('scoring', 'neg_brier_score')} is milder."
        )
    table = _table(trials, verdict, refitted)
    validations = {name: summarise(t.predictions, name, t.notes, references) for name, t in finished.items()}
    if folds.scoring.is_of_lifetimes:
        [other] = set(LIFETIME_SCORES) - {folds.scoring.name}
        table.insert(
            2, other, pd.Series({name: each.lifetime_scores[other] for name, each in validations.items()})
        )
    if subjects := _on_new_subjects([t.candidate for t in finished.values()], folds, cv, end):
        column, scores = subjects
        table.insert(2, "new_subjects", pd.Series(scores))
        result = f"{chosen!r} scores {number(scores[chosen])}" if chosen in scores else "time ran out"
        notes.add(
            f"{column!r} looks like the identifier of a subject, and the score is for further rows of the "
            f"same subjects. On new subjects {result}. To choose a model for those, pass "
            f"{setting('groups', column)}."
        )
    return Comparison(
        table=table,
        best=refitted[verdict.best],
        best_name=verdict.best,
        recommended=refitted.get(verdict.recommended),
        recommended_name=verdict.recommended,
        reason=verdict.reason,
        validations=validations,
        descriptions={candidate.name: candidate.description for candidate in candidates},
        leaks=leaks,
        notes=notes.sentences,
        _data=data,
    )


def _target(formulas: list[str | None], X: TableLike, y: VectorLike) -> VectorLike:
    """The first formula is that of the families. A model of the user's cannot change a y that is given."""
    refuse_other_targets(formulas)
    shared = parse(formulas[0], with_names(read_table(X)).names) if formulas[0] else None
    for bar in shared.bars if shared else ():
        bar.node.refuse(
            f"has a term with a bar, which the families cannot take. Give its column as {setting('groups')}."
        )
    for offset in shared.offsets if shared else ():
        offset.node.refuse(
            f"has an offset, which compare takes as {setting('offset')} or {setting('exposure')}."
        )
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
    candidates: list[family_table.Candidate], folds: Folds, cv: Any, end: float
) -> tuple[str, dict[str, float]] | None:
    """A column that looks like an identifier, and the scores with its subjects kept whole."""
    data = folds.data
    if data.response.groups is not None or data.encoded is None or (found := find_subjects(data)) is None:
        return None
    # Every label is new in the test rows, so the column keeps its place and says nothing.
    X = pd.DataFrame(data.X).copy()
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
        trial.candidate.name: trial.predictions.value for trial in trials if not trial.failure
    }


def _settle(
    trials: dict[str, Trial], folds: Folds, tolerance: float | None, require: float | None
) -> tuple[Verdict, dict[str | None, Any]]:
    """Decides and refits. A model whose refit fails drops out, and the decision is made again."""
    refitted: dict[str | None, Any] = {}
    while True:
        scores = {name: trial.predictions.score for name, trial in trials.items() if not trial.failure}
        verdict = decide(
            scores, folds.scoring.title, tolerance, require, [n for n in trials if n not in scores]
        )
        name = next(
            (n for n in (verdict.best, verdict.recommended) if n is not None and n not in refitted), None
        )
        if name is None:
            return verdict, refitted
        try:
            # A glassfit model keeps its warnings in its own notes.
            with gathered_warnings(trials[name].notes, repeat=False):
                refitted[name] = folds.data.refit(trials[name].candidate.estimator)
        except Exception as error:
            trials[name].failure = f"failed on all rows: {error}"


def _table(trials: dict[str, Trial], verdict: Verdict, refitted: dict[str | None, Any]) -> pd.DataFrame:
    rows = []
    for name, trial in trials.items():
        if trial.failure:
            rows.append((np.nan, np.nan, np.nan, trial.failure))
            continue
        size = family_table.size_of(refitted[name]) if name in refitted else np.round(np.median(trial.sizes))
        marks = {"recommended": name == verdict.recommended, "best": name == verdict.best}
        remark = ", ".join(mark for mark, applies in marks.items() if applies)
        rows.append((trial.predictions.value, trial.predictions.score.std_error, size, remark))
    return pd.DataFrame(rows, pd.Index(list(trials), name="model"), ["score", "std_error", "size", "remark"])
