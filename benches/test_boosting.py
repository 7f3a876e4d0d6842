import glassfit as gf

FIXED = {"n_estimators": 50, "learning_rate": 0.1, "max_leaf_nodes": 31}


def test_fixed_rounds(timed, curved_table):
    timed(gf.GradientBoostingClassifier(**FIXED).fit, *curved_table(500_000, classes=True))


def test_defaults(timed, curved_table):
    timed(gf.GradientBoostingRegressor().fit, *curved_table(5000))


def test_quantile(timed, curved_table):
    timed(gf.GradientBoostingRegressor("quantile", quantile=0.9, **FIXED).fit, *curved_table(100_000))
