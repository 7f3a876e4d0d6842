"""The scorecard: its fit, its card and its table of risks."""

import math
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike
from glassfit.base.alternatives import Alternative, Found, Request, variant
from glassfit.base.monotone import read_directions, unordered_levels
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import suits_its_model
from glassfit.base.tasks import ScoringClassifier
from glassfit.data.conditions import Conversion, PlainWording, QueryWording, can_be_queried, learn_conversions
from glassfit.data.observations import written_out_size
from glassfit.data.training import TrainingData
from glassfit.messages import counted, quoted, setting, warn
from glassfit.models.scorecard.predictor import Item, PointsPredictor
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, FLAG, NONE, one_of, real, whole

#: The summary's table of risks has at most so many rows.
_RISKS_SHOWN = 21
#: Beyond these log-odds, a probability is within 0.1% of 0 or 1.
_VISIBLE_LOG_ODDS = 7
#: With fewer rows of the rarer class for each condition, a card's risks tend to be too extreme.
_EVENTS_PER_CONDITION = 10


@estimator("model.scorecard_classifier")
class ScorecardClassifier(ScoringClassifier):
    """Whole points for a few conditions, whose total gives the probability of one of two classes.

    More points mean a higher probability of `pos_label`. The search minimises the log loss plus a penalty for
    each condition.

    Parameters
    ----------
    max_conditions : int, default 10
        The most lines on the card.
    max_points : int, optional
        No condition adds or takes away more. Without this or `points_to_double`, it is the first of 5, 10,
        20, 50 and 100 at which whole points lose next to nothing.
    points_to_double : float, optional
        So many points double the odds, as on a credit scorecard. By default the fit estimates it.
    monotonic_cst : dict by column, or list, optional
        1 where the probability of `pos_label` may only rise with a column, and -1 where it may only fall.
    condition_penalty : float or "auto", default "auto"
        What a condition must add to the log-likelihood. "auto" is the base-2 logarithm of the number of
        conditions that its column offers, and so 0 for a column of two values.
    min_samples_leaf : int, default 10
        The fewest rows that meet a condition, and the fewest that do not.
    max_bins : int, optional
        A column of numbers or dates offers the round thresholds between at most so many bins: by default 32,
        or 64 in a table of up to 200 rows.
    smoothing : bool, default True
        Where smooth curves fit better than steps, choose the card for targets that are moved halfway to those
        curves, so that luck moves its thresholds less. An exhaustive search does not.
    exhaustive : bool or "auto", default "auto"
        Whether to try every set of conditions, which proves the card the best. "auto" does so if it is quick.
    time_limit : float or None, default 60
        Seconds, after which the fit keeps its best card and warns.
    memory_limit : float, default 1500
        Megabytes for the search. A table that needs more is refused.

    Attributes
    ----------
    card_ : DataFrame
        The `column`, `condition` and `points` of each line. ``X.query(condition)`` selects the rows that get
        the points.
    risk_table_ : DataFrame
        Each possible total of `points`, with its `probability` of `pos_label`.
    intercept_ : float
        The log-odds of `pos_label` at a total of 0.
    points_to_double_ : float
        So many more points double those odds.
    feature_importances_ : ndarray
        Each column's share of the points' sizes, each times the standard deviation of its condition.
    is_optimal_ : bool
        Whether it is proved that no card made of the candidate conditions is better.
    directions_ : list of int
        For each column, whether the score may only rise (1) or only fall (-1) with it, or 0.
    stats_ : dict
        The measures of fit in `summary`. ``converged`` says whether the search ended within `time_limit`.
    conversions_ : dict
        By position, the columns that a `condition` must convert before it can compare them.
    had_numbered_columns_ : bool
        Whether the training frame's column labels were their positions.
    """

    max_conditions: int = parameter(default=10, rule=whole(1, 50), kw_only=False)
    max_points: int | None = parameter(default=None, rule=NONE | whole(1, 1000), kw_only=False)
    points_to_double: float | None = parameter(default=None, rule=NONE | real(0.1, 1000), kw_only=False)
    monotonic_cst: Any = parameter(default=None, rule=NONE | BY_COLUMN, kw_only=False)
    condition_penalty: float | str = parameter(default="auto", rule=one_of("auto") | real(0))
    min_samples_leaf: int = parameter(default=10, rule=whole(1))
    max_bins: int | None = parameter(default=None, rule=NONE | whole(2, 255))
    smoothing: bool = parameter(default=True, rule=FLAG, absent=False)
    exhaustive: bool | str = parameter(default="auto", rule=one_of("auto") | FLAG)
    time_limit: float | None = parameter(default=60.0, rule=NONE | real(0, ends="(]"))
    memory_limit: float = parameter(default=1500, rule=real(0, ends="(]"))

    predictor_: PointsPredictor = fitted("predictor", check=suits_its_model)
    is_optimal_: bool = fitted("is_optimal")
    directions_: list[int] = fitted(
        "directions", shape="columns", check=lambda model: set(model.directions_) <= {-1, 0, 1}
    )
    stats_: dict[str, Any] = fitted("stats")
    conversions_: dict[int, Conversion] = fitted("conversions")
    had_numbered_columns_: bool = fitted("had_numbered_columns")

    _newly_missing_rule = "They meet no condition, and so get no points for that column."

    @property
    def card_(self) -> pd.DataFrame:
        items, schema = self._items(), self.schema_
        wording = QueryWording(schema, self.conversions_, self.had_numbered_columns_, complete=True)
        names = [schema.name(item.column) for item in items]
        if not self.had_numbered_columns_ and (odd := sorted({n for n in names if not can_be_queried(n)})):
            warn(f"DataFrame.query cannot refer to {quoted(odd)}. Rename and refit to query the conditions.")
        return pd.DataFrame(
            {
                "column": pd.Series(names, dtype=str),
                "condition": pd.Series(
                    [wording.clause(item.column, item.region) for item in items], dtype=str
                ),
                "points": np.array([item.points for item in items], np.int64),
            }
        )

    @property
    def risk_table_(self) -> pd.DataFrame:
        return self._risks(np.sort(self._orientation * self.predictor_.possible_totals(self.schema_)))

    @property
    def intercept_(self) -> float:
        return self._orientation * self.predictor_.intercept

    @property
    def points_to_double_(self) -> float:
        return math.log(2) / self.predictor_.slope

    @property
    def feature_importances_(self) -> FloatArray:
        sizes = np.zeros(self.schema_.n_columns)
        for item in self._items():
            sizes[item.column] += abs(item.points) * math.sqrt(item.share * (1 - item.share))
        return sizes / (sizes.sum() or 1)

    def points(self, X: TableLike) -> IntArray:
        """Each row's total: the sum of the points of the conditions that it meets."""
        return self._orientation * self.predictor_.totals(self._scores(self._encode(X))[:, 0])

    def summary(self) -> Summary:
        """The card in plain words, and the probability at each total."""
        lines, risks = self._lines(), self.risk_table_
        if len(risks) > _RISKS_SHOWN:
            # The steps cover only the totals over which the probability visibly changes.
            ends = risks["points"].iloc[[0, -1]].to_numpy()
            visible = (np.array([-1, 1]) * _VISIBLE_LOG_ODDS - self.intercept_) / self.predictor_.slope
            low, high = np.rint(visible.clip(*ends)).astype(np.int64).tolist()
            steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
            step = next(step for step in steps if (high - low) / step <= _RISKS_SHOWN - 3)
            risks = self._risks(np.unique([*ends, *range(-(-low // step) * step, high + 1, step)]))
        stats = self.stats_ | {"intercept": self.intercept_}
        notes = ["Add up the points of every condition that holds, and look up the total."] * bool(len(lines))
        if len(lines):
            stats["points_to_double"] = self.points_to_double_
        return Summary(
            f"Scorecard for {self._subject}, with {counted(len(lines), 'condition')}",
            lines,
            stats,
            [*notes, *self.notes_],
            {f"Probability of {self._subject} by total points": risks.set_index("points")},
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for the points of each condition."""
        from glassfit.models.scorecard.plots import plot_card

        return plot_card(self._lines()["points"], self._subject, ax)

    def plot_risk(self, ax: Axes | None = None) -> Axes:
        """The probability of `pos_label` against the total."""
        from glassfit.models.scorecard.plots import plot_risk

        return plot_risk(self.risk_table_, self._subject, ax)

    def _items(self) -> list[Item]:
        """With points towards `pos_label`."""
        items = self.predictor_.items(self.schema_)
        return [item._replace(points=self._orientation * item.points) for item in items]

    def _lines(self) -> pd.DataFrame:
        items = self._items()
        points, shares = [item.points for item in items], [item.share for item in items]
        return pd.DataFrame(
            {"points": np.array(points, np.int64), "share_of_rows": np.round(shares, 3)},
            pd.Index(self._in_words(items), name="condition"),
        )

    def _in_words(self, items: list[Item]) -> list[str]:
        wording = PlainWording(self.schema_)
        return [
            f"{self.schema_.name(item.column)} {wording.test(item.column, item.region)}" for item in items
        ]

    def _risks(self, totals: IntArray) -> pd.DataFrame:
        scores = self.predictor_.slope * (self._orientation * totals) + self.predictor_.intercept
        shares = self.predictor_.probabilities(scores[:, None], self._runner())
        return pd.DataFrame({"points": totals, "probability": shares[:, int(self._orientation > 0)]})

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return {"": self._lines(), "Conditions": self.card_, "Risk by total": self.risk_table_}

    def _fit(self, data: TrainingData) -> None:
        self._search(data, {})

    def _search(self, data: TrainingData, changes: dict[str, Any]) -> dict[str, Any]:
        """Keeps the best card. `changes` replace some of the core's parameters."""
        if data.n_classes > 2:
            raise ValueError(
                "Only binary classification is supported. A ScorecardClassifier has one total and so is for "
                f"two classes, but {data.response.name!r} has {data.n_classes}. Fit one class against the "
                "rest, or use AdditiveClassifier."
            )
        self.directions_ = [
            d and self._orientation * d for d in read_directions(self.monotonic_cst, data.schema)
        ]
        table = data.table.with_levels(unordered_levels(data.schema, self.directions_))
        weights, n_written = data.weights, written_out_size(data)
        if weights is not None and n_written is not None:
            weights = weights * (n_written / data.total_weight)
        params = {
            "max_conditions": int(self.max_conditions),
            "max_points": self.max_points and int(self.max_points),
            "slope": self.points_to_double and math.log(2) / float(self.points_to_double),
            "directions": self.directions_,
            "condition_penalty": None if self.condition_penalty == "auto" else float(self.condition_penalty),
            "min_samples_leaf": float(self.min_samples_leaf),
            "weights_are_counts": n_written is not None or data.response.has_frequency_weights,
            "max_bins": self.max_bins and int(self.max_bins),
            "smoothing": bool(self.smoothing),
            "exhaustive": None if isinstance(self.exhaustive, str) else bool(self.exhaustive),
            "time_limit": self.time_limit and float(self.time_limit),
            "memory_limit": float(self.memory_limit),
            "alternatives": None,
        }
        found = _core.fit_scorecard(_core.Sample(table, data.target, weights), params | changes, data.runner)
        trees, loss = found["cards"][0]
        shares = np.bincount(data.target.astype(np.intp), data.weights) / data.total_weight
        self.predictor_, self.is_optimal_ = PointsPredictor(self._link, trees), found["is_exact"]
        self.conversions_ = learn_conversions(data)
        self.had_numbered_columns_ = data.given.labels is not None and data.given.names is None
        self.stats_ = {
            "n": data.n_observations,
            "log_loss": loss,
            "null_log_loss": float(-shares @ np.log(shares)),
            "converged": found["is_finished"],
        }
        if not changes:
            self._note_search(data, found, shares.min() * (n_written or data.n_observations))
        return found

    def _note_search(self, data: TrainingData, found: dict[str, Any], n_events: float) -> None:
        n_conditions, candidates = (
            self.predictor_.size - 1,
            counted(found["n_candidates"], "candidate condition"),
        )
        if not found["is_finished"]:
            data.notes.not_converged(
                f"The time limit of {self.time_limit:g} s ended the search among {candidates}, so a better "
                f"card may exist. Raise {setting('time_limit')}, or lower {setting('max_conditions')}."
            )
        elif self.is_optimal_:
            limit = (
                f" with at most {counted(found['max_points'], 'point')} each" if found["max_points"] else ""
            )
            data.notes.add(f"Proved optimal: no card made of the {candidates}{limit} is better.")
        else:
            data.notes.add(f"The search among {candidates} finished, but does not prove this card the best.")
        if found["is_smoothed"]:
            data.notes.add("The conditions were chosen on smoothed targets, so that luck moves them less.")
        if not n_conditions:
            data.notes.add(
                "No condition is worth its place, so every row gets the same probability. To admit weaker "
                f"or rarer conditions, lower {setting('condition_penalty')} or {setting('min_samples_leaf')}."
            )
        elif n_events < _EVENTS_PER_CONDITION * n_conditions:
            data.notes.add(
                f"The rarer class has only about {round(n_events):,} rows for "
                f"{counted(n_conditions, 'condition')}, so the probabilities are likely to be too extreme."
            )
        data.notes.add("These figures are for the training rows. Validate to learn the error on new ones.")

    def _alternatives(self, request: Request) -> Found:
        with self._fitting(request.X, request.y, **{"sample_weight": None} | request.roles) as data:
            changes = {
                "alternatives": {"tolerance": request.tolerance, "max_models": request.max_models},
                "time_limit": request.seconds_left,
                "memory_limit": request.memory_limit,
            }
            found = self._search(data, changes)
        note, listed = "This card is one of several that fit nearly equally well.", []
        for trees, loss in found["cards"]:
            predictor, stats = PointsPredictor(self._link, trees), self.stats_ | {"log_loss": loss}
            model = variant(self, note, predictor_=predictor, stats_=stats, is_optimal_=False)
            items = model._items()
            lines = (
                f"{words}: {item.points:+d}" for words, item in zip(self._in_words(items), items, strict=True)
            )
            listed.append(Alternative("; ".join(lines) or "no condition", loss, len(items), model))
        scope = (
            f"The search is among cards of at most {counted(self.max_conditions, 'condition')}. Of cards "
            "that differ only in their thresholds, labels or points, it lists the best."
        )
        return Found(
            listed,
            self.stats_["log_loss"],
            "log loss",
            "scorecard",
            scope,
            found["is_exact"],
            found["is_finished"],
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
