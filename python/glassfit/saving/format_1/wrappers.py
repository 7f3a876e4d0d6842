"""Upgrades of `Conformal` and `GroupModels`."""

import numpy as np

from glassfit.saving.format_1.names import upgrades
from glassfit.saving.values import Section


@upgrades("model.conformal")
def _roles_by_column(section: Section) -> None:
    """A role was kept as the user wrote it, which could be the position of a named column."""
    roles, labels = section.state["roles"], section.state.pop("set_aside")
    names = {given for given in roles.values() if isinstance(given, str) and given in labels}
    others = sorted(set(roles.values()) - names, key=lambda given: int(str(given).removeprefix("x")))
    columns = dict(zip(others, (label for label in labels if label not in names), strict=False))
    named = {role: columns.get(given, given) for role, given in roles.items()}
    section.state["roles"] = section.state["estimator"].state.get("roles", {}) | named


@upgrades("model.conformal")
def _levels_of_errors(section: Section) -> None:
    errors = section.state["errors"]
    section.state |= {"levels": np.arange(1, len(errors) + 1) / (len(errors) + 1), "n_held_out": len(errors)}
    section.state["root_mean_squared_error"] = float(np.sqrt(np.mean(errors**2)))


@upgrades("groups.least_squares")
def _drop_extremes_of_target(section: Section) -> None:
    section.state |= {end: section.state[end][:, :-1] for end in ("min", "max")}
