"""What every estimator shares, so that a model adds only its mathematics."""
