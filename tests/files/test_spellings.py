"""Which cells are numbers, dates and labels."""

import numpy as np
import pandas as pd
import pytest

from glassfit import DataWarning
from glassfit.data.codings import NUMBERS, Dates, Durations, Levels


def levels(*labels):
    return {"x": Levels(labels, np.ones(len(labels)) / len(labels))}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234,567", "12,34,567", "2,000"], [1234567, 1234567, 2000]),
        (["1\u00a0234,5", "1'234", "12 000"], [1234.5, 1234, 12000]),
        (["−2", "(3.5)", "4-", "+5", ".5", "6."], [-2, -3.5, -4, 5, 0.5, 6]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["1,5 €", "-2 €"], [1.5, -2]),
        (["1.5E+03", "2e-3", "-inf"], [1500, 0.002, -np.inf]),
        (["1", "", "NA", "n/a", "NaN", "#N/A", "null", "?"], [1, *[None] * 7]),
        (["Yes", "No", "None", ""], ["Yes", "No", "None", None]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["01", "02", "10"], ["01", "02", "10"]),
        (["01", "2.5"], [1, 2.5]),
        (["90071992547409931", "90071992547409932"], ["90071992547409931", "90071992547409932"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["50-", "55-"], ["50-", "55-"]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["3 months", "6 months"], ["3 months", "6 months"]),
    ],
)
def test_cells_are_read_as_their_writer_meant(column, cells, values):
    assert column(*cells) == values


def test_numbers_keep_every_bit(column, rng):
    values = (rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)).tolist()
    assert column(*(repr(value).replace(".", ",") for value in values)) == values


def test_a_number_that_reads_two_ways_is_settled_by_the_file_or_the_user(read, column):
    with pytest.raises(
        ValueError, match=r"line 3: column 'x' has '1\.234', which could be 1\.234 or 1234.*decimal="
    ):
        column("7", "1.234")
    assert column("1.234", decimal=",") == [1234]
    assert column("1.234", decimal=".") == [1.234]
    assert read("x;y\n1.234;2,5\n")["x"].tolist() == [1234]
    assert read("x\ty\n1.234\t2.5\n")["x"].tolist() == [1.234]
    assert read("x,y\n1.234,2\n")["x"].tolist() == [1.234]
    with pytest.raises(ValueError, match="decimal="):
        read('x,y\n"1,234",2\n')


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-02-01"], "2024-02-01"),
        (["2024/2/1"], "2024-02-01"),
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["1/2/2024", "1/13/2024"], "2024-01-02"),
        (["01/01/2024", "02/02/2024"], "2024-01-01"),
        (["01.02.2024", "13.02.2024"], "2024-02-01"),
        (["02.01.2024", "02.13.2024"], "2024-02-01"),
        (["1 Feb 2024", "2-Sept-2024", "March 3, 2024", "04APR2024"], "2024-02-01"),
        (["2024-02", "03/2024", "Apr 2024"], "2024-02-01"),
        (["2024-02-01T13:04:05.000006"], "2024-02-01 13:04:05.000006"),
        (["2/13/2024 12:30 AM"], "2024-02-13 00:30"),
        (["2/13/2024 1:30:15 pm"], "2024-02-13 13:30:15"),
        (["2024-02-01 00:00:00-00:30", "2024-07-01T00:00Z"], "2024-02-01 00:30Z"),
        (["2024-02-01T12:00:00+0530"], "2024-02-01 06:30Z"),
    ],
)
def test_dates(column, cells, first):
    assert column(*cells)[0] == pd.Timestamp(first)


def test_a_date_that_reads_two_ways_is_settled_by_the_file_or_the_user(read, column):
    with pytest.raises(ValueError, match=r"line 3: .*'01/02/2024'.*2024-02-01 or 2024-01-02.*date_order="):
        column("01/01/2024", "01/02/2024")
    assert column("01/02/2024", date_order="mdy") == [pd.Timestamp("2024-01-02")]
    assert read("x,y\n01/02/2024,25/02/2024\n")["x"].tolist() == [pd.Timestamp("2024-02-01")]
    with pytest.raises(ValueError, match=r"line 2: .* not in the order mdy"):
        column("13/02/2024", date_order="mdy")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["1.5", "2.5", "about 3"],
            r"line 4: column 'x' holds numbers.*missing_values=.'about 3'.*categorical_features=.'x'",
        ),
        (["01.01.2015", "02.01.2015"], "date_order="),
        (["1/13/55"], "1955-01-13 or 2055-01-13.*first_year="),
        (["2024-01-31", "2024-02-01", "2024-02-30"], "line 4: column 'x' holds dates"),
        ([*(f"2024-01-{n}" for n in range(10, 22)), *"-" * 20], "line 14: column 'x' holds dates"),
        (["13/01/2024", "01/13/2024"], "different orders"),
        (["2024-01-01 10:00Z", "2024-01-01 10:00"], "time zone"),
        (["5%", "6"], "one unit"),
        (["$5", "€6"], "one unit"),
        ([f"{n} kg" for n in range(12)], "line 2: .*a number with a unit"),
    ],
)
def test_a_doubtful_column_is_refused_with_its_line(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(*cells)
    assert column(*cells, categorical=["x"]) == cells


@pytest.mark.parametrize(
    ("cells", "values", "warning"),
    [
        (["5%", "12.5 %"], [0.05, 0.125], "fractions"),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"], "line 5: .* read as labels"),
        (["EU", "NA"], ["EU", "NA"], "missing_values=.'NA"),
        ([f"{n:02}" for n in range(12)], [f"{n:02}" for n in range(12)], "numeric="),
        (["Jan-24"], [pd.Timestamp("2024-01-01")], "read as 2024-01-01"),
    ],
)
def test_a_reading_that_could_surprise_is_told(column, cells, values, warning):
    with pytest.warns(DataWarning, match=warning):
        assert column(*cells) == values


def test_a_word_for_missing_numbers_is_also_one_for_missing_labels(read):
    text = "x,home\n1.5,NA\nNA,rent\n"
    with pytest.warns(DataWarning, match="read 'NA' as missing"):
        assert read(text)["home"].isna().tolist() == [True, False]
    assert read(text, categorical=["home"])["home"].tolist() == ["NA", "rent"]


def test_the_user_can_say_what_is_missing_and_what_is_a_number(column):
    assert column("1.5", "?", "-999", missing_values=("?", "-999")) == [1.5, None, None]
    assert column("1.5", "-999.0", "-9.99e2", missing_values=-999) == [1.5, None, None]
    assert column("1,5", "-999,000", "-999", missing_values="-999.0") == [1.5, None, None]
    assert column("31.12.2099", missing_values="2099-12-31", codings={"x": Dates()}) == [None]
    assert column("EU", "NA", missing_values=("NA",)) == ["EU", None]
    assert column("01", "02", numeric=["x"]) == [1, 2]
    assert column("1.1", "1.10", categorical=["x"]) == ["1.1", "1.10"]


def test_points_in_a_date_put_the_day_first_only_beside_decimal_commas(read):
    assert read("x;y\n01.02.2024;2,5\n")["x"].tolist() == [pd.Timestamp("2024-02-01")]


def test_the_user_can_say_which_century_short_years_are_in(column):
    expected = [pd.Timestamp("1955-01-13"), pd.Timestamp("2004-02-29"), pd.Timestamp("1930-03-01 10:30")]
    assert column("1/13/55", "2/29/04", "3/1/30 10:30", first_year=1930) == expected


def test_times_of_day_are_given_24_hours(column):
    assert column(*(f"{hour}:30 PM" for hour in range(1, 13)))[-2:] == ["23:30:00", "12:30:00"]
    assert column("12:05 am", "36:00", codings={"x": Durations()}) == ["00:05:00", "36:00:00"]


def test_at_prediction_a_column_is_what_it_was_in_training(column):
    assert column("10", "1,5", codings=levels("01", "10", "1,5")) == ["10", "1,5"]
    assert column("true", "2024-01-31", codings=levels("true", "2024-01-31")) == ["true", "2024-01-31"]
    assert column("01", "", codings={"x": NUMBERS}) == [1, None]
    assert column("1,0", "2,5", "x", "NA", codings=levels(1, 2.5)) == ["1", "2.5", "x", None]
    dates = levels("2024-01-13")
    assert dates["x"].encode(pd.Series(column("13.01.2024", codings=dates)), "x").tolist() == [0]
    assert column("NA", "n/a", "a", codings=levels("NA", " a")) == ["NA", None, "a"]
    assert column("TRUE", "False", codings=levels(False, True)) == ["TRUE", "False"]
    assert column("", codings={"x": Dates()}) == [None]
    assert column("2 days 03:00:00", codings={"x": Durations()}) == ["2 days 03:00:00"]


@pytest.mark.parametrize(("coding", "cell"), [(NUMBERS, "Yes"), (Dates(), "45322")])
def test_at_prediction_a_cell_of_another_kind_is_refused(column, coding, cell):
    with pytest.raises(ValueError, match=f"line 3: column 'x' holds .*'{cell}'"):
        column("", cell, codings={"x": coding})
