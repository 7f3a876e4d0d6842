"""What a model does everywhere in a region, proved and not sampled."""
