"""A file as people save it gives the table of a clean one, or a message with the line."""

import gzip
import unicodedata

import pandas as pd
import pytest

from glassfit import DataWarning
from glassfit.data.files import Reading, Survey, convert, open_table, rows

CLEAN = "city,dose,day\nSão Paulo,1.5,2024-01-31\nZürich,20.25,2024-02-01\nZürich,-3,2024-12-24\n"
EXPECTED = {
    "city": ["São Paulo", "Zürich", "Zürich"],
    "dose": [1.5, 20.25, -3.0],
    "day": list(pd.to_datetime(["2024-01-31", "2024-02-01", "2024-12-24"])),
}
SAME = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "continental": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted with spaces": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "blank lines": "\n" + CLEAN.replace("\nZ", "\n  \n\nZ") + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "decomposed accent": CLEAN.replace("Zürich", unicodedata.normalize("NFD", "Zürich"), 1),
    "padded with NUL": CLEAN.replace("Paulo", "Paulo\0"),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_saved_another_way_gives_the_same_table(read, content):
    assert read(content, ["dose"]).to_dict("list") == EXPECTED


def test_a_compressed_file_is_read(read):
    assert read(gzip.compress(CLEAN.encode()), name="data.csv.gz").to_dict("list") == EXPECTED


def test_a_code_page_is_western_unless_the_user_says(read):
    with pytest.warns(DataWarning, match="--encoding"):
        assert read(CLEAN.encode("cp1252")).to_dict("list") == EXPECTED
    cyrillic = "\n".join(["город", "Москва"]).encode("cp1251")
    assert read(cyrillic, encoding="cp1251").to_dict("list") == {"город": ["Москва"]}
    with pytest.raises(ValueError, match=r"not utf-8 text.*--encoding"):
        read(cyrillic, encoding="utf-8")


@pytest.mark.parametrize("label", ["é", "±§¤", "µ²", "→→→", "😀", "東京", "Ã", "€"])
def test_utf8_is_never_taken_for_a_code_page(read, label):
    assert read("a,b\n" + f"{label},1\n" * 30)["a"].tolist() == [label] * 30


@pytest.mark.parametrize(
    "above", ["Doses, by city\n\n", "Doses,,\n,,\n", "# From: lab\n# On: Monday\n", "sep=,\n"]
)
def test_lines_above_the_header_are_left_with_a_word(read, above):
    with pytest.warns(DataWarning, match=r"line [23] is the header"):
        assert read(above + CLEAN, ["DOSE"]).to_dict("list") == EXPECTED


def test_the_header_and_lines_to_skip_can_be_given(read):
    text = "dose,by city,\n" + CLEAN.replace("\n", "\n,mg,\n", 1) + "Source: lab\nPage 1\n"
    frame = read(text, ["dose"], header_line=2, skip_lines=(range(3, 4), range(7, 99)))
    assert frame.to_dict("list") == EXPECTED
    assert frame.index.tolist() == [4, 5, 6]


def test_decimal_commas_in_every_column_are_not_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}


def test_lines_are_counted_through_a_cell_of_several(read):
    frame = read('a,b,c\n"one\ntwo",1,1\n\nthree,2,2\n')
    assert frame["a"].to_dict() == {2: "one\ntwo", 5: "three"}


def test_rows_between_stray_quotes_do_not_vanish_silently(read):
    with pytest.warns(DataWarning, match="line 2: .* runs on to line 4"):
        read('a,b\n1,"x\n2,y\n3,z"\n4,w\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Bern,2\n", "line 5 has 2 cells.*--skip-lines 5"),
        (CLEAN + "Bern,2,5,2024-01-01\n", "line 5 has 4 cells"),
        (CLEAN.replace("Zürich", '"Zürich', 1), "line 3 has a quotation mark"),
        (CLEAN + "Total,18.75,\n", "line 5 starts with 'Total'.*--skip-lines 5"),
        (CLEAN.replace("day", "city"), "more than one column is named 'city'"),
        ("city,dose\n", "no rows"),
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, ["dose"])


def test_a_label_that_recurs_is_not_a_row_of_totals(read):
    assert read("damage,n\nTotal,1\nPartial,2\nTotal,3\n")["n"].tolist() == [1, 2, 3]


def test_a_late_batch_settles_how_an_early_one_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_BATCH_CELLS", 6)
    path = tmp_path / "data.csv"
    path.write_text("x;day;zone\n" + "1.234;01/02/2024;10\n" * 4 + "2,5;13/02/2024;01\n")
    source = open_table(path, Reading())
    spellings = Survey(source.batches(["x"]), Reading()).infer(["x", "day", "zone"])
    batches = [convert(cells, spellings) for cells in source.batches(["x"])]
    assert [len(batch) for batch in batches] == [2, 2, 1]
    assert batches[0].iloc[0].tolist() == [1234, pd.Timestamp("2024-02-01"), "10"]
