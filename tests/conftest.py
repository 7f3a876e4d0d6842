import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def reference_folder():
    """Public tables and R's answers on them, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data is absent")
    return folder


@pytest.fixture(scope="session")
def r(reference_folder):
    return json.loads((reference_folder / "reference" / "r.json").read_text())


@pytest.fixture
def coris(reference_folder):
    """Rousseauw et al. 1983."""
    frame = pd.read_csv(reference_folder / "data" / "coris.csv")
    return frame.drop(columns="chd"), frame["chd"]


@pytest.fixture
def prostate(reference_folder):
    """The training rows of Stamey et al. 1989."""
    frame = pd.read_csv(reference_folder / "data" / "prostate.csv").query("train").drop(columns="train")
    return frame.drop(columns="lpsa"), frame["lpsa"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
