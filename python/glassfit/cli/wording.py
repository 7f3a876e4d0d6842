"""The command line's names for the library's parameters."""

import json
import shlex
from dataclasses import fields

from glassfit.cli.training import Roles
from glassfit.data.files import Reading

#: The parameters that have an option of their own. Any other takes `--set`.
_OPTIONS = {
    **{field.name: field.name for field in (*fields(Reading), *fields(Roles))},
    **{name: name for name in ("scoring", "require", "tolerance", "time_limit", "threshold", "weight_type")},
    **{name: name for name in ("family", "link", "show_rows")},
    "categorical_features": "categorical",
    "missing_values": "missing",
    "pos_label": "positive",
    "sample_weight": "weight",
    "random_state": "seed",
    "n_jobs": "jobs",
}


def as_option(parameter: str, *value: object) -> str:
    """What `messages.setting` gives while a command runs."""
    if parameter not in _OPTIONS:
        texts = (each if isinstance(each, str) else json.dumps(each) for each in value)
        return f"--set {'='.join([parameter, *map(shlex.quote, texts)])}"
    option = "--" + _OPTIONS[parameter].replace("_", "-")
    if value and value[0] is False:
        return f"--no-{option[2:]}"
    if value and value[0] is True:
        return option
    values = value[0] if value and isinstance(value[0], list) else value
    # Only after an equals sign may a value start with a dash.
    pairs = (f"{option}{'=' if str(v).startswith('-') else ' '}{shlex.quote(str(v))}" for v in values)
    return " ".join(pairs) or option
