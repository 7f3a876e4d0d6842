import json
import re
import shutil
import subprocess
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble

import glassfit as gf
from catalogue import each, make, mixed_table
from glassfit.reporting.disclosure import bin_numbers
from reporting.pages import Page

HOSTILE = ["R&D <5", "dose [mg], day", "$x$", "</script>", "=1+1", '<img src="x" onerror="alert(1)">']
JARGON = (
    r"surprise|impurity|oob_|brier|log[ _-](loss|odds|likelihood)|std_error|p_value|deviance|"
    r"\bnan\b|\binf\b|\bNone\b"
)


def hostile_report(kind):
    X, y = mixed_table(gf.LinearRegression if kind == "numbers" else gf.LogisticRegression)
    X["site"] = X["site"].map({"north": "<b>", "south": "$a_$", "west": "</svg><script>alert(1)</script>"})
    X.columns = HOSTILE
    y = np.where(np.arange(len(y)) % 4 == 0, "</td>", y) if kind == "many classes" else y
    board = gf.compare(X, pd.Series(y, name="</title><i>"), families=["small tree", "linear"])
    return gf.report(board, cases=X.head(2))


@each()
@pytest.mark.slow
def test_every_model_has_a_whole_small_offline_report(cls):
    X, y = mixed_table(cls)
    html = gf.report(make(cls).fit(X, y), X, y, cases=[0]).html
    page = Page(html)
    titles = re.findall("<h2>(.*)</h2>", html)
    assert (titles[0], titles[-1]) == ("Conclusion", "Technical details")
    assert {"How well it predicts", "Where not to trust it"} <= set(titles)
    assert all(label in page.sections["Conclusion"] for label in ("The question", "The answer", "How sure"))
    assert not re.search(JARGON, page.unfolded, re.IGNORECASE)
    assert "240 rows that it had not seen" in page.text
    assert all(attributes["aria-label"] for tag, attributes in page.tags if tag == "svg")
    links = [
        value for _, attributes in page.tags for name, value in attributes.items() if name in ("href", "src")
    ]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert len(html.encode()) < 1_000_000


def test_training_rows_are_validated_and_labelled(rng):
    X, y = rng.normal(size=(200, 3)), rng.random(200) < 0.5
    model = gf.DecisionTreeClassifier(ccp_alpha=0).fit(X, y)
    text = Page(gf.report(model, X, y).html).text
    assert 35 < int(re.search(r"it classified (\d+)% rightly", text)[1]) < 65
    assert "Training rows (flattering)" in text
    assert "not clearly better than using no columns" in text


def test_other_rows_are_called_unseen_only_on_the_users_word():
    X, y = mixed_table(gf.LinearRegression)
    model = gf.LinearRegression().fit(X[:200], y[:200])
    error = f"off by {np.abs(model.predict(X[200:]) - y[200:]).mean():.3g} on average"
    plain, vouched = (
        Page(gf.report(model, X[200:], y[200:], unseen=unseen).html).text for unseen in (None, True)
    )
    assert error in plain
    assert error in vouched
    assert "had not seen" not in plain
    assert "40 rows that it had not seen" in vouched
    board = gf.compare(X[:200], y[:200], families=["linear"])
    assert error in Page(gf.report(board, X[200:], y[200:]).html).text
    assert "that it had not seen" in Page(gf.report(model, X[1:200], y[1:200]).html).text
    assert "has not been tested" in Page(gf.report(model).html).text


def test_weak_spots_and_unsupported_cases_are_named(rng):
    X, y = mixed_table(gf.LinearRegression, 600)
    y = y + 8 * (X["site"] == "west") * rng.choice([-1, 1], 600)
    text = Page(gf.report(gf.LinearRegression().fit(X, y), X, y, X.head(1).assign(size=500)).html).text
    assert "Where site is west" in text
    assert "size is 500, outside the training range" in text


def test_a_foreign_model(rng):
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["signal", "noise"])
    model = ensemble.RandomForestRegressor(5, random_state=0).fit(X, X["signal"])
    page = Page(gf.report(model, X, X["signal"], X.head(2)))
    low, high, change = page.numbers("As signal rises from # to #,") + page.numbers(": # more (95% interval")
    assert change == pytest.approx(high - low, abs=0.2)


def test_a_notebook_gets_the_page_in_a_frame():
    report = gf.report(gf.NullRegressor().fit([[1.0], [2.0]], [1, 2]))
    ((tag, attributes),) = Page(report._repr_html_()).tags
    assert (tag, attributes["srcdoc"]) == ("iframe", report.html)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("kind", ["numbers", "two classes", "many classes"])
def test_a_browser_finds_no_error_no_request_and_names_as_text(kind, tmp_path):
    path, log = tmp_path / "report.html", tmp_path / "network.json"
    hostile_report(kind).save(path)
    command = ["chromium", "--headless", "--no-sandbox", "--enable-logging=stderr", "--dump-dom"]
    command += [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--log-net-log={log}",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    browser = subprocess.run(
        [*command, path.as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    assert "CONSOLE" not in browser.stderr
    # The browser's own requests have no page behind them.
    started = [
        event["params"]
        for event in json.loads(log.read_text())["events"]
        if "initiator" in event.get("params", {})
    ]
    assert [request["url"] for request in started if request["initiator"] != "not an origin"] == []
    page = Page(browser.stdout)
    assert all(name in page.text for name in HOSTILE)
    tags = [tag for tag, _ in page.tags]
    assert not {"img", "i"} & set(tags)
    assert tags.count("script") <= 1


def test_a_single_test_row_with_a_gap():
    X = pd.DataFrame({"x": [np.nan, 1, 2, 3, 4, 5]})
    page = gf.report(gf.Ridge(missing="indicator").fit(X, [9, 1, 2, 3, 4, 5]), X[:1], [9]).html
    assert "On the 1 row supplied for testing" in page
    assert "nan%" not in page


@pytest.mark.parametrize("position", [0, 1])
def test_test_rows_may_be_of_one_class(position):
    X, y = mixed_table(gf.LogisticRegression)
    model = make(gf.LogisticRegression).fit(X, y)
    rows = np.asarray(y == model.classes_[position])
    text = Page(gf.report(model, X[rows], y[rows], unseen=True).html).text
    assert f"classified {np.mean(model.predict(X[rows]) == y[rows]):.0%} rightly. They are all of one" in text
    assert not re.search(r"\bnan\b", text)


def patients(cls):
    """With an identifier of two rows each, and one row that holds every extreme."""
    X, y = mixed_table(cls)
    X = X.assign(email=[f"patient{k // 2}@example.org" for k in range(len(X))])
    X.loc[7, "size"] = 123.456
    return X, y


@pytest.mark.filterwarnings("ignore")
@each()
@pytest.mark.slow
def test_no_page_names_an_identifier_or_an_extreme(cls):
    X, y = patients(cls)
    model = make(cls, time_limit=1)
    cases = X.head(2).assign(size=500, email="new")
    html = gf.report(model.fit(X, y), X, y, cases, unseen=True).html
    assert "patient" not in html
    assert "123.4" not in Page(html).text


def test_labels_are_shown_if_they_are_used_and_common_or_on_request():
    X, y = patients(gf.LinearRegression)
    X["ward"] = np.resize(["oncology", "psychiatry"], len(X))
    model = gf.DecisionTreeRegressor(max_depth=1).fit(X, y := 1.0 * (X["site"] == "west"))
    plain, asked = (Page(gf.report(model, X, y, show_rows=flag).html).text for flag in (False, True))
    words = ("west", "oncology", "patient0", "123.456")
    assert [word in plain for word in words] == [True, False, False, False]
    assert all(word in asked for word in words)


def longest_series(html):
    """The most markers or corners that any element of a picture has."""
    markers = [run.count("<use") for run in re.findall(r"(?:<use [^>]*>)+", html)]
    corners = [path.count("L") for path in re.findall(r'<path d="([^"z]*)"', html)]
    return max(markers + corners)


@pytest.mark.parametrize("cls", [gf.LinearRegression, gf.LogisticRegression, ensemble.RandomForestRegressor])
def test_no_picture_has_a_point_for_each_row(rng, cls):
    X = pd.DataFrame({"age": rng.uniform(20, 70, 400)})
    y = X["age"] + rng.normal(0, 30, 400) > 45
    model = cls().set_params(**{"n_estimators": 3} if hasattr(cls(), "n_estimators") else {}).fit(X, y)
    assert longest_series(gf.report(model, X, y).html) <= 61
    assert longest_series(gf.report(model, X, y, show_rows=True).html) >= 100


@pytest.mark.parametrize("n_rows", [5, 9, 23, 64, 1000])
def test_bins_are_ordered_and_never_small(rng, n_rows):
    for scores in (rng.normal(size=n_rows), rng.geometric(0.5, n_rows), np.zeros(n_rows)):
        bins = bin_numbers(scores, 20)
        assert np.bincount(bins).min() >= 5
        assert bins.max() <= 20
        assert all(scores[bins == k].max() < scores[bins > k].min() for k in range(bins.max()))


def test_a_leaf_of_one_row_is_not_shown(rng):
    X, y = pd.DataFrame({"x": np.arange(60.0)}), np.repeat([0.0, 10.0], 30)
    y[59] = 987.0
    model = gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=1).fit(X, y)
    assert "987" in Page(gf.report(model, show_rows=True).html).text
    assert "987" not in Page(gf.report(model).html).text


def test_only_intervals_that_hold_their_level_are_printed():
    X, y = mixed_table(gf.LogisticRegression)
    model, auc_interval = gf.LogisticRegression().fit(X[:160], y[:160]), "non-case (95% interval"
    assert auc_interval in gf.report(model, X[160:], y[160:]).html
    assert auc_interval not in gf.report(model, X[160:], y[160:], time=np.arange(80)).html
    assert auc_interval not in (page := gf.report(model, X[:160], y[:160]).html)
    assert "p_value" in page
    assert "p_value" not in gf.report(model, X[:160], y[:160], groups=np.arange(160) // 8).html
    drivers = Page(gf.report(gf.DecisionTreeClassifier().fit(X[:160], y[:160]), X[160:], y[160:])).sections
    assert "95% interval" not in drivers["What drives it"]


@pytest.mark.parametrize("source", ["/home/ann/private/loans.csv", r"C:\Users\ann\private\loans.csv"])
def test_the_foot_names_the_file_and_never_its_folder(source):
    X, y = mixed_table(gf.LinearRegression)
    page = Page(gf.report(gf.NullRegressor().fit(X, y), source=source))
    assert f"Data: loans.csv, 240 rows. Made on {date.today()} with glassfit {gf.__version__}." in page.text
    assert "private" not in page.html


def test_enormous_names_and_many_cases_stay_under_a_megabyte(rng):
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=[letter * 30_000 for letter in "<é>"])
    X["site"] = np.resize([f"{k}{'&' * 30_000}" for k in range(5)], 150)
    y = np.where(X.iloc[:, 0] + rng.normal(size=150) > 0, "a" * 30_000, "b" * 30_000)
    page = Page(gf.report(gf.LogisticRegression().fit(X, y), X, y, X, by="site"))
    assert len(page.html.encode()) < 1_000_000
    assert "too large for this page" in page.text
    assert "It assumes that conditions" in page.sections["Where not to trust it"]


def test_a_wide_sparse_table_has_its_drivers(rng):
    X = sparse.random(300, 400, 0.05, "csr", random_state=0).tolil()
    X[:, 77] = (signal := rng.normal(size=(300, 1)))
    model = gf.Lasso(alpha=0.1).fit(X.tocsr(), y := 3 * signal[:, 0] + rng.normal(size=300))
    assert "As x77 rises" in Page(gf.report(model, X.tocsr(), y)).sections["Conclusion"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": (5, 1)}, "costs is for a model of classes"),
        ({"readable_only": True}, "readable_only chooses among the models of a comparison"),
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": "site", "X": None, "y": None}, "by needs X and y"),
        ({"source": 3}, "source must be"),
        ({"title": 3}, "title must be"),
    ],
)
def test_wrong_options_are_named(options, message):
    X, y = mixed_table(gf.LinearRegression)
    with pytest.raises((ValueError, TypeError), match=message):
        gf.report(gf.LinearRegression().fit(X, y), **{"X": X, "y": y} | options)
