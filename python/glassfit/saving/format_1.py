"""The migration from format 1, whose sections were named after classes and attributes."""

import re

import numpy as np

from glassfit.saving.values import Section

#: The kind of a model is its class in snake case.
_KINDS = {
    "Schema": "schema",
    "Profile": "schema.profile",
    "Numbers": "coding.numbers",
    "Dates": "coding.dates",
    "Durations": "coding.durations",
    "Levels": "coding.labels",
    "LeftOut": "coding.left_out",
    "Terms": "design",
    "Counts": "inference.counts",
    "Estimates": "inference",
    "LeastSquaresFit": "fit.least_squares",
    "LikelihoodFit": "fit.likelihood",
    "PenalisedFit": "fit.penalised",
    "Seen": "batches",
    "Digest": "batches.statistics",
    "Census": "batches.totals",
    "Scatter": "batches.cross_products",
    "Fits": "groups",
    "PackedFits": "groups.least_squares",
}
#: Any other key is the attribute without its last underscore.
_KEYS = {
    "given_names": "names",
    "terms_": "design",
    "terms": "design",
    "owners": "columns",
    "root": "factor",
    "solution_": "fit",
    "seen_": "batches",
    "digest": "statistics",
    "census": "totals",
    "scatters": "cross_products",
    "ties_": "roles",
    "fits_": "groups",
}


def upgrade(old: Section) -> Section:
    """The sections inside it are upgraded already."""
    section = _renamed(old)
    state = section.state
    match section.kind:
        case "batches":
            _move_schema_into_totals(section)
        case "groups.least_squares":
            # Its arrays were in one dict, and its extremes included the target's.
            state.update(state.pop("arrays"))
            state.update(factor=state.pop("root"), min=state["min"][:, :-1], max=state["max"][:, :-1])
        case "fit.penalised":
            state["family"] = _family(state["family"])
        case "fit.likelihood":
            state["family"] = _family(state["settings"].pop("family"))
            # Format 1 read all weights as frequencies here.
            state["settings"]["has_frequency_weights"] = True
            del state["has_offsets"]
        case "model.linear_regression":
            _keep_batch_weight_type(section)
        case "model.conformal":
            _name_role_columns(section)
            _add_error_levels(section)
    if section.kind.startswith("model."):
        _gather_predictor(section)
        _add_roles(section)
    return section


def _renamed(old: Section) -> Section:
    kind = _KINDS.get(old.kind) or "model." + re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=MLP)", "_", old.kind).lower()
    parameters, state = (
        ({}, old.parameters | old.state) if old.kind in _KINDS else (old.parameters, old.state)
    )
    return Section(kind, {_KEYS.get(key, key.removesuffix("_")): state[key] for key in state}, parameters)


def _move_schema_into_totals(section: Section) -> None:
    """Format 1 kept the profile and the labels' weights apart from the schema."""
    schema, statistics = section.state.pop("schema"), section.state["statistics"].state
    totals, (scatter,) = statistics["totals"].state, statistics["cross_products"].values()
    schema.state["profile"] = totals.pop("profile")
    for j, weights in totals.pop("level_weights").items():
        schema.state["codings"][j].state["shares"] = weights / (weights.sum() or 1)
    # Each scatter had a design of its own.
    del scatter.state["design"]
    totals["schema"], totals["missing_shares"] = (
        schema,
        totals.pop("missing_weights") / totals["total_weight"],
    )
    totals["target_mean"] = float(scatter.state["means"][-1])
    totals["target_variance"] = float(np.sum(scatter.state["factor"][:, -1] ** 2) / totals["total_weight"])


def _family(name: object) -> Section:
    """More than two classes were named by a dict."""
    name = name if isinstance(name, str) else "binomial"
    link = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}.get(name, "")
    return Section("family", {"name": name, "link": link, "shape": None})


def _keep_batch_weight_type(section: Section) -> None:
    """Format 1 read whole weights as copies by default."""
    if "batches" in section.state and section.parameters["weight_type"] == "auto":
        totals = section.state["batches"].state["statistics"].state["totals"].state
        if totals["is_weighted"] and totals["has_whole_weights"]:
            section.parameters["weight_type"] = "frequency"


def _name_role_columns(section: Section) -> None:
    """A role was kept as the user wrote it, which could be the position of a named column."""
    roles, labels = section.state["roles"], section.state.pop("set_aside")
    names = {given for given in roles.values() if isinstance(given, str) and given in labels}
    others = sorted(set(roles.values()) - names, key=lambda given: int(str(given).removeprefix("x")))
    columns = dict(zip(others, (label for label in labels if label not in names), strict=False))
    named = {role: columns.get(given, given) for role, given in roles.items()}
    section.state["roles"] = section.state["estimator"].state.get("roles", {}) | named


def _add_error_levels(section: Section) -> None:
    errors = section.state["errors"]
    section.state |= {"levels": np.arange(1, len(errors) + 1) / (len(errors) + 1), "n_held_out": len(errors)}
    section.state["root_mean_squared_error"] = float(np.sqrt(np.mean(errors**2)))


def _link(model: Section) -> str:
    if model.kind == "model.poisson_regression" or model.state.get("loss") in ("poisson", "gamma"):
        return "log"
    has_shares_in_leaves = "n_samples" in model.state
    return "logit" if "classes" in model.state and not has_shares_in_leaves else "identity"


def _gather_predictor(model: Section) -> None:
    """Format 1 held a predictor's parts among its model's attributes, and left the link to the class."""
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


def _add_roles(section: Section) -> None:
    """Format 1 took roles only as arrays, and read whole weights as copies unless told otherwise."""
    state = section.state
    if "had_weights" not in state:
        return
    had = {"sample_weight": state.pop("had_weights"), "exposure": state.pop("had_exposure", False)}
    state["roles"] = {role: None for role, was_given in had.items() if was_given}
    if had["sample_weight"]:
        section.parameters.setdefault("weight_type", "frequency")
