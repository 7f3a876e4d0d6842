"""Every public estimator, found by looking, so that a new one is held to the contract at once."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import glassfit as gf
from glassfit.base.estimator import Estimator
from glassfit.base.linear_model import LinearModel
from glassfit.models.additive.model import AdditiveModel
from glassfit.models.boosting.base import GradientBoosting
from glassfit.models.lifetimes.base import LifetimeModel
from glassfit.models.neural.model import NetworkModel
from glassfit.models.null.estimators import NullModel
from glassfit.models.rules.model import RuleSet
from glassfit.models.trees.cart import DecisionTree
from glassfit.models.trees.forests import Forest
from glassfit.models.trees.optimal.estimators import OptimalTree

EXPORTS = [getattr(gf, name) for name in sorted(gf.__all__)]
CLASSES = [v for v in EXPORTS if isinstance(v, type) and issubclass(v, Estimator)]

#: Settings that keep the tests quick, for whichever estimator has them.
QUICK = {"n_estimators": 15, "max_rules": 6}


def make(cls, **settings):
    """The estimator with those of the settings that it has."""
    declared = cls.__dataclass_fields__
    settings = QUICK | {"estimator": gf.LinearRegression() if "estimator" in declared else None} | settings
    return cls(**{name: value for name, value in settings.items() if name in declared})


def each(keep=lambda cls: True):
    chosen = [cls for cls in CLASSES if keep(cls)]
    return pytest.mark.parametrize("cls", chosen, ids=[cls.__name__ for cls in chosen])


FAMILIES = {
    "linear": (LinearModel, gf.StepwiseSelector),
    "lifetime": LifetimeModel,
    "tree": DecisionTree,
    "optimal": OptimalTree,
    "forest": Forest,
    "boosting": GradientBoosting,
    "additive": AdditiveModel,
    "rules": RuleSet,
    "scorecard": gf.ScorecardClassifier,
    "network": NetworkModel,
    "null": NullModel,
}


def is_a(cls, *kinds):
    """Each kind is one of `FAMILIES`, the name of an estimator, "classifier" or "regressor"."""
    tasks = {"classifier": classifies(cls), "regressor": not classifies(cls)}
    return any(
        tasks[kind] if kind in tasks else issubclass(cls, FAMILIES.get(kind) or getattr(gf, kind))
        for kind in kinds
    )


def classifies(cls):
    return is_classifier(make(cls))


def takes_many_classes(cls):
    return classifies(cls) and make(cls).__sklearn_tags__().classifier_tags.multi_class


def fills_missing(cls):
    """Linear models and networks; the others learn where missing values go."""
    return "missing" in cls.__dataclass_fields__


def target_for(cls, signal):
    """A target that every family accepts: noisy labels, or positive numbers."""
    rng = np.random.default_rng(1)
    signal = np.asarray((signal - np.mean(signal)) / np.std(signal))
    if classifies(cls):
        return np.where(2 * signal + rng.logistic(size=len(signal)) > 0, "yes", "no")
    return 10 + 2 * signal + rng.normal(size=len(signal))


def mixed_table(cls, n_rows=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.normal(50, 10, n_rows),
            "count": rng.integers(0, 9, n_rows),
            "site": rng.choice(["north", "south", "west"], n_rows),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n_rows), ["low", "mid", "high"], True),
            "worn": rng.random(n_rows) < 0.4,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, n_rows), "D"),
        }
    )
    signal = X["size"] / 10 + 2 * (X["site"] == "south") + X["grade"].cat.codes / 2 - X["worn"]
    return X, target_for(cls, signal)


def numeric_table(cls, n_rows=200):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    return X, target_for(cls, X @ [2, -1, 0.5, 0])


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def random_table(cls, seed):
    """Its size, the shapes of its columns, its gaps and its number of classes all vary with the seed."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(90, 160))
    shapes = [rng.normal, rng.lognormal, rng.uniform, lambda size: rng.poisson(3, size).astype(float)]
    X = pd.DataFrame({f"x{j}": rng.choice(shapes)(size=n_rows) for j in range(rng.integers(2, 6))})
    signal = (X / X.std()) @ rng.normal(size=X.shape[1]) + (X["x0"] > X["x0"].median())
    if seed % 3:
        X["site"] = rng.choice(list("abcde")[: rng.integers(2, 6)], n_rows)
        signal += X["site"] == "b"
    if seed % 3 == 2:
        X["x1"] = X["x1"].mask(rng.random(n_rows) < 0.2)
    noisy = signal.to_numpy() / signal.std() + 0.7 * rng.normal(size=n_rows)
    if classifies(cls):
        return X, pd.qcut(noisy, 2 + seed % 2 * takes_many_classes(cls), labels=False)
    return X, noisy - noisy.min() + 1


def assert_adds_up(explanation):
    size = np.abs(explanation.values).sum(axis=1) + np.abs(explanation.base_value)
    gap = explanation.base_value + explanation.values.sum(axis=1) - explanation.output
    assert np.isfinite(size).all()
    assert (np.abs(gap) <= 1e-9 * size).all()
