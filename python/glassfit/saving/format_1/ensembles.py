"""Upgrades of trees, forests, boosting, additive models and networks."""
