import hashlib
import json
import os
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, model_selection

import glassfit as gf
from catalogue import mixed_table
from glassfit.saving.container import pack, unpack


@pytest.fixture
def path(tmp_path):
    gf.save(gf.LinearRegression().fit(*mixed_table(gf.LinearRegression)), tmp_path / "model.glassfit")
    return tmp_path / "model.glassfit"


def sealed(root, version=1):
    """A file with a right checksum."""
    header = json.dumps({"blocks": [], "root": root}).encode()
    body = struct.pack("<8sIQ", b"GLASSFIT", version, len(header)) + header
    return body + hashlib.sha256(body).digest()


def test_any_changed_or_missing_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 37):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"model\.glassfit' is (damaged|not a glassfit model)"):
                gf.load(path)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(print),
        sealed({"object": ["Popen", [["args", "true"]], []]}),
        sealed({"splitter": ["GridSearchCV", []]}),
        sealed({"core": ["Runner", 0]}),
        sealed({"array": ["O", [1], 0]}),
        sealed({"foreign": 0}),
        sealed([1, 2]),
    ],
)
def test_only_models_are_ever_built(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"damaged|not a glassfit model"):
        gf.load(path)


def test_a_later_format_asks_for_an_upgrade(path):
    path.write_bytes(sealed(None, version=99))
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


def test_foreign_and_unfitted_objects_are_refused_by_name(path):
    with pytest.raises(TypeError, match=r"sklearn\..*Ridge is not one"):
        gf.save(linear_model.Ridge(), path)
    with pytest.raises(ValueError, match="Lasso is not fitted"):
        gf.save(gf.Lasso(), path)


def test_the_size_does_not_grow_with_the_rows():
    sizes = [
        len(pack(gf.LinearRegression().fit(*mixed_table(gf.LinearRegression, n)))) for n in (200, 20_000)
    ]
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=3),
    ],
)
def test_splitters_are_kept(splitter):
    assert repr(unpack(pack(splitter), "")) == repr(splitter)


def test_values_come_back_as_they_were():
    frame = pd.DataFrame(
        {"n": [1, 2], "text": ["a", None], "terms": [("a", "b"), ()]}, pd.Index(["x", "y"], name="k")
    )
    plain = [None, True, 2**70, -0.1, float("inf"), "é\ud800", (1, [2]), {3: "a", (4,): {5}}]
    copy = unpack(pack([plain, frame, np.arange(6, dtype=">i2").reshape(2, 3).T]), "")
    assert copy[0] == plain
    pd.testing.assert_frame_equal(copy[1], frame)
    np.testing.assert_array_equal(copy[2], [[0, 3], [1, 4], [2, 5]])


def test_splits_from_a_generator_are_kept(path, rng):
    X, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    model = gf.LassoCV(cv=model_selection.KFold(3).split(X)).fit(X, y)
    gf.save(model, path)
    assert gf.load(path).fit(X, y).alpha_ == model.alpha_
