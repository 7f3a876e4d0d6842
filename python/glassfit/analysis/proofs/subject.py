"""A model as the subject of a proof: who reasons about it, and how its outputs become predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glassfit import _core
from glassfit.analysis.proofs.domains import Domain
from glassfit.analysis.proofs.linear import LinearProver
from glassfit.analysis.proofs.provers import Prover, as_table
from glassfit.analysis.proofs.sampled import SampledSearch
from glassfit.analysis.proofs.stepped import SteppedProver
from glassfit.arrays import FloatArray
from glassfit.base.estimator import require_own
from glassfit.base.predictors import LinearPredictor, NetworkPredictor, TablePredictor, TreePredictor
from glassfit.base.protocol import class_position, classes_of, output_name, outputs_of
from glassfit.rules import NONE, real

TIME_LIMIT = NONE | real(0)


@dataclass(frozen=True, eq=False)
class Scale:
    """One prediction, as a rising function of one score."""

    weights: FloatArray
    link: str
    offset: float = 0.0

    def prediction(self, score: float) -> float:
        with np.errstate(over="ignore"):
            return float({"logit": special.expit, "log": np.exp}.get(self.link, float)(score + self.offset))

    def score(self, prediction: float) -> float:
        """Infinite at and beyond the ends of the link's range."""
        if self.link == "logit":
            return float(special.logit(np.clip(prediction, 0, 1)))
        if self.link == "log":
            return float(np.log(prediction)) if prediction > 0 else -np.inf
        return prediction - self.offset


class Subject:
    """Rows here are arrays of the core's numbers, with a cell for each of the user's columns."""

    def __init__(self, model: Any, function: str) -> None:
        self.own = require_own(model, function)
        self.schema, (self.inner, self.columns) = self.own.schema_, self.own._predicting
        self.classes = classes_of(inner := self.inner)
        self.prover: Prover
        match inner.predictor_:
            case LinearPredictor() as predictor:
                self.prover = LinearProver(inner, predictor)
            case NetworkPredictor():
                self.prover = SampledSearch(inner)
            case TablePredictor(tables=tables):
                self.prover = SteppedProver(_core.additive_trees(tables), inner.schema_, inner._runner())
            case TreePredictor(ensemble=trees):
                self.prover = SteppedProver(trees, inner.schema_, inner._runner())

    def used(self, domains: list[Domain]) -> list[Domain]:
        """The prover knows only the columns that the model uses."""
        for position, domain in enumerate(domains):
            if domain.has_missing and not self.own._accepts_missing:
                raise ValueError(f"The model cannot predict with {self.schema.name(position)!r} missing.")
        return [domains[j] for j in self.columns]

    def widened(self, cells: FloatArray, others: Any) -> FloatArray:
        """Rows from the prover, with `others` in the columns that it does not know."""
        rows = np.array(np.broadcast_to(others, (*cells.shape[:-1], self.schema.n_columns)))
        rows[..., self.columns] = cells
        return rows

    def class_position(self, label: Any) -> int | None:
        return class_position(self.inner, label, required=True)

    def name(self, position: int | None) -> str:
        about = output_name(self.inner, position)
        return f"prediction of {about}" if self.classes is None else about

    def scale(self, position: int | None) -> Scale | None:
        """None where the probability depends on several scores; see `leads`."""
        link = self.inner.predictor_.link
        if self.classes is None or len(self.classes) == 2:
            is_first = position == 0
            return Scale(np.array([-1.0 if is_first else 1.0]), link, float(is_first and link == "identity"))
        return Scale(np.eye(len(self.classes))[position], link) if link == "identity" else None

    def leads(self, position: int) -> list[FloatArray]:
        """A class's output less that of each other class, in their order."""
        unit = np.eye(len(self.classes if self.classes is not None else ()))
        return [unit[position] - other for k, other in enumerate(unit) if k != position]

    def outputs(self, rows: FloatArray) -> FloatArray:
        """The model's own predictions, or probabilities, which have the last word on any witness."""
        inner = self.inner
        return outputs_of(inner, as_table(inner.schema_, rows[:, self.columns]), self.classes)

    def predictions(self, rows: FloatArray, position: int | None) -> FloatArray:
        return self.outputs(rows) if position is None else self.outputs(rows)[:, position]

    def frame(self, rows: FloatArray) -> pd.DataFrame:
        frame = self.schema.decode(as_table(self.schema, rows))
        return (
            frame if self.schema.given_names else frame.set_axis(range(self.schema.n_columns), axis="columns")
        )
