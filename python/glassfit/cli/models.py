"""What each name of ``--model`` fits."""

from dataclasses import dataclass, field
from typing import Any

import glassfit as gf
from glassfit.base.estimator import Estimator
from glassfit.cli.training import Task
from glassfit.messages import suggestion


@dataclass(frozen=True)
class Model:
    regressor: type[Estimator] | None
    classifier: type[Estimator] | None
    classifier_settings: dict[str, Any] = field(default_factory=dict)

    @property
    def only_task(self) -> str | None:
        return "classification" if not self.regressor else "regression" if not self.classifier else None


MODELS = {
    "linear": Model(gf.LinearRegression, None),
    "ridge": Model(gf.RidgeCV, gf.LogisticRegressionCV, {"l1_ratio": 0.0}),
    "lasso": Model(gf.LassoCV, gf.LogisticRegressionCV, {"l1_ratio": 1.0}),
    "logistic": Model(None, gf.LogisticRegression),
    "poisson": Model(gf.PoissonRegression, None),
    "tree": Model(gf.DecisionTreeRegressor, gf.DecisionTreeClassifier),
    "optimal-tree": Model(gf.OptimalTreeRegressor, gf.OptimalTreeClassifier),
    "forest": Model(gf.RandomForestRegressor, gf.RandomForestClassifier),
    "boosting": Model(gf.GradientBoostingRegressor, gf.GradientBoostingClassifier),
    "additive": Model(gf.AdditiveRegressor, gf.AdditiveClassifier),
    "mlp": Model(gf.MLPRegressor, gf.MLPClassifier),
}


def task_of(name: str, asked: str) -> str:
    only = MODELS[name].only_task
    if only and asked not in ("auto", only):
        raise ValueError(f"--model {name} is for {only}, but --task is {asked}.")
    return only or asked


def build(name: str, data: Task, settings: dict[str, Any], *, seed: int, jobs: int | None) -> Estimator:
    model = MODELS[name]
    kind = model.classifier if data.classify else model.regressor
    assert kind is not None
    known = kind().get_params()
    for unknown in settings.keys() - known.keys():
        hint = suggestion(unknown, known) or f" It has {', '.join(known)}."
        raise ValueError(f"{kind.__name__} has no setting {unknown!r}.{hint}")
    shared = {
        "missing": "indicator",
        "pos_label": data.positive,
        "categorical_features": data.categorical or None,
        "random_state": seed,
        "n_jobs": jobs,
    }
    defaults = {key: value for key, value in shared.items() if key in known}
    return kind(**defaults | (model.classifier_settings if data.classify else {}) | settings)
