"""``glassfit survival``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import glassfit as gf
from glassfit.cli import options
from glassfit.cli.command import Section, column, command, given, option
from glassfit.cli.outputs import OUTPUTS, Outputs
from glassfit.cli.training import Roles, open_training, read_rows, role_options
from glassfit.data.files.options import Reading
from glassfit.messages import written
from glassfit.results.summary import Summary

_COLUMNS = [
    column("--target", "The time at which each unit failed, or was last seen running.", required=True),
    *role_options("event", "failed", "sample_weight", "weight_type", "skip_missing_target"),
    column("--by", "The groups, each of which gets a curve.", multiple=True),
]
_QUESTIONS = [
    option(
        "--quantile",
        "Give the time by which this share had failed.",
        "q",
        type=float,
        metavar="Q",
        multiple=True,
    ),
    option(
        "--at",
        "Give the share that lasts beyond this time.",
        "times",
        type=float,
        metavar="TIME",
        multiple=True,
    ),
    options.level,
]


@command(
    "DATA",
    Section("Naming the columns", _COLUMNS, ("roles", Roles)),
    Section("Questioning the curves", _QUESTIONS),
    OUTPUTS,
    options.READING,
    examples="units.csv --target hours --event failed --by supplier --quantile 0.1 --plot curves.png",
)
def survival_command(
    data: Path,
    roles: Roles,
    q: tuple[float, ...],
    times: tuple[float, ...],
    level: float | None,
    outputs: Outputs,
    reading: Reading,
) -> None:
    """Estimate Kaplan-Meier survival curves, and test whether groups differ.

    To predict a life from other columns, use glassfit fit with --model weibull or --model cox.
    """
    roles = replace(roles, formula="~ 1")
    rows = read_rows(open_training(data, reading, roles), roles)
    by: Any = rows.groups
    if by is not None:
        by = (
            by.iloc[:, 0]
            if by.shape[1] == 1
            else by.astype(object).fillna("missing").map(written).agg(", ".join, axis=1).rename(", ".join(by))
        )
    cells = {role: rows.X[name] for role, name in rows.roles.items()}
    curves = gf.kaplan_meier(rows.y, by=by, **cells, **given(weight_type=roles.weight_type, level=level))
    results: dict[str, Any] = {"Curves": curves}
    for share in q:
        title = f"The time by which {100 * share:g}% had failed"
        results[f"Quantile {share:g}"] = Summary(title, curves.quantile(share), {}, [])
    if times:
        shares = curves.at(list(times)).set_index([*filter(None, [curves.by]), "time"])
        results["Survival"] = Summary("The share that lasts beyond each time", shares, {}, [])
    outputs.deliver(results, curves)
