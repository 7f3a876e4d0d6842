"""Upgrades of `Conformal` and `GroupModels`."""
