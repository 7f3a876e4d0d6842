"""The estimator that ``--model`` and its options ask for."""

from dataclasses import dataclass, replace
from typing import Any

import click

from glassfit.base.estimator import Estimator
from glassfit.base.families import FAMILIES, LINKS
from glassfit.base.lifetimes import DISTRIBUTIONS
from glassfit.base.registry import Entry, entries
from glassfit.cli import options
from glassfit.cli.command import Section, given, option
from glassfit.cli.training import Roles, Task
from glassfit.cli.values import Named
from glassfit.data.formula import parse
from glassfit.messages import joined, setting, suggestion
from glassfit.sections import parameter_fields


@dataclass(frozen=True)
class Choice:
    """What the user says of the model. Each field is an option."""

    name: str | None = None
    family: str | None = None
    link: str | None = None
    costs: dict[Any, float] | None = None
    settings: tuple[tuple[str, Any], ...] = ()

    def entry(self, formula: str | None) -> Entry:
        """A formula with a bar chooses the model that takes one."""
        offered = entries("fit")
        if self.name is None and formula is not None and parse(formula).bars:
            return next(entry for entry in offered.values() if getattr(entry.regressor, "_takes_bars", False))
        if self.name is None:
            raise click.UsageError(f"Missing option '--model'. Choose from {', '.join(offered)}.")
        entry = offered[self.name]
        if self.family and not entry.family_parameter:
            others = [name for name, other in offered.items() if other.family_parameter]
            raise ValueError(f"--family is for --model {joined(others, 'or')}, not {entry.name}.")
        return entry

    def settle(self, entry: Entry, roles: Roles) -> Roles:
        """With the task, as far as the model and the roles settle it, and the columns that settings name."""
        tasks = ("regression",) if self.family else entry.tasks
        for role in roles.named:
            if not (tasks := _tasks_with(entry, role, tasks)):
                others = [
                    name for name, other in entries("fit").items() if _tasks_with(other, role, other.tasks)
                ]
                raise ValueError(f"{setting(role)} is for --model {joined(others, 'or')}, not {entry.name}.")
        if roles.task not in ("auto", *tasks):
            raise ValueError(f"--model {entry.name} is for {tasks[0]} here, but --task is {roles.task}.")
        named = (
            each for _, value in self.settings for each in (value if isinstance(value, list) else [value])
        )
        return replace(
            roles, task=roles.task if len(tasks) > 1 else tasks[0], mentioned=tuple(map(str, named))
        )

    def build(self, entry: Entry, roles: Roles, running: dict[str, Any], task: Task) -> Estimator:
        """By default, trials make the family binomial, an exposure Poisson and events Weibull."""
        model: Estimator = entry.build(
            classify=task.classify,
            missing="indicator",
            formula=roles.formula,
            weight_type=roles.weight_type or "auto",
            pos_label=task.positive,
            categorical_features=task.categorical or None,
            **running,
        )
        implied = (
            "binomial"
            if roles.trials
            else "poisson"
            if roles.exposure
            else "weibull"
            if roles.event
            else None
        )
        family = {entry.family_parameter: self.family or implied} if entry.family_parameter else {}
        own = given(**family, link=self.link, costs=self.costs)
        known = parameter_fields(entry.estimator_class(classify=task.classify))
        for unknown in own.keys() - known.keys():
            raise ValueError(f"{setting(unknown)} is not for a {type(model).__name__}.")
        for unknown in dict(self.settings).keys() - known.keys():
            hint = suggestion(unknown, known) or f" It has {', '.join(known)}."
            raise ValueError(f"{type(model).__name__} has no setting {unknown!r}.{hint}")
        vars(model).update(own | dict(self.settings))
        return model


MODEL_OPTIONS = Section(
    "Choosing the model",
    [
        option("--model", "The kind of model.", "name", type=Named(entries("fit"))),
        option("--family", "The distribution of the target.", type=Named([*FAMILIES, *DISTRIBUTIONS])),
        option("--link", "The function of the mean that the terms add up to.", type=Named(LINKS)),
        options.costs,
        options.settings("Any parameter of the estimator, such as max_depth=3. The value is JSON or text."),
    ],
    ("choice", Choice),
)


def require_method(entry: Entry, method: str, flag: str) -> None:
    able = [
        name for name, other in entries("fit").items() if hasattr(other.regressor or other.classifier, method)
    ]
    if entry.name not in able:
        raise ValueError(f"{flag} is for --model {joined(able, 'or')}, not {entry.name}.")


def _tasks_with(entry: Entry, role: str, tasks: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(task for task in tasks if entry.takes(role, classify=task == "classification"))
