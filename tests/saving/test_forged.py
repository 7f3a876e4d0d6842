"""Files whose checksum is right and whose content is not."""

import json
import math
import pickle
import struct
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest

import glassfit as gf
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.saving import container
from glassfit.sections import CLASSES
from saving.forgery import Forgery, trial


@pytest.fixture
def refuses(tmp_path):
    def check(content, reason):
        (path := tmp_path / "forged.glassfit").write_bytes(content)
        with pytest.raises(ValueError, match=reason):
            gf.load(path)

    return check


def holding(root, *blocks):
    return container.seal(
        json.dumps({"written_by": gf.__version__, "blocks": list(map(len, blocks)), "root": root}).encode(),
        blocks,
    )


@pytest.mark.slow
def test_changed_files_are_refused_or_can_be_used(tmp_path):
    outcomes = [trial(seed, tmp_path / "forged.glassfit") for seed in range(400)]
    errors = [error for outcome in outcomes for error in (outcome or {}).values()]
    assert 100 < outcomes.count(None) < 350
    assert [error for error in errors if isinstance(error, IndexError | MemoryError | AttributeError)] == []


def network_with(**blocks):
    forgery = Forgery("MLPRegressor")
    for key, block in blocks.items():
        forgery.set(key, {"block": len(forgery.blocks)})
        forgery.blocks.append(block)
    return forgery.sealed()


NUMBERS = {"array": ["<f8", [1], 0]}
LABELS = {"index": [{"objects": [[2], ["a", "b"]]}, [None]]}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (pickle.dumps(print), "not a glassfit model"),
        (holding({"kind": "subprocess.Popen", "parameters": {"args": "true"}, "state": {}}), "unknown kind"),
        (holding({"kind": "coding.numbers", "parameters": {}, "state": {}}), "no fitted model"),
        (holding({"object": ["LinearModel", [], []]}), "unknown kind"),
        (holding({"splitter": ["GridSearchCV", []]}), "unknown"),
        (holding({"block": 0}, b""), "no fitted model"),
        (holding({"foreign": 0}), "unknown"),
        (holding([1, 2]), "no fitted model"),
        (holding(2**1024), "unknown"),
        (holding({"array": ["O", [1], 0]}, bytes(8)), "unknown"),
        (holding({"array": ["(99999999,)f8", [1], 0]}, bytes(8)), "unknown"),
        (holding({"array": ["<f8", [-1], 0]}, bytes(8)), "shape"),
        (holding({"array": ["<f8", [2], 0]}, bytes(8)), "shape"),
        (holding({"array": ["<f8", [10**15, 0], 0]}, b""), "empty array"),
        (holding({"array": ["<f8", [1], -1]}, bytes(8)), "absent"),
        (holding([NUMBERS, NUMBERS], bytes(8)), "used twice"),
        (holding({"frame": [[0, 0], LABELS, LABELS]}), "unknown"),
        (holding({"index": [{"objects": [[2], [{"tuple": [1]}, {"tuple": [1, 2]}]]}, [0, 1]]}), "unknown"),
        (holding(json.loads("[" * 101 + "]" * 101)), "nested"),
        (container.seal(b"[" * 10**6, []), "damaged"),
        (container.seal(b'{"written_by":"","blocks":[-1,1],"root":0}', []), "lengths"),
        (container.seal(b'{"written_by":"","blocks":[5],"root":0}', []), "do not fill"),
        (network_with(layers=b"\x81\xa1x" + b"\x91" * 500 + b"\x00"), "depth"),
        (network_with(optimiser=b"\x81\xa5first\xdd\xff\xff\xff\xff"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_small_and_harmless_things_are_built(refuses, content, reason):
    refuses(content, reason)


def test_a_file_or_header_beyond_the_memory_is_refused_unread(refuses, monkeypatch):
    content = Forgery("Lasso").sealed()
    monkeypatch.setattr(container, "_BYTES_A_VALUE", 1e15)
    refuses(content, r"the header of .* needs .* GB")
    monkeypatch.setattr("glassfit.saving.files._MEMORY_A_BYTE", 1e15)
    refuses(content, r"opening .* needs .* GB")


@pytest.mark.parametrize("name", ["predict", "__class__", "_repr_html_", "estimator"])
def test_no_undeclared_attribute_is_set(refuses, name):
    forgery = Forgery("Lasso")
    forgery.header["root"]["state"][name] = 0
    refuses(forgery.sealed(), "model.lasso has no field")


@pytest.mark.parametrize(
    ("model", "field", "value"),
    [
        ("Lasso", "n_features_in", 10**12),
        ("Lasso", "link", "exp(x); --"),
        ("Lasso", "n_jobs", "all"),
        ("Lasso", "intercepts", "0); DROP TABLE parts; --"),
        ("Lasso", "intercepts", None),
        ("Lasso", "notes", [1]),
        ("Lasso", "names", {"tuple": ["size"]}),
        ("Lasso", "time_zone", "dateutil//dev/zero"),
        ("Lasso", "time_zone", ""),
        ("LogisticRegression", "classes", {"objects": [[2], ["yes", "no"]]}),
        ("Lasso", "codings", {"dict": [[-1, {"kind": "coding.left_out", "state": {}, "parameters": {}}]]}),
        ("LogisticRegression", "classes", {"objects": [[3], ["a", "b", "c"]]}),
        ("GradientBoostingRegressor", "n_iter", 10**9),
        ("MLPRegressor", "best_epoch", 10**6),
        ("MLPRegressor", "output_names", []),
        ("AdditiveRegressor", "directions", [9] * 6),
        ("Conformal", "estimator", None),
        ("GroupModels", "failures", {"dict": [[7, ""]]}),
    ],
)
def test_a_field_of_the_wrong_type_or_size_is_refused(refuses, model, field, value):
    forgery = Forgery(model)
    forgery.set(field, value)
    refuses(forgery.sealed(), r"damaged: \w+ of [\w.]+ (cannot be|does not)")


@pytest.mark.parametrize(
    ("model", "field", "change"),
    [
        ("Lasso", "coefficients", lambda cells: cells[:, :1]),
        ("Lasso", "coefficients", lambda cells: cells.astype(np.float32)),
        ("Lasso", "min", lambda cells: cells - 1e300),
        ("Lasso", "max", lambda cells: cells + 1e300),
        ("Lasso", "columns", lambda cells: cells - 1),
        ("Lasso", "levels", lambda cells: cells + 1),
        ("LinearRegression", "factor", lambda cells: cells[..., 1:]),
        ("LogisticRegression-separated", "separating", lambda cells: cells + 99),
        ("StepwiseSelector", "support", np.ones_like),
        ("GroupModels-packed", "positions", lambda cells: cells + 1),
        ("GroupModels-packed", "coefficients", lambda cells: cells[1:]),
    ],
)
def test_an_array_that_disagrees_with_the_rest_is_refused(refuses, model, field, change):
    forgery = Forgery(model)
    forgery.change_array(field, change)
    refuses(forgery.sealed(), r"damaged: \w+ of [\w.]+ (cannot be|does not)")


def replanted(nodes, level_sets=()):
    """Of splits (test, column, left child) and leaves (their numbers)."""
    leaves = [1.0] * sum(isinstance(node, int) for node in nodes)
    nodes = [[0, 2**32 - 1, node] if isinstance(node, int) else node for node in nodes]
    tree = {"nodes": nodes, "level_sets": level_sets, "covers": leaves, "values": leaves}
    return lambda model: model["members"][0]["tree"].update(tree)


NAN_BITS, ONE_WORD, ON_SITE = struct.unpack("<Q", struct.pack("<d", math.nan))[0], 1 << 32, 1 << 30 | 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (replanted([[0, 0, 0], 0, 1]), "node 0"),
        (replanted([[0, 6, 1], 0, 1]), "node 0"),
        (replanted([[0, 0, 1], 0, 0]), "node 2"),
        (replanted([[NAN_BITS, 0, 1], 0, 1]), "node 0"),
        (replanted([[ONE_WORD | 1, ON_SITE, 1], 0, 1], [1]), "node 0"),
        (replanted([[ONE_WORD, ON_SITE, 1], [ONE_WORD, ON_SITE, 3], 0, 1, 2], [1]), "node 1"),
        (lambda model: model.update(n_columns=2**32 - 1), "does not agree"),
        (lambda model: model.update(base=[1e308]), "base value"),
        (lambda model: model.update(members=[]), "does not agree"),
    ],
)
def test_an_unsound_tree_is_refused(refuses, change, reason):
    forgery = Forgery("DecisionTreeRegressor")
    forgery.change_core("trees", change)
    refuses(forgery.sealed(), reason)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        (0, {"edges": [{"Levels": 8}]}),
        (3, {"edges": [{"Thresholds": [0.5, 7.5]}]}),
        (3, {"weights": [0, 0, 0, 0]}),
        (3, {"columns": [6]}),
    ],
)
def test_additive_tables_that_do_not_suit_their_column_are_refused(refuses, column, change):
    forgery = Forgery("AdditiveRegressor")
    forgery.change_core("tables", lambda model: model["terms"][column].update(change))
    refuses(forgery.sealed(), "do(es)? not (agree|match)")


@pytest.mark.parametrize(
    ("model", "heading"),
    [
        ("LassoCV", "loss"),
        ("BestSubsetRegression", "r2"),
        ("BaggingRegressor", "mean_squared_error"),
        ("BaggingClassifier", "permutation"),
        ("GradientBoostingRegressor", "training"),
    ],
)
def test_a_frame_without_a_heading_that_is_read_is_refused(refuses, model, heading):
    forgery = Forgery(model)
    forgery.header = json.loads(json.dumps(forgery.header).replace(f'"{heading}"', '"other"'))
    refuses(forgery.sealed(), "does not agree")


def test_every_saved_array_has_a_shape_or_a_check():
    unchecked = {
        (kind, field.name)
        for kind, cls in CLASSES.items()
        for field in fields(cls)
        if {field.type, *get_args(field.type)[:1]} & {AnyArray, FloatArray, IntArray}
        and not (field.metadata["shape"] or field.metadata["check"])
    }
    assert unchecked == set()


def test_an_absent_parameter_gets_its_default_and_an_absent_field_is_refused(tmp_path, refuses):
    forgery = Forgery("Lasso")
    del forgery.header["root"]["parameters"]["tol"]
    (path := tmp_path / "older.glassfit").write_bytes(forgery.sealed())
    assert gf.load(path).tol == gf.Lasso().tol
    del forgery.header["root"]["state"]["predictor"]
    refuses(forgery.sealed(), "model.lasso lacks predictor")


def test_a_parameter_of_a_later_release_asks_for_an_upgrade(refuses):
    forgery = Forgery("Lasso")
    forgery.header["written_by"], forgery.header["root"]["parameters"]["novelty"] = "99.0", 1
    refuses(forgery.sealed(), r"no field 'novelty'\. It was written by glassfit 99\.0; .* upgrade")
