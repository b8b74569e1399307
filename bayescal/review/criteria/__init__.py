"""Several criteria: their model, its fast engine and its tables."""
