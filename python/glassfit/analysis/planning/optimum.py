"""The next runs in search of the highest or the lowest mean, by expected improvement."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit.analysis.planning.experiment import Experiment
from glassfit.analysis.planning.region import Region
from glassfit.arrays import FloatArray
from glassfit.base.protocol import class_position, outputs_of
from glassfit.messages import held_warnings
from glassfit.progress import steps

_N_DRAWS, _N_REFITS = 256, 20

#: For some runs, runs × plausible values of the mean. A column belongs to one plausible model.
Draws: TypeAlias = Callable[[pd.DataFrame], FloatArray]


def runs_for_optimum(experiment: Experiment, n: int, sign: int, seed: int) -> pd.DataFrame:
    """Each is expected to improve most on the runs made and on those chosen before it.

    It is sought on a grid, and then along each range that the grid has only coarsely.
    """
    factors = experiment.factors
    means = (_refitted if experiment.family is None else _sampled)(experiment, np.random.default_rng(seed))
    region = Region.of(factors, experiment.constraints, experiment.basis, as_one_grid=True)
    grid, made = region.grids[0].table[list(factors)], experiment.made.drop_duplicates()
    made = made[
        np.all([region.allows(made), *(f.contains(made[name]) for name, f in factors.items())], axis=0)
    ]
    coarse = [f for f in factors.values() if f.is_range and grid[f.name].nunique() < len(f.settings())]
    on_grid, chosen = sign * means(grid), []
    best = np.max(sign * means(made), axis=0) if len(made) else on_grid.min(axis=0)
    for _ in range(n):
        run = grid.iloc[[_most_promising(on_grid, best)]]
        for factor in coarse * 2:
            line = run.iloc[[0] * len(factor.settings())].assign(**{factor.name: factor.settings()})
            line = pd.concat([run, line[region.allows(line)]], ignore_index=True)
            run = line.iloc[[_most_promising(sign * means(line), best)]]
        best = np.maximum(best, sign * means(run)[0])
        chosen.append(run)
    return pd.concat(chosen, ignore_index=True)


def _most_promising(draws: FloatArray, best: FloatArray) -> int:
    """Where nothing can improve, the best on average. Of a level stretch, the middle."""
    gains = np.maximum(draws - best, 0).mean(axis=1)
    if gains.max() <= 1e-9 * np.ptp(draws):
        gains = draws.mean(axis=1)
    ties = np.flatnonzero(gains == gains.max())
    return int(ties[len(ties) // 2])


def _sampled(experiment: Experiment, random: np.random.Generator) -> Draws:
    """With coefficients from their normal approximation."""
    basis, response, dispersion = experiment.basis, experiment.response, 1.0
    family, df = experiment.fitted._family, len(response) - basis.n_columns
    if family.dispersion == "estimated":
        means = family.mean(experiment.made_scores)
        squares = np.square(response.target - (means if df else response.target.mean()))
        dispersion = float(response.row_weights @ (squares / family.variance(means))) / (df or len(response))
    root = np.linalg.qr(basis.matrix(experiment.made) * np.sqrt(experiment.information)[:, None], mode="r")
    errors = np.linalg.solve(root, random.normal(0, np.sqrt(dispersion), (basis.n_columns, _N_DRAWS // 2)))
    errors, sign = np.hstack([errors, -errors]), experiment.fitted._orientation
    return lambda runs: sign * family.mean(experiment.scores(runs)[:, None] + basis.matrix(runs) @ errors)


def _refitted(experiment: Experiment, random: np.random.Generator) -> Draws:
    """By fits with random weights, which are the Bayesian bootstrap."""
    response, models = experiment.response, []
    if response.classes is not None and len(response.classes) > 2:
        raise ValueError(f"An optimum is of a number or of two classes, but y has {len(response.classes)}.")
    with held_warnings(), steps("Refitting", _N_REFITS) as advance:
        for _ in range(_N_REFITS):
            weights = {"sample_weight": response.row_weights * random.exponential(size=len(response))}
            X = experiment.made if experiment.model.formula is None else experiment.X
            model = clone(experiment.model).set_params(weight_type="precision")
            models.append(model.fit(X, experiment.y, **response.roles | weights))
            advance()
    position = class_position(models[0], None)
    averages = {role: each.mean() for role, each in response.roles.items() if role in ("exposure", "offset")}

    def means(runs: pd.DataFrame) -> FloatArray:
        with held_warnings():
            outputs = [outputs_of(model, runs, response.classes, **averages) for model in models]
        return np.column_stack([each if position is None else each[:, position] for each in outputs])

    return means
