"""Upgrades of linear models, their inference and their sums of batches."""
