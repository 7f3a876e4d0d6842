"""A set of nearly equal models, as tables, sentences and a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray, TableLike
from glassfit.base.alternatives import Alternative, Found
from glassfit.base.estimator import Estimator
from glassfit.messages import counted, held_warnings, joined, setting
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number, sentences_text


class Models(Sequence[Estimator]):
    """Fitted estimators. One that the search only measured is fitted when it is first asked for."""

    def __init__(self, alternatives: list[Alternative]) -> None:
        self._alternatives, self._fitted = alternatives, dict[int, Estimator]()

    def __len__(self) -> int:
        return len(self._alternatives)

    @overload
    def __getitem__(self, at: int) -> Estimator: ...
    @overload
    def __getitem__(self, at: slice) -> list[Estimator]: ...
    def __getitem__(self, at: int | slice) -> Estimator | list[Estimator]:
        if isinstance(at, slice):
            return [self[k] for k in range(len(self))[at]]
        if (at := range(len(self))[at]) not in self._fitted:
            own = self._alternatives[at]
            self._fitted[at] = own.model if own.complete is None else own.complete()
        return self._fitted[at]

    def __repr__(self) -> str:
        return f"[{counted(len(self), 'fitted model')}]"


@dataclass(frozen=True, eq=False, repr=False)
class Alternatives(PrintsAsSummary):
    """What `alternatives` gives. It prints as sentences.

    Attributes
    ----------
    models : sequence of fitted estimators
        From the lowest training loss to the highest.
    table : DataFrame
        For each of them its `loss`, the share `excess` by which that is above the given model's, its
        `size` in columns, conditions or leaves, and a `description`.
    reliance : DataFrame
        For each column, the `least` and the `most` that any of the models relies on it, and the
        `share_of_models` that use it. A model's reliance is the mean size of the column's share in `explain`.
    reliance_by_model : DataFrame
        Models × columns.
    complete : bool
        Whether these are all the alternatives. If not, the true range of reliance may be wider.
    loss : float
        That of the given model.
    """

    _found: Found
    _max_models: int
    reliance_by_model: pd.DataFrame
    tolerance: float
    subject: str

    @cached_property
    def models(self) -> Models:
        return Models(self._found.alternatives)

    @property
    def complete(self) -> bool:
        return self._found.is_complete

    @property
    def loss(self) -> float:
        return self._found.loss

    @property
    def table(self) -> pd.DataFrame:
        listed = self._found.alternatives
        losses = np.array([own.loss for own in listed])
        columns = {
            "loss": losses,
            "excess": losses / self.loss - 1 if self.loss else np.zeros(len(losses)),
            "size": [own.size for own in listed],
            "description": [own.description for own in listed],
        }
        return pd.DataFrame(columns).rename_axis("model")

    @property
    def reliance(self) -> pd.DataFrame:
        sizes = self.reliance_by_model
        table = pd.DataFrame(
            {"least": sizes.min(), "most": sizes.max(), "share_of_models": (sizes > 0).mean()}
        )
        return table.sort_values(["least", "most"], ascending=False, kind="stable").rename_axis("column")

    def prediction_range(self, X: TableLike) -> FloatArray:
        """Rows × (lowest, highest) of the models' predictions, or of their probabilities of `pos_label`.

        With more than two classes, each row has the class on which the models disagree most.
        """
        models = [own.model for own in self._found.alternatives]
        rows = as_input(models[0], X)
        lowest = highest = _outputs(models[0], rows)
        with held_warnings():
            for model in models[1:]:
                outputs = _outputs(model, rows)
                lowest, highest = np.minimum(lowest, outputs), np.maximum(highest, outputs)
        widest = np.arange(len(lowest)), np.argmax(highest - lowest, axis=1)
        return np.column_stack([lowest[widest], highest[widest]])

    def disagreement(self, X: TableLike) -> FloatArray:
        """For each row, the highest of the models' predictions or probabilities less the lowest."""
        return np.diff(self.prediction_range(X))[:, 0]

    def sentences(self) -> list[str]:
        """What the set shows, in plain words."""
        found, table, reliance = self._found, self.table, self.reliance
        within = f"{found.loss_name} within {100 * self.tolerance:.3g}% of the model's {number(self.loss)}"
        count = ("" if self.complete else "At least ") + counted(len(table), found.noun)
        lines = [f"{count} for {self.subject} {'has' if len(table) == 1 else 'have'} a training {within}."]
        if len(table) > 1:
            every = "Every one" if self.complete else "Every one that was found"
            used = reliance["share_of_models"]
            for text, names, conjunction in (
                (f"{every} uses {{}}.", used.index[used == 1], "and"),
                (
                    "Only some use {}, so the data do not settle whether those are needed.",
                    used.index[used % 1 > 0],
                    "or",
                ),
                ("None uses {}.", used.index[used == 0], "or"),
            ):
                lines += [text.format(joined(map(repr, names), conjunction))] * bool(len(names))
            lines += self._substitutes()
            smallest = int(table["size"].argmin())
            lines.append(f"The smallest is models[{smallest}]: {table['description'][smallest]}.")
        if not self.complete:
            reason = "The search does not prove that these are all"
            if not found.is_finished or len(table) >= self._max_models:
                reason = (
                    f"The search stopped at {setting('max_models' if found.is_finished else 'time_limit')}"
                )
            lines.append(f"{reason}, so the range of reliance on a column may be wider.")
        return lines

    def summary(self) -> Summary:
        """The range of reliance on each column, with the sentences as notes."""
        stats = {"models": len(self.models), "loss": self.loss, "complete": self.complete}
        notes = [*self.sentences(), self._found.scope]
        return Summary(
            f"Reliance on each column among the alternatives for {self.subject}", self.reliance, stats, notes
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """For each column, the range of reliance on it, with the best model's marked."""
        from glassfit.analysis.alternatives.plots import plot_reliance

        return plot_reliance(self.reliance, self.reliance_by_model, self.subject, ax)

    def __repr__(self) -> str:
        return sentences_text(self.sentences())

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.table, "Reliance": self.reliance}

    def _substitutes(self) -> list[str]:
        """Pairs of columns of which each can be spared, but not both."""
        lacks = (self.reliance_by_model == 0).loc[:, lambda own: own.any() & ~own.all()]
        together = lacks.to_numpy(float).T @ lacks.to_numpy(float)
        pairs = np.argwhere(np.triu(together == 0))[:3]
        among = "" if self.complete else " that was found"
        return [
            f"Either {first!r} or {second!r} can go, but no model{among} does without both."
            for first, second in (lacks.columns[pair] for pair in pairs)
        ]


def as_input(model: Estimator, X: TableLike) -> Any:
    """X for `model` and its alternatives: encoded once, unless a formula or a role needs the user's table."""
    return (
        X if model.formula is not None or model.roles_.keys() & {"exposure", "offset"} else model._encode(X)
    )


def _outputs(model: Any, rows: Any) -> FloatArray:
    """Rows × outputs."""
    if not model._has_classes:
        return np.asarray(model.predict(rows))[:, None]
    shares: FloatArray = model.predict_proba(rows)
    return shares if model._positive is None else shares[:, [model._positive]]
