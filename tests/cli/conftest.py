import io
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

from glassfit.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        types = pyarrow.csv.ConvertOptions(column_types={"zone": "string"})
        return pyarrow.csv.read_csv(io.BytesIO(self.out.encode()), convert_options=types).to_pandas()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: Result(main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def shots(run, rng):
    """Simulated, and saved as data.csv."""
    n = 120
    frame = pd.DataFrame(
        {
            "speed": rng.normal(800, 90, n).round(2),
            "zone": rng.choice(["01", "02", "10"], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n), "D"),
            "lot": rng.integers(1, 7, n),
        }
    )
    frame["depth"] = (frame["speed"] / 50 + 2 * (frame["zone"] == "02") + rng.normal(size=n)).round(2)
    frame["through"] = np.where(frame["depth"] + rng.normal(size=n) > 16.5, "Yes", "No")
    frame.loc[3, "speed"] = np.nan
    frame.to_csv("data.csv", index=False)
    return frame
