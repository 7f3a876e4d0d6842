"""Small inputs that libraries are known to get wrong, each run against every estimator that it applies to."""

import contextlib
import csv
import io
import multiprocessing
import pickle
import sqlite3
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf
from catalogue import (
    CLASSES,
    assert_adds_up,
    classifies,
    fills_missing,
    is_a,
    make,
    mixed_table,
    numeric_table,
    output,
    target_for,
)
from glassfit.cli import main

ROW = np.arange(40.0)
STEP = 1.0 * (ROW >= 20)


def has(cls, parameter):
    return parameter in cls.__dataclass_fields__


def unpruned(cls, alpha=1e-8, **settings):
    """With nothing that holds the fit back from its training rows."""
    free = {"ccp_alpha": 0}
    if is_a(cls, "boosting"):
        free |= {"early_stopping": False, "n_estimators": None}
    if is_a(cls, "Lasso", "Ridge", "ElasticNet"):
        free |= {"alpha": alpha}
    return make(cls, **free | settings)


def separable(model, X, y):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Separation", gf.DataWarning)
        return model.fit(X, y)


def positive(model, X):
    """The prediction, or the probability of the last class."""
    return output(model, X).reshape(len(X), -1)[:, -1]


def step_is_found(cls, x, level=0.0, height=1.0):
    X, y = x[:, None], level + height * STEP
    model = separable(unpruned(cls, alpha=0.0), X, y)
    if is_a(cls, "tree", "optimal"):
        assert model.get_n_leaves() == 2
        np.testing.assert_array_equal(model.predict(X), y)
    # No line or exponential fits a step, and a bootstrap sample may lack the rows beside it.
    is_ramp = len(np.unique(x)) > 2
    floors = {"linear": 0.5, "forest": 0.97, "network": 0.9, "additive": 0.97} if is_ramp else {}
    floor = next((floor for family, floor in floors.items() if is_a(cls, family)), 0.99)
    assert model.score(X, y) > floor
    assert_adds_up(model.explain(X))


def mixed_scales(cls):
    Z = np.random.default_rng(0).normal(size=(200, 2))
    signal, X = Z.sum(axis=1), Z * [1e7, 1]
    y = (
        target_for(cls, signal)
        if classifies(cls) or is_a(cls, "lifetime")
        else np.exp(signal)
        if is_a(cls, "PoissonRegression")
        else signal
    )
    model = unpruned(cls).fit(X, y)
    # Without noise, an additive model's equations are nearly singular, so rounding builds up.
    tolerance = 5e-3 if is_a(cls, "AdditiveRegressor") else 1e-5
    np.testing.assert_allclose(output(model, X), output(unpruned(cls).fit(Z, y), Z), atol=tolerance)
    if is_a(cls, "linear") and not is_a(cls, "classifier", "lifetime"):
        np.testing.assert_allclose(getattr(model, "estimator_", model).coef_, [1e-7, 1], rtol=1e-3)


def timestamp_beside_a_signal(cls):
    z, hours = np.random.default_rng(0).normal(size=200), np.arange(200.0)
    y = target_for(cls, z + hours / 100)
    stamped, centred = np.c_[z, 1.7e9 + 3600 * hours], np.c_[z, hours - hours.mean()]
    np.testing.assert_allclose(
        output(unpruned(cls).fit(stamped, y), stamped),
        output(unpruned(cls).fit(centred, y), centred),
        # An additive model's knots are round numbers, which depend on the units.
        atol=2e-3 if is_a(cls, "additive") else 1e-5,
    )


def small_target(cls):
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = unpruned(cls).fit(X, y := 1e-6 * X @ [1, 2, 3])
    assert model.score(X, y) > 0.6
    if is_a(cls, "linear"):
        np.testing.assert_allclose(getattr(model, "estimator_", model).coef_, [1e-6, 2e-6, 3e-6], rtol=0.02)


def printed_thresholds(model):
    """Read from the text, as a person would."""
    if is_a(type(model), "additive"):
        lines = str(model.term(0)).split("\n\n")[1].splitlines()
        return [float(line.split()[1]) for line in lines[2:]]
    if is_a(type(model), "scorecard"):
        return [float(condition.split()[2]) for condition in model.summary().table.index]
    if is_a(type(model), "rules"):
        return sorted(float(condition.split()[2]) for condition in model.summary().table["if"])
    return [float(line.split("<")[1].split()[0]) for line in str(model.summary()).splitlines() if "<" in line]


def on_the_threshold(cls):
    # An additive model, a scorecard or a rule set learns nothing from one row of each.
    copies = 20 if is_a(cls, "additive", "scorecard", "rules") else 1
    X = pd.DataFrame({"x": np.repeat([0.1, 0.2], copies)})
    model = unpruned(cls).fit(X, np.repeat([0, 1], copies))
    [threshold] = printed_thresholds(model)
    probes = pd.DataFrame({"x": [0.1, np.nextafter(threshold, 0), threshold, 0.2]})
    low, below, at, high = positive(model, probes)
    assert low == below < at == high


def rounded_rule(cls):
    for x in (1e-4 * ROW, 20240103 + 1e-4 * ROW):
        X = pd.DataFrame({"x": x})
        model = unpruned(cls, lines=False).fit(X, STEP)
        sides = np.searchsorted(printed_thresholds(model), x, side="right")
        if is_a(cls, "additive") and model.term(0).slopes.any():
            assert printed_thresholds(model) == model.term(0).table["x from"].tolist()[1:]
            continue
        assert (pd.Series(positive(model, X)).groupby(sides).nunique() == 1).all()
        assert sides[19] < sides[20]
        if hasattr(model, "rules"):
            assert [len(X.query(rule)) for rule in model.rules()["conditions"]] == [20] * (
                1 if is_a(cls, "rules") else 2
            )


def column_order(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    np.testing.assert_array_equal(output(model, X[X.columns[::-1]].assign(extra="ignored")), output(model, X))
    with pytest.raises(ValueError, match="'count'"):
        model.predict(X.drop(columns="count"))


def category_codes(cls):
    X, y = mixed_table(cls)
    model, is_west = make(cls).fit(X.astype({"site": "category"}), y), X["site"] == "west"
    west = X[is_west].astype({"site": "category", "grade": str})
    np.testing.assert_array_equal(output(model, west), output(model, X)[is_west])
    np.testing.assert_array_equal(output(model, west.head(1)), output(model, west)[:1])


def digits_as_text(cls):
    codes = np.arange(120) % 3
    # Lives that never overlap would give a Cox model no finite estimate.
    y = target_for(cls, (codes == 1) + is_a(cls, "CoxRegression") * np.sin(np.arange(120)))
    digits, words = (
        pd.DataFrame({"zone": np.array(names)[codes]}) for names in (["01", "02", "10"], list("abc"))
    )
    np.testing.assert_array_equal(
        output(make(cls).fit(digits, y), digits), output(make(cls).fit(words, y), words)
    )


def nullable_types(cls):
    (X, y), row = mixed_table(cls), np.arange(240)
    gaps = X.assign(
        count=X["count"].astype("Int64").mask(row % 7 == 0),
        site=X["site"].astype(object).where(row % 5 > 0, None),
        worn=X["worn"].astype("boolean").mask(row % 6 == 0),
        day=X["day"].mask(row % 8 == 1),
    )
    enum = pl.from_pandas(gaps).with_columns(pl.col("site").cast(pl.Enum(["north", "south", "west"])))
    for table in (gaps, enum):
        model = make(cls, missing="indicator").fit(table, y)
        assert model.schema_.profile.n_missing.tolist() == gaps.isna().sum().tolist()
        assert_adds_up(model.explain(table))
    if fills_missing(cls):
        for call in (lambda: make(cls).fit(gaps, y), lambda: make(cls).fit(X, y).predict(gaps)):
            with pytest.raises(ValueError, match=r"'count' \(35 rows\), 'site' \(48 rows\).*'indicator'"):
                call()


def byte_order_and_strides(cls):
    X, y = numeric_table(cls)
    plain = output(make(cls).fit(X, y), X)
    for store in (
        lambda cells: cells.astype(cells.dtype.newbyteorder()),
        lambda cells: cells.repeat(2, 0)[::2],
    ):
        np.testing.assert_allclose(output(make(cls).fit(store(X), store(y)), store(X)), plain, atol=1e-9)


def missing_only_at_prediction(cls):
    """Trees follow the larger child, and the others score the cell at its column's average."""
    for larger in (0, 1):
        X = np.repeat([1.0 - larger, larger], [10, 30])[:, None]
        model = separable(unpruned(cls, missing="indicator"), X, X[:, 0])
        with pytest.warns(gf.DataWarning, match=r"'x0' \(1 row\), where training had none"):
            found = model.explain([[np.nan]])
        is_tree = is_a(cls, "tree", "optimal", "forest", "boosting", "scorecard", "rules")
        assert found.output == pytest.approx(
            model.explain([[larger]]).output if is_tree else found.base_value
        )


def separation(cls):
    X = pd.DataFrame({"x": np.repeat([0.0, 1.0], [20, 5])})
    y = np.r_[np.arange(20) % 2, np.ones(5)]
    if not has(cls, "firth"):
        model = separable(make(cls), X, y) if is_a(cls, "OrdinalRegression") else make(cls).fit(X, y)
        assert_adds_up(model.explain(X))
        return
    with pytest.warns(gf.DataWarning, match="Separation: 'x'"):
        model = make(cls, family="poisson").fit(X, y if classifies(cls) else 1 - y)
    # Firth's correction adds a half to each count.
    expected = (5.5 / 0.5) / (10.5 / 10.5) if classifies(cls) else (0.5 / 5) / (10.5 / 20)
    assert model.coef_.item() == pytest.approx(np.log(expected))
    assert np.isfinite(model.summary().table).all(axis=None)


def aliased_column(cls):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"]).eval("c = b + 2")
    model = make(cls).fit(X, target_for(cls, rng.normal(size=100)))
    summary = model.summary()
    if hasattr(model, "get_support"):
        assert not model.get_support()[2]
    elif "p_value" in summary.table:
        assert summary.table.index[summary.table["p_value"].isna()].tolist() == ["c"]
        assert summary.table.loc["c", "estimate"] == 0
        assert any("Aliased" in note and "'c'" in note for note in summary.notes)
    else:
        assert (np.abs(model.coef_) < 1).all()


def zero_weights(cls):
    X, y = mixed_table(cls)
    X.loc[:9, "size"], X.loc[:9, "site"] = 1e6, "elsewhere"
    weighted = make(cls, max_bins=8).fit(X, y, sample_weight=np.arange(len(X)) >= 10)
    np.testing.assert_array_equal(
        output(weighted, X[10:]), output(make(cls, max_bins=8).fit(X[10:], y[10:]), X[10:])
    )


def constant_fold(cls):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), 1.0 * (ROW == 0)
    assert np.isfinite(output(separable(make(cls, cv=5, early_stopping=True), X, y), X)).all()
    if has(cls, "alphas") and not classifies(cls):
        # Predicting 0 misses one of the eight held-out rows by 1.
        model = cls(cv=[(np.arange(8, 40), np.arange(8))]).fit(X, y)
        np.testing.assert_allclose(model.cv_table_["loss"], 1 / 8)


def one_column(cls):
    X, y = numeric_table(cls, n_rows=20)
    model = separable(make(cls), X[:, :1], y)
    assert model.predict(X[:, :1]).shape == (20,)
    assert model.predict(X[:0, :1]).shape == (0,)


def one_class(cls):
    X = ROW[:20, None]
    if classifies(cls):
        with pytest.raises(ValueError, match="only one class, 'a'"):
            make(cls).fit(X, ["a"] * 20)
        return
    for value, alpha in [(0.7, 0.0), (0.7, 0.1), (0.0, 0.0), (0.0, 0.1)]:
        with warnings.catch_warnings(action="ignore", category=gf.DataWarning):
            model = make(cls, alpha=alpha).fit(X, np.full(20, value))
        np.testing.assert_allclose(model.predict(X), value, rtol=1e-12, atol=1e-300)
        assert str(model.summary())


def one_standard_error_rule(cls):
    (X, y), grid = numeric_table(cls), np.logspace(-4, 3, 30)
    settings = [(grid, "1se"), (grid[::-1], "1se"), (grid, "min")]
    models = (make(cls, alphas=alphas, rule=rule).fit(X, y) for alphas, rule in settings)
    ascending, descending, best = (m.ccp_alpha_ if is_a(cls, "tree") else m.alpha_ for m in models)
    assert ascending == descending >= best


def deep(cls):
    return unpruned(cls, n_estimators=2, max_leaf_nodes=None, min_samples_leaf=1, max_features=1.0)


def deep_attribution(cls):
    X, y = np.eye(200), np.arange(200) % 2
    model = deep(cls).fit(X, y)
    assert model.predictor_.size > 50
    assert_adds_up(model.explain(X))


def deep_tree(cls):
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = pickle.loads(pickle.dumps(deep(cls).fit(X, y)))
    assert_adds_up(model.explain(X[-2:]))
    assert str(model.summary())
    if is_a(cls, "tree"):
        assert (model.get_depth(), len(model.rules()), model.score(X, y)) == (1499, 1500, 1)
        assert model.plot(row=X[-1]).texts


def many_levels(cls):
    """Trying all 2**299 sets would never end. The best one parts the commonest class from the rest."""
    level = np.arange(1500) % 300
    X, y = pd.DataFrame({"part": pd.Categorical(level)}), np.array([0, 0, 1, 2])[level % 4]
    model = unpruned(cls, max_depth=1, n_estimators=3, max_samples=1.0).fit(X, y)
    of_first = model.predict_proba(X)[:, 0] if classifies(cls) else -model.predict(X)
    assert of_first[y == 0].mean() > of_first[y > 0].mean()
    if is_a(cls, "tree", "optimal"):
        assert model.apply(X)[y == 0].max() != model.apply(X)[y > 0].max()
        assert model.rules()["n"].tolist() == [750, 750]


NAMES = ["R&D <5", "dose [mg], day", "$x^$", "</script>", "=1+1", "_`q'\""]


def names(cls):
    X, y = mixed_table(cls)
    X["site"] = X["site"].map({"north": "<b>", "south": "$a_$", "west": "it's"})
    X = X.assign(day=X["day"].dt.day).set_axis(NAMES, axis="columns")
    model = make(cls).fit(X, pd.Series(y, name="<i>$y^$"))
    assert model.feature_names_in_.tolist() == NAMES
    for html in (model.summary()._repr_html_(), model.explain(X)._repr_html_()):
        assert not any(markup in html for markup in ("</script>", "R&D", "[<b>", "<i>"))
    figure = Figure()
    model.plot(figure.add_subplot())
    figure.draw_without_rendering()  # typesetting any of the names would fail
    if not is_a(cls, "network"):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            X.to_sql("t", database, index=False)
            scored = database.execute(f"SELECT {gf.to_sql(model)} FROM t").fetchall()
        np.testing.assert_allclose(np.ravel(scored), positive(model, X), atol=1e-9)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        saved, given, written = (str(Path(folder, name)) for name in ("model", "in.parquet", "out.csv"))
        gf.save(model, saved)
        X.head(3).to_parquet(given)
        assert main(["predict", saved, given, "--explain", "--output", written]) == 0
        headings = next(csv.reader(Path(written).read_text("utf-8-sig").splitlines()))
    assert all(any(name in heading for heading in headings) for name in NAMES)
    assert not any(heading.startswith("=") for heading in headings)


def time_limit(cls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 8 if is_a(cls, "optimal") else 150))
    y = 1 * (X[:, 0] + 2 * rng.normal(size=600) > 0)
    if is_a(cls, "additive"):
        with pytest.warns(ConvergenceWarning, match=" 0 s"):
            model = make(cls, time_limit=0).fit(X, y)
        assert not model.stats_["converged"]
        assert model.score(X, y) > (0.65 if classifies(cls) else 0.1)
        return
    model = make(cls, max_depth=6, leaf_penalty=0.001, thresholds="all", time_limit=1)
    if is_a(cls, "scorecard"):
        model.set_params(max_conditions=4, exhaustive=True)
    with pytest.warns(ConvergenceWarning, match=" 1 s"):
        model.fit(X, y)
    assert not model.is_optimal_
    assert model.score(X, y) > (0.65 if classifies(cls) else 0.1)


def fork(cls):
    if sys.platform == "win32":
        pytest.skip("there is no fork")
    X, y = numeric_table(cls, n_rows=1000)
    expected = output(make(cls, n_jobs=2).fit(X, y), X)

    def fit_again():
        sys.exit(not np.array_equal(output(make(cls, n_jobs=2).fit(X, y), X), expected))

    child = multiprocessing.get_context("fork").Process(target=fit_again, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(60)
    assert child.exitcode == 0


def sorted_by_group(cls):
    days = pd.date_range("2024-01-01", periods=60)
    X = pd.DataFrame({"city": np.repeat(["a", "b", "c"], 60), "day": np.tile(days, 3)})
    X["x"] = np.random.default_rng(0).normal(size=180)
    result = gf.cross_validate(make(cls), X, target_for(cls, X["x"]), cv=2, time="day")
    assert len(result.splits) == 2
    assert all(X["day"].iloc[train].max() < X["day"].iloc[test].min() for train, test in result.splits)


def change_between_two_rows(cls):
    X, y = mixed_table(cls)
    model, rows = make(cls).fit(X, y), X.iloc[[X["size"].argmin(), X["size"].argmax()]].assign(site="south")
    shares = gf.contrast(model, rows.iloc[0], rows.iloc[1]).contributions
    assert shares["site"] == 0
    assert shares.sum() == pytest.approx(np.diff(positive(model, rows))[0], abs=1e-9)


BLIND = {"null": "it reads no column"}
OF_NUMBERS = BLIND | {"classifier": "labels have no units"}
NO_RULES = BLIND | {
    "linear": "it has no thresholds",
    "network": "it has no thresholds",
    "forest": "it prints no rules",
    "boosting": "it prints no rules",
}
NO_PATHS = BLIND | dict.fromkeys(["linear", "additive", "scorecard", "rules", "network"], "it has no tree")
SHALLOW = NO_PATHS | {"optimal": "it is at most 32 deep"}
NO_COEFFICIENTS = dict.fromkeys(
    ["null", "tree", "optimal", "forest", "boosting", "additive", "scorecard", "rules", "network"],
    "it estimates no coefficients",
)
NO_SHIFT = {"PoissonRegression": "a count is never negative, and has a true zero"}
NO_ZERO = {"lifetime": "a life is above 0, and one without noise has no finite estimate"}


def lacking(parameter, reason):
    return {cls.__name__: reason for cls in CLASSES if not has(cls, parameter)}


#: Each case's check, and the kinds of estimator (see `is_a`) that it does not apply to, with the reason.
CASES = {
    "large values": (partial(step_is_found, x=20240103 + STEP), BLIND | NO_ZERO),
    "small values": (partial(step_is_found, x=1e-9 * ROW), BLIND | NO_ZERO),
    "small step": (partial(step_is_found, x=ROW, height=1e-9), OF_NUMBERS | NO_ZERO),
    "large level": (partial(step_is_found, x=ROW, level=1e9), OF_NUMBERS),
    "extremes": (partial(step_is_found, x=1e130 * ROW, level=1e-130, height=1e-130), OF_NUMBERS),
    "huge step": (partial(step_is_found, x=ROW, level=1e139, height=1e139), OF_NUMBERS),
    "adjacent numbers": (partial(step_is_found, x=1 + STEP * np.finfo(float).eps), NO_PATHS),
    "mixed scales": (mixed_scales, {}),
    "timestamp beside a signal": (timestamp_beside_a_signal, {}),
    "small target": (small_target, OF_NUMBERS | NO_SHIFT | NO_ZERO),
    "on the threshold": (on_the_threshold, NO_RULES),
    "rounded rule": (rounded_rule, NO_RULES),
    "column order": (column_order, {}),
    "category codes": (category_codes, {}),
    "digits as text": (digits_as_text, {}),
    "nullable types": (nullable_types, {}),
    "byte order and strides": (byte_order_and_strides, {}),
    "missing only at prediction": (missing_only_at_prediction, NO_ZERO),
    "separation": (separation, NO_ZERO),
    "aliased column": (aliased_column, NO_COEFFICIENTS),
    "zero weights": (zero_weights, {}),
    "constant fold": (constant_fold, lacking("cv", "it does not validate inside a fit")),
    "one column": (one_column, {}),
    "one class": (one_class, NO_ZERO),
    "one-standard-error rule": (one_standard_error_rule, lacking("rule", "it has no such rule")),
    "deep attribution": (deep_attribution, SHALLOW),
    "deep tree": (deep_tree, SHALLOW),
    "many levels": (many_levels, NO_PATHS),
    "names": (names, {}),
    "time limit": (
        time_limit,
        lacking("time_limit", "it has no search to cut short")
        | {"rules": "its search ends within a second here, and tests/rules cuts it short"},
    ),
    "fork": (fork, {}),
    "sorted by group": (sorted_by_group, {}),
    "change between two rows": (change_between_two_rows, {}),
}


@pytest.mark.parametrize(
    ("check", "cls"),
    [
        pytest.param(check, cls, id=f"{name}-{cls.__name__}")
        for name, (check, exempt) in CASES.items()
        for cls in CLASSES
        if not is_a(cls, *exempt)
    ],
)
def test_hard_case(check, cls):
    check(cls)
