"""What a model does everywhere in a region, proved and not sampled."""

from glassfit.analysis.proofs.bounds import prediction_bounds
from glassfit.analysis.proofs.counterfactual import counterfactual
from glassfit.analysis.proofs.monotone import check_monotone

__all__ = ["check_monotone", "counterfactual", "prediction_bounds"]
