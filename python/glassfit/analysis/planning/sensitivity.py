"""The next shots of a sensitivity test, such as one for the V50 of armour or the LD50 of a dose."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.analysis.planning.basis import Basis
from glassfit.analysis.planning.experiment import Experiment
from glassfit.analysis.planning.factors import Factor, Grid, rounded
from glassfit.analysis.planning.region import are_allowed
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.families import Family
from glassfit.messages import ParameterError, setting, warn, written
from glassfit.rules import one_of

MOST_SHOTS, MOST_TERMS = 5_000, 30
#: Of the other factors, and of all factors together.
_MOST_SETTINGS, _MOST_CANDIDATES = 32, 2_500
_MOST_STIMULI = 201


def is_undecided(experiment: Experiment) -> bool:
    """Whether every outcome so far is the same, and a stimulus could change that."""
    return _are_alike(_outcomes(experiment)[0]) and not all(f.has_labels for f in experiment.factors.values())


def next_shots(
    experiment: Experiment,
    probability: float,
    stimulus: str | None,
    increasing: bool | None,
    n: int,
    seed: int,
    n_jobs: int | None,
) -> pd.DataFrame:
    (shares, trials), stimulus = _outcomes(experiment), _find_stimulus(experiment, stimulus)
    if _are_alike(shares) and stimulus not in experiment.region:
        experiment = replace(
            experiment, region=experiment.region | {stimulus: _widened(experiment.factors[stimulus])}
        )
    basis, factors, family, runs = experiment.basis, experiment.factors, experiment.family, experiment.made
    assert family is not None
    position = _check(basis, factors[stimulus], family, len(runs))
    others = [factor for name, factor in factors.items() if name != stimulus]
    settings = Grid.of(others, _MOST_SETTINGS, finest=5).table if others else pd.DataFrame(index=[0])
    most = min(_MOST_STIMULI, _MOST_CANDIDATES // len(settings))
    stimuli = _stimuli(basis, factors[stimulus], position, most)
    candidates = settings.merge(pd.DataFrame({stimulus: stimuli}), how="cross")[list(factors)]
    if not (is_allowed := are_allowed(candidates, experiment.constraints)).any():
        raise ParameterError("allowed", "leaves no shot in the region.")
    order = [0, position, *(j for j in range(1, basis.n_columns) if j != position)]
    terms, known = basis.matrix(candidates)[:, order], basis.matrix(runs)[:, order]
    low, high = terms[0, 1], terms[len(stimuli) - 1, 1]
    for matrix in (terms, known) if low != high else ():
        matrix[:, 1] = (2 * matrix[:, 1] - low - high) / (high - low)
    if _are_alike(shares):
        _warn_if_outside(runs[stimulus], shares, stimuli, increasing := increasing is not False)
    chosen = _core.next_shots(
        (np.ascontiguousarray(known.T), np.ascontiguousarray(shares), np.ascontiguousarray(trials)),
        (np.ascontiguousarray(terms), len(stimuli), is_allowed.tolist()),
        (family.spec, probability, increasing),
        n,
        seed + len(runs),
        _core.Runner(n_jobs),
    )
    return candidates.iloc[chosen].reset_index(drop=True)


def _outcomes(experiment: Experiment) -> tuple[FloatArray, FloatArray]:
    """Each run's share of hits, and its trials."""
    if experiment.X is None:
        return np.zeros(0), np.zeros(0)
    if experiment.response.score_offsets is not None or experiment.formula.offsets:
        raise ValueError("next_runs cannot allow for an offset or an exposure in the binomial family.")
    return experiment.response.target, experiment.response.row_weights


def _are_alike(shares: FloatArray) -> bool:
    return not shares.any() or bool((shares == 1).all())


def _find_stimulus(experiment: Experiment, stimulus: str | None) -> str:
    if not (numbers := [name for name, factor in experiment.factors.items() if not factor.has_labels]):
        raise ValueError("A threshold needs a column of numbers, such as a speed or a dose.")
    varied = [
        name for name, factor in experiment.region.items() if name in numbers and len(factor.values) > 1
    ]
    free = [name for name in numbers if name not in experiment.region]
    one_of(*numbers).check("stimulus", stimulus := stimulus or [*varied, *free, *numbers][0])
    return stimulus


def _widened(stimulus: Factor) -> Factor:
    """By its length at each end, but only halfway to 0."""
    if not stimulus.is_range:
        return stimulus
    low, high = stimulus.values
    return replace(
        stimulus, values=np.array([max(2 * low - high, low / 2 if low >= 0 else -np.inf), 2 * high - low])
    )


def _check(basis: Basis, stimulus: Factor, family: Family, n_runs: int) -> int:
    """Gives the position of the stimulus's own term."""
    if family.reaches_invalid_means:
        raise ValueError(f"A threshold needs the logit, probit or cloglog link, not {family.link!r}.")
    if n_runs > MOST_SHOTS or basis.n_columns > MOST_TERMS:
        raise ValueError(
            f"A threshold is sought from at most {MOST_SHOTS:,} rows and {MOST_TERMS} terms, and there are "
            f"{n_runs:,} and {basis.n_columns}. Rows with equal settings can be given once, with trials."
        )
    if len(stimulus.values) < 2:
        raise ParameterError("region", f"must give the stimulus {stimulus.name!r} a range.")
    own = [term for term in basis.terms if term.names == (stimulus.name,)]
    if not own or not basis.has_intercept:
        raise ValueError(
            f"A threshold needs a formula with an intercept and a term of {stimulus.name!r} alone."
        )
    return int(own[0].positions[0])


def _stimuli(basis: Basis, stimulus: Factor, position: int, most: int) -> AnyArray:
    """Round values, evenly spaced in the stimulus's term: in its logarithm, say."""
    if not stimulus.is_range:
        return np.unique(np.quantile(stimulus.values, np.linspace(0, 1, most), method="nearest"))
    low, high = stimulus.values
    dense = np.union1d(np.linspace(low, high, 500), np.geomspace(low, high, 500) if low > 0 else [])
    term = basis.matrix(pd.DataFrame({stimulus.name: dense}))[:, position]
    travelled = np.append(0, np.abs(np.diff(term)).cumsum())
    values = np.interp(np.linspace(0, travelled[-1], most), travelled, dense) if travelled[-1] else dense[::5]
    return np.unique(np.append(rounded(values)[1:-1].clip(low, high), [low, high]))


def _warn_if_outside(made: pd.Series, shares: FloatArray, stimuli: AnyArray, increasing: bool) -> None:
    """Every outcome is the same."""
    goes_up = increasing != shares.any()
    n_at_end = (made >= stimuli[-1] if goes_up else made <= stimuli[0]).sum()
    if n_at_end >= 3:
        warn(
            f"Every outcome is the same, even in {n_at_end} runs at {made.name} = "
            f"{written(stimuli[-1 if goes_up else 0].item())}. Widen {setting('region')}, or pass "
            f"{setting('increasing', not increasing)} if the probability "
            f"{'falls' if increasing else 'rises'} with {made.name}."
        )
