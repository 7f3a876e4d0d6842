"""From the held-out predictions of each model to a table and a recommendation."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.analysis.comparison.families import size_of
from glassfit.analysis.comparison.least_cost import deciding_by
from glassfit.analysis.comparison.remarks import FAR_WORSE, is_far_worse, score_notes
from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.comparison.trials import Trial
from glassfit.analysis.comparison.verdict import Standard, Verdict, decide
from glassfit.analysis.validation import baselines
from glassfit.analysis.validation.cross_validation import summarise
from glassfit.analysis.validation.folds import Folds, Predictions
from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES
from glassfit.base.registry import NULL
from glassfit.messages import gathered_warnings, setting
from glassfit.results.text import number

#: A model with more coefficients, rows, conditions or leaves than this counts as opaque, whatever its family.
MOST_READABLE = 1000


@dataclass(frozen=True, eq=False)
class ScoredModels:
    """What the folds showed, before any model is chosen."""

    trials: dict[str, Trial]
    folds: Folds
    #: Fitted to all rows.
    null: Any
    leaks: list[str]
    notes: list[str]
    #: A column that looks like an identifier, and each model's predictions with its subjects kept whole.
    subjects: tuple[str, dict[str, Predictions]] | None
    #: Fitted to all rows, and not yet told of any costs.
    refitted: dict[str, Any] = field(default_factory=dict)

    def by_costs(self, costs: Any) -> Self:
        """With the mean cost as the score. Nothing is fitted again."""
        scoring = self.folds.scoring.with_costs(costs, as_score=True)
        folds, trials = self.folds.scored_by(scoring), {}
        for name, trial in self.trials.items():
            trials[name] = replace(trial)
            if not trial.failure:
                trials[name].predictions = trial.predictions.on(folds)
        subjects = self.subjects and (
            self.subjects[0],
            {name: own.on(own.folds.scored_by(scoring)) for name, own in self.subjects[1].items()},
        )
        return replace(self, trials=trials, folds=folds, subjects=subjects)

    def rank(self, standard: Standard) -> Comparison:
        verdict, scoring = self._settle(standard), self.folds.scoring
        trials = {name: self.trials[name] for name in self._in_order()}
        finished = {name: trial.predictions for name, trial in trials.items() if not trial.failure}
        references = baselines.baselines(self.folds, self.null) | {baselines.NULL: finished[NULL].score}
        chosen = verdict.recommended or verdict.best
        notes = [*self.notes, *score_notes(finished, references, chosen)]
        validations = {
            name: summarise(own, name, trials[name].notes, references) for name, own in finished.items()
        }
        table = pd.DataFrame(
            [self._row(name, verdict, standard) for name in trials],
            pd.Index(list(trials), name="model"),
            ["score", "std_error", "size", "remark"],
        )
        if scoring.is_of_lifetimes:
            [other] = set(LIFETIME_SCORES) - {scoring.name}
            table.insert(
                2, other, pd.Series({name: own.lifetime_scores[other] for name, own in validations.items()})
            )
        if self.subjects:
            column, scores = self.subjects[0], {name: own.value for name, own in self.subjects[1].items()}
            table.insert(2, "new_subjects", pd.Series(scores))
            result = f"scores {number(scores[chosen])}" if chosen in scores else "could not be scored"
            notes.append(
                f"{column!r} looks like the identifier of a subject, and the score is for further rows of "
                f"the same subjects. On new subjects {chosen!r} {result}. To choose a model for those, pass "
                f"{setting('groups', column)}."
            )
        models, costs = {name: self.refitted[name] for name in (verdict.best, chosen)}, None
        if scoring.costs is not None and scoring.classes is not None:
            labels = pd.Index(scoring.classes)
            costs = pd.DataFrame(scoring.costs, labels.rename("actual"), labels.rename("predicted"))
            pos_label = None if scoring.positive is None else labels[scoring.positive]
            models = {name: deciding_by(model, costs, pos_label) for name, model in models.items()}
            rule = "the class of least expected cost"
            if pos_label is not None:
                threshold = number(scoring.threshold, 3)
                rule = f"{validations[NULL].subject} where its probability is above {threshold}"
            notes.insert(0, f"At these costs every model predicts {rule}.")
        return Comparison(
            table=table,
            best=models[verdict.best],
            best_name=verdict.best,
            recommended=models[chosen] if verdict.recommended else None,
            recommended_name=verdict.recommended,
            best_readable_name=verdict.best_readable,
            best_opaque_name=verdict.best_opaque,
            opaque=[name for name in trials if self._is_opaque(name)],
            readable_only=standard.readable_only,
            costs=costs,
            reason=verdict.reason,
            validations=validations,
            descriptions={name: trial.candidate.description for name, trial in trials.items()},
            leaks=self.leaks,
            notes=notes,
            _data=self.folds.data,
            _scored=self,
            _standard=standard,
        )

    def _size(self, name: str) -> float:
        """That of the fit to all rows if there is one, and else the median of the folds."""
        if self.trials[name].failure:
            return np.nan
        return (
            size_of(self.refitted[name])
            if name in self.refitted
            else np.round(np.median(self.trials[name].sizes))
        )

    def _is_opaque(self, name: str) -> bool:
        return name != NULL and (self.trials[name].candidate.is_opaque or self._size(name) > MOST_READABLE)

    def _in_order(self) -> list[str]:
        """The readable models by size, and then the opaque ones. Ties keep the order of the families."""

        def effort(name: str) -> tuple[bool, bool, float]:
            is_opaque = self._is_opaque(name)
            return name != NULL, is_opaque, 0 if is_opaque else np.nan_to_num(self._size(name), nan=np.inf)

        return sorted(self.trials, key=effort)

    def _settle(self, standard: Standard) -> Verdict:
        """Decides and refits. A refit may fail or be of another size, so the decision is then made again."""
        trials = self.trials
        while True:
            names = self._in_order()
            scores = {name: trials[name].predictions.score for name in names if not trials[name].failure}
            unscored, opaque = [n for n in names if n not in scores], [*filter(self._is_opaque, names)]
            verdict = decide(scores, self.folds.scoring.title, standard, unscored, opaque)
            name = next(
                (n for n in (verdict.best, verdict.recommended) if n and n not in self.refitted), None
            )
            if name is None:
                return verdict
            try:
                # A glassfit model keeps its warnings in its own notes.
                with gathered_warnings(trials[name].notes, repeat=False):
                    self.refitted[name] = self.folds.data.refit(trials[name].candidate.estimator)
            except Exception as error:
                if name == NULL:
                    raise
                trials[name].failure = f"failed on all rows: {error}"

    def _row(self, name: str, verdict: Verdict, standard: Standard) -> tuple[float, float, float, str]:
        if failure := self.trials[name].failure:
            return np.nan, np.nan, np.nan, failure
        own, null, best = (self.trials[each].predictions for each in (name, NULL, verdict.best))
        marks = {
            "recommended": name == verdict.recommended,
            "best": name == verdict.best,
            "opaque": standard.readable_only and self._is_opaque(name),
            FAR_WORSE: is_far_worse(own, null, best.value),
        }
        remark = ", ".join(mark for mark, applies in marks.items() if applies)
        return own.value, own.score.std_error, self._size(name), remark
