"""Every family on the same folds, and the most interpretable one that is accurate enough."""
