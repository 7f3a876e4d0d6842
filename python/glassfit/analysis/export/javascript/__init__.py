"""A fitted model as a JavaScript function of one case, for the calculator of a report."""
