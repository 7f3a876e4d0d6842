"""What every command does with its options: it lists them by heading, checks them, and names them in errors.

An option has the name of the library's parameter that it sets, so that an error can name the option.
"""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import click

from glassfit.cli.values import InputFile, Named, OutputFile, check_outputs
from glassfit.messages import Notation, ParameterError, joined, settings_written_in


@dataclass(frozen=True)
class Section:
    """Options under one heading of the help. Sections with the same heading are listed together."""

    heading: str
    options: Sequence[click.Option]
    #: The command then gets one argument, of this name, which the function makes from the options' values.
    gathered: tuple[str, Callable[..., Any]] | None = None


def option(flag: str, help: str, parameter: str | None = None, **more: Any) -> click.Option:
    """One that has neither a `metavar` nor a `type` is a flag."""
    if isinstance(names := more.get("type"), Named) and len(names.choices) > 2:
        more["metavar"] = "NAME"
        help += f" Choose from {joined([', '.join(names.choices[:-1]), names.choices[-1]])}."
    help += " Repeatable." * more.get("multiple", False)
    is_flag = {} if more.keys() & {"metavar", "type"} else {"is_flag": True}
    return click.Option([flag, *filter(None, [parameter])], help=help, **is_flag | more)


def column(flag: str, help: str, parameter: str | None = None, **more: Any) -> click.Option:
    return option(flag, help, parameter, metavar="COLUMN", **more)


def given(**values: Any) -> dict[str, Any]:
    """Those that the user has set. The library's defaults hold for the others."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


class Command(click.Command, Notation):
    def __init__(
        self, run: Callable[..., None], files: str, sections: Sequence[Section], examples: str
    ) -> None:
        arguments = [
            click.Argument([name.strip("[]").lower()], type=InputFile(), required=name[0] != "[")
            for name in files.split()
        ]
        options = [each for section in sections for each in section.options]
        super().__init__(
            run.__name__.removesuffix("_command"),
            callback=run,
            params=[*arguments, *options],
            help=run.__doc__,
        )
        self._sections, self._examples = sections, examples
        self._flags = {each.name: each.opts[0] for each in options}

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback is not None
        values = dict(ctx.params)
        paths = [(each, values[str(each.name)]) for each in self.params if values[str(each.name)] is not None]
        check_outputs(
            {each.opts[0]: path for each, path in paths if isinstance(each.type, OutputFile)},
            [path for each, path in paths if isinstance(each.type, InputFile)],
        )
        with settings_written_in(self):
            try:
                for section in self._sections:
                    if section.gathered:
                        name, gather = section.gathered
                        own = {str(each.name): values.pop(str(each.name)) for each in section.options}
                        values[name] = gather(**own)
                self.callback(**values)
            except ParameterError as error:
                raise click.UsageError(f"{self.write(error.parameter)} {error.problem}") from None

    def offers(self, parameter: str) -> bool:
        return parameter in self._flags

    def write(self, parameter: str, *value: object) -> str:
        """A parameter without an option of its own takes ``--set``."""
        if (flag := self._flags.get(parameter)) is None:
            texts = (each if isinstance(each, str) else json.dumps(each, default=str) for each in value)
            return "--set " * self.offers("settings") + "=".join([parameter, *map(shlex.quote, texts)])
        if value and isinstance(value[0], bool):
            return flag if value[0] else f"--no-{flag[2:]}"
        values = value[0] if value and isinstance(value[0], list) else value
        # Only after an equals sign may a value start with a dash.
        pairs = (
            f"{flag}{'=' if str(each).startswith('-') else ' '}{shlex.quote(str(each))}" for each in values
        )
        return " ".join(pairs) or flag

    def get_short_help_str(self, limit: int = 45) -> str:
        return str(self.help).splitlines()[0]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in self._examples.strip().splitlines():
                formatter.write(f"  glassfit {self.name} {line.strip()}\n")
        for heading in dict.fromkeys(section.heading for section in self._sections):
            options = (
                each for section in self._sections if section.heading == heading for each in section.options
            )
            with formatter.section(heading):
                formatter.write_dl([(_usage(each, ctx), str(each.help)) for each in options])


def _usage(option: click.Option, ctx: click.Context) -> str:
    return (option.get_help_record(ctx) or ("",))[0]


def command(files: str, *sections: Section, examples: str) -> Callable[[Callable[..., None]], Command]:
    """`files` are the arguments, such as ``"MODEL [DATA]"``. The docstring is the help."""
    return lambda run: Command(run, files, sections, examples)
