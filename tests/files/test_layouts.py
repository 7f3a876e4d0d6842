"""A file as people save it gives the table of a clean one, or a message with the line."""

import gzip
import unicodedata

import pandas as pd
import pytest

from glassfit import DataWarning
from glassfit.data.codings import NUMBERS
from glassfit.data.files import delimited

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
    "single quotes": CLEAN.replace("São Paulo", "'São Paulo'").replace("Zürich", "'Zürich'"),
    "unicode text without a mark": CLEAN.encode("utf-16-le"),
    "trailing separator in the rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "spaces": CLEAN.replace(",", " , "),
    "quoted with spaces": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "blank lines": "\n" + CLEAN.replace("\nZ", "\n  \n\nZ") + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header only": CLEAN.replace("\n", ",\n", 1),
    **{
        f"trailing separators on lines {chosen}": "".join(
            line + "," * chosen.count(at) + "\n" for at, line in enumerate(CLEAN.splitlines())
        )
        for chosen in [(1,), (2,), (0, 2), (0, 1), (1, 2, 2), (1, 1, 2), (0, 0, 2)]
    },
    "a trailing separator and a space on one line": CLEAN.replace("\nZ", ", \nZ"),
    "decomposed accent": CLEAN.replace("Zürich", unicodedata.normalize("NFD", "Zürich"), 1),
    "padded with NUL": CLEAN.replace("Paulo", "Paulo\0"),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_saved_another_way_gives_the_same_table(read, content):
    assert read(content, ["dose"]).to_dict("list") == EXPECTED


def test_a_compressed_file_is_read(read):
    assert read(gzip.compress(CLEAN.encode()), name="data.csv.gz").to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    "labels",
    [
        "São_Paulo Zürich",
        "café crème",
        "Coruña £5",
        "20°C µm m³",
        "Straße Größe",
        "città d\u2019été",
        "Tromsø Mañé cœur façade Kæmpe",
    ],
)
def test_western_european_text_is_read(read, labels):
    with pytest.warns(DataWarning, match="Western European"):
        found = read("\n".join(["x", *labels.split()]).encode("cp1252"))
    assert found["x"].tolist() == labels.split()


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", "Москва Казань"),
        ("koi8_r", "Москва Казань"),
        ("cp1250", "Łódź Kraków"),
        ("cp1250", "Wrocław Poznań"),
        ("cp1250", "Plzeň Budějovice"),
        ("cp1250", "Třebíč Brno"),
        ("cp1250", "Gdańsk Kraków"),
        ("cp1250", "Petrović Horvat"),
        ("cp1251", "\u041c \u0416"),
        ("cp1257", "Rīga Cēsis"),
        ("cp1250", "Győr Pécs"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("cp1254", "İzmir Muğla"),
        ("cp932", "東京 大阪"),
        ("gb18030", "北京 上海"),
        ("mac_roman", "Zürich café"),
        ("cp850", "Zürich café"),
    ],
)
def test_other_code_pages_are_never_guessed(read, encoding, labels):
    content = "\n".join(["x", *labels.split()]).encode(encoding)
    with pytest.raises(ValueError, match=r"neither Unicode nor plainly Western.*encoding="):
        read(content)
    assert read(content, encoding=encoding)["x"].tolist() == labels.split()
    with pytest.raises(ValueError, match="not utf-8 text"):
        read(content, encoding="utf-8")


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
    frame = read(text, ["dose"], header_line=2, skip_lines="3,7-")
    assert frame.to_dict("list") == EXPECTED
    assert frame.index.tolist() == [4, 5, 6]


def test_decimal_commas_in_every_column_are_not_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}
    assert read("a\n1,5\n3,5\n", ["a"]).to_dict("list") == {"a": [1.5, 3.5]}


def test_lines_are_counted_through_a_cell_of_several(read):
    frame = read('a,b,c\n"one\ntwo",1,1\n\nthree,2,2\n')
    assert frame["a"].to_dict() == {2: "one\ntwo", 5: "three"}


def test_rows_between_stray_quotes_do_not_vanish_silently(read):
    with pytest.raises(ValueError, match="line 2 has a quotation mark"):
        read('a,b\n1,"x\n2,y\n3,z"\n4,w\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Bern,2\n", "line 5 has 2 cells.*skip_lines=.?5"),
        (CLEAN + "Bern,2,5,2024-01-01\n", "line 5 has 4 cells"),
        (CLEAN.replace("Zürich", '"Zürich', 1), "line 3 has a quotation mark"),
        (CLEAN + "Total,18.75,\n", "line 5 holds totals.*skip_lines=.?5"),
        (CLEAN + 'Bern,2,"open\n', "line 5 has a quotation mark"),
        (CLEAN.replace("\n", "\n,mg,\n", 1), "line 2: .* a row of units.*skip_lines=2"),
        (CLEAN + "dose,city,day\n2,Bern,2024-01-01\n", "line 5 repeats the header .* another order"),
        (CLEAN.replace("Zürich", "#REF!"), "line 3: column 'city' has '#REF!', a spreadsheet's error"),
        ("city,dose\n1,Bern,2\n2,Rome,3\n", "line 2 has 3 cells"),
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


def test_a_late_batch_settles_how_an_early_one_is_read(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 6)
    frame = read("x;day;zone\n" + "1.234;01/02/2024;10\n" * 4 + "2,5;13/02/2024;01\n")
    assert frame.iloc[0].tolist() == [1234, pd.Timestamp("2024-02-01"), "10"]


@pytest.mark.parametrize("size", [1, 7, 30, 1000])
def test_batches_may_end_anywhere(read, monkeypatch, rng, size):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", size)
    notes = rng.choice(["a", "b\nc", 'say "so"', "d\n\ne, f\ng", "h, i"], 40)
    frame = pd.DataFrame({"note": notes, "n": range(40), "m": 1, "last": notes[::-1]})
    found = read(frame.to_csv(index=False))
    assert found.to_dict("list") == frame.to_dict("list")
    heights = 1 + frame["note"].str.count("\n") + frame["last"].str.count("\n")
    assert found.index.tolist() == (2 + heights.cumsum() - heights).tolist()


@pytest.mark.parametrize("at", [0, 2])
def test_a_cell_may_be_long(read, at):
    notes = ["b" * 140_000 if row == at else "a" for row in range(3)]
    assert read("n,note\n" + "".join(f"1,{note}\n" for note in notes))["note"].tolist() == notes


def test_a_repeated_header_is_no_row(read):
    with pytest.warns(DataWarning, match="line 5 repeats the header"):
        found = read(CLEAN + "\ufeff" + CLEAN)
    assert found.to_dict("list") == {name: 2 * values for name, values in EXPECTED.items()}
    with pytest.warns(DataWarning, match="line 3 repeats the header"):
        assert read("size,y\nS,no\nSize,Y\nL,yes\n")["y"].tolist() == ["no", "yes"]
    assert len(read("a,b\na,b\nb,c\nc,a\n")) == 3


def test_rs_quoted_na_is_a_label_and_its_bare_one_missing(read):
    found = read('"country","x"\n"NA",1.5\n"DE",NA\nNA,2\n"FR",3\n')
    assert found["country"].fillna("missing").tolist() == ["NA", "DE", "missing", "FR"]
    assert found["x"].isna().tolist() == [False, True, False, False]


def test_no_row_to_predict_is_lost(read):
    codings = {"x": NUMBERS}
    assert read("x,z\n1,2\n,\n\n3,4\n", codings=codings).index.tolist() == [2, 3, 5]
    assert read('x\n1\n\n""\n3\n', codings=codings).index.tolist() == [2, 3, 4, 5]
    with pytest.warns(DataWarning, match="ends in 2 empty rows"):
        assert len(read("x,z\n1,2\n,\n,\n", codings=codings)) == 1


def test_a_dotted_month_is_no_decimal(column):
    assert column("11.2023", "12.2023", "01.2024") == list(pd.date_range("2023-11", periods=3, freq="MS"))
    assert column("01.2024", "03.5") == [1.2024, 3.5]


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n3,4,,\n5,6\n", "a,b\n1,2,\n3,4\n5,6,\n", "a,b,\n1,2,\n3,4\n5,6\n"]
)
def test_only_some_rows_may_end_in_separators(read, text):
    assert read(text).to_dict("list") == {"a": [1, 3, 5], "b": [2, 4, 6]}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "labels", [["a\\,;\tb", "plain"], ['dir\\"x"', "'tis"], ["'quoted'", 'say "hi"'], ["n\\o", 'it\'s "y"']]
)
def test_backslashes_and_apostrophes_in_a_standard_file_are_text(read, labels, separator):
    table = pd.DataFrame({"x": range(20), "label": labels * 10, "y": 3})
    assert read(table.to_csv(index=False, sep=separator))["label"].tolist() == labels * 10


def test_a_backslash_can_still_escape_a_quotation_mark(read):
    assert (
        read("x,label\n" + '1,"say \\"hi\\", twice"\n2,"plain"\n' * 5)["label"].iloc[0] == 'say "hi", twice'
    )
