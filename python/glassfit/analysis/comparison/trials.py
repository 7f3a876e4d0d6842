"""Scoring the candidates fold by fold, within a time limit."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from glassfit.analysis.comparison.families import Candidate, size_of
from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.folds import Folds, Predictions
from glassfit.analysis.validation.scoring import Answers
from glassfit.base.registry import NULL
from glassfit.messages import gathered_warnings
from glassfit.progress import OutOfTime, deadline, steps

OUT_OF_TIME = "not finished within the time limit"


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    found: list[tuple[Answers, float]] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    #: Empty once every fold is scored, and there are `predictions`.
    failure: str = OUT_OF_TIME
    predictions: Predictions = field(init=False)

    def refit_seconds(self, folds: Folds) -> float:
        """A forecast from the last fold that was fitted, with a margin."""
        if not self.seconds:
            return 0.0
        return 1.2 * self.seconds[-1] * len(folds.data) / len(folds.splits[len(self.seconds) - 1][0])

    def resume(self, folds: Folds, until: float, done: Callable[[], None]) -> None:
        """Scores the remaining folds, if they and a refit can end by `until`."""

        def fit(rows: Dataset) -> Any:
            model = rows.fit(self.candidate.estimator)
            self.sizes.append(size_of(model))
            return model

        try:
            with gathered_warnings(self.notes, repeat=False):
                for number in range(len(self.found), len(folds)):
                    start, left = time.monotonic(), len(folds) - number
                    spare = until - start - self.refit_seconds(folds)
                    if spare <= (left * min(self.seconds) if self.seconds else 0):
                        return
                    with deadline(start + (spare if self.seconds else spare / (left + 1))):
                        self.found.append(folds.run_one(number, fit))
                    self.seconds.append(time.monotonic() - start)
                    done()
                self.predictions = folds.predictions(self.found)
                if not math.isfinite(self.predictions.score.value):
                    raise ValueError(f"its score is {self.predictions.score.value}")
            self.failure = ""
        except OutOfTime:
            pass
        except Exception as error:
            if self.candidate.name == NULL:
                raise
            self.failure = f"failed: {error}"


def run_trials(candidates: list[Candidate], folds: Folds, end: float) -> list[Trial]:
    """First each candidate gets a fair share of the time, then the unfinished ones get the rest."""
    trials = [Trial(candidate) for candidate in candidates]
    null, *queue = sorted(trials, key=lambda trial: trial.candidate.fit_order)
    with steps("Comparing", len(trials) * len(folds)) as done:
        null.resume(folds, math.inf, done)
        for is_first_round in (True, False):
            queue = [trial for trial in queue if trial.failure == OUT_OF_TIME]
            for place, trial in enumerate(queue):
                # Any two finished models may have to be refitted: the best and the recommended.
                reserve = sum(
                    sorted(other.refit_seconds(folds) for other in trials if not other.failure)[-2:]
                )
                now = time.monotonic()
                share = min(3 / (len(queue) - place), 1) if is_first_round else 1
                trial.resume(folds, now + share * (end - reserve - now), done)
    return trials
