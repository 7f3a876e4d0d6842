"""The calculator is driven through its fields in a real browser, and must show what the model gives."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf
from catalogue import each, is_a, make, mixed_table
from glassfit.base.families import FAMILIES, Family
from glassfit.data.roles import all_roles
from glassfit.reporting.calculator import calculator
from glassfit.reporting.evidence import of_model
from reporting.browser import started

pytestmark = pytest.mark.filterwarnings("ignore::glassfit.DataWarning")

#: Enters each case as a reader would, by the fields' labels, and gives what the page then shows.
DRIVE = """cases => cases.map(cells => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const values = root => all("data", root).map(data => data.value);
  for (const label of all("#calc label")) {
    const field = label.control, cell = new Map(cells).get(label.firstChild.textContent);
    if (field.options) {
      const option = text => [...field.options].find(each => each.textContent === text);
      (option(cell || "missing") ?? option("a new label")).selected = true;
    } else field.value = field.type === "date" ? cell.slice(0, 10) : cell;
    field.dispatchEvent(new Event("input", {bubbles: true}));
  }
  const outside = document.getElementById("calc-outside"), classes = all("#calc-classes li").flatMap(values);
  return {
    outputs: classes.length ? classes : all(".calc-output").flatMap(values),
    intervals: all(".calc-interval").map(p => [p.textContent, ...values(p)]),
    choice: all(".calc-decision").flatMap(values)[0],
    reasons: all(".calc-towards li").map(item => item.textContent),
    shares: all("#calc-details tbody tr").map(row => [row.firstChild.textContent, values(row)]),
    points: all(".calc-total, #calc-points li").flatMap(values).map(Number),
    outside: outside.hidden ? "" : outside.textContent,
    text: document.getElementById("calc-result").textContent,
  };
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with started(tmp_path_factory.mktemp("browser")) as running:
        yield running


def section(model, X=None, y=None, *, show_rows=True, **roles):
    """The calculator alone, since a whole report takes far longer to draw."""
    evidence = of_model(model, X, y, unseen=True, costs=None, by=None, **all_roles(roles))
    return calculator(replace(evidence, shows_rows=show_rows))


def load(browser, model, *data, **options):
    found = section(model, *data, **options)
    assert found.script_hash, found.html
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src {found.script_hash}"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    browser.open(f"<!DOCTYPE html>{head}{found.html}")
    return str(found.html)


def typed(cell):
    if pd.isna(cell):
        return ""
    if isinstance(cell, pd.Timestamp):
        return (cell.tz_convert(None) if cell.tz else cell).isoformat(timespec="milliseconds")
    if isinstance(cell, pd.Timedelta):
        return repr(cell / pd.Timedelta(hours=1))
    return repr(float(cell)) if isinstance(cell, float | np.floating) else str(cell)


def drive(browser, rows):
    columns = {name: [*map(typed, cells.astype(object))] for name, cells in rows.items()}
    shown = browser.run(DRIVE, [[(name, own[k]) for name, own in columns.items()] for k in range(len(rows))])
    browser.assert_quiet()
    return shown


def assert_close(shown, expected):
    assert_allclose(np.array(shown, float).reshape(np.shape(expected)), expected, rtol=1e-9, atol=1e-9)


def assert_predicts(shown, model, rows):
    if not hasattr(model, "classes_"):
        return assert_close([each["outputs"] for each in shown], model.predict(rows))
    chances = model.predict_proba(rows)
    if len(model.classes_) == 2:
        label = getattr(model, "pos_label", None)
        chances = chances[:, 1 if label is None else model.classes_.tolist().index(label)]
    assert_close([each["outputs"] for each in shown], chances)
    assert model.classes_[[int(each["choice"]) for each in shown]].tolist() == model.predict(rows).tolist()
    return None


def assert_explains(shown, model, rows):
    explanation, words = model.explain(rows), gf.reasons(model, rows, 5).words.to_numpy()
    for each_case, values, sentences in zip(shown, explanation.values, words, strict=True):
        (_, base), *shares = each_case["shares"]
        assert_close(base, explanation.base_value)
        zeros = np.zeros(np.size(values[0]))
        assert_close([dict(shares).get(name, zeros) for name in explanation.columns], values)
        # Trees do not tell a new label from a missing one, and a field may write a time in other units.
        assert [*map(likeness, each_case["reasons"])] == [*map(likeness, filter(None, sentences))]


def likeness(sentence):
    return re.sub(r"^(when|wait) = .*? (?=raises|lowers|multi|divides)", "", sentence).replace(
        "a new label", "missing"
    )


def assert_agrees(browser, model, rows, kind=None):
    """`kind` is that of the model's interval, if it has one."""
    load(browser, model)
    assert_predicts(shown := drive(browser, rows), model, rows)
    assert_explains(shown, model, rows)
    if kind is not None:
        limits = model.predict_interval(rows, **({"kind": kind} if kind else {}))
        assert_close([each["intervals"][0][1:] for each in shown], limits)
    return shown


def table(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.uniform(1, 9, n_rows),
            "narrow": rng.normal(size=n_rows).astype(np.float32),
            "site": rng.choice(["north", "south", "west"], n_rows),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n_rows), ["low", "mid", "high"], True),
            "worn": rng.random(n_rows) < 0.4,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, n_rows), "D"),
            "when": pd.Timestamp("2024-03-30", tz="Europe/Paris")
            + pd.to_timedelta(rng.integers(0, 10**9, n_rows), "ms"),
            "wait": pd.to_timedelta(rng.integers(0, 10**5, n_rows), "s"),
        }
    )
    signal = np.log(X.dose) + X.narrow * (1 + X.worn) / 2 + (X.site == "south") + X.grade.cat.codes / 2
    signal += X.day.dt.month / 8 + X.when.dt.day / 30 + X.wait.dt.seconds / 10**5
    for name in ("dose", "site", "day"):
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    return X, ((signal - signal.mean()) / signal.std()).to_numpy() + rng.normal(0, 0.6, n_rows)


X, SIGNAL = table()
COUNTS = np.random.default_rng(0).poisson(np.exp(1 + SIGNAL / 3))
LIVES = np.exp(SIGNAL / 2)
TWO, THREE = (
    np.where(SIGNAL > 0.5, "bad", "good"),
    np.array(["a", "b", "c"])[np.digitize(SIGNAL, [-0.5, 0.5])],
)
ROWS = table(12, seed=1)[0].astype({"site": object, "grade": object})
ROWS.loc[:1, "site"], ROWS.loc[1:2, "grade"] = ["east", None], ["huge", None]
ROWS.loc[3, ["dose", "narrow"]], ROWS.loc[4, ["day", "when", "wait"]], ROWS.loc[5, "dose"] = (
    np.nan,
    pd.NaT,
    12.5,
)
FILLED = {"missing": "indicator"}
TERMS = (
    "C(site, 'west') * worn + site:ns(dose, 3) + poly(narrow, 2):log2(dose) + I(dose^2 / (1 + abs(narrow)))"
    " + sqrt(dose):exp(narrow):grade + I(narrow >= 0) + I(dose^narrow) + day"
)
FEW_TREES = {"n_estimators": 4, "max_depth": 4}
CASES = {
    "least squares": (gf.LinearRegression(**FILLED), SIGNAL, {}, "prediction"),
    "clustered": (gf.LinearRegression(**FILLED), SIGNAL, {"groups": np.arange(200) % 6}, "prediction"),
    "weighted": (gf.LinearRegression(**FILLED), SIGNAL, {"sample_weight": 1 + COUNTS}, "prediction"),
    "selected": (
        gf.StepwiseSelector(gf.LinearRegression(**FILLED), criterion="bic"),
        SIGNAL,
        {},
        "prediction",
    ),
    "formula": (gf.LinearRegression(formula=f"~ {TERMS}", **FILLED), SIGNAL, {}, "prediction"),
    "formula classes": (gf.LogisticRegression(formula="~ site * dose + narrow", **FILLED), THREE, {}, None),
    "formula trees": (gf.RandomForestRegressor(formula=f"~ {TERMS}", **FEW_TREES), SIGNAL, {}, None),
    "formula tables": (
        gf.AdditiveRegressor(formula="~ log(dose) + site:worn + narrow:dose"),
        SIGNAL,
        {},
        None,
    ),
    "logistic": (gf.LogisticRegression(pos_label="bad", threshold=0.3, **FILLED), TWO, {}, "confidence"),
    "probit": (gf.LogisticRegression(link="probit", **FILLED), TWO, {"time": np.arange(200)}, "confidence"),
    "multinomial": (gf.LogisticRegression(costs={"b": 3}, **FILLED), THREE, {}, None),
    "discriminant": (gf.LinearDiscriminantAnalysis(**FILLED), THREE, {}, None),
    "ordinal": (gf.OrdinalRegression(**FILLED), pd.Categorical(THREE, [*"cba"], True), {}, "confidence"),
    "ordinal loglog": (
        gf.OrdinalRegression(link="loglog", **FILLED),
        SIGNAL.round().clip(-1, 2),
        {},
        "confidence",
    ),
    "ordinal two": (
        gf.OrdinalRegression(link="probit", pos_label=0, **FILLED),
        1 * (SIGNAL > 0),
        {},
        "confidence",
    ),
    "quantile": (gf.QuantileRegression(0.8, **FILLED), SIGNAL, {}, "confidence"),
    "weibull": (gf.LifetimeRegression(**FILLED), LIVES, {"event": COUNTS > 1}, "prediction"),
    "few lives": (
        gf.LifetimeRegression("lognormal", formula="~ narrow + worn", **FILLED),
        LIVES,
        {},
        "prediction",
    ),
    "grouped lives": (
        gf.LifetimeRegression("loglogistic", **FILLED),
        LIVES,
        {"groups": COUNTS},
        "prediction",
    ),
    "cox": (gf.CoxRegression(**FILLED), LIVES, {"event": COUNTS > 1}, "confidence"),
    "tree": (gf.DecisionTreeRegressor(ccp_alpha=0), SIGNAL, {}, None),
    "tree two": (gf.DecisionTreeClassifier(ccp_alpha=0, min_samples_leaf=6, pos_label="bad"), TWO, {}, None),
    "forest": (gf.RandomForestClassifier(**FEW_TREES), THREE, {}, None),
    "boosting": (gf.GradientBoostingClassifier(early_stopping=False, **FEW_TREES), THREE, {}, None),
    "pairs": (gf.AdditiveRegressor(loss="poisson", interactions=2), COUNTS, {}, None),
    "tables three": (gf.AdditiveClassifier(), THREE, {}, None),
    "rules": (gf.RuleSetRegressor(), SIGNAL, {}, None),
    "rules three": (gf.RuleSetClassifier(max_rules=8), THREE, {}, None),
    "formula rules": (gf.RuleSetClassifier(formula="~ log(dose) + site:worn + narrow:dose"), TWO, {}, None),
    "conformal": (gf.Conformal(gf.Ridge(**FILLED), cv=2), SIGNAL, {}, ""),
}


@pytest.mark.parametrize("name", CASES)
def test_every_form_agrees_on_awkward_cases(browser, name):
    model, y, roles, kind = CASES[name]
    assert_agrees(browser, model.fit(X, y, **roles), ROWS, kind)


@each(lambda cls: not is_a(cls, "network", "null"))
def test_every_estimator_has_a_calculator(browser, cls):
    X, y = mixed_table(cls, 120)
    assert_agrees(browser, make(cls, n_estimators=3).fit(X, y), X[:6])


@pytest.mark.parametrize(
    ("family", "link"), [(name, link) for name in FAMILIES for link in Family.of(name).links]
)
def test_every_family_and_link_with_its_roles(browser, rng, family, link):
    rows = pd.DataFrame({"x": rng.random(80), "known": rng.random(80) / 500, "hours": rng.uniform(1, 2, 80)})
    roles = {"offset": "known"} | ({"exposure": "hours"} if link in ("log", "cloglog") else {})
    roles |= {"trials": np.full(80, 60)} if family == "binomial" else {}
    model = gf.GeneralizedLinearRegression(family, link).fit(
        rows, rng.integers(5, 15, 80) + (rows.x > 0.5), **roles
    )
    assert_agrees(browser, model, rows[:5].assign(x=[0.1, 0.9, -2, 3, 0.5]), "confidence")


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("gaussian", "y ~ x + (x | unit) + (1 | unit:side) + (1 | lot)"),
        ("gaussian", "y ~ unit + (0 + side | unit)"),
        ("poisson", "y ~ x + offset(log(x)) + (1 | unit) + (1 | lot)"),
    ],
)
def test_a_mixed_model_in_known_and_new_groups(browser, rng, family, formula):
    row = np.arange(120)
    data = pd.DataFrame(
        {"x": rng.uniform(1, 3, 120), "unit": row // 15, "side": np.array(["l", "r"])[row % 2]}
    )
    data["lot"] = rng.choice([*"pqrs"], 120)
    effect = np.sin(data.unit) * data.x / 3 + np.cos(data.unit) * (row % 2) / 2 + (data.lot == "p") / 2
    model = gf.MixedRegression(formula=formula, family=family).fit(
        data.assign(y=rng.poisson(np.exp(2 + effect)))
    )
    rows = data[::13].assign(unit=data.unit + 3, lot=[*"pqnrsnpqnn"])
    assert_agrees(browser, model, rows, "prediction" if family == "gaussian" else "confidence")


WRAPPERS = {
    "tuned": (lambda inner: TunedThresholdClassifierCV(inner, cv=2, thresholds=9), TWO),
    "fixed": (lambda inner: FixedThresholdClassifier(inner, threshold=0.8), TWO),
    "searched": (lambda inner: GridSearchCV(make_pipeline(inner), {}, cv=2), TWO),
    "sigmoid": (lambda inner: CalibratedClassifierCV(inner, cv=2), TWO),
    "isotonic": (lambda inner: CalibratedClassifierCV(inner, cv=2, method="isotonic"), THREE),
    "temperature": (lambda inner: CalibratedClassifierCV(inner, cv=2, method="temperature"), THREE),
    "frozen": (lambda inner: CalibratedClassifierCV(FrozenEstimator(inner.fit(X, TWO)), cv=2), TWO),
}


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.DecisionTreeClassifier])
@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers_of_scikit_learn(browser, name, cls):
    wrap, y = WRAPPERS[name]
    model = wrap(make(cls, ccp_alpha=0, min_samples_leaf=10, **FILLED)).fit(X, y)
    load(browser, model, X)
    assert_predicts(drive(browser, ROWS), model, ROWS)


@pytest.mark.parametrize("settings", [{"max_points": 5}, {"points_to_double": 20, "pos_label": "bad"}])
def test_a_scorecard_shows_its_points(browser, settings):
    model = gf.ScorecardClassifier(max_conditions=6, condition_penalty=1, **settings).fit(X, TWO)
    points = np.array([each["points"] for each in assert_agrees(browser, model, ROWS)])
    assert points[:, 0].tolist() == points[:, 1:].sum(axis=1).tolist() == model.points(ROWS).tolist()
    assert points.shape[1] == 1 + model.card_["column"].nunique()


def test_a_column_of_hundreds_of_labels_keeps_its_interval(browser, rng):
    rows = pd.DataFrame({"lot": [f"lot {k % 300}" for k in range(900)], "x": rng.normal(size=900)})
    model = gf.LinearRegression().fit(rows, rng.normal(size=900))
    assert_agrees(browser, model, rows[:3].assign(lot=["lot 0", "lot 299", "new"]), "prediction")


def test_values_on_a_threshold_and_beside_it(browser):
    instants = pd.Timestamp("1969-12-31 23:59:59.99") + pd.to_timedelta(2 * np.arange(12), "ms")
    for cells in (0.1 + np.arange(12) * np.spacing(0.1), np.arange(12, dtype=np.float32) / 10, instants):
        rows = pd.DataFrame({"x": cells})
        model = gf.DecisionTreeRegressor(ccp_alpha=0).fit(rows, np.arange(12.0))
        cuts = gf._core.tree_nodes(model.ensemble_)["threshold"]
        cuts = cuts[~np.isnan(cuts)]
        near = instants + pd.Timedelta(1, "ms") if cells is instants else [*cuts, *np.nextafter(cuts, -1)]
        rows = pd.concat([rows, pd.DataFrame({"x": near})], ignore_index=True)
        load(browser, model)
        assert [float(each["outputs"][0]) for each in drive(browser, rows)] == model.predict(rows).tolist()


@pytest.mark.parametrize("cls", [gf.AdditiveClassifier, gf.RuleSetClassifier, gf.ScorecardClassifier])
def test_values_on_a_round_threshold(browser, rng, cls):
    x, grid = rng.uniform(0, 1, 400), np.arange(101) / 100
    model = cls().fit(pd.DataFrame({"x": x}), (x >= 0.3) ^ (rng.random(400) < 0.05))
    rows = pd.DataFrame({"x": [*grid, *np.nextafter(grid, -1)]})
    on, below = model.predict_proba(rows)[:, 1].reshape(2, -1)
    rows = rows[np.tile(np.abs(on - below) > 1e-6, 2)]
    assert len(rows)
    load(browser, model)
    assert_predicts(drive(browser, rows), model, rows)


def test_a_very_deep_tree_and_times_of_day(browser):
    rows = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=300, freq="4min").time})
    model = gf.DecisionTreeClassifier(ccp_alpha=0).fit(rows, np.arange(300) % 2)
    load(browser, model)
    assert_predicts(drive(browser, rows[::43]), model, rows[::43])


def test_an_arrays_columns_and_an_exposure_without_a_column(browser, rng):
    cells = rng.uniform(1, 2, size=(100, 3))
    rows, y = pd.DataFrame(cells[:4]).add_prefix("x"), rng.poisson(5, 100)
    load(browser, model := gf.LinearRegression(formula="~ x0 * x2").fit(cells, y))
    assert_predicts(drive(browser, rows), model, cells[:4])
    load(browser, model := gf.PoissonRegression().fit(cells, y, exposure="x0"))
    assert_predicts(drive(browser, rows), model, cells[:4])
    load(browser, model := gf.Conformal(gf.PoissonRegression(), cv=2).fit(cells, y, exposure=cells[:, 0]))
    shown, exposure = drive(browser, rows.assign(exposure=[0, 1, 2.5, 40])), np.array([0, 1, 2.5, 40])
    assert_close(
        [each["intervals"][0][1:] for each in shown], model.predict_interval(cells[:4], exposure=exposure)
    )


def test_a_case_that_the_model_refuses_gets_no_number(browser):
    load(browser, gf.LinearRegression(formula="~ log(dose) + narrow").fit(X.fillna({"dose": 1}), SIGNAL))
    shown = drive(browser, pd.DataFrame({"dose": [-1.0, np.nan], "narrow": 0.0}))
    assert [each["outputs"] for each in shown] == [[], []]
    assert "no answer" in shown[0]["text"]
    assert shown[1]["text"] == "Enter a value for dose."


def test_a_case_is_outside_the_data_where_support_says_so(browser):
    load(browser, model := gf.LinearRegression(**FILLED).fit(X, SIGNAL))
    extremes = [
        X[name].dropna().pipe(end)
        for name in X.drop(columns=["site", "grade"])
        for end in (pd.Series.idxmin, pd.Series.idxmax)
    ]
    rows = pd.concat([ROWS, X.loc[extremes]], ignore_index=True)
    supported = gf.support(model, rows)["supported"].tolist()
    assert [not each["outside"] for each in drive(browser, rows)] == supported
    assert 0 < sum(supported) < len(rows)


def test_held_out_errors_give_a_range_that_holds_its_level(browser, rng):
    x = rng.uniform(0, 3, 3000)
    rows, y = pd.DataFrame({"x": x}), np.exp(x) * rng.gamma(8, 1 / 8, 3000)
    model = gf.DecisionTreeRegressor(max_leaf_nodes=12, ccp_alpha=0).fit(rows[:1000], y[:1000])
    load(browser, model, rows[1000:2600], y[1000:2600])
    ((label, *_),), *_ = intervals = [each["intervals"] for each in drive(browser, rows[2600:])]
    assert "from the errors on unseen rows" in label
    low, high = np.array([each[0][1:] for each in intervals], float).T
    is_held = (low <= y[2600:]) & (y[2600:] <= high)
    # About three standard errors of a share of 200 rows.
    assert all(abs(is_held[side].mean() - 0.9) < 0.07 for side in (x[2600:] < 1.5, x[2600:] >= 1.5))


def test_a_classifier_without_an_interval_says_how_often_such_answers_came_true(browser):
    rows = pd.DataFrame({"x": np.repeat([0.0, 1.0], 100)})
    y = np.r_[np.arange(100) < 20, np.arange(100) < 70]
    load(browser, gf.DecisionTreeClassifier(max_depth=1, ccp_alpha=0).fit(rows, y), rows, y)
    # R's prop.test(c(20, 70), 100, correct = FALSE), for each share alone.
    limits = [each["intervals"][0][1:] for each in drive(browser, rows[::100])]
    assert_allclose(np.array(limits, float), [[0.1334, 0.2888], [0.6042, 0.7811]], atol=1e-4)


HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "\"'`${alert(1)}\\",
    "__proto__",
    "a\u2028b",
    "<!--<script>",
]
HOSTILE += ["{{ 7 * 7 }}", "constructor"]


def hostile_model():
    data = X[["narrow", "dose"]].assign(**{HOSTILE[0]: np.resize(HOSTILE, 200)})
    data = data.join(pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=HOSTILE[1:]))
    y = pd.Series(np.array(HOSTILE)[np.digitize(SIGNAL, [-0.5, 0.5]) * 2], name=HOSTILE[0])
    return gf.LogisticRegression(**FILLED).fit(data, y), data, y


def test_hostile_names_and_labels_stay_text(browser):
    model, data, _ = hostile_model()
    assert_agrees(browser, model, data[:7])
    script = re.search("<script>(.*)</script>", section(model).html, re.DOTALL)[1]
    assert script.isascii()
    assert not re.search("</|<!--", script)
    assert browser.run("() => [document.scripts.length, document.images.length]") == [1, 0]


def test_it_starts_from_a_typical_case_and_works_by_keyboard(browser, rng):
    data = pd.DataFrame({"income": rng.lognormal(10, 1, 500), "site": rng.choice([*"abbb"], 500)})
    load(
        browser,
        model := gf.LinearRegression().fit(data, data.income / 100 + rng.normal(size=500)),
        show_rows=False,
    )

    def shown():
        output, income, site = browser.run(
            "() => [...document.querySelectorAll('.calc-output data, [type=number], option:checked')]"
            ".map(each => each.text ?? each.value)"
        )
        assert_close(output, model.predict({"income": float(income), "site": site})[0])
        return float(income), site

    start = shown()
    assert start[1] == "b"
    assert abs(start[0] / data.income.median() - 1) < 0.3
    assert start[0] % 1000 == 0
    browser.press("Tab", 9)
    browser.send("Input.insertText", text="41000")
    assert shown() == (41000, "b")
    browser.press("Tab", 9)
    browser.press("ArrowRight", 39)
    assert 41000 < shown()[0] < 50000
    browser.press("Tab", 9)
    browser.press("ArrowUp", 38)
    assert shown()[1] == "a"
    browser.press("Tab", 9)
    browser.press("Enter", 13)
    assert shown() == start


def test_the_script_gives_away_no_rare_label_and_no_leaf_of_one_row(browser):
    rows = pd.DataFrame({"x": np.arange(60.0), "who": ["Ann"] + ["staff", "guest"] * 29 + ["staff"]})
    y = np.r_[4321.0, np.repeat([0.0, 10.0], 29), 987.0]
    model = gf.LinearRegression().fit(rows, y)
    plain, asked = (section(model, show_rows=flag).html for flag in (False, True))
    assert [word in html for html in (plain, asked) for word in ("Ann", "guest")] == [False, True, True, True]
    model = gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=1).fit(rows[["x"]], y)
    assert not re.search("987|4321", load(browser, model, show_rows=False))
    first, middle = drive(browser, rows[:41:40])
    assert "too few training rows" in first["text"]
    assert_close(middle["outputs"], [10.0])


def test_a_model_without_a_calculator_says_why():
    cells = X[["narrow"]]
    forest = gf.RandomForestRegressor(n_estimators=3, min_samples_leaf=1).fit(cells, SIGNAL)
    reasons = {
        "too large": section(
            gf.RandomForestRegressor(n_estimators=150, min_samples_leaf=1).fit(cells, SIGNAL)
        ),
        "give away": section(forest, show_rows=False),
        "MLPRegressor": section(gf.MLPRegressor(early_stopping=True).fit(cells, SIGNAL)),
        "Pipeline": section(make_pipeline(StandardScaler(), gf.Ridge()).fit(cells, SIGNAL), cells),
        "the same answer": section(gf.NullRegressor().fit(cells, SIGNAL)),
    }
    assert all(words in found.html and not found.script_hash for words, found in reasons.items())


def test_a_larger_ensemble_does_without_its_reasons(browser):
    model = gf.RandomForestRegressor(n_estimators=30, min_samples_leaf=1).fit(X, SIGNAL)
    html = load(browser, model)
    assert "too large for the page to give its reasons" in html
    assert len(html.encode()) <= 400_000
    assert_predicts(drive(browser, ROWS), model, ROWS)


def test_a_whole_report_fits_a_phone_and_decides_by_its_costs(browser):
    model, data, y = hostile_model()
    html = gf.report(model, data, y, unseen=True, costs=(costs := {HOSTILE[2]: 4})).html
    assert len(html.encode()) < 1_000_000
    browser.send(
        "Emulation.setDeviceMetricsOverride", width=360, height=640, deviceScaleFactor=1, mobile=False
    )
    browser.open(html)
    shown, plain = drive(browser, data[:12]), model.predict(data[:12])
    edges = browser.run(
        "() => [...document.querySelectorAll('#calc :is(label, input, select, li, p)')]"
        ".map(each => each.getBoundingClientRect().right)"
    )
    browser.send("Emulation.clearDeviceMetricsOverride")
    assert_predicts(shown, model.set_params(costs=costs), data[:12])
    assert (model.predict(data[:12]) != plain).any()
    assert max(edges) <= 360
    assert browser.run("() => [document.scripts.length, document.images.length]") == [1, 0]
