"""The command line."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext

import click

from glassfit.cli.commands import program

_MISTAKE, _SIGNALLED = 2, 128


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and gives its exit status. A mistake gets one line, and a success its warnings."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with _starting_quickly() if arguments is None else nullcontext():
            commands = program("".join(words[:1]))
        with _stopping_cleanly(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            status = commands.main(words, "glassfit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _MISTAKE
    except (click.Abort, KeyboardInterrupt):
        return _SIGNALLED + signal.SIGINT
    except (click.ClickException, ValueError, TypeError, OSError, MemoryError) as error:
        _say("Error", _describe(error))
        return _MISTAKE
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _say("Warning", message)
    return int(status or 0)


@contextmanager
def _starting_quickly() -> Iterator[None]:
    """Surrounds the imports of a process that is the program's own."""
    # Arrow's allocator keeps freed memory from numpy, which raises the peak and costs page faults.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects and no garbage, so the collector need not look at them, now or at the exit.
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A request to stop becomes an exception, as Ctrl-C does, so that unfinished files are removed."""
    with ExitStack() as cleanup:
        for number in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
            # A signal that is ignored, as under nohup, stays so.
            if (
                threading.current_thread() is threading.main_thread()
                and signal.getsignal(number) == signal.SIG_DFL
            ):
                signal.signal(number, lambda number, frame: sys.exit(_SIGNALLED + number))
                cleanup.callback(signal.signal, number, signal.SIG_DFL)
        yield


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
