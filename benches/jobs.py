"""The jobs of peers.py. A contender makes its data and gives `(work, loss)`; only `work()` is timed."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import simulated


@dataclass
class Job:
    size: str
    ours: Any
    #: Its name on PyPI.
    package: str
    peer: Any


def build(path, **settings):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(**settings)


def mean_loss(y, scores):
    is_binary = np.isin(y, (0, 1)).all()
    return np.mean(np.logaddexp(0, scores) - y * scores if is_binary else (y - scores) ** 2 / 2)


def linear(data, path, **settings):
    """The training loss. glassfit's time includes its table of standard errors."""
    (X, y), model = data(), build(path, **settings)

    def work():
        model.fit(X, y)
        return model.summary() if hasattr(model, "summary") else None

    return work, lambda _: mean_loss(y, X @ np.ravel(model.coef_) + model.intercept_)


def grid(X, y, smallest):
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return np.geomspace(largest, largest * smallest, 100)


def lasso_path(data, smallest, solver):
    """The penalised objective, averaged over every tenth alpha."""
    X, y = data()
    X = X if hasattr(X, "indptr") else np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    alphas, is_binary = grid(X, y, smallest), np.isin(y, (0, 1)).all()

    def loss(result):
        intercepts, coefs = result[0], result[1].toarray() if hasattr(result[1], "toarray") else result[1]
        each = (
            mean_loss(y, intercepts[k] + X @ coefs[k]) + alphas[k] * abs(coefs[k]).sum()
            for k in range(9, 100, 10)
        )
        return np.mean(list(each))

    return solver(X, y, alphas, is_binary), loss


def our_path(X, y, alphas, is_binary):
    def work():
        family = "binomial" if is_binary else "gaussian"
        path = build(
            "glassfit.regularization_path", X=X, y=y, family=family, alphas=alphas, standardize=False
        )
        return path.intercepts, path.coefs

    return work


def adelie_path(X, y, alphas, is_binary):
    adelie = import_module("adelie")
    X = adelie.matrix.sparse(X, n_threads=2) if hasattr(X, "indptr") else X
    family = (adelie.glm.binomial if is_binary else adelie.glm.gaussian)(y)

    def work():
        state = adelie.grpnet(X, family, lmda_path=alphas, early_exit=False, progress_bar=False, n_threads=2)
        return state.intercepts, state.betas

    return work


def scikit_learn_path(X, y, alphas, _):
    return lambda: (
        np.full(100, y.mean()),
        build("sklearn.linear_model.lasso_path", X=X, y=y - y.mean(), alphas=alphas)[1].T,
    )


def held_out(y, predicted):
    return np.mean((y - (predicted[:, 1] if np.ndim(predicted) == 2 else predicted)) ** 2)


def fitting(n_rows, path, **settings):
    """Squared error, or Brier score, on 50,000 new rows."""
    model, classes = build(path, **settings), path.endswith("Classifier")
    (X, y), (new_X, new_y) = (
        simulated.curved(n_rows, classes=classes),
        simulated.curved(50_000, classes=classes, seed=1),
    )
    if path.startswith("sklearn.neural"):
        X, new_X = ((part - X.mean(axis=0)) / X.std(axis=0) for part in (X, new_X))
    return lambda: model.fit(X, y), lambda _: held_out(
        new_y, (model.predict_proba if classes else model.predict)(new_X)
    )


def using(n_rows, use, path, **settings):
    """A model of 50,000 rows at work on new ones."""
    model, (X, y) = build(path, **settings).fit(*simulated.curved(50_000)), simulated.curved(n_rows, seed=1)

    def loss(result):
        totals = np.asarray(result).reshape(len(y), -1).sum(axis=1)
        return held_out(y, totals - totals.mean() + y.mean())

    return partial(use, model, X), loss


def row_by_row(model, X):
    predict = getattr(model, "booster_", model).predict
    return [predict(X[row : row + 1]) for row in range(len(X))]


def by_woodelf(model, X):
    frame = build("pandas.DataFrame", data=X, columns=model.feature_name_)
    return build("woodelf.WoodelfExplainer", model=model).shap_values(frame, verbose=False)


def by_ydf(learner, n_rows, n_new, **settings):
    """Times the prediction if there are more new rows than training rows, else the fit."""
    ydf = import_module("ydf")
    ydf.verbose(0)
    (X, y), (new_X, new_y) = simulated.curved(n_rows), simulated.curved(n_new, seed=1)
    columns, new = ({f"x{j}": column.copy() for j, column in enumerate(part.T)} for part in (X, new_X))
    settings |= {
        "label": "y",
        "task": ydf.Task.REGRESSION,
        "max_depth": -1,
        "validation_ratio": 0.0,
        "num_threads": 2,
    }
    train = partial(getattr(ydf, learner)(**settings).train, columns | {"y": y})
    if n_new > n_rows:
        return partial(train().predict, new, num_threads=2), partial(held_out, new_y)
    return train, lambda model: held_out(new_y, model.predict(new))


def optimal(path, **settings):
    """The training error rate."""
    (X, y), model = simulated.curved(2000, classes=True), build(path, max_depth=3, **settings)
    X, y = X[:, :4].copy(), y.astype(int)
    return lambda: model.fit(X, y), lambda _: np.mean(model.predict(X) != y)


def sparse_optimal(path, **settings):
    """The training error rate plus the price of the leaves, on binary columns."""
    (X, y), model = simulated.curved(1000, classes=True), build(path, max_depth=5, **settings)
    X, y = (X[:, :20] < 0.4).astype(int), y.astype(int)
    return lambda: model.fit(
        X, y
    ), lambda _: np.mean(model.predict(X) != y) + LEAF_PRICE * model.get_n_leaves()


def stepwise(path, model, **settings):
    """The training loss of least squares on the chosen columns."""
    (X, y), selector = simulated.linear(10_000, 60), build(path, estimator=build(model), **settings)

    def loss(_):
        chosen = np.column_stack([np.ones(len(y)), X[:, selector.get_support()]])
        return mean_loss(y, chosen @ np.linalg.lstsq(chosen, y)[0])

    return lambda: selector.fit(X, y), loss


def alike(size, contender, ours, package, peer, **settings):
    return Job(size, partial(contender, ours, **settings), package, partial(contender, peer, **settings))


def path_job(size, data, smallest, package, solver):
    return Job(
        size,
        partial(lasso_path, data, smallest, our_path),
        package,
        partial(lasso_path, data, smallest, solver),
    )


def linear_table(*size, **options):
    return partial(simulated.linear, *size, **options)


BOOSTED = {"n_estimators": 200, "learning_rate": 0.1}
OUR_BOOSTED = BOOSTED | {"max_leaf_nodes": 31, "max_depth": None}
LIGHTGBM = BOOSTED | {"num_leaves": 31, "verbose": -1}
OUR_MODEL = {"path": "glassfit.GradientBoostingRegressor", **OUR_BOOSTED}
LIGHTGBM_MODEL = {"path": "lightgbm.LGBMRegressor", **LIGHTGBM}
LOGISTIC = partial(linear, linear_table(1_000_000, 50, classes=True))
INTELEX = "scikit-learn-intelex"
STEPS = {"n_features_to_select": 15, "cv": 5, "n_jobs": 2}
LEAF_PRICE = 0.002

JOBS = {
    "least squares": alike(
        "1,000,000 × 100",
        partial(linear, linear_table(1_000_000, 100)),
        "glassfit.LinearRegression",
        INTELEX,
        "sklearnex.linear_model.LinearRegression",
    ),
    "logistic": Job(
        "1,000,000 × 50",
        partial(LOGISTIC, "glassfit.LogisticRegression"),
        "scikit-learn",
        partial(LOGISTIC, "sklearn.linear_model.LogisticRegression", C=1e12, tol=1e-6),
    ),
    "lasso path, tall": path_job(
        "200,000 × 500", linear_table(200_000, 500), 1e-3, "scikit-learn", scikit_learn_path
    ),
    "lasso path, wide": path_job("1,000 × 20,000", linear_table(1000, 20_000), 0.01, "adelie", adelie_path),
    "lasso path, sparse": path_job(
        "50,000 × 100,000", partial(simulated.scattered, 50_000), 0.05, "adelie", adelie_path
    ),
    "logistic path": path_job(
        "20,000 × 500", linear_table(20_000, 500, classes=True), 1e-3, "adelie", adelie_path
    ),
    "lasso, 10 folds": alike(
        "200,000 × 200",
        partial(linear, linear_table(200_000, 200)),
        "glassfit.LassoCV",
        "scikit-learn",
        "sklearn.linear_model.LassoCV",
        cv=10,
        eps=1e-3,
        n_jobs=2,
    ),
    "stepwise, 15 columns": Job(
        "10,000 × 60",
        partial(stepwise, "glassfit.StepwiseSelector", "glassfit.LinearRegression", **STEPS),
        "scikit-learn",
        partial(
            stepwise,
            "sklearn.feature_selection.SequentialFeatureSelector",
            "sklearn.linear_model.LinearRegression",
            **STEPS,
        ),
    ),
    "tree": Job(
        "500,000 × 30",
        partial(fitting, 500_000, "glassfit.DecisionTreeRegressor", ccp_alpha=0, min_samples_leaf=5),
        "ydf",
        partial(by_ydf, "CartLearner", 500_000, 50_000, min_examples=5),
    ),
    "forest, numbers": alike(
        "100,000 × 30",
        partial(fitting, 100_000),
        "glassfit.RandomForestRegressor",
        INTELEX,
        "sklearnex.ensemble.RandomForestRegressor",
        max_features=10,
        min_samples_leaf=5,
        n_jobs=2,
    ),
    "forest, classes": alike(
        "100,000 × 30",
        partial(fitting, 100_000),
        "glassfit.RandomForestClassifier",
        INTELEX,
        "sklearnex.ensemble.RandomForestClassifier",
        max_features=5,
        min_samples_leaf=1,
        n_jobs=2,
    ),
    "boosting": Job(
        "1,000,000 × 30",
        partial(fitting, 1_000_000, "glassfit.GradientBoostingClassifier", **OUR_BOOSTED),
        "lightgbm",
        partial(fitting, 1_000_000, "lightgbm.LGBMClassifier", use_quantized_grad=True, **LIGHTGBM),
    ),
    "predict, 200 trees": Job(
        "1,000,000 rows",
        partial(using, 1_000_000, lambda model, X: model.predict(X), **OUR_MODEL),
        "ydf",
        partial(
            by_ydf,
            "GradientBoostedTreesLearner",
            50_000,
            1_000_000,
            num_trees=200,
            growing_strategy="BEST_FIRST_GLOBAL",
            max_num_nodes=31,
        ),
    ),
    "predict, row by row": Job(
        "5,000 rows",
        partial(using, 5000, row_by_row, **OUR_MODEL),
        "lightgbm",
        partial(using, 5000, row_by_row, **LIGHTGBM_MODEL),
    ),
    "Shapley values": Job(
        "50,000 rows",
        partial(using, 50_000, lambda model, X: model.explain(X).values, **OUR_MODEL),
        "woodelf-explainer",
        partial(using, 50_000, by_woodelf, **LIGHTGBM_MODEL),
    ),
    "additive": alike(
        "5,000 × 30",
        partial(fitting, 5000),
        "glassfit.AdditiveRegressor",
        "interpret-core",
        "interpret.glassbox.ExplainableBoostingRegressor",
        n_jobs=2,
    ),
    "network": alike(
        "100,000 × 30",
        partial(fitting, 100_000),
        "glassfit.MLPRegressor",
        "scikit-learn",
        "sklearn.neural_network.MLPRegressor",
        hidden_layer_sizes=(64, 32),
        batch_size=200,
        max_iter=20,
        early_stopping=False,
        random_state=0,
    ),
    "optimal tree, depth 3": Job(
        "2,000 × 4",
        partial(optimal, "glassfit.OptimalTreeClassifier", leaf_penalty=0, thresholds="all"),
        "pycontree",
        partial(optimal, "pycontree.ConTree"),
    ),
    "optimal tree, binary, depth 5": Job(
        "1,000 × 20",
        partial(sparse_optimal, "glassfit.OptimalTreeClassifier", leaf_penalty=LEAF_PRICE, time_limit=None),
        "pystreed",
        partial(
            sparse_optimal,
            "pystreed.STreeDClassifier",
            optimization_task="cost-complex-accuracy",
            cost_complexity=LEAF_PRICE,
        ),
    ),
}
