"""A mixed model's fixed effects and variances, as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glassfit.base.covariance import wald_columns
from glassfit.base.predictors.mixed import Grouping
from glassfit.models.mixed.fit import MixedFit


def fixed_table(fit: MixedFit, terms: list[str], level: float) -> pd.DataFrame:
    estimates, covariance = fit.estimates, fit.covariance()
    columns = wald_columns(estimates.coefficients, covariance.errors(), covariance.df, level)
    columns["df"] = covariance.df
    if ratio := fit.family.ratio:
        with np.errstate(over="ignore"):
            columns[ratio] = np.where(estimates.is_estimated, np.exp(estimates.coefficients), np.nan)
    cells = {name: estimates.in_rows(values) for name, values in columns.items()}
    return pd.DataFrame(cells, estimates.row_names(terms))


def components(fit: MixedFit, groupings: Sequence[Grouping]) -> list[dict[str, Any]]:
    """Each effect's group, term and deviation, its group's size, and its correlations with earlier ones."""
    rows = []
    for grouping, variances in zip(groupings, fit.variances, strict=True):
        names, deviations = grouping.effect_names, variances.deviations
        for k, correlations in enumerate(variances.correlations):
            row = {
                "group": grouping.name,
                "term": names[k],
                "sd": deviations[k],
                "levels": variances.n_levels,
            }
            earlier = np.flatnonzero(~np.isnan(correlations[:k]))
            rows.append(row | {f"correlation with {names[j]}": correlations[j] for j in earlier})
    return rows + [{"group": "residual", "term": "", "sd": np.sqrt(fit.dispersion)}] * fit.is_gaussian


def random_table(fit: MixedFit, groupings: Sequence[Grouping]) -> pd.DataFrame:
    rows = components(fit, groupings)
    keys = [(row.pop("group"), row.pop("term")) for row in rows]
    return pd.DataFrame(rows, pd.MultiIndex.from_tuples(keys, names=["group", "term"]))
