"""What a reader of the scores should know of them."""

import numpy as np

from glassfit.analysis.validation.baselines import LAST_PERIOD, LAST_SEASON
from glassfit.analysis.validation.cross_validation import BASELINE_WORDING
from glassfit.analysis.validation.folds import Predictions, Score
from glassfit.base.registry import NULL
from glassfit.messages import quoted, setting
from glassfit.results.text import number

FAR_WORSE = "far worse than using no columns"


def is_far_worse(predictions: Predictions, null: Predictions, best: float) -> bool:
    """Whether it is below the null model by twice that model's own loss, or twice the best model's gain."""
    loss = 1 - null.value if null.folds.scoring.name == "r2" else abs(null.value)
    return null.value - predictions.value > 2 * max(loss, best - null.value)


def score_notes(finished: dict[str, Predictions], references: dict[str, Score], chosen: str) -> list[str]:
    notes, values = [], {name: own.value for name, own in finished.items()}
    for name in filter(references.__contains__, (LAST_PERIOD, LAST_SEASON)):
        repeat = references[name].value
        beats = "better than" if repeat > values[chosen] else "no better than"
        notes.append(f"Simply {BASELINE_WORDING[name]} scores {number(repeat)}, {beats} the chosen model.")
    is_log_loss = finished[NULL].folds.scoring.scorer == "neg_log_loss"
    if certain := [name for name, own in finished.items() if is_log_loss and _was_sure_and_wrong(own)]:
        notes.append(
            f"{quoted(certain)} gave probability 0 to something that happened, which log loss punishes "
            f"hard. {setting('scoring', 'neg_brier_score')} is milder."
        )
    best = max(values.values())
    if wild := [
        name for name in values if is_far_worse(finished[name], finished[NULL], best) and name not in certain
    ]:
        notes.append(
            f"{quoted(wild)} scored {FAR_WORSE}. That usually comes from a few wild predictions, for rows "
            "far outside those of the other folds, or from too many terms for the number of rows."
        )
    return notes


def _was_sure_and_wrong(predictions: Predictions) -> bool:
    actual = predictions.folds.tested.target.astype(np.intp)
    return not predictions.pooled["outputs"][np.arange(len(actual)), actual].all()
