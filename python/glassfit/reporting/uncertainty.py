"""How far an effect could differ by chance: from a covariance matrix, or from refits to half the rows."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.analysis.factors.models import inference_of, is_estimable
from glassfit.analysis.factors.multiplicity import adjusted
from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import FloatArray
from glassfit.base.families import LINKS
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.rows import GivenRows
from glassfit.base.predictors import OrdinalPredictor
from glassfit.base.protocol import classes_of
from glassfit.data.folds import part_of_weights, runs
from glassfit.progress import steps
from glassfit.reporting.evidence import Evidence, refittable
from glassfit.reporting.wording import LEVEL

N_REFITS, MOST_REFITTED_ROWS = 8, 10_000
_FEWEST_REFITS, _FEWEST_CASES, _FEWEST_UNITS, _TIME_BLOCKS = 5, 40, 8, 16
_MOST_TERMS = 2000


@dataclass(frozen=True, eq=False)
class Spread:
    """Of the points of a curve."""

    #: Any number × points × outputs. For each output, F'F is the covariance of the points.
    factor: FloatArray
    df: float
    is_refitted: bool = False

    def critical(self, n_points: int = 2) -> float:
        """In standard errors. Tukey's value holds for the largest difference among `n_points`."""
        n_pairs, one = n_points * (n_points - 1) // 2, np.ones(1)
        return float(adjusted(one, self.df * one, lambda: one[None], "tukey", LEVEL, n_pairs)[1][0])


def inference_for(evidence: Evidence) -> Inference | None:
    """For a linear model of one score whose own standard errors hold."""
    own = evidence.own
    if evidence.ignored_roles or isinstance(getattr(own, "predictor_", None), OrdinalPredictor):
        return None
    with suppress(ValueError, TypeError):
        inference = inference_of(own, "report", GivenRows(), "auto")[1]
        n_scores, n_terms = inference.coefficients.shape
        return inference if n_scores == 1 and n_terms <= _MOST_TERMS else None
    return None


def by_delta_method(model: Any, inference: Inference, table: Any, means: FloatArray) -> Spread | None:
    """`means` are points × rows of the mean that the score gives, and `table` has those rows in order."""
    link, terms = LINKS[inference.link], model._design(model._encode(table))
    slopes = np.nan_to_num(link.mean_slope(link.score(means)))
    columns = [terms.column(j).reshape(means.shape) for j in range(terms.n_columns)]
    gradients = np.column_stack([(slopes * column).mean(axis=1) for column in (*columns, 1.0)])
    averages = means.mean(axis=1)
    # On the scale of the link the intercept cancels, as the degrees of freedom of a comparison need.
    ends = gradients[[averages.argmin(), averages.argmax()]]
    if not ends[:, -1].all():
        return None
    widest = np.diff(ends / ends[:, -1:], axis=0)
    if not widest.any() or not is_estimable(widest, inference).all():
        return None
    df = float((inference.contrast_df or inference.covariance.contrast_df)(widest)[0])
    factor = inference.covariance.contrast_factor(gradients)
    return Spread(factor[..., None], df) if df > 0 and np.isfinite(factor).all() else None


def by_refits(curve: FloatArray, refitted: list[FloatArray]) -> Spread | None:
    """A fit to half the rows differs from the whole fit as much as that differs from the truth.

    This is the delete-half jackknife. Measuring from the whole fit, and not from the mean of the refits, adds
    the bias that fewer rows bring.
    """
    if len(refitted) < _FEWEST_REFITS:
        return None
    return Spread((np.array(refitted) - curve) / np.sqrt(len(refitted)), len(refitted), is_refitted=True)


def half_sample_fits(evidence: Evidence) -> list[Any]:
    """Groups, copies of a row and runs of time stay whole. None are made without the training rows."""
    if (data := evidence.fitted_to) is None or not hasattr(evidence.model, "fit"):
        return []
    rng, classes = np.random.default_rng(0), classes_of(evidence.model)
    data = data.take(np.sort(rng.permutation(data.counted)[: 2 * MOST_REFITTED_ROWS]))
    estimator, models = refittable(evidence.model), []
    with steps("Intervals of the effects", N_REFITS) as done:
        for _ in range(N_REFITS):
            if (half := _half(data, rng)) is None:
                return []
            # A half may lack a class, a failure or a label that the fit needs.
            with suppress(ValueError):
                model = half.fit(estimator)
                models += [model] * (classes is None or np.array_equal(model.classes_, classes))
            done()
    return models


def _half(data: Dataset, rng: np.random.Generator) -> Dataset | None:
    response, counts = data.response, data.fold_maker.counts
    if (len(data) if counts is None else counts.sum()) < _FEWEST_CASES:
        return None
    if counts is not None and counts.max() > 1:
        shares = rng.binomial(counts, 0.5) / counts
        rows = np.flatnonzero(shares)
        return data.take(rows, part_of_weights(response.take(rows), shares[rows]))
    is_one_series = response.time is not None and response.groups is None
    units = runs(response.time, _TIME_BLOCKS) if is_one_series else data.fold_maker.units  # type: ignore[arg-type]
    if (n_units := units.max() + 1) < _FEWEST_UNITS:
        return None
    return data.take(np.flatnonzero(rng.permutation(n_units)[units] < n_units // 2))
