import numpy as np
import pytest

import glassfit as gf
from glassfit.cli import main, training


@pytest.fixture
def fit(fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = fleet[0].join(fleet[1][["cost", "failed", "copies"]])
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet")
    return lambda line: main(["fit", *line.split()])


@pytest.mark.parametrize(
    "line",
    [
        "data.csv --target COST --drop failed --weight copies --model lasso",
        "data.parquet --target failed --drop cost --categorical copies --positive no --model logistic",
    ],
)
def test_a_file_too_large_for_memory_gives_the_same_model(line, fit, monkeypatch, assert_same):
    assert fit(f"{line} --save small.glassfit") == 0
    monkeypatch.setattr(training, "_MEMORY_SHARE", 1e-9)
    monkeypatch.delattr("glassfit.cli.fit.read_training")
    assert fit(f"{line} --save large.glassfit") == 0
    assert_same(gf.load("large.glassfit"), gf.load("small.glassfit"))


def test_boosting_finds_that_the_target_is_classes(fit):
    assert (
        fit(
            "data.parquet --target failed --model boosting --in-batches --save model.glassfit --report a.html"
        )
        == 0
    )
    np.testing.assert_array_equal(gf.load("model.glassfit").classes_, ["no", "yes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [("--model linear", "data.csv, line 1501"), ("--model linear --skip-missing-target", "--in-memory")],
)
def test_no_model_is_written_after_a_mistake(options, message, fit, tmp_path, capsys):
    (tmp_path / "data.csv").write_bytes((tmp_path / "data.csv").read_bytes()[:-30])
    assert fit(f"data.csv --target cost {options} --in-batches --save model.glassfit") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model.glassfit").exists()
