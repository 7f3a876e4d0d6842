"""Workbooks are read back by two other libraries: openpyxl for types and formats, calamine for text."""

import datetime as dt
import zipfile
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import glassfit as gf

read = partial(pd.read_excel, engine="openpyxl")
HOSTILE = [
    "=cmd|'/c calc'!A1",
    "{=1+1}",
    "+1",
    "@SUM(A1)",
    "http://example.invalid/a",
    "mailto:a@example.invalid",
    "<r><t>a</t></r>",
    "bell\x07 & <b>",
    "_x0041_",
    "#N/A",
    " 007 ",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.fixture
def trial(rng):
    table = pd.DataFrame({"dose": rng.uniform(1, 9, 90), "arm": rng.choice(["a", "b", "c"], 90)})
    return table.assign(y=table["dose"] + (table["arm"] == "b") + rng.lognormal(size=90))


def test_hostile_headings_and_labels_stay_text(path):
    gf.to_excel(pd.DataFrame([HOSTILE], pd.Index(["=A1"], name="=B1"), HOSTILE), path)
    with CalamineWorkbook.from_path(path) as book:
        cells = book.get_sheet_by_name("Table", load_merged_cells=False).to_python()
    assert cells == [["=B1", *HOSTILE], ["=A1", *HOSTILE]]
    with zipfile.ZipFile(path) as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"<hyperlink" not in sheet


def test_sheet_names_become_legal_and_stay_apart(path):
    names = ["a/b:[c]?*\\", "x" * 40, "X" * 41, "'q'", "", "History", "😀" * 20, "a\0b"]
    gf.to_excel({name: pd.DataFrame({"n": [at]}) for at, name in enumerate(names)}, path)
    sheets = read(path, None)
    assert list(sheets) == [
        "a b c",
        "x" * 31,
        "X" * 27 + " (2)",
        "q",
        "Sheet",
        "History (2)",
        "😀" * 15,
        "a b",
    ]
    assert [table["n"][0] for table in sheets.values()] == list(range(len(names)))


def test_cells_keep_their_types_unless_excel_would_change_them(path):
    moment = dt.datetime(2024, 1, 31, 8, 30)
    cases = [
        (1.25, 1.25),
        (np.int32(7), 7),
        (Decimal("0.5"), 0.5),
        (np.True_, True),
        (np.nan, None),
        (pd.NaT, None),
        (-np.inf, "-inf"),
        (2**62 + 1, str(2**62 + 1)),
        (pd.Timestamp(moment), moment),
        (dt.date(1850, 1, 1), "1850-01-01"),
        (pd.Timestamp(moment, tz="UTC"), "2024-01-31 08:30:00+00:00"),
        (pd.Timedelta(hours=36), dt.timedelta(hours=36)),
        (pd.Period("2024-01"), "2024-01"),
        (["a", 1], "['a', 1]"),
    ]
    gf.to_excel(pd.DataFrame({"x": [given for given, _ in cases], "n": 1}), path)
    found = [cell.value for cell in openpyxl.load_workbook(path).active["A"][1:]]
    assert [(type(cell), cell) for cell in found] == [(type(cell), cell) for _, cell in cases]


def test_formats_hide_no_number_and_columns_fit_them(path):
    table = {"p": [0.41234567, 0.3, 2e-9], "cost": [1234567890.25, 3.5, 0.0], "year": [2024, 1, 2]}
    gf.to_excel(pl.DataFrame(table), path)
    sheet = openpyxl.load_workbook(path).active
    assert [cell.number_format for cell in sheet[4]] == ["0.00E+00", "#,##0.00", "0"]
    assert sheet["A2"].number_format == "#,##0.0000"
    assert sheet.column_dimensions["B"].width > len("1,234,567,890.25")


def test_a_summary_has_its_table_measures_and_notes(trial, path):
    summary = gf.LinearRegression(formula="y ~ dose + arm").fit(trial).summary()
    summary.to_excel(path)
    sheets = read(path, None, index_col=0)
    pd.testing.assert_frame_equal(sheets["Table"], summary.table, check_names=False, rtol=1e-14)
    assert sheets["Measures"]["value"]["r2"] == pytest.approx(summary.stats["r2"], rel=1e-14)
    assert sheets["Notes"].index.tolist() == [summary.title, *summary.notes]


def test_results_write_their_whole_table(trial, path):
    model = gf.LinearRegression(formula="y ~ dose + arm").fit(trial)
    months = pd.DataFrame({"month": pd.date_range("2020-01", periods=90, freq="MS"), "y": trial["y"]})
    for result in [
        gf.anova(model, trial),
        gf.marginal_means(model, "arm"),
        gf.cross_validate(model, trial),
        gf.kaplan_meier("y", by="arm", data=trial),
        model.influence(trial),
        gf.plan_runs({"speed": (800, 1200), "plate": ["A", "B"]}, runs=8),
        gf.runs_needed({"plate": ["A", "B"]}, effect=3),
        gf.Forecaster().fit(months, "y", time="month").backtest(2, n_origins=2),
    ]:
        result.to_excel(path)
        numbers = result.table.select_dtypes("number")
        np.testing.assert_allclose(read(path)[numbers.columns], numbers, rtol=1e-14)


def test_an_explanation_adds_up_in_each_row_and_class(trial, path):
    model = gf.LogisticRegression().fit(trial[["dose", "y"]], trial["arm"])
    model.explain(trial[:5]).to_excel(path)
    rows = read(path)
    assert rows["class"].tolist() == [*"aaaaabbbbbccccc"]
    np.testing.assert_allclose(rows[["base_value", "dose", "y"]].sum(axis=1), rows["output"], atol=1e-12)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.DataFrame({"x": np.zeros(2**20)}), "holds 1,048,575 rows"),
        (pd.DataFrame(np.zeros((1, 2**14 + 1))), "holds 16,384 columns"),
        (pd.DataFrame({"note": ["a", "b" * 40_000]}), "column 'note' has a longer text"),
        ("words", "got a str"),
    ],
)
def test_what_excel_cannot_hold_is_refused_and_the_earlier_file_kept(table, words, path):
    path.write_text("earlier")
    with pytest.raises((ValueError, TypeError), match=words):
        gf.to_excel(table, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_the_name_must_be_that_of_a_workbook(tmp_path):
    with pytest.raises(gf.ParameterError, match=r"must end in \.xlsx") as caught:
        gf.to_excel(pd.DataFrame(), tmp_path / "table.csv")
    assert caught.value.parameter == "path"
