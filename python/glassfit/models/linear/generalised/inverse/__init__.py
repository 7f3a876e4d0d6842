"""The value of a column at which a probability is reached, such as an ED50 or a V50."""
