"""Which factors of a linear model matter, and how their levels differ."""
