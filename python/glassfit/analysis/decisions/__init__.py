"""The grounds of a decision, and how decisions fall on groups of people or things."""
