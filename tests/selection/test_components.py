import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf


def simulated(rng, n_rows, n_columns):
    causes = rng.normal(size=(n_rows, 3))
    X = causes @ rng.normal(size=(3, n_columns)) + 0.3 * rng.normal(size=(n_rows, n_columns))
    return X * rng.uniform(0.1, 10, n_columns) + 50, causes @ [1, -2, 1] + rng.normal(size=n_rows)


def pipeline(n_components, standardize=True):
    scaler = StandardScaler(with_std=standardize)
    return make_pipeline(scaler, PCA(n_components, svd_solver="full"), LinearRegression())


@pytest.mark.parametrize("shape", [(80, 9), (15, 60)])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_components", [1, 4, 0.95])
def test_it_is_least_squares_on_the_singular_vectors(rng, shape, standardize, n_components):
    X, y = simulated(rng, *shape)
    weights = rng.integers(1, 4, len(y))
    model = gf.PrincipalComponentRegression(n_components, standardize=standardize).fit(X, y, weights)
    X, y = X.repeat(weights, axis=0), y.repeat(weights)
    truth = pipeline(n_components, standardize).fit(X, y)
    np.testing.assert_allclose(model.predict(X + 1), truth.predict(X + 1), atol=1e-9)
    np.testing.assert_allclose(model.components_, truth["pca"].components_, atol=1e-9)
    np.testing.assert_allclose(model.explained_variance_ratio_, truth["pca"].explained_variance_ratio_)
    assert model.summary().stats["r2"] == pytest.approx(truth.score(X, y))


def test_all_components_give_least_squares(workers):
    X, y = workers
    model, plain = gf.PrincipalComponentRegression(None).fit(X, y), gf.LinearRegression().fit(X, y)
    np.testing.assert_allclose(model.coef_, plain.coef_)
    stats = model.summary().stats
    assert stats == pytest.approx({name: plain.summary().stats[name] for name in stats})


def test_each_fold_learns_its_own_components(rng):
    X, y = simulated(rng, 60, 7)
    model = gf.PrincipalComponentRegression(cv=KFold(4)).fit(X, y)
    losses = [np.mean((y - cross_val_predict(pipeline(k), X, y, cv=KFold(4))) ** 2) for k in range(1, 8)]
    np.testing.assert_allclose(model.components_table_["cv_loss"][1:], losses)
    assert model.n_components_ == np.argmin(losses) + 1
    for plot in (model.plot, model.plot_variance, model.plot_coefficients):
        assert plot(Figure().add_subplot()).has_data()


def test_equal_columns_share_their_effect_and_a_constant_has_none(rng):
    x = rng.normal(size=30)
    with pytest.warns(gf.DataWarning, match="n_components is 3, but the terms have only 1 component"):
        model = gf.PrincipalComponentRegression(3).fit(np.column_stack([x, np.full(30, 0.1), x]), 4 * x + 1)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [2, 0, 2, 1], atol=1e-12)
