"""The command line."""

import sys
import warnings
from collections.abc import Sequence
from functools import partial

import click

from glassfit.cli.commands import glassfit
from glassfit.cli.wording import as_option
from glassfit.messages import settings_written_by

_MISTAKE, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and gives its exit status. A mistake gets one line, and a success its warnings."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    with settings_written_by(partial(as_option, glassfit.commands.get("".join(words[:1]), glassfit))):
        return _run(words)


def _run(arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            status = glassfit.main(arguments, "glassfit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _MISTAKE
    except click.Abort:
        return _INTERRUPTED
    except (click.ClickException, ValueError, TypeError, OSError, MemoryError) as error:
        _say("Error", _describe(error))
        return _MISTAKE
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _say("Warning", message)
    return int(status or 0)


def _describe(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


def _say(kind: str, message: str) -> None:
    points_at_a_place = message.endswith("^")
    text = message if points_at_a_place else " ".join(line.strip() for line in message.splitlines())
    click.echo(f"{kind}: {text}", err=True)
