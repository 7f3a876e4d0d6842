"""A fitted model as an expression: in SQL, or in JavaScript for the calculator of a report."""
