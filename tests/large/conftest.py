import numpy as np
import pandas as pd
import pytest

from glassfit.data.files import delimited, parquet

N_ROWS = 1500


@pytest.fixture(autouse=True)
def _short_batches(monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 1)
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 30_000)


@pytest.fixture(scope="session")
def fleet():
    """Every kind of column. The first site in sorted order, and missing loads, come only in late rows."""
    rng, late = np.random.default_rng(0), np.arange(N_ROWS) > 0.7 * N_ROWS
    X = pd.DataFrame(
        {
            "hours": 1e6 + rng.normal(0, 50, N_ROWS),
            "load": np.where(late & (rng.random(N_ROWS) < 0.2), np.nan, rng.normal(3, 1, N_ROWS) + late),
            "noise": rng.normal(size=N_ROWS),
            "site": np.where(
                late & (rng.random(N_ROWS) < 0.4), "east", rng.choice(["north", "west"], N_ROWS)
            ),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], N_ROWS), ["low", "mid", "high"], True),
            "worn": rng.random(N_ROWS) < 0.4,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, N_ROWS), "D"),
        }
    )
    X.loc[::50, "site"] = None
    score = (X["hours"] - 1e6) / 100 + X["load"].fillna(5) / 3 + (X["site"] == "east") - X["worn"] / 2 - 1
    outcomes = {
        "cost": 10 + 2 * score + rng.normal(size=N_ROWS),
        "failed": np.where(rng.logistic(size=N_ROWS) < score, "yes", "no"),
        "state": np.digitize(score + rng.logistic(size=N_ROWS), [-0.5, 1]),
        "faults": rng.poisson(np.exp(score / 2)),
        "copies": rng.integers(0, 4, N_ROWS),
        "trust": rng.uniform(0.2, 3, N_ROWS),
    }
    return X, pd.DataFrame(outcomes)


@pytest.fixture
def write(tmp_path):
    """Writes a frame as three files, and gives their folder."""

    def write(frame, suffix="parquet"):
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            getattr(frame.iloc[rows], f"to_{suffix}")(tmp_path / f"part-{number}.{suffix}", index=False)
        return tmp_path

    return write


@pytest.fixture
def assert_same():
    """Sums in another order differ by rounding, which a level of 1e6 magnifies."""

    def assert_same(found, expected):
        ours, theirs = found.summary(), expected.summary()
        pd.testing.assert_frame_equal(ours.table, theirs.table, rtol=1e-6, atol=1e-9)
        assert ours.stats == pytest.approx(theirs.stats, rel=1e-7, nan_ok=True)
        assert (ours.title, ours.notes) == (theirs.title, theirs.notes)
        for name, values in vars(expected.schema_.profile).items():
            np.testing.assert_allclose(getattr(found.schema_.profile, name), values, rtol=1e-9)

    return assert_same
