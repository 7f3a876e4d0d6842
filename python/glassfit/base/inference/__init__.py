"""Errors, tests, intervals and influence, for every unpenalised linear fit."""
