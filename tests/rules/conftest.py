import numpy as np
import pandas as pd
import pytest

import glassfit as gf


def messy_table(n_rows, seed=0):
    """Numbers with gaps, labels with and without order, and dates, with effects that interact."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "load": rng.uniform(0, 100, n_rows),
            "age": np.where(rng.random(n_rows) < 0.15, np.nan, rng.integers(0, 30, n_rows)),
            "site": rng.choice(np.array(["north", "south", "east", "west", None]), n_rows),
            "grade": pd.Categorical.from_codes(rng.integers(0, 4, n_rows), [*"DCBA"], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D"),
        }
    )
    signal = (
        0.04 * X["load"] * X["site"].isin(["north", "east"])
        - 2.0 * X["age"].isna()
        + 0.15 * X["age"].fillna(15) * (X["grade"] >= "B")
        + 1.5 * ((X["day"] >= "2025-01-01") & (X["load"] < 40))
        - 0.03 * X["load"].clip(50, 80)
    )
    return X, (signal - signal.mean()).to_numpy() + 0.5 * rng.normal(size=n_rows)


@pytest.fixture(scope="session")
def messy():
    return messy_table(800)


@pytest.fixture(scope="session")
def unseen():
    """Rows beyond the training ranges, with new labels and with gaps in every column."""
    X, rng = messy_table(300, seed=1)[0], np.random.default_rng(2)
    X = X.assign(load=1.4 * X["load"] - 20, site=X["site"].replace("west", "overseas"))
    return X.mask(rng.random(X.shape) < 0.1)


@pytest.fixture(scope="session", params=["number", "amount", "two classes", "three classes"])
def fitted(request, messy):
    X, y = messy
    if request.param == "number":
        return gf.RuleSetRegressor(8).fit(X, y)
    if request.param == "amount":
        return gf.RuleSetRegressor(8, link="log").fit(X, np.exp(y / 2))
    if request.param == "two classes":
        return gf.RuleSetClassifier(8, pos_label="bad").fit(X, np.where(y > 0, "bad", "good"))
    return gf.RuleSetClassifier(6).fit(X, np.array([*"abc"])[np.digitize(y, [-1, 1])])
