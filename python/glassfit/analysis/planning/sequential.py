"""Which runs to make next, given the outcomes so far."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.planning.experiment import Experiment
from glassfit.analysis.planning.factors import as_frame, read_factors
from glassfit.analysis.planning.optimum import runs_for_optimum
from glassfit.analysis.planning.region import Region
from glassfit.analysis.planning.sensitivity import is_undecided, next_shots
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import JOBS, SEED, Estimator, as_seed, innermost
from glassfit.base.protocol import roles_of
from glassfit.data.formula.target import target_columns
from glassfit.data.roles import given_roles
from glassfit.messages import ParameterError
from glassfit.rules import FLAG, NONE, one_of, real, whole

_GOAL = one_of("precision", "maximum", "minimum") | real(0, 1, ends="()")
#: Stands in for information that the runs so far do not give.
_RIDGE = 1e-6


def next_runs(
    model: Any,
    X: TableLike = None,
    y: VectorLike = None,
    n: int = 1,
    goal: str | float = "precision",
    region: Mapping[str, Any] | None = None,
    *,
    allowed: Any = None,
    stimulus: str | None = None,
    increasing: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **roles: Any,
) -> pd.DataFrame:
    """The runs to make next: to sharpen a fit, to find an optimum, or to find the threshold of a response.

    Parameters
    ----------
    model : glassfit estimator
        It gives the formula and the family, and need not be fitted.
    X, y : table and vector, optional
        The runs so far, and their outcomes. Before the first run they are None or empty.
    n : int, default 1
        How many runs will be made before the next call.
    goal : {"precision", "maximum", "minimum"} or float, default "precision"
        Precise coefficients; the highest or lowest prediction; or a probability whose threshold is sought,
        such as 0.5 for the V50 of a sensitivity test.
    region : dict by column, optional
        A range ``(low, high)``, a list of labels, a set of numbers, or one value. Other columns take what
        they have had in X.
    allowed : optional
        As in `plan_runs`.
    stimulus : str, optional
        For a probability, the column along which its threshold is sought. By default it is the first that
        `region` gives a range, or else the first of numbers.
    increasing : bool, optional
        Whether the probability rises with the stimulus. That is assumed until the outcomes show otherwise.
    random_state : int, numpy generator or None, default 0
    n_jobs : int, optional
    **roles
        The further arguments of `fit`, such as `trials`, unless the model remembers their columns.

    Returns
    -------
    DataFrame
        A row for each run, with the columns that the model reads.
    """
    whole(1, 1_000).check("n", n)
    _GOAL.check("goal", goal)
    (NONE | FLAG).check("increasing", increasing)
    SEED.check("random_state", random_state)
    JOBS.check("n_jobs", n_jobs)
    if not isinstance(model := innermost(model), Estimator):
        raise TypeError(f"next_runs needs a glassfit model, but got {type(model).__name__}.")
    X = as_frame(X) if X is not None and len(X) else None
    if X is None and not region:
        raise ParameterError("region", "is needed before the first run, such as {'speed': (700, 1100)}.")
    if isinstance(region, Mapping):
        region = {name: tuple(given) if isinstance(given, list) else given for name, given in region.items()}
    roles = {role: column for role, column in roles_of(model).items() if column is not None} | given_roles(
        roles
    )
    if X is not None and hasattr(model, "feature_names_in_"):
        known = {
            *model.feature_names_in_,
            *target_columns(model.formula),
            *(c for c in roles.values() if isinstance(c, str)),
        }
        X = X[[name for name in X if name in known]] if set(model.feature_names_in_) <= set(X) else X
    experiment = Experiment(
        model, X, y, roles, read_factors({} if region is None else region, "region"), allowed
    )
    seed, family, name = as_seed(random_state), experiment.family, type(model).__name__
    is_binomial = family is not None and family.takes_trials
    if not isinstance(goal, str):
        if not is_binomial:
            problem = f"{goal!r} needs LogisticRegression or the binomial family, not {name}."
            raise ParameterError("goal", problem)
        return next_shots(experiment, float(goal), stimulus, increasing, n, seed, n_jobs)
    if goal == "precision" and family is None:
        raise ParameterError(
            "goal", f"'precision' is for least squares and generalised linear models, not {name}."
        )
    if goal != "precision" and getattr(model, "_predicts_hazard", False):
        problem = f"{goal!r} is of a life, and {name} predicts a hazard. Use LifetimeRegression."
        raise ParameterError("goal", problem)
    if goal == "precision" and is_binomial and is_undecided(experiment):
        return next_shots(experiment, 0.5, stimulus, increasing, n, seed, n_jobs)
    if goal == "precision" or not experiment.can_be_fitted:
        return _runs_for_precision(experiment, n, seed, n_jobs)
    return runs_for_optimum(experiment, n, 1 if goal == "maximum" else -1, seed)


def _runs_for_precision(experiment: Experiment, n: int, seed: int, n_jobs: int | None) -> pd.DataFrame:
    """D-optimal; at the fitted coefficients, where the information of a run depends on them."""
    family, basis, scales = experiment.family, experiment.basis, None
    is_local = family is not None and not (family.variance_power == 0 and family.has_default_link)
    is_local = is_local and experiment.can_be_fitted
    region = Region.of(experiment.factors, experiment.constraints, basis, as_one_grid=is_local)
    weights = np.zeros(0) if experiment.X is None else experiment.response.row_weights
    if is_local:
        scores = experiment.scores(region.grids[0].table)
        information = experiment.fitted._family.information(scores) * weights.mean()
        weights = experiment.information
        scales = np.sqrt(np.nan_to_num(information / weights.mean()).clip(0, 1e8))
    known = basis.matrix(experiment.made) * np.sqrt(weights * len(weights) / (weights.sum() or 1))[:, None]
    matrices = (np.ones((n, basis.n_columns)), known.T @ known + _RIDGE * np.eye(basis.n_columns), None)
    runs = region.search(basis, matrices, [n], scales=scales, effort=0.25, seed=seed, n_jobs=n_jobs)
    return runs.iloc[np.random.default_rng(seed).permutation(n)].reset_index(drop=True)
