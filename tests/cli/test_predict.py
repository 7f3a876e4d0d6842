"""The formats that predict writes, what it remembers of the training file, and how it stops."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import glassfit as gf

FIT = "fit data.csv --target through --drop depth --model logistic --save m"
#: Runs a command that sends itself a signal as it predicts its second batch.
SIGNALLED = """
import signal, sys
import glassfit as gf
from glassfit.cli import main, predict

signal.signal(signal.SIGINT, signal.default_int_handler)
calls, support, predict._BATCH_CELLS = [], gf.support, 1

def signalling(*arguments):
    calls.append(calls and signal.raise_signal(int(sys.argv[1])))
    return support(*arguments)

gf.support = signalling
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("glassfit.data.files.delimited._BATCH_CHARACTERS", 400)
    monkeypatch.setattr("glassfit.data.files.parquet._BATCH_CELLS", 1)


def test_a_workbook_has_typed_cells_and_the_reasons(run, shots):
    run(FIT)
    shots = shots.assign(**{"=note": "=1+1", "serial": "007"})
    shots.to_csv("new.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    assert run("predict m new.csv --reasons 2 --output out.xlsx") == (0, "", "")
    names, *rows = openpyxl.load_workbook("out.xlsx").active.values
    found, model = pd.DataFrame(rows, columns=names), gf.load("m")
    pd.testing.assert_frame_equal(found[list(shots)], shots, check_dtype=False)
    np.testing.assert_allclose(found["probability_Yes"], model.predict_proba(shots)[:, 1], rtol=1e-14)
    words = gf.reasons(model, shots, 2).words
    assert found[list(words)].fillna("").to_numpy().tolist() == words.to_numpy().tolist()
    assert list(run("predict m new.csv --reasons").table)[-1] == "reason_3"


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_too_many_rows_for_a_sheet_are_refused_before_any_prediction(run, shots, monkeypatch, name):
    run(FIT)
    shots.to_parquet("data.parquet")
    monkeypatch.setattr("glassfit.data.files.excel.MOST_ROWS", len(shots) - 1)
    monkeypatch.setattr(gf.LogisticRegression, "predict_proba", None)
    assert "holds 119 rows" in run(f"predict m {name} --output out.xlsx").err
    assert not Path("out.xlsx").exists()


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_parquet_keeps_one_type_for_each_column(run, shots, small_batches, name):
    run(FIT)
    # The first batches have whole numbers alone, and no note.
    new = pd.concat([shots.assign(speed=800.0, note=None)] * 3 + [shots.assign(note="a")], ignore_index=True)
    new.to_csv("new.csv", index=False, float_format="%g")
    new.to_parquet("new.parquet")
    assert not run(f"predict m {name} --explain --output out.parquet").status
    found = pd.read_parquet("out.parquet")
    np.testing.assert_array_equal(found["speed"], new["speed"])
    np.testing.assert_array_equal(found["probability_Yes"], gf.load("m").predict_proba(new)[:, 1])


@pytest.mark.parametrize(
    ("training", "options", "row", "read_as"),
    [
        ("{k},5;{d}/01/2024;a;{k}", "", "1.500;01/02/2024;a", [1500, "2024-02-01", "a"]),
        ("{k}.5;01/{d}/2024;a;{k}", "", "1.500;01/02/2024;a", [1.5, "2024-01-02", "a"]),
        ("{k},5;{d}.01.24;0{z};{k}", "", "1,500;03.02.24;01", [1.5, "2024-02-03", "01"]),
        (
            "{k};2024-01-{d};Щит{z};{k}",
            "--encoding cp1251 --missing=-",
            "-;2024-01-13;Щит1",
            [None, "2024-01-13", "Щит1"],
        ),
    ],
)
def test_one_row_is_read_as_the_training_file_was(run, training, options, row, read_as):
    rows = [training.format(k=k, d=13 + k % 15, z=k % 3) for k in range(40)]
    Path("d.csv").write_text("\n".join(["x;day;zone;y", *rows]), "cp1251")
    Path("n.csv").write_text(f"x;day;zone\n{row}\n", "cp1251")
    assert not run(f"fit d.csv --target y --model tree {options} --save m").status
    found = run("predict m n.csv").table.iloc[0]
    assert [None if pd.isna(found["x"]) else found["x"], str(found["day"]), found["zone"]] == read_as


def test_iso_dates_in_training_settle_no_order(run, shots):
    run(FIT)
    Path("n.csv").write_text("speed,zone,day,lot\n800,01,01/02/2024,1\n")
    assert "--date-order" in run("predict m n.csv").err


def test_a_late_row_overrules_the_guess_from_the_first(run, small_batches):
    Path("d.csv").write_text("x;y\n" + "".join(f"{k},5;{k}\n" for k in range(40)))
    run("fit d.csv --target y --model linear --save m")
    Path("n.csv").write_text("x;n\n" + "1.500;1\n" * 200 + "2.5;1\n")
    assert run("predict m n.csv").table["x"].tolist() == [1.5] * 200 + [2.5]


def test_empty_rows_count_unless_they_end_the_file(run, small_batches):
    Path("d.csv").write_text("x,z,y\n" + "".join(f"{k},{k % 3},{k}\n" for k in range(40)))
    run("fit d.csv --target y --model tree --save m")
    Path("n.csv").write_text("x,z\n1,1\n" + ",\n" * 500 + "2,2\n" + ",\n" * 600)
    result = run("predict m n.csv")
    assert result.table["x"].fillna(0).tolist() == [1, *[0] * 500, 2]
    assert "ends in 600 empty rows" in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize(("number", "name"), [(signal.SIGINT, "out.parquet"), (signal.SIGTERM, "out.csv")])
def test_an_interrupted_run_keeps_the_earlier_output_and_leaves_nothing(run, shots, number, name):
    run(FIT)
    pd.concat([shots] * 5).to_csv("data.csv", index=False)
    Path(name).write_text("earlier")
    words = [sys.executable, "-c", SIGNALLED, str(int(number)), "predict", "m", "data.csv", "--output", name]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (128 + number, "")
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "m", name]
    assert Path(name).read_text() == "earlier"


def test_a_scorecard_gives_its_points(run, shots):
    run(FIT.replace("logistic", "scorecard"))
    assert run("predict m data.csv").table["points"].tolist() == list(gf.load("m").points(shots))


def test_costs_move_the_threshold(run, shots):
    run(FIT)
    run(f"{FIT.replace('save m', 'save costly')} --costs Yes=4")
    expected = run("predict m data.csv --threshold 0.2")
    assert expected != run("predict m data.csv")
    assert run("predict m data.csv --costs Yes:No=4") == run("predict costly data.csv") == expected
