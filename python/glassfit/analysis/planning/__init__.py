"""Which runs to make, how many, and which next."""
