"""Files of every released format open whole. Once released, a file here is never written again.

`python tests/saving/test_released.py`, with `tests` on the path, adds those that the current format lacks.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from catalogue import CLASSES, make, mixed_table, output
from glassfit.saving.container import FORMAT_VERSION

HERE = Path(__file__).parent
CURRENT = HERE / f"format-{FORMAT_VERSION}"
ROWS = pd.DataFrame(
    {
        "size": [41.0, np.nan, 66.5],
        "count": [0, 3, 8],
        "site": ["north", "south", "west"],
        "grade": ["high", "low", "mid"],
        "worn": [True, False, True],
        "day": pd.to_datetime(["2024-02-01", "2024-07-15", "2024-12-31"]),
    }
)
SMALL = {"n_estimators": 3, "max_leaf_nodes": 6, "max_bins": 8, "hidden_layer_sizes": (3,), "alphas": 5}
NAMES = [*(cls.__name__ for cls in CLASSES), "Conformal", "GroupModels"]


def fitted(name):
    cls = getattr(gf, name) if getattr(gf, name) in CLASSES else gf.LinearRegression
    X, y = mixed_table(cls)
    X, model = X.assign(size=X["size"].mask(X.index % 9 == 0)), make(cls, missing="indicator", **SMALL)
    if name == "GroupModels":
        return gf.fit_groups(model, X, y, by="site")
    return (gf.Conformal(model) if name == "Conformal" else model).fit(X, y)


def answers(model):
    return (model.predict(ROWS) if isinstance(model, gf.GroupModels) else output(model, ROWS)).tolist()


def test_every_model_has_a_file_in_the_current_format():
    assert sorted(path.stem for path in CURRENT.glob("*.glassfit")) == sorted(NAMES)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.glassfit")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_file_opens_whole(path):
    model, expected = gf.load(path), json.loads((path.parent / "answers.json").read_text())[path.stem]
    np.testing.assert_allclose(answers(model), expected, rtol=1e-6)
    assert vars(model).keys() == vars(fitted(path.stem)).keys()
    assert len(model.summary().table)
    assert isinstance(model, gf.GroupModels) or np.isfinite(model.explain(ROWS).values).all()


if __name__ == "__main__":
    record = CURRENT / "answers.json"
    known = json.loads(record.read_text()) if record.exists() else {}
    for name in sorted(set(NAMES) - set(known)):
        gf.save(model := fitted(name), CURRENT / f"{name}.glassfit")
        known[name] = answers(model)
    record.write_text("{\n" + ",\n".join(f' "{name}": {values}' for name, values in known.items()) + "\n}\n")
