"""Upgrades of linear models, their inference and their sums of batches."""

import numpy as np

from glassfit.saving.format_1.names import upgrades
from glassfit.saving.values import Section


@upgrades("batches")
def _totals_hold_the_schema(section: Section) -> None:
    """Format 1 kept the profile and the labels' weights apart from it, and a design with each scatter."""
    schema, statistics = section.state.pop("schema"), section.state["statistics"].state
    totals, (scatter,) = statistics["totals"].state, statistics["cross_products"].values()
    schema.state["profile"] = totals.pop("profile")
    for j, weights in totals.pop("level_weights").items():
        schema.state["codings"][j].state["shares"] = weights / (weights.sum() or 1)
    del scatter.state["design"]
    totals["schema"], totals["missing_shares"] = (
        schema,
        totals.pop("missing_weights") / totals["total_weight"],
    )
    totals["target_mean"] = float(scatter.state["means"][-1])
    totals["target_variance"] = float(np.sum(scatter.state["factor"][:, -1] ** 2) / totals["total_weight"])


@upgrades("groups.least_squares")
def _arrays_are_fields(section: Section) -> None:
    section.state.update(section.state.pop("arrays"))
    section.state["factor"] = section.state.pop("root")


@upgrades("model.linear_regression")
def _later_batches_are_read_as_the_earlier(section: Section) -> None:
    """Format 1 read whole weights as copies by default."""
    if "batches" in section.state and section.parameters["weight_type"] == "auto":
        totals = section.state["batches"].state["statistics"].state["totals"].state
        if totals["is_weighted"] and totals["has_whole_weights"]:
            section.parameters["weight_type"] = "frequency"


def _family(name: object) -> Section:
    """More than two classes were named by a dict."""
    name = name if isinstance(name, str) else "binomial"
    link = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}.get(name, "")
    return Section("family", {"name": name, "link": link, "shape": None})


@upgrades("fit.penalised")
def _penalised_family(section: Section) -> None:
    section.state["family"] = _family(section.state["family"])


@upgrades("fit.likelihood")
def _likelihood_family(section: Section) -> None:
    """Format 1 took the scale of all weights for information."""
    state = section.state
    state["family"] = _family(state["settings"].pop("family"))
    state["settings"]["has_frequency_weights"] = True
    del state["has_offsets"]
