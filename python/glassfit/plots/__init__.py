"""Pictures of results. Only this package imports matplotlib, and only when one is drawn."""
