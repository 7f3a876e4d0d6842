import csv
import io

import numpy as np
import pandas as pd
import pytest

from glassfit.data.files.writing import csv_header, csv_lines


def rows_of(frame, separator=","):
    content = bytes(csv_header(frame)) + bytes(csv_lines(column for _, column in frame.items()))
    return list(csv.reader(io.StringIO(content.decode(), newline=""), delimiter=separator))


def test_no_text_becomes_a_formula():
    attacks = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tA1", " =1", "\uff1d1", "=1\n2"]
    rows = rows_of(pd.DataFrame({"=name": attacks, "kind": pd.Categorical(attacks)}))
    assert rows == [["'=name", "kind"], *([f"'{text}"] * 2 for text in attacks)]


@pytest.mark.parametrize("separator", ",;\t|")
def test_no_text_becomes_a_formula_under_another_separator(separator):
    attacks = [f"a{gap}{sign}1+1{gap}" for gap in (separator, "\n", "\r") for sign in ("=", '"=', " @", "-")]
    cells = [cell for row in rows_of(pd.DataFrame({"n": 1, "x": attacks}), separator) for cell in row]
    assert not any(cell.lstrip(' "').startswith(("=", "@", "-")) for cell in cells)


def test_other_text_and_negative_numbers_are_untouched():
    texts = ["-5", "-1,5", 'say "so"', "a,b", "two\nlines", "R&D <5", "Zürich", "a=b"]
    assert rows_of(pd.DataFrame({"x": texts}))[1:] == [[text] for text in texts]


def test_numbers_keep_every_bit_and_gaps_are_empty(rng):
    values = rng.normal(size=200) * 10.0 ** rng.integers(-30, 30, 200)
    assert [float(text) for (text,) in rows_of(pd.DataFrame({"x": values}))[1:]] == values.tolist()
    gaps = pd.DataFrame({"x": [np.nan, 2], "t": [None, "a"], "d": pd.to_datetime([None, "2024-01-31"])})
    assert rows_of(gaps)[1:] == [["", "", ""], ["2", "a", "2024-01-31"]]
