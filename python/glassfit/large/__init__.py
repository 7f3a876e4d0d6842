"""The same estimators for many groups, for files larger than memory, and on a Dask cluster."""

from glassfit.large.fitting import fit_large
from glassfit.large.groups import GroupModels, fit_groups

__all__ = ["GroupModels", "fit_groups", "fit_large"]
