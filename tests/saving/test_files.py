import datetime
import os
import stat
import struct

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, model_selection

import glassfit as gf
from catalogue import each, make, mixed_table
from glassfit.saving.building import build
from glassfit.saving.container import pack, seal, unpack


@pytest.fixture
def path(tmp_path):
    gf.save(gf.LinearRegression().fit(*mixed_table(gf.LinearRegression)), tmp_path / "model.glassfit")
    return tmp_path / "model.glassfit"


def copied(value):
    return unpack(pack(gf.NullRegressor(categorical_features=value)), "", build).categorical_features


def test_any_changed_or_missing_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 37):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"model\.glassfit' is (damaged|not a glassfit model)"):
                gf.load(path)


def test_a_later_format_asks_for_an_upgrade(path):
    path.write_bytes(seal(b"{}", [], version=99))
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        gf.load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    before, model = path.read_bytes(), gf.load(path)

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        gf.save(model.set_params(n_jobs=1), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
def test_links_modes_and_pipes_stay_what_they_are(path):
    model, link, pipe = gf.load(path), path.with_name("link"), path.with_name("pipe")
    path.chmod(0o600)
    link.symlink_to(path)
    gf.save(model.set_params(n_jobs=1), link)
    assert link.is_symlink()
    assert (gf.load(path).n_jobs, stat.S_IMODE(path.stat().st_mode)) == (1, 0o600)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        gf.save(model, pipe)
        assert reader.read() == path.read_bytes()


def test_a_model_that_would_not_load_is_not_saved(path):
    before, model = path.read_bytes(), gf.load(path)
    model.n_features_in_ += 1
    with pytest.raises(ValueError, match=r"Nothing was saved.*n_features_in of"):
        gf.save(model, path)
    assert path.read_bytes() == before


def test_foreign_and_unfitted_objects_are_refused_by_name(path):
    with pytest.raises(TypeError, match=r"sklearn\..*Ridge is not one"):
        gf.save(linear_model.Ridge(), path)
    with pytest.raises(ValueError, match="Lasso is not fitted"):
        gf.save(gf.Lasso(), path)


@each()
def test_no_cell_of_a_training_row_is_saved(cls):
    X, y = mixed_table(cls)
    with pytest.warns(gf.DataWarning, match="serial"):
        content = pack(make(cls).fit(X.assign(serial=[f"SN-{i}" for i in X.index]), y))
    # The schema has each column's extremes.
    for cell in sorted(X["size"])[1:-1]:
        assert not any(form in content for form in (struct.pack("<d", cell), struct.pack(">d", cell)))
        assert repr(cell).encode() not in content
    assert b"SN-" not in content


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=3),
    ],
)
def test_splitters_are_kept(splitter):
    assert repr(copied(splitter)) == repr(splitter)


def test_values_come_back_as_they_were():
    frame = pd.DataFrame(
        {"n": [1, 2], "text": ["a", None], "terms": [("a", "b"), ()]}, pd.Index(["x", "y"], name="k")
    )
    plain = [None, True, 2**70, -0.1, float("inf"), "é\ud800", (1, [2]), {3: "a", (4,): {5}}]
    copy = copied([plain, frame, np.arange(6, dtype=">i2").reshape(2, 3).T])
    assert copy[0] == plain
    pd.testing.assert_frame_equal(copy[1], frame)
    np.testing.assert_array_equal(copy[2], [[0, 3], [1, 4], [2, 5]])


MONTHS = pd.date_range("2024-02-01", periods=3, freq="MS")


@pytest.mark.parametrize(
    "labels",
    [
        MONTHS,
        MONTHS.tz_localize("Europe/Paris"),
        MONTHS.to_period(),
        MONTHS - MONTHS[0],
        pd.Index([datetime.date(2024, month, 1) for month in (1, 2, 3)]),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["c", "a", "b"], ["c", "b", "a"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_groups_of_any_kind_of_label_are_kept(path, rng, labels):
    X = pd.DataFrame({"x": rng.normal(size=60), "label": labels[np.arange(60) % 3]})
    gf.save(model := gf.fit_groups(gf.LinearRegression(), X, rng.normal(size=60), by="label"), path)
    assert list(gf.load(path).models) == list(model.models)
    assert gf.load(path).predict(X).tolist() == model.predict(X).tolist()
