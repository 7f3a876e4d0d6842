"""Questions to ask of any model, through the registry and the forms of predictor."""
