"""What a regressor with a family adds: exposure, offset and trials, in fitting, predicting and scoring."""

from typing import Any, Self

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.families import Family
from glassfit.base.parameters import estimator
from glassfit.base.tasks import Regressor
from glassfit.data.containers import read_table
from glassfit.data.response import Response, score_offsets
from glassfit.data.roles import SCORE_ROLES, given_roles, with_remembered
from glassfit.data.training import TrainingData
from glassfit.deferred import sklearn
from glassfit.messages import setting


@estimator
class FamilyRegressor(Regressor):
    """A model of a family's mean. It supplies `_family`, and its `_fit` reads the response through that."""

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        trials: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit the model to a raw table.

        Each further argument is an array, or the name of a column of X, which is then no predictor.

        Parameters
        ----------
        exposure : optional
            Each row's time, distance or population at risk. The model is then of a rate.
        offset : optional
            Added to each row's score, on the scale of the link.
        trials : optional
            For the binomial family: y is then the number of successes, and the model is of their probability.
        groups, time : optional
            Rows that belong together, and the rows' order.
        """
        roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups, "time": time}
        with self._fitting(X, y, sample_weight, **roles) as data:
            self._fit(data)
        return self

    def predict(self, X: TableLike, exposure: VectorLike = None, *, offset: VectorLike = None) -> FloatArray:
        """The mean of each row; for the binomial family, the probability of a success.

        `exposure` and `offset` come from the columns that `fit` named. Otherwise they are 1 and 0 by default.
        """
        if exposure is None and offset is None and not self.__dict__.get("roles_") and self.formula is None:
            return super().predict(X)
        if (offsets := self._read_offsets(X, exposure, offset)) is None:
            return super().predict(X)
        means = self._means(self._scores(self._encode(X)), offsets)
        return np.where(np.isneginf(offsets), 0.0, means)

    def score(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        trials: VectorLike = None,
    ) -> float:
        """R² on the given rows; with trials, of the shares of successes, weighted by their trials."""
        predicted = self.predict(X, exposure, offset=offset)
        roles = with_remembered(self.roles_, {"exposure": exposure, "offset": offset, "trials": trials})
        for role in (role for role, given in roles.items() if given is None and role in self.roles_):
            raise ValueError(f"The model was fitted with {setting(role)}, so score needs that too.")
        self._family.check_roles(trials=roles["trials"])
        actual = Response.read(
            read_table(X),
            self._target(X, y),
            has_classes=False,
            sample_weight=sample_weight,
            trials=roles["trials"],
        ).per_trial()
        return float(sklearn.metrics.r2_score(actual.target, predicted, sample_weight=actual.weights))

    @property
    def _family(self) -> Family:
        """The fitted family, or before a fit the one that the parameters name."""
        raise NotImplementedError

    def _read_offsets(self, X: TableLike, exposure: VectorLike, offset: VectorLike) -> FloatArray | None:
        roles = self._read_roles(X, exposure=exposure, offset=offset)
        self._family.check_roles(exposure=roles.get("exposure"))
        return score_offsets(roles.get("exposure"), roles.get("offset"))

    def _means(self, scores: FloatArray, offsets: FloatArray | None) -> FloatArray:
        return self._family.mean(scores[:, 0] if offsets is None else scores[:, 0] + offsets)

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        for role in (role for role in SCORE_ROLES if role in self.roles_):
            data.notes.add(
                f"The fit had an {role}. At predict it is {SCORE_ROLES[role]}, unless given or in its column."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._family.bounds[0] >= 0
        return tags


def read_sizes(
    model: Estimator, family: Family, X: TableLike, trials: VectorLike, sample_weight: VectorLike
) -> dict[str, AnyArray]:
    """The trials and weights of new rows, on which the spread of an observation depends."""
    roles = model._read_roles(X, trials=trials, **given_roles({"sample_weight": sample_weight}))
    family.check_roles(trials=roles.get("trials"))
    if "trials" in model.roles_ and "trials" not in roles:
        raise ValueError(
            f"The share of new trials that succeed depends on their number. Pass {setting('trials')}."
        )
    return roles
