"""Peers in R. R times itself, so that starting it and passing the table do not count."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np


class TimedByR(NamedTuple):
    seconds: float
    values: np.ndarray


def run(script, folder=None):
    done = subprocess.run(
        ["Rscript", "-e", script], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout


def version(package):
    """Empty if R lacks it."""
    return run(f"if (nzchar(system.file(package = '{package}'))) cat(format(packageVersion('{package}')))")


def timed_in_r(package, fit, result, setup="NULL", **inputs):
    """Times the expression `fit`. `result` makes numbers of its value, which is `model`.

    Each input is an array, or a frame whose text becomes factors.
    """
    lines = [f"suppressMessages(library({package}))"]
    with TemporaryDirectory() as folder:
        for name, value in inputs.items():
            if hasattr(value, "to_csv"):
                value.to_csv(Path(folder, name), index=False)
                lines.append(f"{name} <- read.csv('{name}', stringsAsFactors = TRUE)")
            else:
                np.asarray(value, float).T.tofile(Path(folder, name))
                cells = f"readBin('{name}', 'double', {value.size})"
                lines.append(f"{name} <- drop(matrix({cells}, {len(value)}))")
        lines += [
            f"invisible({setup})",
            f"seconds <- system.time(model <- {fit})[['elapsed']]",
            f"writeBin(c(seconds, as.numeric({result})), 'result')",
        ]
        run("; ".join(lines), folder)
        seconds, *values = np.fromfile(Path(folder, "result"))
    return TimedByR(seconds, np.array(values))
