"""The slow libraries are imported only when they are used, which no program can otherwise tell."""

import subprocess
import sys

import pytest

WITHOUT_SLOW_LIBRARIES = """
import sys
from pathlib import Path
from glassfit.cli import main

Path("a.csv").write_text("x,kind,y\\n" + "".join(f"{k},{'ab'[k % 2]},{k % 7}\\n" for k in range(60)))
assert main("fit a.csv --target y --model boosting --save model".split()) == 0
assert main("predict model a.csv --output b.csv".split()) == 0
assert not {"sklearn", "scipy.stats", "scipy.sparse", "scipy.optimize", "matplotlib"} & set(sys.modules)
"""
LOADING = """
import sys
import glassfit

assert type(glassfit.load("model")).__name__ == "GradientBoostingRegressor" and "sklearn" not in sys.modules
"""
INHERITING_LATE = """
import sys
import glassfit as gf

model, reducer = gf.Ridge(alpha=2), gf.LinearDiscriminantAnalysis()
assert not hasattr(model, "transform") and "sklearn" not in sys.modules
{first_use}
assert "sklearn" in sys.modules

import pandas as pd
from sklearn import base, config_context

assert isinstance(model, base.BaseEstimator) and base.is_regressor(model) and base.is_classifier(reducer)
assert repr(base.clone(model)) == "Ridge(alpha=2)" and "fit" in dir(model)
with config_context(enable_metadata_routing=True):
    assert model.set_fit_request(sample_weight=True).get_metadata_routing().fit.requests["sample_weight"]
X = pd.DataFrame({{"x": [1.0, 2.0, 4.0, 7.0]}})
assert isinstance(reducer.set_output(transform="pandas").fit(X, [0, 0, 1, 1]).transform(X), pd.DataFrame)
assert issubclass(gf.MLPRegressor, base.RegressorMixin)
"""


def run(script, folder):
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_the_command_line_fits_and_predicts_without_them(tmp_path):
    run(WITHOUT_SLOW_LIBRARIES, tmp_path)
    run(LOADING, tmp_path)


@pytest.mark.parametrize(
    "first_use", ["import sklearn", "assert model.get_params()['alpha'] == 2", "reducer.set_output"]
)
@pytest.mark.slow
def test_estimators_are_those_of_scikit_learn_once_it_is_imported(first_use, tmp_path):
    run(INHERITING_LATE.format(first_use=first_use), tmp_path)
