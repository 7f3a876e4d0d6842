"""The same estimators for many groups, for files larger than memory, and on a Dask cluster."""
