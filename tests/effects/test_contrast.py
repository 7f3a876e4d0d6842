import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import compose, ensemble, pipeline, preprocessing

import glassfit as gf
from catalogue import classifies, each, make, mixed_table, output


def by_every_order(predict, before, after):
    changed = [name for name in before if before[name].item() != after[name].item()]
    orders, shares = list(itertools.permutations(changed)), pd.Series(0.0, before.columns)
    for order in orders:
        rows = [
            before.assign(**{name: after[name].array for name in order[:k]}) for k in range(len(order) + 1)
        ]
        shares[list(order)] += np.diff(predict(pd.concat(rows))) / len(orders)
    return shares


@each()
def test_shares_are_shapley_values_and_unchanged_columns_get_exactly_zero(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    before = X.head(1).assign(site="north", worn=True)
    after = before.assign(size=70.0, site="south", worn=False)

    def predict(rows):
        return output(model, rows)[:, 1] if classifies(cls) else output(model, rows)

    result = gf.contrast(model, before.iloc[0], after.iloc[0])
    np.testing.assert_allclose(result.contributions, by_every_order(predict, before, after), atol=1e-12)
    assert result.contributions.sum() == pytest.approx((predict(after) - predict(before)).item(), abs=1e-12)
    assert (result.contributions[["count", "grade", "day"]] == 0).all()
    assert result.exact


def test_a_foreign_pipeline():
    X, y = mixed_table(gf.LinearRegression)
    X = X[["size", "count", "site"]]
    encode = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["site"]), remainder="passthrough"
    )
    model = pipeline.make_pipeline(encode, ensemble.RandomForestRegressor(5, random_state=0)).fit(X, y)
    before, after = X.head(1).assign(site="north"), X.tail(1).assign(site="south")
    np.testing.assert_allclose(
        gf.contrast(model, before, after).contributions, by_every_order(model.predict, before, after)
    )


def test_it_reads_as_sentences():
    X = pd.DataFrame(
        {
            "terrain": ["flat", "mountain"] * 4,
            "miles": [1, 1, 2, 2, 3, 3, 4, 4],
            "crew": [3, 1, 4, 1, 5, 9, 2, 6],
        }
    )
    y = pd.Series(37 + 380 * (X["terrain"] == "mountain") + 4 * X["miles"], name="demand")
    result = gf.contrast(
        gf.LinearRegression().fit(X, y), X.iloc[0], {"terrain": "mountain", "miles": 2, "crew": 3}
    )
    assert result.sentences[:3] == [
        "The estimate of demand rose from 41 to 425.",
        "terrain changing from flat to mountain accounts for +380.",
        "miles changing from 1 to 2 accounts for +4.",
    ]
    assert result.sentences[3].startswith("The model's typical error is")


def test_many_changes_are_sampled_and_say_so(rng):
    X = rng.normal(size=(2000, 18))
    y = X[:, 0] * X[:, 1] * X[:, 2] + X[:, 3]
    model = gf.DecisionTreeRegressor(max_depth=3, ccp_alpha=0).fit(X, y)
    used = np.flatnonzero(model.feature_importances_)
    after = X[0].copy()
    after[used] = X[1, used] = -3 * np.sign(X[0, used])
    sampled, exact = gf.contrast(model, X[0], X[1]), gf.contrast(model, X[0], after)
    assert (sampled.exact, exact.exact) == (False, True)
    assert "sampling" in str(sampled)
    assert sampled.contributions.sum() == pytest.approx(exact.change)
    np.testing.assert_allclose(
        sampled.contributions, exact.contributions, atol=4 * sampled.table["std_error"].max() + 1e-12
    )


def test_refitting_has_its_own_share():
    X, y = mixed_table(gf.LinearRegression)
    old, new = gf.LinearRegression().fit(X[:100], y[:100]), gf.LinearRegression().fit(X, y)
    result = gf.contrast(old, X.iloc[0], X.iloc[1], after_model=new)
    assert result.contributions.sum() + result.model_change == pytest.approx(
        new.predict(X)[1] - old.predict(X)[0]
    )
    assert result.model_change == pytest.approx((new.predict(X) - old.predict(X))[:2].mean())
    assert not gf.contrast(old, X.iloc[0], X.iloc[0], after_model=new).contributions.any()


def test_a_value_that_goes_missing_is_a_change_and_one_that_stays_missing_is_not(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]).mask(rng.random((200, 2)) < 0.3)
    model = gf.DecisionTreeRegressor().fit(X, 5.0 * X["a"].isna())
    result = gf.contrast(model, {"a": 0.5, "b": None}, {"a": None, "b": None})
    assert result.contributions.to_dict() == {"a": pytest.approx(5), "b": 0}
    assert "a changing from 0.5 to missing" in str(result)


def test_with_many_classes_it_follows_the_label():
    X, _ = mixed_table(gf.LinearRegression)
    model = gf.DecisionTreeClassifier().fit(X, X["site"].str.upper())
    before, after = X.head(1).assign(site="north"), X.head(1).assign(site="west")
    assert "probability of site = WEST rose from 0% to 100%" in str(gf.contrast(model, before, after))
    assert gf.contrast(model, before, after, label="NORTH").contributions["site"] == -1
    with pytest.raises(ValueError, match="before must be one row, but it has 2"):
        gf.contrast(model, X.head(2), after)
    as_records = gf.contrast(model, before.to_dict("records"), after.to_dict("records"))
    assert str(as_records) == str(gf.contrast(model, before, after))
    with pytest.raises(ValueError, match="before must be one row, but it has 2"):
        gf.contrast(model, X.head(2).to_dict("records"), after)


def test_the_models_of_groups_are_contrasted_as_one():
    X = pd.DataFrame({"part": ["bolt"] * 5 + ["nut"] * 5, "price": [1.0, 2, 3, 4, 5] * 2})
    models = gf.fit_groups(gf.LinearRegression(), X, X["price"] * np.repeat([1, 3], 5), "part")
    shares = gf.contrast(models, X.iloc[0], X.iloc[7]).contributions
    assert shares.to_dict() == pytest.approx({"part": (2 + 6) / 2, "price": (2 + 6) / 2})
