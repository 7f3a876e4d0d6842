"""The input layer: any table in, the core's column view out."""
