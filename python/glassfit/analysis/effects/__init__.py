"""What a fitted model relies on, and why it said what it said."""
