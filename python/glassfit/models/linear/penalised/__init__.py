"""Ridge, lasso and elastic net, for numbers, classes and counts."""
