"""A rule set: its search, and its rules as a table, in words and as a picture."""

from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.loss_regressor import trial_sample
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import RulePredictor, suits_its_model
from glassfit.data.conditions import Conversion, QueryWording, can_be_queried, learn_conversions
from glassfit.data.containers import pandas_index
from glassfit.data.observations import written_out_size
from glassfit.data.training import TrainingData
from glassfit.messages import counted, quoted, setting, warn
from glassfit.models.rules.wording import RuleWording
from glassfit.results.summary import Summary
from glassfit.rules import FLAG, NONE, one_of, real, whole

#: By default no rule rests on fewer rows, unless they are over a quarter of the table.
_FEWEST_ROWS = 10


@estimator
class RuleSet(Estimator):
    """An intercept, plus a few rules that each add a constant or a straight line where their conditions hold.

    Parameters
    ----------
    max_rules : int, default 20
        The most rules. A rule is kept only if it gains more than chance would, so there may be fewer.
    max_conditions : int, default 3
        The most conditions of a rule. Each end of a range counts as one.
    lines : bool, default True
        Whether a rule may add a straight line in one column. Otherwise each adds a constant.
    min_samples_leaf : int or "auto", default "auto"
        The fewest training rows in which a rule may hold, and the fewest that each of its conditions must
        exclude. By default it is 10, or a quarter of the rows if that is fewer.
    time_limit : float or None, default 60
        Seconds for the search, after which the rules found so far are fitted and a warning says so.
    memory_limit : float, default 1500
        Megabytes for the search. A table that needs more is sampled.

    Attributes
    ----------
    intercept_ : float or ndarray
        The score where no rule adds anything. Like `decision_function`, it ignores `pos_label`.
    n_rules_ : int
        The rows of `rules`.
    feature_importances_ : ndarray
        For each column, an equal share of the importance of each rule that reads it.
    is_finished_ : bool
        Whether the search came to its end within `time_limit`.
    stats_ : dict
        The measures of fit in `summary`.
    conversions_ : dict
        By position, the columns that `rules` must convert before it can compare them.
    had_numbered_columns_ : bool
        Whether the training frame's column labels were their positions.
    """

    max_rules: int = parameter(default=20, rule=whole(1, 500), kw_only=False)
    max_conditions: int = parameter(default=3, rule=whole(1, 20), kw_only=False)
    lines: bool = parameter(default=True, rule=FLAG)
    min_samples_leaf: int | Literal["auto"] = parameter(default="auto", rule=whole(1) | one_of("auto"))
    time_limit: float | None = parameter(default=60.0, rule=NONE | real(0, ends="(]"))
    memory_limit: float = parameter(default=1500, rule=real(0, ends="(]"))

    predictor_: RulePredictor = fitted("predictor", check=suits_its_model)
    is_finished_: bool = fitted("is_finished")
    stats_: dict[str, Any] = fitted("stats")
    conversions_: dict[int, Conversion] = fitted("conversions")
    had_numbered_columns_: bool = fitted("had_numbered_columns")

    _newly_missing_rule: ClassVar[str] = (
        "They meet each condition that most of its training rows met, and count as a line's origin."
    )

    @property
    def intercept_(self) -> float | FloatArray:
        intercepts = self.predictor_.intercepts
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @property
    def n_rules_(self) -> int:
        return len(self.predictor_.rules)

    @property
    def feature_importances_(self) -> FloatArray:
        importances = np.zeros(self.schema_.n_columns)
        for rule in self.predictor_.rules:
            importances[rule.columns] += rule.importance / len(rule.columns)
        return importances

    def rules(self, complete: bool = True) -> pd.DataFrame:
        """A row for each rule, the most important first.

        ``X.query(conditions)`` selects exactly the rows in which a rule holds, and `text` says the same in
        words. There the rule adds `effect`. If it has a `column`, it also adds ``slope * (x - origin)``,
        where x is the cell limited to the range from `low` to `high`, or `origin` if the cell is missing.
        Dates and durations are then counted in days, dates from 1970. `n` counts the training rows in which
        the rule holds, and `importance` is the standard deviation of what it adds to all of them.

        With two classes the effects are on the log-odds of `pos_label`. With more, `effect` and `slope`
        have a column for each class, such as ``effect[Adelie]``.

        Parameters
        ----------
        complete : bool, default True
            Whether the conditions also cover what training did not have: new labels, and missing values
            in a column that had none. Without that they are shorter.
        """
        rules, schema = self.predictor_.rules, self.schema_
        name_of = str if self.had_numbered_columns_ else schema.name
        names = map(name_of, sorted({j for rule in rules for j in rule.conditions or rule.columns}))
        if unwritable := [name for name in names if not can_be_queried(name)]:
            warn(
                f"DataFrame.query cannot refer to {quoted(unwritable)}. Rename and refit to query the rules."
            )
        query = QueryWording(schema, self.conversions_, self.had_numbered_columns_, complete)
        always = "{0}.notna() or {0}.isna()"
        lines, no_slopes = [rule.line for rule in rules], np.full(self.predictor_.n_scores, np.nan)
        table = {
            "conditions": [
                " and ".join(query.clause(j, region) for j, region in rule.conditions.items())
                or always.format(query.operand(rule.columns[0]))
                for rule in rules
            ],
            "text": [*map(RuleWording(schema).conditions, rules)],
            **self._by_score("effect", [rule.values for rule in rules]),
            "column": [schema.name(line.column) if line else np.nan for line in lines],
            **self._by_score("slope", [line.slopes if line else no_slopes for line in lines]),
            **{key: [getattr(line, key, np.nan) for line in lines] for key in ("origin", "low", "high")},
        }
        return self._rule_table(table)

    def apply(self, X: TableLike) -> pd.DataFrame:
        """For each row of X and each rule, whether the rule holds."""
        holds = self.predictor_.rule_set.coverage(self._encode(X), self._runner())
        return pd.DataFrame(holds > 0, pandas_index(X), self._rule_numbers)

    def summary(self) -> Summary:
        """The rules in words, with the fit to the training rows."""
        rules, wording, sign = self.predictor_.rules, RuleWording(self.schema_), self._orientation
        table: dict[str, Any] = {"if": [*map(wording.conditions, rules)]}
        for score, heading in enumerate(self._headings("add")):
            table[heading] = [wording.effect(rule, score, sign) for rule in rules]
        intercepts = zip(
            self._headings("intercept"), (sign * self.predictor_.intercepts).tolist(), strict=True
        )
        stats = (
            self.stats_ | dict(intercepts) | {"size": self.predictor_.size, "converged": self.is_finished_}
        )
        notes = [
            *self.notes_,
            f"Start from the intercept, and add every rule that holds. The total gives {self._output_name}.",
        ]
        if any(rule.line for rule in rules):
            notes.append(
                "A line stays level beyond the range of its training rows, and adds nothing to its rule's "
                "constant where its column is missing."
            )
        notes.append("These figures are for the training rows. Validate to learn the error on new ones.")
        title = f"Rule set for {self._output_name}, with {counted(len(rules), 'rule')}"
        return Summary(title, self._rule_table(table), stats, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """What each rule adds where it holds: a bar for a constant, and an arrow over the range of a line."""
        from glassfit.models.rules.plots import plot_rules

        return plot_rules(self, ax)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | {"Rules": self.rules()}

    @property
    def _rule_numbers(self) -> pd.Index:
        return pd.RangeIndex(1, self.n_rules_ + 1, name="rule")

    def _rule_table(self, columns: dict[str, Any]) -> pd.DataFrame:
        rules = self.predictor_.rules
        sizes = np.array([rule.n_rows for rule in rules])
        are_whole = np.allclose(sizes, sizes.round(), rtol=1e-9, atol=0) and (sizes < 2**53).all()
        measures = {
            "n": sizes.round().astype(np.int64) if are_whole else sizes,
            "importance": np.array([rule.importance for rule in rules]),
        }
        return pd.DataFrame(columns | measures, self._rule_numbers)

    def _headings(self, name: str) -> list[str]:
        """One for each score."""
        return [name] if self._score_names is None else [f"{name}[{label}]" for label in self._score_names]

    def _by_score(self, name: str, rows: list[FloatArray]) -> dict[str, FloatArray]:
        values = self._orientation * np.reshape(rows, (-1, self.predictor_.n_scores)) + 0.0
        return dict(zip(self._headings(name), values.T, strict=True))

    @property
    def _output_name(self) -> str:
        raise NotImplementedError

    @property
    def _score_names(self) -> AnyArray | None:
        return None

    def _losses(self, data: TrainingData) -> dict[str, Any]:
        """The core's `loss`, `alternative` and `least_dispersion`."""
        raise NotImplementedError

    def _measures(self, data: TrainingData, report: dict[str, Any]) -> dict[str, float]:
        raise NotImplementedError

    def _fit(self, data: TrainingData) -> None:
        schema, (target, weights) = data.schema, trial_sample(data.response)
        n_written_out = None if "trials" in self.roles_ else written_out_size(data)
        if weights is not None and n_written_out:
            weights = weights * (n_written_out / data.total_weight)
        are_counts = bool(n_written_out) or (data.response.has_frequency_weights and weights is not None)
        counts = (weights if n_written_out else data.weights) if are_counts else None
        n_rows = data.n_rows if counts is None else float(counts.sum())
        # The copies of a row are no further evidence for a rule. Rows that stand for totals, or that were
        # divided out of totals, repeat by nature.
        are_independent = n_written_out or data.n_rows > self.n_training_rows_
        copies = np.bincount(data.fold_maker.copies, counts)
        least = (
            min(_FEWEST_ROWS, max(n_rows // 4, 1))
            if self.min_samples_leaf == "auto"
            else self.min_samples_leaf
        )
        params = self._losses(data) | {
            "max_rules": int(self.max_rules),
            "max_conditions": int(self.max_conditions),
            "least_rows": float(least),
            "takes_line": [
                bool(self.lines) and j not in schema.label_counts for j in range(schema.n_columns)
            ],
            "repeats": 1.0 if are_independent else max(float(copies @ (copies / n_rows)), 1.0),
            "seconds": None if self.time_limit is None else float(self.time_limit),
            "bytes": 1e6 * self.memory_limit,
            "seed": data.seed,
        }
        sample = _core.Sample(data.table, target, weights)
        rule_set, report = _core.fit_rules(sample, data.response.score_offsets, counts, params, data.runner)
        link = "log" if report["uses_alternative"] else self._link
        self.predictor_, self.is_finished_ = (
            RulePredictor(link, rule_set, schema.label_counts),
            report["is_finished"],
        )
        self.conversions_ = learn_conversions(data)
        self.had_numbered_columns_ = data.given.labels is not None and data.given.names is None
        self.stats_ = {"n": data.n_observations, **self._measures(data, report)}
        self._add_notes(data, report)

    def _add_notes(self, data: TrainingData, report: dict[str, Any]) -> None:
        notes = data.notes
        if report["uses_alternative"]:
            notes.add(
                "The rules add up to the logarithm of the mean, since effects that multiply fitted clearly "
                f"better than effects that add. {setting('link', 'identity')} prevents that."
            )
        if not self.is_finished_:
            notes.not_converged(
                f"The search did not finish: its time limit of {self.time_limit:g} s ended it. Raise "
                f"{setting('time_limit')}, or lower {setting('max_rules')}."
            )
        elif self.n_rules_ == 0:
            notes.add("No rule gained more than chance would, so the model is a constant.")
        elif self.n_rules_ == self.max_rules:
            notes.add(
                f"All {self.max_rules} rules were used. A larger {setting('max_rules')} may fit better."
            )
        if (n_searched := report["n_searched_rows"]) < data.n_rows:
            fitted_to = "all" if report["n_fitted_rows"] == data.n_rows else f"{report['n_fitted_rows']:,}"
            notes.add(
                f"The rules were sought in a sample of {counted(n_searched, 'row')}, and their effects were "
                f"fitted to {fitted_to} of the {data.n_rows:,}."
            )
