"""Upgrades of schemas, designs and what every model has."""
