"""Fitting and scoring on each split."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import FloatArray
from glassfit.data.folds import Split
from glassfit.data.response import Response

_FEWEST_FOR_A_VARIANCE = 10


@dataclass(frozen=True, eq=False)
class FoldResults:
    scores: FloatArray
    #: For each split, the outputs of its test rows.
    outputs: list[FloatArray]

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std_error(self) -> float:
        return standard_error(self.scores)

    def in_row_order(self, splits: list[Split], n_rows: int) -> FloatArray:
        """NaN for a row that was never tested, and the mean for one tested more than once."""
        totals, counts = np.zeros((n_rows, *self.outputs[0].shape[1:])), np.zeros(n_rows)
        for (_, test), outputs in zip(splits, self.outputs, strict=True):
            np.add.at(totals, test, outputs)
            np.add.at(counts, test, 1)
        means: FloatArray = (totals.T / np.where(counts, counts, np.nan)).T
        return means


def standard_error(values: FloatArray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan


def clearly_above(first: FloatArray, second: FloatArray) -> bool:
    """Whether one model's scores beat another's on the same folds by more than a standard error."""
    return bool((first - second).mean() > np.nan_to_num(standard_error(first - second)))


def _shortage(response: Response) -> str:
    if response.time is None:
        return "there are too few rows or groups to split"
    return (
        "the earlier times have too few groups or classes"
        if np.ptp(response.time)
        else "time has only one period"
    )


class Folds:
    """The splits of a dataset, on which any number of models are scored alike."""

    def __init__(self, data: Dataset, cv: Any, scoring: Scoring) -> None:
        self.data, self.scoring, self.splits = data, scoring, data.splits(cv)
        if not self.splits:
            raise ValueError(f"Validation is impossible: {_shortage(data.response)}.")
        self.variance = (
            self._shared_variance() if scoring.scorer == "r2" and data.response.classes is None else None
        )

    def _shared_variance(self) -> float | None:
        """What R² is measured against where a fold's own variance would not stand for the target's."""
        data, tests = self.data, [test for _, test in self.splits]
        is_shuffled = data.response.time is None and data.response.groups is None
        if is_shuffled and all(
            len(test) >= _FEWEST_FOR_A_VARIANCE and np.ptp(data.response.target[test]) for test in tests
        ):
            return None
        tested = np.concatenate(tests)
        target, weights = (
            data.response.target[tested],
            None if data.response.weights is None else data.response.weights[tested],
        )
        return float(np.cov(target, aweights=weights, ddof=0)) if np.ptp(target) else 0.0

    def __len__(self) -> int:
        return len(self.splits)

    def run(self, fit: Callable[[Dataset], Any], done: Callable[[], None] = lambda: None) -> FoldResults:
        """`fit` makes a model from a fold's training rows; `done` is called after each fold."""
        scores, outputs = [], []
        for number in range(len(self)):
            score, predicted = self.run_one(number, fit)
            scores.append(score)
            outputs.append(predicted)
            done()
        return FoldResults(np.array(scores), outputs)

    def run_one(self, number: int, fit: Callable[[Dataset], Any]) -> tuple[float, FloatArray]:
        train, test = map(self.data.take, self.splits[number])
        try:
            return self.test(fit(train), test)
        except ValueError as error:
            raise ValueError(f"In fold {number + 1} of {len(self)}: {error}") from error

    def test(self, model: Any, rows: Dataset) -> tuple[float, FloatArray]:
        outputs = rows.outputs(model)
        # A scorer that asked a model of rates itself would get no counts.
        return self.score(outputs, rows, model if rows.response.exposure is None else None), outputs

    def score(self, outputs: FloatArray, rows: Dataset, model: Any = None) -> float:
        if self.variance is None:
            return self.scoring.score(outputs, rows.response.target, rows.response.weights, model, rows.X)
        error = np.average((outputs - rows.response.target) ** 2, weights=rows.response.weights)
        if self.variance:
            return float(1 - error / self.variance)
        return float(np.allclose(outputs, rows.response.target, rtol=1e-9, atol=0))

    def of_constant(self) -> FoldResults:
        """The null model: each fold's training mean or rate, or its classes' shares."""
        data, outputs = self.data, []
        weights, exposure = (
            np.ones(len(data)) if v is None else v for v in (data.response.weights, data.response.exposure)
        )
        for train, test in self.splits:
            target, counts = data.response.target[train], weights[train]
            if data.response.classes is None:
                outputs.append(exposure[test] * (counts @ target) / (counts @ exposure[train]))
            else:
                shares = (
                    np.bincount(target.astype(np.intp), counts, len(data.response.classes)) / counts.sum()
                )
                outputs.append(np.broadcast_to(shares, (len(test), len(shares))))
        return self.of_outputs(outputs)

    def of_outputs(self, outputs: list[FloatArray]) -> FoldResults:
        scores = [
            self.score(part, self.data.take(test))
            for (_, test), part in zip(self.splits, outputs, strict=True)
        ]
        return FoldResults(np.array(scores), outputs)

    @property
    def method(self) -> str:
        """How the rows were split, in words."""
        roles = {"forward in time": self.data.response.time, "by group": self.data.response.groups}
        manner = " and ".join(name for name, codes in roles.items() if codes is not None)
        count = "one held-out set" if len(self) == 1 else f"{len(self):,} folds"
        return f"{count}, {manner}" if manner else count
