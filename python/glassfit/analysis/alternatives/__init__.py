"""The models that are nearly as good as a given one."""
