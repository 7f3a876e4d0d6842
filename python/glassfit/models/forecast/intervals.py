"""The limits of a forecast, from its standard deviation."""

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.deferred import special
from glassfit.models.forecast.panel import Panel

#: Forecasts' errors have heavier tails than normal ones. The deviations are calibrated at this quantile.
_MOST_DF, _CALIBRATED = 10, 0.95


def forecasts(
    model: _core.Forecaster, future: Panel, level: float, runner: _core.Runner, *, as_totals: bool = False
) -> dict[str, FloatArray]:
    """`forecast`, `lower` and `upper`, each series × periods. Every series of `future` is equally long."""
    found = model.forecasts(future.in_core, as_totals, runner).reshape(model.n_series, -1, 2)
    mean, deviation, traits, tail = found[..., 0], found[..., 1], model.traits(), (1 - level) / 2
    critical = special.stdtrit(np.arange(1, _MOST_DF + 1), 1 - tail)
    critical *= special.ndtri(_CALIBRATED) / special.stdtrit(_MOST_DF, _CALIBRATED)
    reach = deviation * critical[np.clip(traits["n_values"] - 2, 0, _MOST_DF - 1).astype(np.intp), None]
    floors = np.where(traits["is_never_negative"], 0, -np.inf)[:, None]
    limits = np.maximum(mean - reach, floors), mean + reach
    sparse = np.flatnonzero((traits["order_chance"] > 0) & (traits["is_never_negative"] > 0))
    none = (1 - traits["order_chance"][sparse, None]) ** (future.lengths[0] if as_totals else 1)
    for limit, share, outermost in zip(limits, (tail, 1 - tail), (np.minimum, np.maximum), strict=True):
        amounts = _order_quantiles(mean[sparse], deviation[sparse], none, share)
        limit[sparse] = outermost(
            np.where(traits["is_whole"][sparse, None], amounts.round(), amounts), mean[sparse]
        )
    return {"forecast": mean, "lower": limits[0], "upper": limits[1]}


def _order_quantiles(mean: FloatArray, deviation: FloatArray, none: FloatArray, share: float) -> FloatArray:
    """Of demand that is 0 with the chance `none`, and otherwise has a gamma distribution."""
    with np.errstate(all="ignore"):
        size = mean / (1 - none)
        variance = np.maximum((deviation**2 + mean**2) / (1 - none) - size**2, (size / 100) ** 2)
        amounts = special.gammaincinv(size**2 / variance, (share - none) / (1 - none)) * variance / size
    return np.where((share > none) & (mean > 0), amounts, 0.0)
