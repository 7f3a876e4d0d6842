"""Every estimator summarises, explains, plots and saves itself."""

import pickle

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from catalogue import assert_adds_up, classifies, each, is_a, make, mixed_table, output, takes_many_classes


@each()
def test_summary(cls, tmp_path):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, pd.Series(y, name="outcome"))
    summary = model.summary()
    model.to_excel(tmp_path / "model.xlsx")
    assert pd.read_excel(tmp_path / "model.xlsx", "Notes", engine="openpyxl")["note"][0] == summary.title
    assert len(summary.table)
    assert summary.stats["n"] == len(X)
    assert all(note.endswith(".") for note in summary.notes)
    assert ("outcome = yes" if classifies(cls) else "outcome") in str(summary)


@each()
def test_explanation_adds_up_to_the_output(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    explanation = model.explain(X)
    assert explanation.values.shape == X.shape
    assert_adds_up(explanation)
    predicted = model.predict_proba(X)[:, 1] if classifies(cls) else model.predict(X)
    inverse_link = {
        "log-odds": lambda s: 1 / (1 + np.exp(-s)),
        "log-mean": np.exp,
        "log-median": np.exp,
        "log-hazard": np.exp,
    }
    scale = explanation.output_name.split(" of ")[0]
    np.testing.assert_allclose(inverse_link.get(scale, np.asarray)(explanation.output), predicted, atol=1e-12)


@each(takes_many_classes)
def test_many_classes_add_an_axis(cls):
    X, y = mixed_table(cls)
    y = np.where(np.arange(len(y)) % 4 == 0, "maybe", y)
    model = make(cls).fit(X, y)
    explanation = model.explain(X)
    # Ordered classes share one score.
    assert explanation.values.shape == (X.shape if is_a(cls, "OrdinalRegression") else (*X.shape, 3))
    assert_adds_up(explanation)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert "maybe" in str(model.summary()) + str(explanation)
    assert model.plot().has_data() or model.plot().texts


@each(classifies)
def test_pos_label_turns_results_but_not_probabilities(cls):
    X, y = mixed_table(cls)
    about_yes, about_no = (make(cls, pos_label=label).fit(X, y) for label in ("yes", "no"))
    np.testing.assert_array_equal(about_no.predict_proba(X), about_yes.predict_proba(X))
    np.testing.assert_array_equal(about_no.explain(X).values, -about_yes.explain(X).values)
    assert_adds_up(about_no.explain(X))
    assert "y = no" in str(about_no.summary())
    assert "y = yes" not in str(about_no.summary())


@each(classifies)
def test_a_case_is_positive_above_the_threshold(cls):
    X, y = mixed_table(cls)
    model = make(cls, pos_label="no").fit(X, y)
    of_no = model.predict_proba(X)[:, 0]
    model.set_params(threshold=float(np.sort(of_no)[len(X) // 3]))
    np.testing.assert_array_equal(model.predict(X) == "no", of_no > model.threshold)


@each()
@pytest.mark.parametrize("medium", ["file", "pickle"])
def test_a_saved_model_is_whole(cls, medium, tmp_path):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    gf.save(model, tmp_path / "model")
    copy = gf.load(tmp_path / "model") if medium == "file" else pickle.loads(pickle.dumps(model))
    assert repr(copy) == repr(model)
    assert {name for name in vars(model) if not hasattr(copy, name)} <= {"oob_prediction_"}
    assert str(copy.summary()) == str(model.summary())
    np.testing.assert_array_equal(output(copy, X), output(model, X))
    np.testing.assert_array_equal(copy.explain(X).values, model.explain(X).values)


@each(lambda cls: is_a(cls, "linear") and not is_a(cls, "CoxRegression", "OrdinalRegression"))
def test_a_column_named_intercept_is_told_from_the_intercept(cls):
    X, y = mixed_table(cls)
    table = make(cls, alpha=0.0).fit(X.rename(columns={"size": "intercept"}), y).summary().table
    assert table.index[:2].tolist() == ["(intercept)", "intercept"]


@each()
def test_score_checks_its_rows_as_fit_does(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    with pytest.raises(ValueError, match="X and sample_weight share labels"):
        model.score(X, y, sample_weight=X["size"][::-1])
    with pytest.raises(ValueError, match=r"y is missing \(NaN\) in 1 row, first in row 3"):
        model.score(X, pd.Series(y).mask(X.index == 3))
