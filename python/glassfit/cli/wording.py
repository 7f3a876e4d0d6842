"""The command line's names for the library's parameters."""

import json
import shlex

import click

_OPTION_NAMES = {
    "categorical_features": "categorical",
    "pos_label": "positive",
    "random_state": "seed",
    "n_jobs": "jobs",
}


def as_option(command: click.Command, parameter: str, *value: object) -> str:
    """What `messages.setting` gives while `command` runs. A parameter without an option takes ``--set``."""
    flags = {option.name: option.opts[0] for option in command.params if isinstance(option, click.Option)}
    flag = flags.get(_OPTION_NAMES.get(parameter, parameter))
    if flag is None:
        texts = (each if isinstance(each, str) else json.dumps(each, default=str) for each in value)
        return "--set " * ("settings" in flags) + "=".join([parameter, *map(shlex.quote, texts)])
    if value and isinstance(value[0], bool):
        return flag if value[0] else f"--no-{flag[2:]}"
    values = value[0] if value and isinstance(value[0], list) else value
    # Only after an equals sign may a value start with a dash.
    pairs = (f"{flag}{'=' if str(each).startswith('-') else ' '}{shlex.quote(str(each))}" for each in values)
    return " ".join(pairs) or flag
