"""The program's list of commands."""

from importlib import import_module

import click

from glassfit import __version__

#: Each command's module, in the order of the help.
_MODULES = {
    "compare": "compare",
    "fit": "fit",
    "predict": "predict",
    "show": "saved",
    "audit": "saved",
    "sql": "saved",
    "contrast": "proofs",
    "counterfactual": "proofs",
    "prove": "proofs",
    "survival": "survival",
    "forecast": "forecast",
    "plan": "planning",
    "power": "planning",
    "next": "sequential",
}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def program(asked: str = "") -> click.Group:
    """If a command is `asked` for, no other is imported."""
    names = [asked] if asked in _MODULES else _MODULES
    group = _Program(
        "glassfit",
        [getattr(import_module(f"glassfit.cli.{_MODULES[name]}"), f"{name}_command") for name in names],
        help="Fit models that a person can read, check and defend, from a CSV, Excel or Parquet file.",
        epilog="glassfit COMMAND --help describes a command, with examples.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    return click.version_option(__version__, prog_name="glassfit")(group)
