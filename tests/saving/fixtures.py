"""A small fit for each state that a model file can hold.

`PYTHONPATH=tests python tests/saving/fixtures.py` writes the files that the current format lacks, each with
its answers. Once a format is released, its files are never written again.
"""

import json
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit

import glassfit as gf
from catalogue import CLASSES, make, mixed_table
from glassfit.saving.container import FORMAT_VERSION, pack
from saving.answers import answers

FOLDER = Path(__file__).parent / f"format-{FORMAT_VERSION}"
SMALL = {"n_estimators": 3, "max_leaf_nodes": 6, "max_bins": 8, "hidden_layer_sizes": (3,), "alphas": 5}
FEW = ["size", "site", "worn"]
ROW = np.arange(240)
WEIGHTS = {"whole": 1 + ROW % 3, "fractional": 0.25 + ROW % 7 / 5}
HOURS = 0.5 + ROW % 5 / 2


def posed(cls, columns=slice(None), **settings):
    X, y = mixed_table(cls)
    X = X.assign(size=X["size"].mask(X.index % 9 == 0))
    return make(cls, **{"missing": "indicator"} | SMALL | settings), X.loc[:, columns], y


def plain(cls, columns=slice(None), **settings):
    model, X, y = posed(cls, columns, **settings)
    return model.fit(X, y)


def weighted(cls, kind, **settings):
    model, X, y = posed(cls, FEW, **settings)
    return model.fit(X, y, sample_weight=WEIGHTS[kind])


def of_three_classes(cls, columns=slice(None)):
    model, X, y = posed(cls, columns)
    return model.fit(X, np.where(X.index % 4 == 0, "maybe", y))


def of_counts(cls, settings=None, **roles):
    model, X, y = posed(cls, FEW, **settings or {})
    return model.fit(X, np.round(HOURS * (y - 4) ** 2 / 10), **roles)


def streamed(cls, columns=slice(None), weights=None):
    model, X, y = posed(cls, columns)
    for rows in (slice(120), slice(120, None)):
        model.partial_fit(X[rows], y[rows], sample_weight=weights and WEIGHTS[weights][rows])
    return model


def from_a_file(cls, **roles):
    model, X, y = posed(cls, FEW)
    with tempfile.TemporaryDirectory() as folder:
        extra = {"hours": HOURS, "weight": WEIGHTS["whole"]}
        X.assign(y=y, **extra).to_parquet(path := Path(folder, "rows.parquet"))
        return gf.fit_large(model, path, "y", columns=FEW, **roles)


def from_a_cluster(cls):
    import dask.dataframe as dd
    from distributed import Client

    model, X, y = posed(cls, FEW, n_estimators=4)
    with Client(n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None):
        return gf.fit_large(model, dd.from_pandas(X.assign(y=y), npartitions=4), "y")


def on_an_array(cls):
    model, (X, y) = make(cls, **SMALL), mixed_table(cls)
    return model.fit(X[["size", "count"]].to_numpy(float), y)


def with_zones_and_codes(cls):
    model, X, y = posed(cls, categorical_features=["line"])
    stamps, lines = X["day"].dt.tz_localize("Europe/Paris"), 10 * (1 + X["grade"].cat.codes)
    target = pd.Series(y + (X["day"] > "2024-06-01") * 3, name="cost")
    return model.fit(X[["size"]].assign(stamp=stamps, line=lines), target)


def with_other_columns(cls):
    model, X, y = posed(cls)
    return model.fit(X.assign(age=X["day"] - X["day"].min(), serial=[f"no. {i}" for i in X.index]), y)


def with_times_of_day():
    model, X, y = posed(gf.LinearRegression, FEW)
    return model.fit(X.assign(start=[f"{i % 24}:30" for i in X.index]), y)


def with_unused_labels(cls):
    model, X, y = posed(cls, FEW, max_depth=2, alpha=0.3)
    return model.fit(
        X.assign(line=pd.Categorical(10 * (ROW % 30))), y + 9 * (ROW % 30 == 2) * ("Tree" in cls.__name__)
    )


def with_roles(cls, **roles):
    model, X, y = posed(cls, FEW)
    return model.fit(X.assign(line=ROW // 8), y, **roles)


def with_a_repeated_column():
    model, X, y = posed(gf.LinearRegression)
    return model.fit(X[["count", "site"]].assign(x1=2.0 * X["count"]), y)


def with_two_outputs():
    model, X, y = posed(gf.MLPRegressor, FEW, max_iter=20)
    return model.fit(X, pd.DataFrame({"cost": y, "time": y**2}))


def with_groups():
    model, X, y = posed(gf.LinearRegression, FEW)
    return model.fit(X, y, groups=np.arange(len(y)) % 12)


def with_random_effects(family):
    model, X, y = posed(
        gf.MixedRegression, FEW, formula="size + (size | line) + (1 | site/worn)", family=family
    )
    return model.fit(X.assign(line=ROW // 12), np.round(y + ROW // 12 % 7))


def separated():
    model, X, y = posed(gf.LogisticRegression)
    return model.fit(X, np.where(X["site"] == "south", "yes", y))


def conformal(cls=gf.LinearRegression, columns=slice(None), **roles):
    model, X, y = posed(cls, columns)
    return gf.Conformal(model).fit(X.assign(hours=HOURS) if roles else X, y, **roles)


def conformal_prefit():
    model, X, y = posed(gf.GradientBoostingRegressor, FEW)
    return gf.Conformal(model.fit(X[:150], y[:150]), cv="prefit").fit(X[150:], y[150:])


def grouped(columns, cls=gf.LinearRegression, by="site"):
    model, X, y = posed(cls, columns)
    return gf.fit_groups(model, X, y, by=by)


def grouped_with_a_failure():
    model, X, y = posed(gf.LogisticRegression, ["site", "count"])
    return gf.fit_groups(model, X, np.where(X["site"] == "west", "no", y), by="site")


def forecaster():
    """Enough series to pool, of which the first is intermittent."""
    rng, t = np.random.default_rng(0), np.tile(np.arange(36), 11)
    table = pd.DataFrame({"line": np.repeat(np.arange(11), 36), "hours": rng.integers(1, 5, len(t))})
    table["day"] = pd.date_range("2021-01-01", periods=36, freq="MS")[t]
    table["y"] = rng.poisson(20 + t / 3 + 6 * np.sin(t * np.pi / 6) + 3 * table["hours"])
    table.loc[table["line"] == 0, ["hours", "y"]] = np.c_[np.ones(36, int), rng.poisson(0.5, 36)]
    return gf.Forecaster().fit(table, "y", "day", "line", drivers="hours")


def _each(suffix, fit, classes, *arguments, **settings):
    return {
        f"{name}-{suffix}": partial(fit, getattr(gf, name), *arguments, **settings)
        for name in classes.split()
    }


_WEIGHTED = """
    LinearRegression LogisticRegression PoissonRegression LassoCV BestSubsetRegression DecisionTreeRegressor
    RandomForestRegressor GradientBoostingRegressor NullRegressor
"""
FITS = {
    **{cls.__name__: partial(plain, cls) for cls in CLASSES},
    **_each(
        "three-classes",
        of_three_classes,
        "LogisticRegression OrdinalRegression GradientBoostingClassifier AdditiveClassifier",
    ),
    **_each(
        "three-classes",
        of_three_classes,
        "LogisticRegressionCV DecisionTreeClassifier RandomForestClassifier MLPClassifier NullClassifier",
        FEW,
    ),
    **{f"MixedRegression-{name}": partial(with_random_effects, name) for name in ("gaussian", "poisson")},
    **_each("streamed", streamed, "LinearRegression MLPRegressor"),
    **_each("streamed", streamed, "Ridge MLPClassifier", FEW),
    **_each("streamed-with-weights", streamed, "LinearRegression", FEW, "whole"),
    **_each("whole-weights", weighted, _WEIGHTED, "whole"),
    **_each("fractional-weights", weighted, _WEIGHTED, "fractional"),
    **_each("precision-weights", weighted, "LinearRegression", "whole", weight_type="precision"),
    **_each("frequency-weights", weighted, "LogisticRegression", "whole", weight_type="frequency"),
    **_each("exposure", of_counts, "PoissonRegression", exposure=HOURS),
    **_each("exposure-penalised", of_counts, "PoissonRegression", {"alpha": 0.1}, exposure=HOURS),
    **_each("poisson", of_counts, "GradientBoostingRegressor", {"loss": "poisson"}),
    **_each(
        "formula", plain, "LinearRegression DecisionTreeRegressor", FEW, formula="site * (worn + ns(size, 2))"
    ),
    **_each("formula", plain, "PoissonRegression", formula="site + poly(size, 2) + offset(abs(count) / 9)"),
    **_each("gamma", plain, "GradientBoostingRegressor", FEW, loss="gamma"),
    **_each("censored", with_roles, "LifetimeRegression CoxRegression", event=ROW % 3 > 0, groups="line"),
    **_each("strata", plain, "CoxRegression", FEW, strata="site", alpha=0.01),
    **_each("weibull", plain, "GradientBoostingRegressor AdditiveRegressor", FEW, loss="weibull"),
    **_each("median", plain, "GradientBoostingRegressor", FEW, loss="absolute_error"),
    **_each("quantile", plain, "GradientBoostingRegressor", FEW, loss="quantile", quantile=0.9),
    **_each("monotone", plain, "GradientBoostingRegressor AdditiveRegressor", FEW, monotonic_cst={"size": 1}),
    **_each("penalised", plain, "PoissonRegression", alpha=0.1),
    **_each("penalised", plain, "LogisticRegression", FEW, alpha=0.02, l1_ratio=0.5),
    **_each("budget", plain, "Lasso", FEW, budget=1.5),
    **_each("no-intercept", plain, "LinearRegression LogisticRegression Ridge", FEW, fit_intercept=False),
    **_each(
        "first-class",
        plain,
        "LogisticRegression DecisionTreeClassifier GradientBoostingClassifier AdditiveClassifier",
        FEW,
        pos_label="no",
        threshold=0.3,
    ),
    **_each("splitter", plain, "LassoCV", FEW, cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=1)),
    **_each("splitter", plain, "DecisionTreeRegressor", FEW, cv=TimeSeriesSplit(3)),
    **_each("splits", plain, "RidgeCV", FEW, cv=list(KFold(2).split(ROW))),
    **_each("array", on_an_array, "LinearRegression RandomForestRegressor GradientBoostingClassifier"),
    **_each("zones", with_zones_and_codes, "LinearRegression DecisionTreeRegressor AdditiveRegressor"),
    **_each("unused-labels", with_unused_labels, "DecisionTreeRegressor Lasso"),
    **_each("groups", with_roles, "LinearRegression LogisticRegression AdditiveRegressor", groups="line"),
    **_each("time", with_roles, "LinearRegression GradientBoostingRegressor", time="line"),
    **_each(
        "frequency-weights",
        weighted,
        "LinearRegression DecisionTreeRegressor",
        "whole",
        weight_type="frequency",
    ),
    **_each("other-columns", with_other_columns, "DecisionTreeRegressor"),
    **_each("file", from_a_file, "LinearRegression LassoCV LogisticRegression GradientBoostingRegressor"),
    **_each("file", from_a_file, "PoissonRegression", exposure="hours", sample_weight="weight"),
    **_each("cluster", from_a_cluster, "RandomForestRegressor"),
    **_each("points-to-double", plain, "ScorecardClassifier", points_to_double=20, pos_label="no"),
    **_each("log-link", plain, "RuleSetRegressor", link="log"),
    **_each("pair", plain, "AdditiveRegressor", interactions=[("size", "site")]),
    **_each("pieces", plain, "AdditiveRegressor AdditiveClassifier", interactions=[("size", "count")]),
    "LinearRegression-times": with_times_of_day,
    "LinearRegression-groups": with_groups,
    "LinearRegression-aliased": with_a_repeated_column,
    "LogisticRegression-separated": separated,
    "MLPRegressor-two-outputs": with_two_outputs,
    "StepwiseSelector-logistic": lambda: gf.StepwiseSelector(
        gf.LogisticRegression(), criterion="aic", missing="indicator"
    ).fit(*posed(gf.LogisticRegression)[1:]),
    "Forecaster": forecaster,
    "Conformal": conformal,
    "Conformal-exposure": partial(conformal, gf.PoissonRegression, FEW, exposure="hours"),
    "Conformal-time": partial(conformal, gf.Ridge, FEW, time="hours"),
    "Conformal-prefit": conformal_prefit,
    "GroupModels": partial(grouped, ["site", "size", "grade", "day"]),
    "GroupModels-packed": partial(grouped, ["site", "count"]),
    "GroupModels-two-keys": partial(grouped, ["site", "worn", "count"], by=["site", "worn"]),
    "GroupModels-failure": grouped_with_a_failure,
}


@cache
def content_of(name, version=None):
    """The file of that version, or of the earliest that has one. By default, as it would be saved now."""
    paths = sorted(FOLDER.parent.glob(f"format-*/{name}.glassfit"))
    if version is not None and paths:
        return next(
            (path for path in paths if path.parent.name == f"format-{version}"), paths[0]
        ).read_bytes()
    with warnings.catch_warnings(action="ignore"):
        return pack(gf.load(paths[-1]) if paths else FITS[name]())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    for name, fit in FITS.items():
        if not (path := FOLDER / f"{name}.glassfit").exists():
            gf.save(fit(), path)
        if not (record := path.with_suffix(".json")).exists():
            pairs = answers(gf.load(path)).items()
            lines = (f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in pairs)
            record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
