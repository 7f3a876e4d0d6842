"""The estimator that ``--model`` and its options ask for."""

from typing import Any

import click

from glassfit.base.estimator import Estimator
from glassfit.base.registry import Entry, entries
from glassfit.cli.training import Roles, Task
from glassfit.data.formula import parse
from glassfit.messages import joined, setting, suggestion
from glassfit.sections import parameter_fields


def choose_entry(name: str | None, formula: str | None) -> Entry:
    """A formula with a bar chooses the model that takes one."""
    offered = entries("fit")
    if name is None and formula is not None and parse(formula).bars:
        return next(entry for entry in offered.values() if getattr(entry.regressor, "_takes_bars", False))
    if name is None:
        raise click.UsageError(f"Missing option '--model'. Choose from {', '.join(offered)}.")
    return offered[name]


def family_settings(entry: Entry, roles: Roles, family: str | None, link: str | None) -> dict[str, str]:
    """Trials make the family binomial and an exposure Poisson, unless the user names one."""
    if family and not entry.family_parameter:
        others = [name for name, other in entries("fit").items() if other.family_parameter]
        raise ValueError(f"--family is for --model {joined(others, 'or')}, not {entry.name}.")
    implied = (
        "binomial" if roles.trials else "poisson" if roles.exposure else "weibull" if roles.event else None
    )
    family = family or implied
    return {
        name: value for name, value in ((entry.family_parameter, family), ("link", link)) if name and value
    }


def require_relativities(entry: Entry) -> None:
    offered = entries("fit").items()
    able = [name for name, e in offered if hasattr(e.regressor or e.classifier, "relativities")]
    if entry.name not in able:
        raise ValueError(f"--relativities is for --model {joined(able, 'or')}, not {entry.name}.")


def task_of(entry: Entry, roles: Roles, *, has_family: bool) -> str:
    """The task, as far as the model and the roles settle it."""
    tasks = ("regression",) if has_family else entry.tasks
    for role in roles.named:
        if not (tasks := _tasks_with(entry, role, tasks)):
            others = [name for name, other in entries("fit").items() if _tasks_with(other, role, other.tasks)]
            raise ValueError(f"{setting(role)} is for --model {joined(others, 'or')}, not {entry.name}.")
    if roles.task not in ("auto", *tasks):
        raise ValueError(f"--model {entry.name} is for {tasks[0]} here, but --task is {roles.task}.")
    return roles.task if len(tasks) > 1 else tasks[0]


def _tasks_with(entry: Entry, role: str, tasks: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(task for task in tasks if entry.takes(role, classify=task == "classification"))


def build(entry: Entry, settings: dict[str, Any], shared: dict[str, Any], data: Task) -> Estimator:
    """The model must have all `settings`, and gets those of the `shared` ones that it has."""
    shared = shared | {"pos_label": data.positive, "categorical_features": data.categorical or None}
    model: Estimator = entry.build(classify=data.classify, missing="indicator", **shared)
    known = parameter_fields(entry.estimator_class(classify=data.classify))
    for unknown in settings.keys() - known.keys():
        hint = suggestion(unknown, known) or f" It has {', '.join(known)}."
        raise ValueError(f"{type(model).__name__} has no setting {unknown!r}.{hint}")
    vars(model).update(settings)
    return model
