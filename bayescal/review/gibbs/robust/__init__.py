"""The fast engine of the default model of scores."""
