"""What a penalised fit prints and draws."""

import itertools

import numpy as np
import pytest

import glassfit as gf


def test_a_summary_names_the_dropped_terms_and_has_no_tests(swiss):
    summary = gf.Lasso(7.9).fit(*swiss).summary()
    assert summary.table.columns.tolist() == ["estimate", "standardized"]
    assert summary.stats["n_terms"] == 1
    assert any(note.startswith("Set to 0: 'Agriculture', 'Examination'") for note in summary.notes)


def test_a_logistic_summary_is_about_the_positive_label(workers):
    about_1, about_0 = (
        gf.LogisticRegressionCV(alphas=9, pos_label=k).fit(*workers).summary().table for k in (1, 0)
    )
    assert about_1.loc["wc[yes]", "odds_ratio"] > 1
    np.testing.assert_allclose(about_0["odds_ratio"], 1 / about_1["odds_ratio"])


def test_a_path_lists_terms_as_they_enter(swiss):
    path = gf.regularization_path(*swiss)
    assert path.summary().table.index[:3].tolist() == ["Education", "Examination", "Infant.Mortality"]
    assert path.to_frame().loc[path.alphas[40], "Infant.Mortality"] == path.coefs[40, 4]


def test_a_path_plot_has_a_named_line_for_each_term_and_no_names_overlap(workers):
    path = gf.regularization_path(*workers, "binomial")
    ax = path.plot()
    ax.figure.draw_without_rendering()
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_array_equal([lines[term] for term in path.terms], path.standardized_coefs.T)
    assert sorted(text.get_text() for text in ax.texts) == sorted(path.terms)
    heights = [ax.transAxes.transform(text.get_position())[1] for text in ax.texts]
    assert all(upper - lower > ax.texts[0].get_fontsize() for lower, upper in itertools.pairwise(heights))


@pytest.mark.parametrize("alphas", [[0], [50], [0.1, 0], 5])
def test_any_path_of_three_classes_prints_and_plots(alphas, rng):
    X, y = rng.normal(size=(200, 5)), rng.choice(["$a_", "b", "c"], 200)
    path = gf.regularization_path(X, y, "binomial", alphas=alphas)
    assert path.coefs.shape[1:] == (5, 3)
    assert "$a_: x0" in str(path)
    path.plot().figure.draw_without_rendering()


def test_the_validation_plot_marks_both_choices(swiss):
    model = gf.LassoCV(rule="1se").fit(*swiss)
    _, least, within = model.plot().lines
    assert (least.get_xdata()[0], within.get_xdata()[0]) == (model.alpha_min_, model.alpha_)
    assert within.get_label().endswith("(chosen)")


def test_a_path_is_about_the_positive_label(workers):
    about_1, about_0 = (
        gf.regularization_path(*workers, "binomial", alphas=5, pos_label=k) for k in (None, 0)
    )
    np.testing.assert_array_equal(about_0.coefs, -about_1.coefs)
    np.testing.assert_array_equal(about_0.intercepts, -about_1.intercepts)
    assert about_0.summary().title.endswith("lfp = 0")
