import copy
import pickle
import pickletools

import numpy as np
import pytest
from sklearn.base import clone

import glassfit as gf
from catalogue import mixed_table
from saving.fixtures import FOLDER, content_of


class Scaled(gf.MLPRegressor):
    def __init__(self, factor=2):
        super().__init__(hidden_layer_sizes=(2,))
        self.factor = factor

    def predict(self, X):
        return self.factor * super().predict(X)


def test_a_pickle_names_one_function_of_the_package():
    model = gf.Conformal(gf.DecisionTreeRegressor()).fit(*mixed_table(gf.Ridge))
    names = {text for code, text, _ in pickletools.genops(pickle.dumps(model, 2)) if code.name == "GLOBAL"}
    assert {name for name in names if "glassfit" in name} == {"glassfit.saving.pickles unpickle"}


def test_the_bytes_in_a_pickle_are_migrated():
    model = gf.saving.pickles.unpickle(content_of("Lasso", 1), [])
    np.testing.assert_array_equal(model.coef_, gf.load(FOLDER.with_name("format-1") / "Lasso.glassfit").coef_)


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_subclass_keeps_its_class_and_its_own_attributes(copied):
    X, y = mixed_table(gf.MLPRegressor)
    model = Scaled(3).partial_fit(X, y)
    again = copied(model)
    assert (type(again), again.factor) == (Scaled, 3)
    np.testing.assert_array_equal(again.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X))


def test_parameters_come_back_with_their_types():
    given = {"cv": np.int8(3), "alphas": range(1, 4), "random_state": np.random.RandomState(1)}
    again = pickle.loads(pickle.dumps(gf.LassoCV(**given)))
    assert {name: type(getattr(again, name)) for name in given} == {k: type(v) for k, v in given.items()}
    assert not hasattr(clone(again), "schema_")
