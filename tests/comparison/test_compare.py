import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, neighbors

import glassfit as gf
from catalogue import mixed_table
from glassfit.analysis.comparison.families import has_classes
from glassfit.analysis.comparison.verdict import Standard, decide
from glassfit.analysis.validation.folds import Score
from glassfit.base.registry import entries
from glassfit.progress import OutOfTime, deadline

QUICK = ["small tree", "linear"]

TRUTHS = {
    "null": lambda X: 0 * X["a"],
    "tree": lambda X: 4.0 * ((X["a"] > 0) & (X["b"] > 0)),
    "linear": lambda X: X.sum(axis=1),
    "additive": lambda X: 2 * X["a"] ** 2 + 3 * np.sin(2 * X["b"]) + X["c"],
}


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.uniform(-2, 2, (600, 4)).round(1), columns=list("abcd"))


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_simplest_true_form_is_recommended(X, rng, truth):
    board = gf.compare(X, TRUTHS[truth](X) + rng.normal(size=len(X)), tolerance=0.02)
    assert set(board.table.index) >= {
        name
        for name, kind in entries("compare").items()
        if kind.regressor and not (kind.suits or kind.needs_lifetimes)
    }
    assert board.table.index[-3:].tolist() == board.opaque == ["forest", "boosting", "network"]
    assert board.table["size"][:-3].is_monotonic_increasing
    assert board.table[["score", "std_error", "size"]].notna().all(axis=None)
    assert board.recommended_name.split()[-1] == truth
    assert board.best_name == board.table["score"].idxmax()
    assert board.recommended.n_training_rows_ == board.best.n_training_rows_ == len(X)


def test_scores_are_those_of_cross_validation_on_the_same_folds():
    X, y = mixed_table(gf.LogisticRegression)
    own = gf.LogisticRegression(alpha=0.05)
    board = gf.compare(X, y, {"mine": own}, families=QUICK, groups="count", pos_label="no")
    assert set(board.table.index) == {"null", "small tree", "linear", "mine"}
    np.testing.assert_allclose(
        board.validations["mine"].scores, gf.cross_validate(own, X, y, groups="count").scores
    )
    assert "count" not in board.best.feature_names_in_
    assert "y = no" in str(board)


def as_scores(by_fold):
    return {name: Score(v.mean(), v, (v.sum() - v) / (len(v) - 1)) for name, v in by_fold.items()}


@pytest.mark.parametrize(
    ("tolerance", "require", "expected"),
    [
        (None, None, "close"),
        (0, None, "best"),
        (0.2, None, "steady"),
        (None, 0.6, "steady"),
        (None, 0.9, None),
    ],
)
def test_the_rule(tolerance, require, expected):
    best = np.array([0.6, 0.7, 0.8])
    # "steady" is behind in every fold, though by less than the folds vary; "close" is not.
    scores = {
        "null": np.zeros(3),
        "steady": best - 0.02,
        "close": best + np.array([0.03, -0.04, -0.02]),
        "best": best,
    }
    verdict = decide(as_scores(scores), "R²", Standard(tolerance, require))
    assert (verdict.best, verdict.recommended) == ("best", expected)
    assert "0.7" in verdict.reason


def test_an_erratic_model_is_not_preferred_to_a_simpler_one_that_scores_better():
    best = np.array([0.6, 0.7, 0.8])
    scores = {
        "null": np.zeros(3),
        "steady": best - 0.02,
        "erratic": best + np.array([0.2, -0.3, -0.05]),
        "best": best,
    }
    verdict = decide(as_scores(scores), "R²", Standard())
    assert verdict.recommended == "steady"
    assert "easier to read than 'erratic'" in verdict.reason


def test_one_failure_does_not_stop_the_rest():
    X, y = mixed_table(gf.LinearRegression)
    board = gf.compare(X, y, {"needs numbers": linear_model.Ridge()}, families=QUICK)
    assert board.table.loc["needs numbers", "remark"].startswith("failed")
    assert board.recommended_name == "linear"


def test_a_foreign_model_can_win_and_comes_last(X):
    board = gf.compare(
        X[["a", "b"]], X["a"] * X["b"], {"near": neighbors.KNeighborsRegressor()}, families=QUICK
    )
    assert board.table.index[-1] == board.recommended_name == "near"


def test_numbers_as_text_are_not_taken_for_classes(X):
    with pytest.raises(ValueError, match="'b' holds numbers written as text"):
        gf.compare(X[["a"]], X["b"].astype(str))


def test_a_fault_in_the_data_is_an_error(X):
    with pytest.raises(ValueError, match="'a' holds infinity"):
        gf.compare(X.assign(a=np.inf), X["b"])


def test_a_model_that_cannot_finish_is_marked(X):
    endless = gf.RandomForestRegressor(n_estimators=2_000_000, max_depth=3)
    board = gf.compare(X, X["a"] + X["b"] ** 2, {"endless": endless}, families=[], time_limit=2)
    assert "time limit" in board.table.loc["endless", "remark"]
    assert board.recommended_name == "null"
    with pytest.raises(OutOfTime), deadline(0):
        endless.fit(X, X["a"])


@pytest.mark.parametrize("leak", [lambda y: np.exp(3 * y), lambda y: (y // 0.3).astype(str) + " band"])
def test_a_column_that_gives_the_target_away_is_named(X, rng, leak):
    y = X["a"] + 0.5 * rng.normal(size=len(X))
    with pytest.warns(gf.DataWarning, match="given away by 'later'"):
        assert gf.compare(X.assign(later=leak(y)), y, families=[]).leaks == ["later"]


@pytest.mark.parametrize(
    ("y", "expected"),
    [(["a", "b"], True), ([0, 1, 1], True), ([True, False], True), ([1, 2, 3], False), ([0.5, 1.5], False)],
)
def test_what_counts_as_classes(y, expected):
    assert has_classes(y) == expected


def test_positions_of_categories_count_the_time_column(rng):
    X = np.column_stack([np.arange(60), rng.integers(0, 3, 60), rng.normal(size=60)])
    y = 5 * (X[:, 1] == 1) + rng.normal(size=60)
    board = gf.compare(X, y, time=0, categorical_features=[1], families=["linear"])
    assert board.best.term_names_ == ["x0[1.0]", "x0[2.0]", "x1"]


def test_a_giveaway_is_found_in_a_wide_table(rng):
    X = rng.normal(size=(200, 300))
    with pytest.warns(gf.DataWarning, match="given away by 'x250'"):
        gf.compare(X, np.exp(X[:, 250]), families=[])


def test_running_out_of_time_is_no_evidence_against_the_columns(rng):
    X = rng.normal(size=(60, 2))
    board = gf.compare(X, X.sum(axis=1), families=["linear"], time_limit=1e-9)
    assert board.reason.endswith("There is no score for 'linear', which might do better.")
    assert "add nothing" not in board.reason


def test_a_tree_without_a_split_does_not_beat_the_null_model():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        board = gf.compare(
            rng.normal(size=(150, 4)), rng.normal(size=150), families=["small tree", "sparse linear"]
        )
        score = board.table["score"]
        for name in (board.best_name, board.recommended_name):
            assert name == "null" or score[name] - score["null"] > 1e-9


@pytest.mark.parametrize("column", ["patient_id", "who", "number"])
def test_the_score_on_new_subjects_is_shown(rng, column):
    unit = np.repeat(np.arange(40), 8)
    X = pd.DataFrame({"height": rng.normal(size=40)[unit], "x": rng.normal(size=320)})
    X[column] = [f"p{k}" for k in unit] if column == "who" else unit
    y = 3 * rng.normal(size=40)[unit] + rng.normal(size=320)
    board = gf.compare(X, y, {"tree": gf.DecisionTreeRegressor()}, families=[])
    assert board.table.loc["tree", "new_subjects"] < 0.1 < 0.7 < board.table.loc["tree", "score"]
    assert f"groups='{column}'" in str(board)
    assert "new_subjects" not in gf.compare(X, y, families=[], groups=column).table


def test_an_age_with_its_bands_is_no_identifier(rng):
    age = rng.integers(20, 60, 300)
    X = pd.DataFrame({"age": age, "decade": age // 10, "site": rng.choice(list("abc"), 300)})
    assert "new_subjects" not in gf.compare(X, rng.normal(size=300), families=[]).table
