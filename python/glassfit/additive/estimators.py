"""The additive model as a regressor and as a classifier."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.additive.bags import N_BAGS, as_counts, deal
from glassfit.additive.terms import Term
from glassfit.arrays import AnyArray, FloatArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import BY_COLUMN, CV, NONE, SEVERAL, estimator, fitted, parameter, real, whole
from glassfit.base.tasks import Classifier, Regressor
from glassfit.boosting.constraints import in_order, read_directions
from glassfit.data.codings import LeftOut, Levels
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.data.training import TrainingData
from glassfit.messages import counted, joined, quoted
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PLOTTED = 9


@estimator
class AdditiveModel(Estimator):
    """An intercept, plus a curve for each column, plus a surface for each of a few pairs.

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
        The splits that end the boosting and judge the pairs. Five or more folds are also the bags
        that are averaged; otherwise eight shuffled bags train beside the splits.

    Attributes
    ----------
    intercept_ : float or array
        The mean output on the training rows. Like `decision_function`, it ignores `pos_label`.
    pairs_ : list of pairs of names
    feature_importances_ : array
        The mean size of each column's curve, plus half that of each of its pairs.
    n_iter_ : int
    """

    interactions: Any = parameter(default=10, rule=whole(0) | SEVERAL)
    monotonic_cst: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    max_bins: int = parameter(default=255, rule=whole(2, 4096))
    max_interaction_bins: int = parameter(default=32, rule=whole(2, 256))
    learning_rate: float = parameter(default=0.1, rule=real(0, 1, ends="(]"))
    max_iter: int = parameter(default=2000, rule=whole(1))
    cv: Any = parameter(default=N_BAGS, rule=CV)

    model_: _core.Additive = fitted()
    #: For each column, whether the core's score may only rise (1) or only fall (-1) with it, or 0.
    directions_: list[int] = fitted()
    n_iter_: int = fitted()
    stats_: dict[str, Any] = fitted()

    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's average effect."
    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "repeated rows are dealt into different bags, and a weighted row into one",
    )

    @property
    def intercept_(self) -> float | FloatArray:
        intercepts = self.model_.intercepts
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @property
    def pairs_(self) -> list[tuple[str, ...]]:
        return [
            tuple(map(self.schema_.name, term.columns)) for term in self.terms() if len(term.columns) == 2
        ]

    @property
    def feature_importances_(self) -> FloatArray:
        importances = np.zeros(self.n_features_in_)
        for term in self.terms():
            importances[list(term.columns)] += term.importance / len(term.columns)
        return importances

    def terms(self) -> list[Term]:
        """Every curve and surface, the most important first. With two classes they are about `pos_label`."""
        self._require_fitted()
        terms = [
            Term(
                tuple(parts["columns"]),
                tuple(parts["thresholds"]),
                self._sign * parts["values"] + 0.0,
                parts["std_errors"],
                parts["weights"],
                self._sign * parts["at_new_label"] + 0.0,
                self._output_name,
                self._score_names,
                self.schema_,
            )
            for parts in self.model_.terms()
            if not isinstance(self.schema_.coding(parts["columns"][0]), LeftOut)
        ]
        return sorted(terms, key=lambda term: -term.importance)

    def term(self, *columns: str | int) -> Term:
        """The curve of one column, or the surface of two."""
        return self._find(self.terms(), columns)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The whole model: the output is the intercept plus one effect from each other table."""
        terms, intercepts = self.terms(), self._sign * self.model_.intercepts
        of_class = {} if self._score_names is None else {"class": self._score_names}
        tables = {"(intercept)": pd.DataFrame(of_class | {"effect": intercepts})}
        return tables | {term.name: term.table for term in terms}

    def summary(self) -> Summary:
        terms = self.terms()
        seen = [term.values[:, term.weights > 0] for term in terms]
        table = pd.DataFrame(
            {
                "importance": [term.importance for term in terms],
                "lowest": [values.min() for values in seen],
                "highest": [values.max() for values in seen],
            },
            index=pd.Index([term.name for term in terms], name="term"),
        )
        intercepts = self._sign * self.model_.intercepts
        stats, details = self.stats_ | {"intercept": float(intercepts[0])}, {}
        if self._score_names is not None:
            del stats["intercept"]
            details["Intercepts"] = pd.DataFrame({"intercept": intercepts}, index=self._score_names)
        note = "Importance is the mean size of a term's effect; lowest and highest are its extremes."
        title = f"Additive model of {self._output_name}"
        return Summary(title, table, stats, [*self.notes_, note], {**details})

    def plot(self, ax: "Axes | None" = None, terms: Sequence[Any] | None = None) -> "Axes":
        """Curves and heat maps on one scale, in panels that share the place of `ax`.

        `terms` lists columns and pairs of columns; by default, the nine most important terms.
        """
        from glassfit.plots.additive import plot_terms

        ranked = self.terms()
        if terms is None:
            return plot_terms(ranked[:_MOST_PLOTTED], ax)
        listed: list[Any] = list(terms) if SEVERAL.allows(terms) else [terms]
        if not listed:
            raise ValueError("terms is empty, so there is nothing to plot.")
        return plot_terms([self._find(ranked, t if SEVERAL.allows(t) else [t]) for t in listed], ax)

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """The terms, ranked by the mean size of their effect."""
        from glassfit.plots.bars import bars

        return bars(self.summary().table["importance"], f"Mean size of effect on {self._output_name}", ax)

    def _find(self, terms: list[Term], columns: Sequence[str | int]) -> Term:
        positions = sorted(self.schema_.position(column, "term") for column in columns)
        for term in terms:
            if sorted(term.columns) == positions:
                return term
        pairs = joined(" × ".join(pair) for pair in self.pairs_) or "none"
        raise ValueError(
            f"The model has no term for {quoted(columns) or 'no column'}. Its pairs are: {pairs}."
        )

    @property
    def _output_name(self) -> str:
        return self.target_name_

    @property
    def _score_names(self) -> AnyArray | None:
        return None

    @property
    def _sign(self) -> float:
        """Turns the core's scores into what results are about."""
        return 1.0

    def _fit(self, data: TrainingData) -> None:
        schema, n_classes = data.schema, None if data.classes is None else len(data.classes)
        self.directions_ = [int(self._sign) * way for way in read_directions(self.monotonic_cst, schema)]
        if any(self.directions_) and n_classes is not None and n_classes > 2:
            raise ValueError(f"monotonic_cst is for a number or two classes, but y has {n_classes}.")
        is_given = SEVERAL.allows(self.interactions)
        bags, n_averaged = deal(counts := as_counts(data), self.cv)
        settings = {
            "n_classes": n_classes,
            "max_bins": int(self.max_bins),
            "max_interaction_bins": int(self.max_interaction_bins),
            "given_pairs": _read_pairs(self.interactions, schema, self.directions_) if is_given else [],
            "max_found_pairs": 0 if is_given else int(self.interactions),
            "directions": self.directions_,
            "has_labels": [isinstance(schema.coding(j), Levels) for j in range(schema.n_columns)],
            "learning_rate": float(self.learning_rate),
            "max_rounds": int(self.max_iter),
            "n_averaged": n_averaged,
            "seed": data.seed,
        }
        sample = counts.sample(in_order(data.table, schema, self.directions_))
        self.model_, record = _core.fit_additive(sample, bags, settings, data.runner)
        self.n_iter_ = record["n_rounds"]
        n = int(data.total_weight) if data.has_whole_weights else data.n_rows
        self.stats_ = {"n": n, **self._measures(record), "converged": record["converged"]}
        self._add_notes(data, record)

    def _measures(self, record: dict[str, Any]) -> dict[str, float]:
        raise NotImplementedError

    def _add_notes(self, data: TrainingData, record: dict[str, Any]) -> None:
        schema, notes = data.schema, data.notes
        if not record["converged"]:
            notes.not_converged(
                "Boosting did not converge: held-out loss was still falling after "
                f"{counted(self.max_iter, 'round')}. Raise max_iter or learning_rate."
            )
        elif record["held_out_loss"] >= record["held_out_null_loss"]:
            notes.add("On held-out rows the model did no better than the average, so read nothing into it.")
        if len(gaps := np.flatnonzero(schema.profile.n_missing)):
            where = schema.describe_missing(schema.profile.n_missing, gaps)
            notes.add(f"Missing values in {where} have effects of their own.")
        if constrained := [schema.name(j) for j, direction in enumerate(self.directions_) if direction]:
            notes.add(f"Monotone by constraint, and so in no pair: {quoted(constrained)}.")
        if gains := record["pair_gains"]:
            names = (
                " × ".join(map(schema.name, term["columns"])) for term in self.model_.terms()[-len(gains) :]
            )
            falls = joined(f"{name} ({gain:.1%})" for name, gain in zip(names, gains, strict=True))
            notes.add(f"These pairs each clearly lowered held-out loss, in turn: {falls}.")
        notes.add("Held-out measures are a little optimistic, since the same rows chose when to stop.")

    def _scores(self, table: _core.Table) -> FloatArray:
        return self.model_.scores(table, self._runner())

    def _shares(self, table: _core.Table) -> tuple[FloatArray, FloatArray, FloatArray]:
        return self.model_.shares(table, self._runner()), self.model_.intercepts, self._scores(table)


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


@estimator
class AdditiveRegressor(AdditiveModel, Regressor):
    """An additive model of a number, by least squares. See `AdditiveModel` for the parameters."""

    def explain(self, X: TableLike) -> Explanation:
        """Each column's curve, plus half of each of its pairs. They add up to the prediction."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table))

    def _predict(self, table: _core.Table) -> FloatArray:
        return self._scores(table)[:, 0]

    @property
    def _typical_error(self) -> float | None:
        error: float = self.stats_["held_out_rmse"]
        return None if math.isnan(error) else error

    def _measures(self, record: dict[str, Any]) -> dict[str, float]:
        def explained(loss: float, null_loss: float) -> float:
            return 1 - loss / null_loss if null_loss > 0 else math.nan

        return {
            "r2": explained(record["training_loss"], record["null_loss"]),
            "held_out_r2": explained(record["held_out_loss"], record["held_out_null_loss"]),
            "held_out_rmse": math.sqrt(record["held_out_loss"]),
        }


@estimator
class AdditiveClassifier(AdditiveModel, Classifier):
    """An additive model of the log-odds of two or more classes. See `AdditiveModel` for the parameters."""

    def decision_function(self, X: TableLike) -> FloatArray:
        """The log-odds of the second class; with more than two, a score for each class."""
        scores = self._scores(self._encode(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def explain(self, X: TableLike) -> Explanation:
        """Each column's curve, plus half of each of its pairs. They add up to the log-odds."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table), "log-odds")

    def _predict_proba(self, table: _core.Table) -> FloatArray:
        return _core.probabilities(self._scores(table), self._runner())

    @property
    def _output_name(self) -> str:
        return f"log-odds of {self._subject}"

    @property
    def _score_names(self) -> AnyArray | None:
        return self.classes_ if self._positive is None else None

    @property
    def _sign(self) -> float:
        return -1.0 if self._positive == 0 else 1.0

    def _measures(self, record: dict[str, Any]) -> dict[str, float]:
        return {
            "log_loss": record["training_loss"],
            "held_out_log_loss": record["held_out_loss"],
            "null_log_loss": record["null_loss"],
        }
