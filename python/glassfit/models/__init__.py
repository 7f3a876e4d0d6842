"""A package for each family of models, with its own plots. No family imports another."""
