import numpy as np
import pandas as pd

from catalogue import classifies, each, make


@each(lambda cls: "fit_intercept" in cls.__dataclass_fields__ and not classifies(cls))
def test_without_an_intercept_every_level_has_its_mean(cls):
    X = pd.DataFrame({"tension": ["high", "low", "mid"] * 20})
    y = X["tension"].map({"high": 20.0, "low": 35.0, "mid": 26.0}) + np.repeat([-1, 0, 1], [21, 18, 21])
    model = make(cls, fit_intercept=False, alpha=0.0).fit(X, y)
    np.testing.assert_allclose(model.predict(X[:3]), [20, 35, 26], rtol=0.01)
