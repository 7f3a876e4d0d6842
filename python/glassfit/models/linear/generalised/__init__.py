"""Generalised linear models: any family, logistic regression and Poisson regression."""
