import pandas as pd
import pytest

from glassfit import _core
from glassfit.data.training import read_training_data


def read(X, y):
    return read_training_data(X, y, has_classes=False, runner=_core.Runner())


@pytest.mark.parametrize("order", "CF")
def test_matrix(timed, linear_table, order):
    timed(read, *linear_table(1_000_000, 50, order=order))


def test_frame_with_labels(timed, curved_table):
    X, y = curved_table(500_000)
    frame = pd.DataFrame(X).add_prefix("x")
    frame[["x21", "x25"]] = "level " + frame[["x21", "x25"]].astype(str)
    timed(read, frame, y)
