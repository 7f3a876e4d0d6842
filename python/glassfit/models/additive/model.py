"""A fitted additive model: its curves and surfaces, as tables and pictures."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import TablePredictor, suits_its_model
from glassfit.data.codings import LeftOut
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.messages import joined, quoted
from glassfit.models.additive.terms import Term, labels_as_text
from glassfit.results.summary import Summary
from glassfit.rules import SEVERAL

_MOST_PLOTTED = 9


@estimator
class AdditiveModel(Estimator):
    """An intercept, plus a curve for each column, plus a surface for each of a few pairs.

    Attributes
    ----------
    intercept_ : float or ndarray
        The mean output on the training rows. Like `decision_function`, it ignores `pos_label`.
    pairs_ : list of pairs of names
        The columns of each surface, the most important first.
    feature_importances_ : ndarray
        The mean size of each column's curve, plus half that of each of its pairs.
    directions_ : list of int
        For each column, whether the score may only rise (1) or only fall (-1) with it, or 0.
    stats_ : dict
        The measures of fit in `summary`.
    model_ : Additive
        The tables, as the core holds them.
    """

    predictor_: TablePredictor = fitted("predictor", check=suits_its_model)
    directions_: list[int] = fitted(
        "directions", shape="columns", check=lambda model: set(model.directions_) <= {-1, 0, 1}
    )
    stats_: dict[str, Any] = fitted("stats")

    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's average effect."

    @property
    def model_(self) -> _core.Additive:
        return self.predictor_.tables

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
        importances = np.zeros(self.schema_.n_columns)
        for term in self.terms():
            importances[list(term.columns)] += term.importance / len(term.columns)
        return importances

    def terms(self) -> list[Term]:
        """Every curve and surface, the most important first. With two classes they are about `pos_label`."""
        sign, terms = self._orientation, []
        for parts in self.model_.terms():
            columns, values, slopes = tuple(parts["columns"]), sign * parts["values"] + 0.0, parts["slopes"]
            if isinstance(self.schema_.coding(columns[0]), LeftOut):
                continue
            term = Term(
                columns,
                tuple(parts["thresholds"]),
                values,
                np.zeros((2 * len(columns) - 1, *values.shape)) if slopes is None else sign * slopes + 0.0,
                parts["weights"],
                sign * parts["at_new_label"] + 0.0,
                parts["importance"]
                or float(np.average(np.abs(values).mean(axis=0), weights=parts["weights"])),
                parts["histogram"],
                parts["pair_reach"],
                partial(_oriented_curve, self.predictor_, columns[0], sign),
                self._output_name,
                self._score_names,
                self.schema_,
            )
            terms.append(term)
        return sorted(terms, key=lambda term: -term.importance)

    def term(self, *columns: str | int) -> Term:
        """The curve of one column, or the surface of two."""
        return self._find(self.terms(), columns)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The whole model: the output is the intercept plus one effect from each other table.

        A column without any effect has no table. `Term.table` says how to read one.
        """
        terms, intercepts = self.terms(), self._orientation * self.model_.intercepts
        of_class = {} if self._score_names is None else {"class": self._score_names}
        tables = {"(intercept)": pd.DataFrame(of_class | {"effect": intercepts})}
        return tables | {term.name: term.table for term in terms if term.is_used}

    def summary(self) -> Summary:
        """The terms by importance, with the fit to training and held-out rows."""
        terms = self.terms()
        seen = [term.extremes for term in terms]
        table = pd.DataFrame(
            {
                "importance": [term.importance for term in terms],
                "lowest": [low for low, _ in seen],
                "highest": [high for _, high in seen],
            },
            index=pd.Index([term.name for term in terms], name="term"),
        )
        intercepts = self._orientation * self.model_.intercepts
        stats = self.stats_ | {"intercept": float(intercepts[0])}
        details: dict[str, pd.DataFrame | str] = {}
        if self._score_names is not None:
            del stats["intercept"]
            details["Intercepts"] = pd.DataFrame({"intercept": intercepts}, index=self._score_names)
        note = "Importance is the mean size of a term's effect; lowest and highest are its extremes."
        title = f"Additive model of {self._output_name}"
        return Summary(title, table, stats, [*self.notes_, note], details)

    def plot(self, ax: Axes | None = None, terms: Sequence[Any] | None = None) -> Axes:
        """Curves and heat maps on one scale, in panels that share the place of `ax`.

        `terms` lists columns and pairs of columns; by default, the nine most important terms.
        """
        from glassfit.models.additive.plots import plot_terms

        ranked = self.terms()
        if terms is None:
            return plot_terms([term for term in ranked[:_MOST_PLOTTED] if term.is_used] or ranked[:1], ax)
        listed: list[Any] = list(terms) if SEVERAL.allows(terms) else [terms]
        if not listed:
            raise ValueError("terms is empty, so there is nothing to plot.")
        return plot_terms([self._find(ranked, t if SEVERAL.allows(t) else [t]) for t in listed], ax)

    def plot_importance(self, ax: Axes | None = None) -> Axes:
        """The terms, ranked by the mean size of their effect."""
        from glassfit.results.plots.bars import bars

        return bars(self.summary().table["importance"], f"Mean size of effect on {self._output_name}", ax)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | {name: labels_as_text(own) for name, own in self.tables().items()}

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


def _oriented_curve(predictor: TablePredictor, column: int, sign: float, cells: FloatArray) -> FloatArray:
    return sign * predictor.curve(column, cells)[[0, 1, 2] if sign > 0 else [0, 2, 1]] + 0.0
