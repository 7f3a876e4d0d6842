"""A fitted model as one SQL expression."""
