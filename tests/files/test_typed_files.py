"""Workbooks and Parquet."""

import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glassfit import DataWarning
from glassfit.data.codings import NUMBERS, Durations

TABLE = [
    ["zone", "dose", "day", "ok"],
    ["01", 1.234, datetime.date(2024, 2, 1), True],
    ["02", "2.5", datetime.datetime(2024, 1, 2, 6, 30), False],
    [10, 3, "2024-03-01", "TRUE"],
]
EXPECTED = {
    "zone": ["01", "02", "10"],
    "dose": [1.234, 2.5, 3],
    "day": [pd.Timestamp(day) for day in ("2024-02-01", "2024-01-02 06:30", "2024-03-01")],
    "ok": [True, False, True],
}


@pytest.fixture
def workbook(tmp_path):
    def workbook(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "data.XLSX")
        return tmp_path / "data.XLSX"

    return workbook


@pytest.mark.parametrize("options", [{}, {"decimal": ",", "date_order": "mdy"}])
def test_a_stored_number_or_date_is_itself_whatever_the_options(read, workbook, options):
    assert read(workbook(Data=TABLE), ["dose"], **options).to_dict("list") == EXPECTED


def test_the_table_is_found_by_its_names_and_rows_keep_their_numbers(read, workbook):
    path = workbook(Notes=[["Read me"]], Data=[[], ["Doses"], *([None, *row] for row in TABLE)])
    with pytest.warns(DataWarning, match="row 3 is the header"):
        frame = read(path, ["dose"])
    assert frame.to_dict("list") == EXPECTED
    assert frame.index.tolist() == [4, 5, 6]


def test_of_two_sheets_that_fit_the_user_chooses(read, workbook):
    path = workbook(Spring=TABLE, Autumn=TABLE[:2])
    with pytest.raises(ValueError, match=r"'Spring' and 'Autumn'.*sheet"):
        read(path, ["dose"])
    assert len(read(path, ["dose"], sheet="autumn")) == 1
    with pytest.raises(ValueError, match="Did you mean 'Autumn'"):
        read(path, sheet="Autum")


def test_an_error_cell_is_not_taken_for_an_empty_one(read, workbook):
    with pytest.raises(ValueError, match=r"row 5: column 'dose' .*'#DIV/0!'"):
        read(workbook(Data=[*TABLE, ["01", "#DIV/0!"]]), ["dose"])


def test_a_merged_cell_holds_for_all_its_rows_and_columns(read, workbook):
    rows = [["site", "Depth", None], [None, "x", "y"], ["north", 1, 2], [None, 3, None], ["south", 5, 6]]
    frame = read(workbook(["A1:A2", "B1:C1", "A3:A4", "B4:C4"], Data=rows), ["y"])
    assert frame.to_dict("list") == {"site": ["north", "north", "south"], "x": [1, 3, 5], "y": [2, 3, 6]}


def test_durations_and_times_keep_their_types(read, workbook):
    span, start = datetime.timedelta(hours=36), datetime.time(6)
    path = workbook(Data=[["span", "start", "both"], [span, start, span], [span, start, start]])
    assert read(path).iloc[0].tolist()[:2] == [span, start]
    found = read(path, codings={"span": NUMBERS, "both": Durations()})
    assert found["span"].tolist() == [1.5, 1.5]
    assert Durations().encode(found["both"], "both").tolist() == [1.5, 0.25]


def test_parquets_rarer_types_become_plain_ones(read, tmp_path):
    columns = {
        "flag": [Decimal(0), Decimal(1)],
        "price": [Decimal("0.07"), Decimal("1.10")],
        "site": ["Zürich".encode(), b"\xff"],
        "end": [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)],
    }
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(path).to_dict("list") == columns | {"price": [0.07, 1.1], "site": ["Zürich", "ff"]}
    assert read(path, missing_values=["9999-12-31", "0.070"]).isna().sum().tolist() == [0, 1, 0, 1]


def test_parquet_keeps_its_declared_types(read, tmp_path):
    size = pd.Categorical(["small", "large"], ["small", "large"], ordered=True)
    day = pd.to_datetime(["2024-01-31", None]).tz_localize("Europe/Paris")
    frame = pd.DataFrame({"code": ["1", "2"], "size": size, "day": day, "n": [1.5, -999]}, index=[7, 3])
    frame.to_parquet(tmp_path / "data.parquet")
    found = read(tmp_path / "data.parquet", missing_values=("-999",))
    pd.testing.assert_frame_equal(found, frame.assign(n=[1.5, None]).set_axis([1, 2]), check_index_type=False)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(ValueError, match=f"{name} is not a"):
        read(b"PK\x03\x04 cut short", name=name)
