"""Upgrades of what every estimator says of its weights and other roles."""

from glassfit.saving.format_1.names import upgrades
from glassfit.saving.values import Section


@upgrades("model.*")
def _roles(section: Section) -> None:
    """Format 1 took roles only as arrays, and read whole weights as copies unless told otherwise."""
    state = section.state
    if "had_weights" not in state:
        return
    had = {"sample_weight": state.pop("had_weights"), "exposure": state.pop("had_exposure", False)}
    state["roles"] = {role: None for role, was_given in had.items() if was_given}
    if had["sample_weight"]:
        section.parameters.setdefault("weight_type", "frequency")
