"""What every form of predictor gives: scores, contributions, a link and a size."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.families import LINKS
from glassfit.data.schema import Schema
from glassfit.sections import section, stored


class Contributions(NamedTuple):
    """``base + values.sum(axis=1)`` equals `scores`."""

    #: Rows × columns × scores.
    values: FloatArray
    base: FloatArray
    scores: FloatArray


@section(None)
class Predictor:
    """Computes scores from encoded tables. Two classes have one score, which is for the second."""

    #: The link function. With more than two classes, the inverse of ``"logit"`` is the softmax.
    link: str = stored("link", check=lambda predictor: predictor.link in LINKS)

    form: ClassVar[str]

    @property
    def n_scores(self) -> int:
        raise NotImplementedError

    @property
    def size(self) -> int:
        """How many coefficients, curves, leaves or weights there are to read."""
        raise NotImplementedError

    def suits(self, schema: Schema) -> bool:
        raise NotImplementedError

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        """Rows × scores."""
        raise NotImplementedError

    def predict_few(self, X: TableLike, schema: Schema) -> FloatArray | None:
        """A fast path for a few rows that need no encoding; None if this form or X has none."""
        return None

    def using(self, columns: list[int]) -> Self | None:
        """The part of the scores that depends on these columns, if that is quicker than the whole."""
        return None

    def beside_pooled(self, min_rows: int) -> Self | None:
        """Its scores, and then what they would be without any part that rests on fewer training rows.

        None where it has no such part.
        """
        return None

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        raise NotImplementedError

    def unused_labels(self, schema: Schema) -> dict[int, list[int]]:
        """By column, the codes of labels whose scores and contributions are those of a new label."""
        return {}

    def means(self, scores: FloatArray) -> FloatArray:
        return scores if self.link == "identity" else LINKS[self.link].mean(scores)

    def probabilities(self, scores: FloatArray, runner: _core.Runner) -> FloatArray:
        """Rows × classes."""
        if self.link == "logit":
            return _core.probabilities(np.ascontiguousarray(scores), runner)
        if self.link == "identity":
            return class_shares(scores)
        return np.hstack([LINKS[self.link].complement(scores), self.means(scores)])


def class_shares(means: FloatArray) -> FloatArray:
    """A probability column for each class. Two classes arrive as one column, for the second."""
    shares = means.clip(0, 1)
    return np.concatenate([1 - shares, shares], axis=-1) if shares.shape[-1] == 1 else shares


def suits_its_model(model: Any) -> bool:
    predictor: Predictor = model.predictor_
    return predictor.n_scores == model._axis_lengths["scores"] and predictor.suits(model.schema_)
