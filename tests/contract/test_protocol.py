"""Every estimator works where a scikit-learn estimator does."""

import warnings

import numpy as np
import pytest
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

from catalogue import classifies, each, make, numeric_table, output, takes_many_classes


@each()
def test_scikit_learn_checks(cls):
    """Two of the checks take whole weights for copies of rows."""
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(
            make(cls, weight_type="frequency"), expected_failed_checks=cls._waived_checks, on_fail=None
        )
    failures = [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ]
    if sklearn.__version__.startswith("1.6.") and classifies(cls) and not takes_many_classes(cls):
        # That release reduces the weighted and the repeated targets to different pairs of classes.
        failures = [each for each in failures if "sample_weight_equivalence" not in each[0]]
    assert not failures
    failed_as_expected = {result["check_name"] for result in results if result["status"] == "xfail"}
    assert failed_as_expected == set(cls._waived_checks), "a waiver is not needed"


@each()
def test_pipeline_and_grid_search(cls):
    X, y = numeric_table(cls)
    pipeline = make_pipeline(StandardScaler(), make(cls))
    search = GridSearchCV(pipeline, {f"{cls.__name__.lower()}__n_jobs": [1, 2]}, cv=2, error_score="raise")
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert scores[0] == scores[1]


@each()
def test_nothing_works_before_a_fit(cls):
    model = make(cls)
    for call in (model.summary, model.plot, lambda: model.explain([[1.0]])):
        with pytest.raises(NotFittedError):
            call()


@each()
@pytest.mark.parametrize("role", ["exposure", "offset", "trials", "event"])
def test_a_role_that_the_fit_lacks_is_named(cls, role):
    if not has_fit_parameter(cls, role):
        with pytest.raises(ValueError, match=f"^{role} is not for {cls.__name__}, whose fit does not"):
            make(cls).fit(np.eye(3), [0, 1, 1], **{role: np.ones(3)})


@each()
def test_a_failed_fit_leaves_the_earlier_one(cls):
    X, y = numeric_table(cls)
    model = make(cls).fit(X, y)
    before = output(model, X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.where(X > 2, np.inf, X)[:, :2], y)
    np.testing.assert_array_equal(output(model, X), before)


@each()
def test_every_wrong_parameter_is_named(cls):
    X, y = numeric_table(cls)
    for name in set(make(cls).get_params(deep=False)):
        with pytest.raises((ValueError, TypeError), match=name):
            make(cls, **{name: "nonsense"}).fit(X, y)
