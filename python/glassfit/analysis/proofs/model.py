"""A model for proofs: which prover reasons about it, and how its outputs become predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.proofs.domains import Domain
from glassfit.analysis.proofs.formulas import DerivedProver, LinearFormulaProver
from glassfit.analysis.proofs.linear import LinearProver
from glassfit.analysis.proofs.provers import Goal, Prover, as_table
from glassfit.analysis.proofs.rules import RuleProver
from glassfit.analysis.proofs.sampled import SampledSearch
from glassfit.analysis.proofs.tables import TableProver
from glassfit.analysis.proofs.trees import TreeProver
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.estimator import require_own
from glassfit.base.families import LINKS, Link
from glassfit.base.predictors import (
    LinearPredictor,
    MixedPredictor,
    NetworkPredictor,
    OrdinalPredictor,
    RulePredictor,
    TablePredictor,
    TreePredictor,
)
from glassfit.base.protocol import class_position, classes_of, output_name, outputs_of, roles_of
from glassfit.data.roles import SCORE_ROLES
from glassfit.rules import NONE, real

TIME_LIMIT = NONE | real(0)


@dataclass(frozen=True, eq=False)
class Scale:
    """One prediction, as a rising function of one score."""

    weights: FloatArray
    link: Link
    #: Whether the prediction is 1 − the link's mean: the probability of the first of two classes.
    is_complement: bool
    #: What exposure and offset add to the link's score.
    shift: float

    @property
    def has_pole(self) -> bool:
        """Whether the mean is infinite at a score of 0. Proofs then keep to the scores above it."""
        return bool(np.isinf(self.link.mean(0.0)))

    def prediction(self, score: float) -> float:
        mean = float(self.link.mean(self.weights.sum() * score + self.shift))
        return 1 - mean if self.is_complement else mean

    def score(self, prediction: float) -> float:
        """Infinite at and beyond the ends of the link's range."""
        ends = np.sort(self.link.mean([0.0 if self.has_pole else -np.inf, np.inf]))
        mean = np.clip(1 - prediction if self.is_complement else prediction, *ends) + 0.0
        return float(self.weights.sum() * (self.link.score(mean) - self.shift))


def _ordered_scale(predictor: OrdinalPredictor, position: int | None) -> Scale:
    if position not in predictor.order[[0, -1]] or (
        predictor.link == "cloglog" and not predictor.is_mirrored
    ):
        raise ValueError(
            "Proofs about OrdinalRegression are for its lowest or highest class, whose probability never "
            "turns back as the score rises, and for the logit, probit or loglog link."
        )
    is_lowest = bool(position == predictor.order[0])
    shift = -float(predictor.thresholds[0 if is_lowest else -1])
    return Scale(np.array([-1.0 if is_lowest else 1.0]), LINKS[predictor.link], is_lowest, shift)


class ProofModel:
    """Rows here are arrays of the core's numbers, with a cell for each of the user's columns."""

    def __init__(self, model: Any, function: str, min_rows: int = 1) -> None:
        """With `min_rows`, the prover may get further scores, which `for_prover` holds to the same goals."""
        self.own = require_own(model, function)
        self.schema, (self.inner, self.columns) = self.own.schema_.source, self.own._predicting
        self.classes = classes_of(inner := self.inner)
        if self.classes is None and inner.predictor_.n_scores > 1:
            raise ValueError(f"{function} needs a model of one output, and this one predicts several.")
        if any(isinstance(column, int) for column in roles_of(model).values()):
            raise ValueError(
                f"{function} cannot number the columns of an array that also held roles. Fit on a data "
                "frame, or give the roles as arrays."
            )
        #: By role, the column that the fit named, and the value that it is held at.
        self.role_names = {r: c for r, c in roles_of(model).items() if r in SCORE_ROLES and c is not None}
        self.roles: dict[str, Any] = {role: float(SCORE_ROLES[role]) for role in self.role_names}
        self._has_pooled = False
        if min_rows > 1 and (doubled := inner.predictor_.beside_pooled(min_rows)) is not None:
            inner, self._has_pooled = object.__new__(type(inner)), True
            vars(inner).update(vars(self.inner), predictor_=doubled)
        self.prover: Prover
        match inner.predictor_:
            case MixedPredictor(reads_groups=True):
                raise TypeError(
                    f"{function} cannot reason about {type(inner).__name__}, since each of its groups "
                    "has its own effects and a new group may have any."
                )
            case LinearPredictor() as predictor:
                self.prover = LinearProver(inner, predictor)
            case NetworkPredictor():
                self.prover = SampledSearch(inner)
            case TablePredictor(tables=tables):
                self.prover = TableProver(inner, tables)
            case RulePredictor() as predictor:
                self.prover = RuleProver(inner, predictor)
            case TreePredictor(ensemble=trees):
                self.prover = TreeProver(inner, trees)
            case predictor:
                raise TypeError(f"{function} cannot reason about a model of the form {predictor.form!r}.")
        #: None also for a formula that only lists columns, of which the provers above know enough.
        self._derivation = derivation = inner._derivation
        if derivation is None:
            return
        if (
            derivation.terms
            and not derivation.offsets
            and len(set(derivation.plain_columns) - {None}) == len(derivation.terms)
        ):
            self.columns = [self.columns[j] for j in derivation.plain_columns if j is not None]
            self._derivation = None
        elif isinstance(inner.predictor_, LinearPredictor):
            self.prover = LinearFormulaProver(inner, derivation, inner.predictor_)
        else:
            self.prover = DerivedProver(inner, derivation, self.prover)

    def for_prover(self, goals: list[Goal]) -> list[Goal]:
        """Each goal must also be met without the parts of the model that rest on few rows."""
        if not self._has_pooled:
            return goals
        return [
            replace(goal, weights=np.outer(half, goal.weights).ravel())
            for goal in goals
            for half in np.eye(2)
        ]

    def is_supported(self, goals: list[Goal], rows: FloatArray) -> AnyArray:
        """Whether each row meets the goals without those parts, but for rounding."""
        if not self._has_pooled:
            return np.ones(len(rows), bool)
        pooled = np.hsplit(self.prover._outputs(rows[:, self.columns]), 2)[1]
        margins = np.min([pooled @ goal.weights - goal.floor for goal in goals], axis=0)
        return np.asarray(margins >= -1e-12 * np.abs(pooled).sum(axis=1))

    def hold_roles(self, cells: Any) -> Any:
        """Takes the exposure and the offset from a dict by column, and gives back the rest of it."""
        if not isinstance(cells, Mapping):
            return cells
        for role, name in self.role_names.items():
            value = self.roles[role] = cells.get(name, float(SCORE_ROLES[role]))
            real(0 if role == "exposure" else -np.inf, np.inf, ends="()").check(f"The {role} {name!r}", value)
        return {name: cell for name, cell in cells.items() if name not in self.role_names.values()}

    def refuse_pole(self, domains: list[Domain], seconds: float | None) -> None:
        """Past the pole of the inverse link, the prediction jumps from +∞ to −∞."""
        if self.classes is None and (scale := self.scale(None)) is not None and scale.has_pole:
            [lowest] = self.prover.maxima([np.array([-1.0])], self.used(domains), seconds)
            if scale.shift - lowest.bound <= 0:
                raise ValueError(
                    f"Under the {scale.link.name} link the prediction is infinite where the score is 0, and "
                    "the score may fall that far in this region. Narrow the region."
                )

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
        about = output_name(self.inner, position, [r for r, v in self.roles.items() if v != SCORE_ROLES[r]])
        return f"prediction of {about}" if self.classes is None else about

    def scale(self, position: int | None) -> Scale | None:
        """None where the probability depends on several scores; see `leads`."""
        link, n_scores = LINKS[self.inner.predictor_.link], self.inner.predictor_.n_scores
        if isinstance(predictor := self.inner.predictor_, OrdinalPredictor):
            return _ordered_scale(predictor, position)
        if n_scores > 1:
            return None if link.name == "logit" else Scale(np.eye(n_scores)[position], link, False, 0.0)
        is_complement = position == 0
        shift = np.log(self.roles.get("exposure", 1)) + self.roles.get("offset", 0)
        return Scale(
            np.array([1.0 if link.is_increasing != is_complement else -1.0]), link, is_complement, shift
        )

    def leads(self, position: int) -> list[FloatArray]:
        """A class's output less that of each other class, in their order."""
        if isinstance(self.inner.predictor_, OrdinalPredictor):
            raise ValueError("For OrdinalRegression, target is a range of the probability of the label.")
        unit = np.eye(len(self.classes if self.classes is not None else ()))
        return [unit[position] - other for k, other in enumerate(unit) if k != position]

    def outputs(self, rows: FloatArray) -> FloatArray:
        """The model's own predictions, or probabilities, which have the last word on any witness."""
        if (derivation := self._derivation) is None:
            table = as_table(self.inner.schema_, rows[:, self.columns])
            return outputs_of(self.inner, table, self.classes, **self.roles)
        table = as_table(derivation.source, rows[:, self.columns])
        is_defined = ~derivation.is_undefined(table)
        outputs = np.full(len(rows) if self.classes is None else (len(rows), len(self.classes)), np.nan)
        if is_defined.any():
            frame = derivation.source.decode(table)[is_defined]
            outputs[is_defined] = outputs_of(self.inner, frame, self.classes, **self.roles)
        return outputs

    def predictions(self, rows: FloatArray, position: int | None) -> FloatArray:
        return self.outputs(rows) if position is None else self.outputs(rows)[:, position]

    def frame(self, rows: FloatArray) -> pd.DataFrame:
        frame = self.schema.decode(as_table(self.schema, rows))
        if self.schema.given_names:
            return frame.assign(**{str(name): self.roles[role] for role, name in self.role_names.items()})
        return frame.set_axis(range(self.schema.n_columns), axis="columns")
