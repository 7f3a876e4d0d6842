"""Fitting an additive model by boosting, in bags."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.base.loss_regressor import mean_trials, trial_sample
from glassfit.base.monotone import read_directions, unordered_levels
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TablePredictor
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.messages import counted, joined, quoted, setting
from glassfit.models.additive.bags import N_BAGS, Bagging
from glassfit.models.additive.model import AdditiveModel
from glassfit.rules import BY_COLUMN, CV, NONE, SEVERAL, real, whole


@estimator
class BoostedAdditiveModel(AdditiveModel):
    """An additive model whose curves grow by boosting, and are averaged over bags.

    Parameters
    ----------
    interactions : int or list of pairs, default 10
        The most pairs to find; only those that clearly lower held-out loss are kept. A list of
        pairs of names or positions is used as it is.
    monotonic_cst : dict or list, optional
        By column, 1 if the output may only rise with it and -1 if it may only fall; for two classes,
        the probability of `pos_label`. Such a column is in no pair.
    max_bins, max_interaction_bins : int, default 255 and 32
        The most bins of a numeric column in its curve, and in a pair.
    learning_rate : float, default 0.1
        That of the first round; later rounds speed up as what is left grows fainter.
    max_iter : int, default 2000
        The most rounds of boosting. Held-out loss ends it sooner.
    cv : int, splitter or list of splits, default 8
        The splits that end the boosting and choose the pairs. Five or more shuffled folds are also the
        bags that are averaged; otherwise eight shuffled bags train beside the splits.

    Attributes
    ----------
    n_iter_ : int
        The rounds of boosting.
    """

    interactions: Any = parameter(default=10, rule=whole(0) | SEVERAL)
    monotonic_cst: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    max_bins: int = parameter(default=255, rule=whole(2, 4096))
    max_interaction_bins: int = parameter(default=32, rule=whole(2, 256))
    learning_rate: float = parameter(default=0.1, rule=real(0, 1, ends="(]"))
    max_iter: int = parameter(default=2000, rule=whole(1))
    cv: Any = parameter(default=N_BAGS, rule=CV)

    n_iter_: int = fitted("n_iter")

    def _fit(self, data: TrainingData) -> None:
        schema = data.schema
        self.directions_ = [
            way and self._orientation * way for way in read_directions(self.monotonic_cst, schema)
        ]
        if any(self.directions_) and data.n_classes > 2:
            raise ValueError(f"monotonic_cst is for a number or two classes, but y has {data.n_classes}.")
        is_given = SEVERAL.allows(self.interactions)
        bagging = Bagging.of(data, self.cv)
        params = {
            "loss": self._core_loss(),
            "least_dispersion": self._least_dispersion(data),
            "max_bins": int(self.max_bins),
            "max_interaction_bins": int(self.max_interaction_bins),
            "given_pairs": _read_pairs(self.interactions, schema, self.directions_) if is_given else [],
            "max_found_pairs": 0 if is_given else int(self.interactions),
            "directions": self.directions_,
            "has_labels": [isinstance(schema.coding(j), Levels) for j in range(schema.n_columns)],
            "learning_rate": float(self.learning_rate),
            "max_rounds": int(self.max_iter),
            "n_averaged": bagging.n_averaged,
            "critical_value": bagging.critical_value,
            "n_observations": data.total_weight * mean_trials(data.response),
            "seed": data.seed,
        }
        table = data.table.with_levels(unordered_levels(schema, self.directions_))
        sample = _core.Sample(table, trial_sample(data.response)[0], bagging.weights)
        tables, report = _core.fit_additive(
            sample, data.response.score_offsets, bagging.bags, bagging.clusters, params, data.runner
        )
        self.predictor_ = TablePredictor(self._link, tables)
        self.n_iter_ = report["n_rounds"]
        self.stats_ = {"n": data.n_observations, **self._measures(report), "converged": report["converged"]}
        self._add_notes(data, report)

    def _core_loss(self) -> Any:
        raise NotImplementedError

    def _least_dispersion(self, data: TrainingData) -> float:
        return 0.0

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        raise NotImplementedError

    def _add_notes(self, data: TrainingData, report: dict[str, Any]) -> None:
        schema, notes = data.schema, data.notes
        if not report["converged"]:
            notes.not_converged(
                "Boosting did not converge: held-out loss was still falling after "
                f"{counted(self.max_iter, 'round')}. "
                f"Raise {setting('max_iter')} or {setting('learning_rate')}."
            )
        elif report["held_out_loss"] >= report["held_out_null_loss"]:
            notes.add("On held-out rows the model did no better than the average, so read nothing into it.")
        if len(gaps := np.flatnonzero(schema.profile.n_missing)):
            where = schema.describe_missing(schema.profile.n_missing, gaps)
            notes.add(f"Missing values in {where} have effects of their own.")
        if constrained := [schema.name(j) for j, direction in enumerate(self.directions_) if direction]:
            notes.add(f"Monotone by constraint, and so in no pair: {quoted(constrained)}.")
        if gains := report["pair_gains"]:
            names = (
                " × ".join(map(schema.name, term["columns"])) for term in self.model_.terms()[-len(gains) :]
            )
            falls = joined(f"{name} ({gain:.1%})" for name, gain in zip(names, gains, strict=True))
            notes.add(f"These pairs each clearly lowered held-out loss, in turn: {falls}.")
        notes.add("Held-out measures are a little optimistic, since the same rows chose when to stop.")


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
