"""Format 1 held the parts of a predictor among its model's attributes, and left the link to the class."""

import numpy as np

from glassfit.saving.format_1.names import upgrades
from glassfit.saving.values import Section


def _link(model: Section) -> str:
    if model.kind == "model.poisson_regression" or model.state.get("loss") in ("poisson", "gamma"):
        return "log"
    has_shares_in_leaves = "n_samples" in model.state
    return "logit" if "classes" in model.state and not has_shares_in_leaves else "identity"


@upgrades("model.*")
def _gather_predictor(model: Section) -> None:
    state, take = model.state, model.state.pop
    if "coef" in state:
        intercepts, coefficients = np.atleast_1d(take("intercept")), np.atleast_2d(take("coef"))
        form, parts = (
            "linear",
            {"design": take("design"), "intercepts": intercepts, "coefficients": coefficients},
        )
    elif "network" in state:
        form, parts = "network", {"design": take("design"), "layers": take("network"), "seed": state["seed"]}
    elif "ensemble" in state:
        form, parts = "trees", {"trees": take("ensemble")}
    elif "model" in state:
        form, parts = "tables", {"tables": take("model")}
    else:
        return
    state["predictor"] = Section(f"predictor.{form}", {"link": _link(model), **parts})
