from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample, Table
from ._large import Statistics

def fit_least_squares(
    sample: Sample | Statistics, has_intercept: bool, runner: Runner
) -> tuple[dict[str, FloatArray], float, float]: ...
def independent_terms(sample: Sample, has_intercept: bool, runner: Runner) -> list[int]: ...
def measure_collinearity(
    sample: Sample, runner: Runner
) -> tuple[FloatArray, FloatArray, float, list[list[int]]]: ...
def row_squares(
    terms: Table, map: tuple[FloatArray, FloatArray], diagonal: FloatArray | None, runner: Runner
) -> FloatArray: ...
def sandwich(
    terms: Table,
    map: tuple[FloatArray, FloatArray],
    rows: tuple[FloatArray, FloatArray, RowArray | None, FloatArray | None],
    power: float,
    contrasts: FloatArray,
    runner: Runner,
) -> tuple[FloatArray, FloatArray, list[float]]: ...
