from collections.abc import Sequence

from glassfit.arrays import FloatArray

from ._data import Runner, Table

def linear_scores(terms: Table, model: tuple[FloatArray, FloatArray], runner: Runner) -> FloatArray: ...
def linear_contributions(
    terms: Table,
    model: tuple[FloatArray, FloatArray],
    means: FloatArray,
    owners: Sequence[int],
    n_columns: int,
    runner: Runner,
) -> FloatArray: ...
def probabilities(scores: FloatArray, runner: Runner) -> FloatArray: ...
