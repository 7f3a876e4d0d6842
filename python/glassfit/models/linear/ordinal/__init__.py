"""Ordered classes, by cumulative link models."""
