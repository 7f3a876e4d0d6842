"""The training rows, which the user passes again for results that a fitted model does not store."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.covariance import SampleSize
from glassfit.base.linear_model import LinearModel
from glassfit.data.containers import read_table
from glassfit.data.formula.target import read_target
from glassfit.data.response import Response
from glassfit.data.roles import FAMILY_ROLES, all_roles, given_roles, with_remembered
from glassfit.messages import counted

_SAME = 1e-6


@dataclass(frozen=True, eq=False)
class GivenRows:
    """The optional arguments X, y and roles, as the user passed them."""

    X: TableLike = None
    y: VectorLike = None
    roles: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        all_roles(self.roles, "level", "cov")


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The encoded training rows, without those of weight 0."""

    table: _core.Table
    design: _core.Table
    response: Response

    @classmethod
    def read(cls, model: LinearModel, sample_size: SampleSize, purpose: str, given: GivenRows) -> Self:
        """`purpose` says in an error what the rows are needed for. y may be left as a column of X."""
        raw, y = None if given.X is None else read_table(given.X), given.y
        weights = with_remembered(model.roles_, {"sample_weight": given.roles.get("sample_weight")})
        y = read_target(model._formula, raw, y, **weights)
        if y is None and raw is not None and model.target_name_ in (names := raw.names or ()):
            y = raw.series(names.index(model.target_name_))
        if raw is None or y is None:
            raise ValueError(f"{purpose} needs the training rows again. Pass X and y.")
        roles = given_roles(with_remembered(model.roles_, dict.fromkeys(model.roles_) | given.roles))
        for role in FAMILY_ROLES:
            if (role in roles) != (role in model.roles_):
                raise ValueError(f"Pass {role} with the training rows if, and only if, the fit had one.")
        weight_type = "frequency" if sample_size.has_frequencies else "auto"
        response, kept = Response.read_counted(
            raw, y, has_classes=model._has_classes, weight_type=weight_type, **roles
        )
        table = model._encode(raw := raw.take_rows(kept))
        response = response.with_offset(model._formula_offset(raw))
        rows = cls(table, model._design(table), response)
        if not rows._match(model, sample_size):
            was_weighted = "sample_weight" in model.roles_ or sample_size.n_rows < model.n_training_rows_
            needed = "X and y" + ", with their sample_weight" * was_weighted
            raise ValueError(
                f"{purpose} needs the rows that the model was fitted to, and these differ. Pass the same "
                f"{counted(model.n_training_rows_, 'row')} of {needed}."
            )
        return rows

    def _match(self, model: LinearModel, sample_size: SampleSize) -> bool:
        target, weights, classes = self.response.target, self.response.weights, self.response.classes
        if len(target) != sample_size.n_rows or (
            classes is not None and list(classes) != list(vars(model)["classes_"])
        ):
            return False
        training = model.schema_.profile
        found = np.append(
            self.table.profile(weights, model._runner())["mean"],
            [len(target) if weights is None else weights.sum(), np.average(target, weights=weights)],
        )
        expected = np.append(training.mean, [sample_size.total_weight, sample_size.target_mean])
        spreads = np.append(training.deviation, [0, np.ptp(target)])
        return bool((np.abs(found - expected) <= _SAME * (np.abs(expected) + spreads)).all())

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self.response)) if self.response.index is None else self.response.index
