"""The fast engine of the model of criteria, and its moves."""
