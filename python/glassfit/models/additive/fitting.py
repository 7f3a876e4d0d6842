"""Fitting an additive model of few pieces."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.base.loss_regressor import trial_sample
from glassfit.base.monotone import read_directions, unordered_levels
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TablePredictor
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, counted, quoted, setting
from glassfit.models.additive.model import AdditiveModel
from glassfit.models.additive.observations import Observations
from glassfit.rules import BY_COLUMN, CV, NONE, SEVERAL, real, whole

#: By default a piece has at least this many rows, or this share of them if that is fewer.
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.05


@estimator
class ShortAdditiveModel(AdditiveModel):
    """An additive model of few pieces, which approximate a smooth model fitted by marginal likelihood.

    Parameters
    ----------
    interactions : int or list of pairs, default 20
        The most pairs to find; only those with clear evidence are kept. A list of pairs of names or
        positions is used as it is.
    monotonic_cst : dict or list, optional
        By column, 1 if the output may only rise with it and -1 if it may only fall; for two classes,
        the probability of `pos_label`. Such a column is in no pair.
    max_rows : int, default 300
        The most rows in all of `tables`, with the intercept. With more than two classes it is for each class.
    min_samples_leaf : int, optional
        The fewest training rows in a piece of a curve or a group of labels. By default it is 20, or a
        twentieth of the rows if that is fewer.
    max_bins : int, default 255
        A numeric column is cut at round values into at most this many bins, among whose edges its pieces end.
    max_interaction_bins : int, default 32
        The most pieces or groups of labels along one column of a pair.
    learning_rate : float, default 1
        The share of each step that is taken in estimating how much to shrink each term. Lower it only if
        that estimation does not converge.
    max_iter : int, default 200
        The most rounds in one estimation of how much to shrink each term.
    time_limit : float or None, default 600
        Seconds after which the search for pairs and the estimation stop. The model so far is then returned,
        with a warning.
    cv : int, splitter or list of splits, default 5
        The splits that give the held-out measures and choose the link. The model is fitted to all rows.

    Attributes
    ----------
    n_iter_ : int
        The rounds of all estimations together.
    """

    interactions: Any = parameter(default=20, rule=whole(0) | SEVERAL)
    monotonic_cst: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    max_rows: int = parameter(default=300, rule=whole(1))
    min_samples_leaf: int | None = parameter(default=None, rule=NONE | whole(1))
    max_bins: int = parameter(default=255, rule=whole(2, 4096))
    max_interaction_bins: int = parameter(default=32, rule=whole(2, 256))
    learning_rate: float = parameter(default=1.0, rule=real(0, 1, ends="(]"))
    max_iter: int = parameter(default=200, rule=whole(1))
    time_limit: float | None = parameter(default=600.0, rule=NONE | real(0))
    cv: Any = parameter(default=5, rule=CV)

    n_iter_: int = fitted("n_iter")

    def _fit(self, data: TrainingData) -> None:
        schema = data.schema
        self.directions_ = [
            way and self._orientation * way for way in read_directions(self.monotonic_cst, schema)
        ]
        if any(self.directions_) and data.n_classes > 2:
            raise ParameterError(
                "monotonic_cst", f"is for a number or two classes, but y has {data.n_classes}."
            )
        is_given = SEVERAL.allows(self.interactions)
        observations = Observations.of(data, self.cv)
        n_effective = float(observations.weights.sum())
        params = {
            "loss": self._core_loss(),
            "has_log_link": self._has_log_link(data),
            "least_dispersion": self._least_dispersion(data),
            "max_rows": int(self.max_rows),
            "min_samples": float(self.min_samples_leaf or min(_FEWEST_ROWS, _LEAST_SHARE * n_effective)),
            "max_bins": int(self.max_bins),
            "max_interaction_bins": int(self.max_interaction_bins),
            "given_pairs": _read_pairs(self.interactions, schema, self.directions_) if is_given else [],
            "max_found_pairs": 0 if is_given else int(self.interactions),
            "directions": self.directions_,
            "has_labels": [isinstance(schema.coding(j), Levels) for j in range(schema.n_columns)],
            "are_rows_dependent": data.response.groups is not None or data.response.time is not None,
            "learning_rate": float(self.learning_rate),
            "max_rounds": int(self.max_iter),
            "time_limit": None if self.time_limit is None else float(self.time_limit),
            "critical_value": observations.critical_value,
            "n_observations": data.total_weight * data.response.mean_trials,
        }
        table = data.table.with_levels(unordered_levels(schema, self.directions_))
        sample = _core.Sample(table, trial_sample(data.response)[0], observations.weights)
        tables, report = _core.fit_additive(
            sample,
            data.response.score_offsets,
            observations.splits,
            observations.clusters,
            params,
            data.runner,
        )
        self.predictor_ = TablePredictor(self._chosen_link(report), tables)
        self.n_iter_ = report["n_rounds"]
        self.stats_ = {"n": data.n_observations, **self._measures(report), "converged": report["converged"]}
        self._add_notes(data, report)

    def _core_loss(self) -> Any:
        raise NotImplementedError

    def _has_log_link(self, data: TrainingData) -> bool | None:
        """Whether the squared error is fitted through the log link. None lets validation decide."""
        return False

    def _chosen_link(self, report: dict[str, Any]) -> str:
        return self._link

    def _least_dispersion(self, data: TrainingData) -> float:
        return 0.0

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        raise NotImplementedError

    def _add_notes(self, data: TrainingData, report: dict[str, Any]) -> None:
        schema, notes = data.schema, data.notes
        if report["timed_out"]:
            notes.not_converged(
                f"The fit did not finish within its time limit of {self.time_limit:g} s, so the model may "
                f"lack pairs and be shrunk by the wrong amount. Raise {setting('time_limit')}."
            )
        elif not report["converged"]:
            notes.not_converged(
                f"The fit did not converge: the effects were still changing after "
                f"{counted(self.max_iter, 'round')}. Raise {setting('max_iter')}, or "
                f"change {setting('learning_rate')}."
            )
        elif report["held_out_loss"] >= report["held_out_null_loss"]:
            notes.add("On held-out rows the model did no better than the average, so read nothing into it.")
        if report["has_log_link"]:
            ratio = report["log_link_ratio"]
            reason = (
                "" if ratio is None else f" It lowered the curves' held-out squared error by {1 - ratio:.1%}."
            )
            notes.add(
                "The model has a log link, so effects add up to the logarithm of the prediction, and the "
                f"exponential of an effect multiplies it.{reason}"
            )
        if report["is_at_row_limit"]:
            notes.add(
                f"The tables were shortened to stay within {counted(self.max_rows, 'row')}. A larger "
                f"{setting('max_rows')} may be more accurate."
            )
        if len(gaps := np.flatnonzero(schema.profile.n_missing)):
            where = schema.describe_missing(schema.profile.n_missing, gaps)
            notes.add(f"Missing values in {where} have effects of their own, where the data show one.")
        if constrained := [schema.name(j) for j, direction in enumerate(self.directions_) if direction]:
            notes.add(f"These columns are monotone by constraint, and so in no pair: {quoted(constrained)}.")
        notes.add("Held-out measures are a little optimistic, since all rows chose the pairs and the pieces.")


def _read_pairs(interactions: Any, schema: Schema, directions: list[int]) -> list[list[int]]:
    pairs: dict[frozenset[int], list[int]] = {}
    for pair in interactions:
        positions = (
            [schema.position(column, "interactions") for column in pair] if SEVERAL.allows(pair) else []
        )
        if len(positions) != 2 or positions[0] == positions[1]:
            raise ValueError(
                f"interactions must list pairs of different columns, such as [('a', 'b')], but it "
                f"holds {pair!r}."
            )
        if constrained := [schema.name(j) for j in positions if directions[j]]:
            raise ValueError(
                f"interactions pairs {quoted(constrained)}, which could then break monotonic_cst. Drop the "
                "pair or the constraint."
            )
        pairs.setdefault(frozenset(positions), positions)
    return list(pairs.values())
