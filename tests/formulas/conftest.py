import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rows():
    rng, n = np.random.default_rng(0), 240
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 9, n),
            "a": rng.choice(["p", "q", "r"], n),
            "z": rng.normal(size=n),
            "b": rng.choice(["u", "v"], n),
            "block": rng.integers(1, 5, n),
            "years": rng.uniform(0.5, 2, n),
        }
    )
    signal = np.log(frame.x) * (1 + (frame.a == "q")) + (frame.a == "r") * (frame.b == "v") + frame.z / 2
    return frame.assign(
        y=signal + 6 + rng.normal(size=n) / 3,
        count=rng.poisson(frame.years * np.exp(signal / 2)),
        hit=np.where(signal + rng.logistic(size=n) > 2, "yes", "no"),
    )
