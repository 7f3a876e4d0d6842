"""How good a way of modelling is on rows that it has not seen."""
