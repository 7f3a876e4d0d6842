"""Simulated arrays, which time the numerical work alone."""

from functools import partial
from importlib import import_module

import numpy as np

import simulated
from jobs.contenders import (
    BOOSTED_CLASSES,
    BOOSTED_NUMBERS,
    INTELEX,
    LIGHTGBM_TREES,
    OUR_TREES,
    Data,
    Job,
    asking,
    call,
    fitting,
    predictions,
    row_by_row,
    scaled,
    shapley_values,
    squared_error,
)
from jobs.rscript import timed_in_r

LEAF_PRICE = 0.002


def linear(n_rows, n_columns, **options):
    def make(seed, scale):
        fewest = 2 * n_columns if n_rows >= 2 * n_columns else 50
        return Data(
            *simulated.linear(scaled(n_rows, scale, max(fewest, 50)), n_columns, seed=seed, **options)
        )

    return make


def scattered(seed, scale):
    return Data(*simulated.scattered(scaled(50_000, scale), seed))


def with_alphas(table, smallest):
    """Dense columns are standardised, and the 100 alphas fall to `smallest` times the first."""

    def make(seed, scale):
        data = table(seed, scale)
        X, y = data.X, data.y
        X = X if hasattr(X, "indptr") else np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
        largest = np.abs(X.T @ (y - y.mean())).max() / len(y)
        return Data(X, y, extra=np.geomspace(largest, largest * smallest, 100))

    return make


def curved(n_rows, n_new=50_000, *, classes=False):
    def make(seed, scale):
        old = simulated.curved(scaled(n_rows, scale), classes=classes, seed=2 * seed)
        return Data(*old, *simulated.curved(scaled(n_new, scale), classes=classes, seed=2 * seed + 1))

    return make


def in_classes(n_rows, n_columns, n_classes=2, *, binary=False):
    def make(seed, scale):
        X, y = simulated.curved(scaled(n_rows, scale, 60), seed=seed)
        X = X[:, :n_columns]
        return Data((X < 0.4).astype(int) if binary else X.copy(), simulated.in_classes(y, n_classes))

    return make


def standardised(data):
    return [(X - data.X.mean(axis=0)) / data.X.std(axis=0) for X in (data.X, data.new_X)]


def mean_loss(y, scores):
    is_binary = np.isin(y, (0, 1)).all()
    return np.mean(np.logaddexp(0, scores) - y * scores if is_binary else (y - scores) ** 2 / 2)


def coefficients(path, **settings):
    """The training loss. glassfit's time includes its table of standard errors."""

    def contender(data):
        model = call(path, **settings, **({} if data.extra is None else {"alphas": data.extra}))

        def work():
            model.fit(data.X, data.y)
            return model.summary() if hasattr(model, "summary") else None

        return work, lambda _: mean_loss(data.y, data.X @ np.ravel(model.coef_) + model.intercept_)

    return contender


def lasso_path(solver):
    """The penalised objective, averaged over every tenth alpha."""

    def contender(data):
        def loss(result):
            intercepts, coefs = result[0], result[1].toarray() if hasattr(result[1], "toarray") else result[1]
            points = zip(intercepts[9::10], coefs[9::10], data.extra[9::10], strict=True)
            return np.mean(
                [mean_loss(data.y, a + data.X @ b) + alpha * abs(b).sum() for a, b, alpha in points]
            )

        return solver(data.X, data.y, data.extra, np.isin(data.y, (0, 1)).all()), loss

    return contender


@lasso_path
def our_path(X, y, alphas, is_binary):
    def work():
        family = "binomial" if is_binary else "gaussian"
        path = call("glassfit.regularization_path", X, y, family=family, alphas=alphas, standardize=False)
        return path.intercepts, path.coefs

    return work


@lasso_path
def adelie_path(X, y, alphas, is_binary):
    adelie = import_module("adelie")
    X = adelie.matrix.sparse(X, n_threads=2) if hasattr(X, "indptr") else X
    family = (adelie.glm.binomial if is_binary else adelie.glm.gaussian)(y)

    def work():
        state = adelie.grpnet(X, family, lmda_path=alphas, early_exit=False, progress_bar=False, n_threads=2)
        return state.intercepts, state.betas

    return work


@lasso_path
def scikit_learn_path(X, y, alphas, _):
    solve = partial(import_module("sklearn.linear_model").lasso_path, X, y - y.mean(), alphas=alphas)
    return lambda: (np.full(len(alphas), y.mean()), solve()[1].T)


def loss_of_columns(data, are_chosen):
    """The training loss of least squares on them."""
    X = np.column_stack([np.ones(len(data.y)), data.X[:, np.asarray(are_chosen, bool)]])
    return mean_loss(data.y, X @ np.linalg.lstsq(X, data.y)[0])


def stepwise(path, model):
    def contender(data):
        selector = call(path, call(model), n_features_to_select=15, cv=5, n_jobs=2)
        return lambda: selector.fit(data.X, data.y), lambda _: loss_of_columns(data, selector.get_support())

    return contender


def our_subset(data):
    model = call("glassfit.BestSubsetRegression", criterion="bic")
    return lambda: model.fit(data.X, data.y), lambda _: loss_of_columns(data, model.coef_)


def leaps_subset(data):
    fit, chosen = "summary(regsubsets(X, y, nvmax = ncol(X)))", "model$which[which.min(model$bic), -1]"
    return partial(timed_in_r, "leaps", fit, chosen, X=data.X, y=data.y), partial(loss_of_columns, data)


def by_ydf(learner, *, asks=False, **settings):
    def contender(data):
        ydf = import_module("ydf")
        ydf.verbose(0)
        old, new = ({f"x{j}": column.copy() for j, column in enumerate(X.T)} for X in (data.X, data.new_X))
        usual = {"task": ydf.Task.REGRESSION, "max_depth": -1, "validation_ratio": 0.0, "num_threads": 2}
        train = partial(getattr(ydf, learner)(label="y", **usual, **settings).train, old | {"y": data.y})
        if asks:
            return partial(train().predict, new, num_threads=2), partial(squared_error, data.new_y)
        return train, lambda model: squared_error(data.new_y, model.predict(new))

    return contender


def by_woodelf(model, X, _):
    frame = call("pandas.DataFrame", X, columns=model.feature_name_)
    return call("woodelf.WoodelfExplainer", model).shap_values(frame, verbose=False)


def optimal(path, *, price=0.0, **settings):
    """The training error rate, plus any price of the leaves."""

    def contender(data):
        def loss(model):
            return np.mean(model.predict(data.X) != data.y) + (price and price * model.get_n_leaves())

        def work():
            model = call(path, **settings)
            model.fit(data.X, data.y)
            return model

        return work, loss

    return contender


def exact_tree(table, depth):
    ours = optimal(
        "glassfit.OptimalTreeClassifier", max_depth=depth, leaf_penalty=0, thresholds="all", time_limit=None
    )
    return Job(table, ours, "pycontree", optimal("pycontree.ConTree", max_depth=depth))


def forest(task, **settings):
    ours, peer = (f"{module}.RandomForest{task}" for module in ("glassfit", "sklearnex.ensemble"))
    table = curved(100_000, classes=task == "Classifier")
    return Job(table, fitting(ours, **settings), INTELEX, fitting(peer, n_jobs=2, **settings))


def rows_of(X):
    return list(X[:, None])


NETWORK = {"hidden_layer_sizes": (64, 32), "batch_size": 200, "max_iter": 20, "early_stopping": False}

JOBS = {
    "ols": Job(
        linear(1_000_000, 100),
        coefficients("glassfit.LinearRegression"),
        INTELEX,
        coefficients("sklearnex.linear_model.LinearRegression"),
    ),
    "logistic": Job(
        linear(1_000_000, 50, classes=True),
        coefficients("glassfit.LogisticRegression"),
        "scikit-learn",
        coefficients("sklearn.linear_model.LogisticRegression", C=1e12, tol=1e-6),
    ),
    "lasso-tall": Job(with_alphas(linear(200_000, 500), 1e-3), our_path, "scikit-learn", scikit_learn_path),
    "lasso-wide": Job(with_alphas(linear(1000, 20_000), 0.01), our_path, "adelie", adelie_path),
    "lasso-sparse": Job(with_alphas(scattered, 0.05), our_path, "adelie", adelie_path),
    "lasso-cv": Job(
        with_alphas(linear(200_000, 200), 1e-3),
        coefficients("glassfit.LassoCV", cv=10),
        "scikit-learn",
        coefficients("sklearn.linear_model.LassoCV", cv=10, n_jobs=2),
    ),
    "logistic-path": Job(
        with_alphas(linear(20_000, 500, classes=True), 1e-3), our_path, "adelie", adelie_path
    ),
    "stepwise": Job(
        linear(10_000, 60),
        stepwise("glassfit.StepwiseSelector", "glassfit.LinearRegression"),
        "scikit-learn",
        stepwise(
            "sklearn.feature_selection.SequentialFeatureSelector", "sklearn.linear_model.LinearRegression"
        ),
        share=0.2,
    ),
    "best-subset": Job(linear(1000, 42), our_subset, "R leaps", leaps_subset),
    "tree": Job(
        curved(500_000),
        fitting("glassfit.DecisionTreeRegressor", ccp_alpha=0, min_samples_leaf=5),
        "ydf",
        by_ydf("CartLearner", min_examples=5),
    ),
    "forest-regress": forest("Regressor", max_features=10, min_samples_leaf=5),
    "forest-classify": forest("Classifier", max_features=5, min_samples_leaf=1),
    "boost": Job(
        curved(1_000_000, classes=True),
        fitting(BOOSTED_CLASSES, **OUR_TREES),
        "lightgbm",
        fitting("lightgbm.LGBMClassifier", use_quantized_grad=True, **LIGHTGBM_TREES),
    ),
    "predict": Job(
        curved(50_000, 1_000_000),
        asking(predictions, BOOSTED_NUMBERS, **OUR_TREES),
        "ydf",
        by_ydf(
            "GradientBoostedTreesLearner",
            asks=True,
            num_trees=200,
            growing_strategy="BEST_FIRST_GLOBAL",
            max_num_nodes=31,
        ),
        asks=True,
    ),
    "predict-one": Job(
        curved(50_000, 5000),
        row_by_row(rows_of, BOOSTED_NUMBERS, **OUR_TREES),
        "lightgbm",
        row_by_row(rows_of, "lightgbm.LGBMRegressor", **LIGHTGBM_TREES),
        asks=True,
    ),
    "shap": Job(
        curved(50_000),
        asking(shapley_values, BOOSTED_NUMBERS, **OUR_TREES),
        "woodelf-explainer",
        asking(by_woodelf, "lightgbm.LGBMRegressor", **LIGHTGBM_TREES),
        asks=True,
    ),
    "additive": Job(
        curved(20_000),
        fitting("glassfit.AdditiveRegressor"),
        "interpret-core",
        fitting("interpret.glassbox.ExplainableBoostingRegressor", outer_bags=2, n_jobs=2),
        share=0.25,
    ),
    "mlp": Job(
        curved(100_000),
        fitting("glassfit.MLPRegressor", **NETWORK),
        "scikit-learn",
        fitting("sklearn.neural_network.MLPRegressor", prepare=standardised, random_state=0, **NETWORK),
    ),
    "optimal-binary": Job(
        in_classes(1000, 20, binary=True),
        optimal(
            "glassfit.OptimalTreeClassifier",
            price=LEAF_PRICE,
            max_depth=5,
            leaf_penalty=LEAF_PRICE,
            time_limit=None,
        ),
        "pystreed",
        optimal(
            "pystreed.STreeDClassifier",
            price=LEAF_PRICE,
            max_depth=5,
            optimization_task="cost-complex-accuracy",
            cost_complexity=LEAF_PRICE,
        ),
    ),
    "optimal-depth-2": exact_tree(in_classes(15_000, 10), 2),
    "optimal-depth-3": exact_tree(in_classes(3000, 5), 3),
    "optimal-classes": exact_tree(in_classes(1000, 6, 7), 3),
    "optimal-depth-4": exact_tree(in_classes(400, 3), 4),
}
