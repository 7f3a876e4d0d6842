"""Gaps, new labels and degenerate tables give a right answer or a plain error."""

import warnings

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from catalogue import classifies, each, fills_missing, make, mixed_table, numeric_table, output


def with_gaps(X):
    gap = np.arange(len(X))
    return X.assign(
        count=X["count"].astype("Int64").mask(gap % 7 == 0),
        site=X["site"].astype(object).where(gap % 5 > 0, None),
        worn=X["worn"].astype("boolean").mask(gap % 6 == 0),
        day=X["day"].mask(gap % 8 == 1),
    )


@each()
def test_nullable_types_are_missing_values(cls):
    X, y = mixed_table(cls)
    X = with_gaps(X)
    model = make(cls, missing="indicator").fit(X, y)
    assert model.schema_.profile.n_missing.tolist() == X.isna().sum().tolist()
    assert np.isfinite(output(model, X)).all()
    assert np.isfinite(model.explain(X).values).all()


@each(fills_missing)
def test_missing_values_are_refused_by_name_and_count(cls):
    X, y = mixed_table(cls)
    where = r"'count' \(35 rows\), 'site' \(48 rows\).*missing='indicator'"
    with pytest.raises(ValueError, match=where):
        make(cls).fit(with_gaps(X), y)
    with pytest.raises(ValueError, match=where):
        make(cls).fit(X, y).predict(with_gaps(X))


@each()
def test_missing_only_at_prediction_warns(cls):
    X, y = mixed_table(cls)
    model = make(cls, missing="indicator").fit(X, y)
    with pytest.warns(gf.DataWarning, match=r"'size' \(240 rows\), where training had none"):
        assert np.isfinite(output(model, X.assign(size=np.nan))).all()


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


@each(lambda cls: not classifies(cls))
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_a_constant_target_is_predicted(cls):
    X, _ = numeric_table(cls)
    model = make(cls).fit(X, np.full(len(X), 0.7))
    np.testing.assert_allclose(model.predict(X), 0.7, rtol=1e-12)
    assert str(model.summary())


@each(classifies)
def test_one_class_gets_a_plain_message(cls):
    with pytest.raises(ValueError, match="only one class, 'a'"):
        make(cls).fit(np.arange(20.0)[:, None], ["a"] * 20)


@each()
def test_one_column_fits_and_no_rows_predict(cls):
    X, y = numeric_table(cls, n_rows=20)
    with warnings.catch_warnings(action="ignore", category=gf.DataWarning):
        model = make(cls).fit(X[:, :1], y)
    assert model.predict(X[:, :1]).shape == (20,)
    assert model.predict(X[:0, :1]).shape == (0,)


def odd_tables():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(30, 3))
    return {
        "one row": normal[:1],
        "two rows": normal[:2],
        "more columns than rows": rng.normal(size=(6, 14)),
        "all constant": np.full((30, 3), 0.1),
        "all missing": np.full((30, 3), np.nan),
        "one column missing": normal * [1, np.nan, 1],
        "repeated columns": normal[:, [0, 0, 1]],
        "one label": pd.DataFrame({"site": ["north"] * 30}),
        "huge": normal * 1e130,
        "tiny": normal * 1e-130,
        "near the limits": normal * [1e307, 1e-320, 1],
    }


@each()
@pytest.mark.parametrize("name", odd_tables())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_odd_tables_give_finite_answers_or_plain_errors(cls, name):
    X = odd_tables()[name]
    y = np.arange(len(X)) % 2 if classifies(cls) else 1.0 + np.arange(len(X)) % 3
    try:
        model = make(cls, missing="indicator").fit(X, y)
    except ValueError as error:
        assert name in ("one row", "two rows", "more columns than rows", "near the limits"), error  # noqa: PT017
        return
    assert np.isfinite(output(model, X)).all()
    assert np.isfinite(model.explain(X).values).all()
    assert str(model.summary())
    assert model.plot() is not None
