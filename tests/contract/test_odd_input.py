"""New labels and degenerate tables give a right answer or a plain error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import glassfit as gf
from catalogue import (
    assert_adds_up,
    classifies,
    each,
    is_a,
    make,
    mixed_table,
    numeric_table,
    output,
    takes_many_classes,
)


@each()
def test_a_respelt_label_is_the_known_one_and_a_new_one_is_unknown(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    with pytest.warns(gf.DataWarning, match="'site': read ' South' as 'south'"):
        np.testing.assert_array_equal(
            output(model, X.assign(site=" South")), output(model, X.assign(site="south"))
        )
    with pytest.warns(gf.DataWarning, match="'site' has new labels.*'east'"):
        assert np.isfinite(output(model, X.assign(site="east"))).all()


@each()
def test_identifiers_are_left_out(cls):
    X, y = mixed_table(cls)
    named = X.assign(serial=[f"A-{i}" for i in range(len(X))])
    with pytest.warns(gf.DataWarning, match="'serial' was left out"):
        model = make(cls).fit(named, y)
    assert not model.explain(X).values[:, -1].any()
    assert any("'serial'" in note for note in model.summary().notes)


def odd_tables(rng):
    """Each with the factor on a numeric target, and its weights."""
    n_rows = int(rng.integers(12, 40))
    normal, uneven = rng.normal(size=(n_rows, 3)), rng.uniform(0.5, 2, n_rows)
    tables = {
        "one row": normal[:1],
        "two rows": normal[:2],
        "one column": normal[:, :1],
        "more columns than rows": rng.normal(size=(6, 14)),
        "all constant": np.full((n_rows, 3), rng.normal()),
        "all missing": np.full((n_rows, 3), np.nan),
        "one column missing": normal * [1, np.nan, 1],
        "repeated columns": normal[:, [0, 0, 1]],
        "one label": pd.DataFrame({"site": ["north"] * n_rows}),
        "a level far above the spread": normal + 1e9,
    }
    return {name: (X, 1, None) for name, X in tables.items()} | {
        "huge columns and a tiny target": (normal * 1e130, 1e-130, None),
        "tiny columns and a huge target": (normal * 1e-130, 1e130, None),
        "huge weights": (normal, 1, uneven * 1e100),
        "tiny weights": (normal, 1, uneven * 1e-100),
        "weights far apart": (normal, 1, 10 ** rng.uniform(-6, 6, n_rows)),
    }


@each()
@pytest.mark.parametrize("name", odd_tables(np.random.default_rng(0)))
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
def test_odd_tables_give_finite_answers(cls, name):
    for seed in range(2):
        X, unit, weights = odd_tables(rng := np.random.default_rng(seed))[name]
        y = (
            np.arange(len(X)) % (2 + seed * takes_many_classes(cls))
            if classifies(cls)
            else unit * rng.uniform(1, 3, len(X))
        )
        model = make(cls, missing="indicator")
        if name == "one row" and classifies(cls):
            with pytest.raises(ValueError, match="only one class"):
                model.fit(X, y)
            continue
        predicted = output(model.fit(X, y, sample_weight=weights), X)
        assert np.isfinite(predicted).all()
        has_no_units = is_a(cls, "classifier", "CoxRegression")
        assert has_no_units or np.average(np.abs(predicted / unit - 2), weights=weights) < 1
        assert np.isfinite(getattr(model, "feature_importances_", 0)).all()
        assert_adds_up(model.explain(X))
        assert str(model.summary())
        np.testing.assert_array_equal(output(pickle.loads(pickle.dumps(model)), X), predicted)
    if model.__sklearn_is_fitted__() and name.startswith(
        ("one row", "one label", "all", "huge", "tiny columns")
    ):
        assert model.plot(Figure().add_subplot()) is not None


@each()
def test_values_near_the_limits_of_a_float_are_refused(cls):
    X, y = numeric_table(cls)
    calls = [(X * 1e307, y), (X * 1e-320, y), (X, y, 1e300), (X, y, 1e-300), (X * 1e130, y, 1e100)]
    for arguments in calls if classifies(cls) else [*calls, (X, y * 1e300), (X, y * 1e-300)]:
        with pytest.raises(ValueError, match="Rescale"):
            make(cls, weight_type="frequency").fit(*arguments)


@each()
def test_any_finite_row_gets_a_number_or_a_plain_error(cls):
    X, y = numeric_table(cls)
    model, far = make(cls).fit(X * 1e-3, y), np.array([[1, 1, 1, 1], [1, -1, 1, -1], [-1, -1, 1, 0]])
    for size in (5e-324, 1e140):
        assert np.isfinite(output(model, far * size)).all()
        assert_adds_up(model.explain(far * size))
    if is_a(cls, "linear"):
        with pytest.raises(ValueError, match=r"'x\d' holds 1.7e\+308.*overflows"):
            output(model, far * 1.7e308)
    else:
        assert np.isfinite(output(model, far * 1.7e308)).all()
