"""The library's sentences, with the command line's names for what they tell the user to do."""

import re
import shlex
from dataclasses import fields

from glassfit.cli.models import MODELS

_PHRASES = {
    "List it in categorical_features": "Pass it to --categorical",
    "list the column in categorical_features": "pass the column to --categorical",
    "Convert it to numbers (pandas.to_numeric)": "Pass it to --numeric",
    "and convert the column (pandas.to_numeric)": "and pass the column to --numeric",
    "X has missing": "The table has missing",
}
#: The parameters that have an option of their own. Any other parameter of an estimator takes `--set`.
_OPTIONS = {
    "categorical_features": "--categorical",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    **{name: f"--{name}" for name in ("task", "scoring", "time", "groups", "exposure")},
}
_SETTINGS = {
    declared.name
    for model in MODELS.values()
    for cls in filter(None, (model.regressor, model.classifier))
    for declared in fields(cls)
    if declared.init
}
_MENTION = re.compile(
    r"""(?P<quoted>(?<!\w)'[^']*'|"[^"]*"|--[-\w]+ \w+)"""
    rf"|(?P<phrase>\b(?:{'|'.join(map(re.escape, _PHRASES))}))"
    r"|(?P<call>\bgf\.\w+(?:\(X\))?|\b\w+\((?:X, y)?\))"
    r"|(?<![-/\\.\w])(?P<name>[a-z]\w*)(?:=(?P<value>'[^']*'|[-\w]+(?:\.\d+)?))?"
)


def in_options(sentence: str) -> str:
    """Text in quotation marks or after an option is the user's own, and stays."""
    return _MENTION.sub(_translated, sentence)


def _translated(mention: re.Match[str]) -> str:
    if mention["phrase"]:
        return _PHRASES[mention[0]]
    if mention["call"]:
        return f"{mention[0]} in Python"
    name, value = mention["name"], mention["value"]
    # Without a value or an underscore, a name such as `time` is an ordinary word.
    if not name or not (value or "_" in name):
        return mention[0]
    value = shlex.quote(value.strip("'")) if value else ""
    if name in _OPTIONS:
        return f"{_OPTIONS[name]} {value}".rstrip()
    return f"--set {name}{'=' * bool(value)}{value}" if name in _SETTINGS else mention[0]
