"""Fitting on each split, and scoring the pooled predictions."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.scoring import Answers, Scoring
from glassfit.arrays import FloatArray, IntArray
from glassfit.data.containers import take_rows
from glassfit.data.folds import Split, part_of_weights, runs
from glassfit.data.repeats import ranks
from glassfit.data.response import Response
from glassfit.data.vectors import variance
from glassfit.messages import warn

#: A smaller fold has no score of its own, unless that is a mean over rows.
_FEWEST_ROWS_TO_SCORE = 10
_FEW_COPIES = 0.1
#: The number of jackknife blocks. A long table gets fewer, since each block costs a pass.
_MOST_BLOCKS, _FEWEST_BLOCKS, _JACKKNIFE_ROWS = 50, 10, 2_000_000


@dataclass(frozen=True, eq=False)
class Score:
    """The score of the pooled predictions of all folds."""

    value: float
    by_fold: FloatArray
    #: The value without each block of the tested rows. All scores of one `Folds` have the same blocks.
    without_blocks: FloatArray

    @property
    def std_error(self) -> float:
        values = self.without_blocks
        if len(values) < 2 or not np.isfinite(values).all():
            return np.nan
        return float(values.std() * np.sqrt(len(values) - 1))

    def __sub__(self, other: "Score") -> "Score":
        with np.errstate(invalid="ignore"):
            is_paired = len(self.without_blocks) == len(other.without_blocks)
            blocks = self.without_blocks - other.without_blocks if is_paired else np.zeros(0)
            return Score(self.value - other.value, self.by_fold - other.by_fold, blocks)

    def is_clearly_above(self, other: "Score") -> bool:
        """Whether this score is higher by more than one standard error of the difference."""
        gap = self - other
        return bool(gap.value > np.nan_to_num(gap.std_error) + rounding_error(self.value))


def rounding_error(score: float) -> float:
    """Scores that are nearer than this are equal: fits stop at a tolerance, and sums are rounded."""
    return 1e-6 * abs(score) if np.isfinite(score) else 0.0


def first_best(scores: Iterable[float]) -> int:
    values = np.nan_to_num(list(scores), nan=-np.inf)
    return int(np.argmax(values >= values.max() - rounding_error(values.max())))


@dataclass(frozen=True, eq=False)
class Predictions:
    """One model's predictions for the test rows of each fold."""

    folds: "Folds"
    answers: list[Answers]
    #: The score of each fold. Where it is NaN, it is computed from the answers.
    scores: list[float]

    @cached_property
    def pooled(self) -> Answers:
        shared = set.intersection(*map(set, self.answers))
        return {key: np.concatenate([each[key] for each in self.answers]) for key in shared}

    @cached_property
    def value(self) -> float:
        return self._without(None)

    @cached_property
    def score(self) -> Score:
        folds = self.folds
        by_fold = [
            folds.score_fold(answers, folds.tested.take(folds.rows_of(k)), k) if np.isnan(score) else score
            for k, (answers, score) in enumerate(zip(self.answers, self.scores, strict=True))
        ]
        blocks = range(n_blocks if (n_blocks := folds.blocks.max() + 1) > 1 else 0)
        return Score(self.value, np.array(by_fold), np.array([self._without(block) for block in blocks]))

    def _without(self, block: int | None) -> float:
        folds, tested = self.folds, self.folds.tested
        rows: Any = slice(None) if block is None else folds.blocks != block
        target, weights = tested.target[rows], None if tested.weights is None else tested.weights[rows]
        if block is not None and not folds.scoring.is_mean and folds.lacks_a_class(target):
            return np.nan
        X = take_rows(folds.data.X, folds.rows[rows]) if callable(folds.scoring.scorer) else None
        score = folds.scoring.of_answers({k: v[rows] for k, v in self.pooled.items()}, target, weights, X)
        if np.isnan(score):
            # A function that asks the model about rows of its own can be scored only fold by fold.
            return float(np.average(np.array(self.scores)[folds.fold_of[rows]], weights=weights))
        return score

    def on(self, folds: "Folds") -> "Predictions":
        """These predictions under `folds`, which has the same splits and another score."""
        return folds.of_outputs(self.pooled["outputs"])

    def in_row_order(self, answer: str = "outputs") -> FloatArray:
        """NaN for a row that was never tested, and the mean for one tested more than once."""
        rows, outputs = self.folds.rows, self.pooled[answer]
        counts = np.bincount(rows, minlength=len(self.folds.data))
        totals = np.zeros((len(counts), *outputs.shape[1:]))
        np.add.at(totals, rows, outputs)
        means: FloatArray = (totals.T / np.where(counts, counts, np.nan)).T
        return means


class Folds:
    """The splits of a dataset, on which any number of models are scored alike."""

    def __init__(self, data: Dataset, cv: Any, scoring: Scoring) -> None:
        self.data, self.scoring, self.splits = data, scoring, data.splits(cv)
        self._is_given = not isinstance(cv, int | float | np.number | str)
        #: For a table of counts, folds × rows: the share of each row's weight that is tested.
        self._shares = None
        if (shares := data.fold_maker.held_out_shares(cv)) is not None:
            self.splits = [(data.counted[each < 1], data.counted[each > 0]) for each in shares]
            self._shares = np.zeros((len(shares), len(data)))
            self._shares[:, data.counted] = shares
        if self._is_given and data.response.time is None and _separates_copies(data, self.splits):
            warn("The splits in cv test copies of rows that they train on. Give cv as a number of folds.")
        if not self.splits:
            raise ValueError(f"Validation is impossible: {_shortage(data.response)}.")
        self._ends = np.cumsum([0, *(len(test) for _, test in self.splits)])
        #: The tested rows, fold after fold: their positions, their folds and their response per trial.
        self.rows = np.concatenate([test for _, test in self.splits])
        self.fold_of = np.repeat(np.arange(len(self)), np.diff(self._ends))
        tested = data.response.take(self.rows)
        if self._shares is not None:
            tested = part_of_weights(tested, self._shares[self.fold_of, self.rows])
        self.tested = tested.per_trial()

    def __len__(self) -> int:
        return len(self.splits)

    def scored_by(self, scoring: Scoring) -> "Folds":
        """The same splits of classes, with another score."""
        other = copy(self)
        other.scoring = scoring
        return other

    @property
    def divides_counts(self) -> bool:
        return self._shares is not None

    def rows_of(self, fold: int) -> IntArray:
        """The positions of a fold's rows among all tested rows."""
        return np.arange(self._ends[fold], self._ends[fold + 1])

    def training(self, fold: int) -> Response:
        rows = self.splits[fold][0]
        response = self.data.response.take(rows)
        return response if self._shares is None else part_of_weights(response, 1 - self._shares[fold, rows])

    def run(self, fit: Callable[[Dataset], Any], done: Callable[[], None] = lambda: None) -> Predictions:
        """`fit` makes a model from a fold's training rows; `done` is called after each fold."""
        found = []
        for fold in range(len(self)):
            found.append(self.run_one(fold, fit))
            done()
        return self.predictions(found)

    def predictions(self, found: list[tuple[Answers, float]]) -> Predictions:
        return Predictions(self, [answers for answers, _ in found], [score for _, score in found])

    def run_one(self, fold: int, fit: Callable[[Dataset], Any]) -> tuple[Answers, float]:
        """The answers; and the score if it takes the model itself, or else NaN."""
        train, test = self.splits[fold]
        try:
            model = fit(self.data.take(train, self.training(fold)))
            rows, actual = self.data.take(test), self.tested.take(self.rows_of(fold))
            outputs = rows.outputs(model)
            # A function that asked the model itself would leave out the exposure and the offset.
            asks = callable(self.scoring.scorer) and actual.score_offsets is None and self._can_score(actual)
            score = (
                self.scoring.score(outputs, actual.target, actual.weights, model, rows.X) if asks else np.nan
            )
            return self.scoring.answers(outputs, model, rows.X, actual), score
        except ValueError as error:
            raise ValueError(f"In fold {fold + 1} of {len(self)}: {error}") from error

    def of_outputs(self, outputs: FloatArray) -> Predictions:
        """Predictions from an array with an output for each tested row."""
        return self.predictions(
            [(self.scoring.answers(part), np.nan) for part in np.split(outputs, self._ends[1:-1])]
        )

    def score_fold(self, answers: Answers, actual: Response, fold: int) -> float:
        if self.shared_variance:
            error = np.average((answers["outputs"] - actual.target) ** 2, weights=actual.weights)
            return float(1 - error / self.shared_variance)
        if not self._can_score(actual):
            return np.nan
        X = take_rows(self.data.X, self.splits[fold][1]) if callable(self.scoring.scorer) else None
        return self.scoring.of_answers(answers, actual.target, actual.weights, X)

    def _can_score(self, actual: Response) -> bool:
        is_large = len(actual) >= _FEWEST_ROWS_TO_SCORE or len(self) == 1
        return self.scoring.is_mean or (is_large and not self.lacks_a_class(actual.target))

    def lacks_a_class(self, target: FloatArray) -> bool:
        return self.tested.classes is not None and len(np.unique(target)) < self._n_tested_classes

    @cached_property
    def _n_tested_classes(self) -> int:
        return len(np.unique(self.tested.target))

    @cached_property
    def shared_variance(self) -> float | None:
        """The pooled variance for each fold's R², where small or unshuffled folds would misstate it."""
        tested = self.tested
        if self.scoring.name != "r2" or tested.classes is not None or not np.ptp(tested.target):
            return None
        parts = np.split(tested.target, self._ends[1:-1])
        is_shuffled = tested.time is None and tested.groups is None
        if is_shuffled and all(len(part) >= _FEWEST_ROWS_TO_SCORE and np.ptp(part) for part in parts):
            return None
        return variance(tested.target, tested.weights)

    @cached_property
    def blocks(self) -> IntArray:
        """For each tested row, the block that the jackknife leaves it out with. Blocks are independent."""
        data, is_partition = self.data, len(np.unique(self.rows)) == len(self.rows)
        if self.tested.time is not None:
            return runs(self.tested.time, int(np.clip(len(self), _FEWEST_BLOCKS // 2, _FEWEST_BLOCKS)))
        # The user's own folds may keep rows together for reasons of their own.
        if self._shares is not None or (self._is_given and is_partition and len(self) > 1):
            return self.fold_of % _MOST_BLOCKS
        units = ranks(data.fold_maker.units[np.searchsorted(data.counted, self.rows)])
        n_blocks = np.clip(_JACKKNIFE_ROWS // len(units), _FEWEST_BLOCKS, _MOST_BLOCKS)
        return np.asarray(np.random.default_rng(data.seed).permutation(units.max() + 1)[units] % n_blocks)

    @property
    def method(self) -> str:
        """How the rows were split, in words."""
        roles = {"forward in time": self.tested.time, "by group": self.tested.groups}
        manner = " and ".join(name for name, codes in roles.items() if codes is not None)
        count = "one held-out set" if len(self) == 1 else f"{len(self):,} folds"
        return f"{count}, {manner}" if manner else count


def _separates_copies(data: Dataset, splits: list[Split]) -> bool:
    copies = np.full(len(data), -1)
    copies[data.counted] = data.fold_maker.copies
    return any(np.isin(copies[test], copies[train]).mean() > _FEW_COPIES for train, test in splits[:1])


def _shortage(response: Response) -> str:
    if response.time is None:
        return "there are too few rows or groups to split"
    if not np.ptp(response.time):
        return "time has only one period"
    return "the earlier times have too few groups or classes"
