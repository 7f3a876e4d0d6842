"""Files of every released format open whole. Once released, a file here is never written again.

`python tests/saving/test_released.py`, with `tests` on the path, adds those that the current format lacks.
"""

import json
from functools import partial

import numpy as np
import pytest

import glassfit as gf
from catalogue import CLASSES, make, mixed_table, output
from glassfit.saving.state import SAVED_CLASSES
from saving.forgery import FOLDER, ROWS, Forgery

SMALL = {"n_estimators": 3, "max_leaf_nodes": 6, "max_bins": 8, "hidden_layer_sizes": (3,), "alphas": 5}


def posed(cls, **settings):
    X, y = mixed_table(cls)
    X = X.assign(size=X["size"].mask(X.index % 9 == 0))
    return make(cls, missing="indicator", **SMALL | settings), X, y


def plain(cls, **settings):
    model, X, y = posed(cls, **settings)
    return model.fit(X, y)


def of_three_classes(cls):
    model, X, y = posed(cls)
    return model.fit(X, np.where(X.index % 4 == 0, "maybe", y))


def streamed(cls):
    model, X, y = posed(cls)
    return model.partial_fit(X[:120], y[:120]).partial_fit(X[120:], y[120:])


def separated():
    model, X, y = posed(gf.LogisticRegression)
    with pytest.warns(UserWarning, match="Firth"):
        return model.fit(X, np.where(X["site"] == "south", "yes", y))


def conformal():
    model, X, y = posed(gf.LinearRegression)
    return gf.Conformal(model).fit(X, y)


def grouped(columns):
    model, X, y = posed(gf.LinearRegression)
    return gf.fit_groups(model, X[columns], y, by="site")


def with_other_columns():
    model, X, y = posed(gf.DecisionTreeRegressor)
    with pytest.warns(gf.DataWarning, match="serial"):
        return model.fit(X.assign(age=X["day"] - X["day"].min(), serial=[f"no. {i}" for i in X.index]), y)


FITS = {
    **{cls.__name__: partial(plain, cls) for cls in CLASSES},
    **{
        f"{cls.__name__}-three-classes": partial(of_three_classes, cls)
        for cls in (gf.LogisticRegression, gf.GradientBoostingClassifier, gf.AdditiveClassifier)
    },
    **{f"{cls.__name__}-streamed": partial(streamed, cls) for cls in (gf.LinearRegression, gf.MLPRegressor)},
    "LogisticRegression-separated": separated,
    "PoissonRegression-penalised": partial(plain, gf.PoissonRegression, alpha=0.1),
    "AdditiveRegressor-pair": partial(plain, gf.AdditiveRegressor, interactions=[("size", "site")]),
    "DecisionTreeRegressor-other-columns": with_other_columns,
    "Conformal": conformal,
    "GroupModels": partial(grouped, ["site", "size", "grade", "day"]),
    "GroupModels-packed": partial(grouped, ["site", "count"]),
}


def answers(model):
    return (model.predict(ROWS) if isinstance(model, gf.GroupModels) else output(model, ROWS)).tolist()


def test_every_model_has_a_file_in_the_current_format():
    assert sorted(path.stem for path in FOLDER.glob("*.glassfit")) == sorted(FITS)


def test_every_part_of_a_model_is_in_some_file():
    headers = "".join(json.dumps(Forgery(name).header) for name in FITS)
    parts = [name for name, cls in SAVED_CLASSES.items() if not hasattr(cls, "summary") and name != "Numbers"]
    assert [name for name in parts if f'"object": ["{name}"' not in headers] == []


@pytest.mark.parametrize(
    "path", sorted(FOLDER.parent.glob("format-*/*.glassfit")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_file_opens_whole(path):
    model, expected = gf.load(path), json.loads((path.parent / "answers.json").read_text())[path.stem]
    np.testing.assert_allclose(answers(model), expected, rtol=1e-6)
    assert len(model.summary().table)
    assert isinstance(model, gf.GroupModels) or np.isfinite(model.explain(ROWS).values).all()


if __name__ == "__main__":
    record = FOLDER / "answers.json"
    known = json.loads(record.read_text()) if record.exists() else {}
    for name in sorted(set(FITS) - set(known)):
        gf.save(model := FITS[name](), FOLDER / f"{name}.glassfit")
        known[name] = answers(model)
    record.write_text("{\n" + ",\n".join(f' "{name}": {values}' for name, values in known.items()) + "\n}\n")
