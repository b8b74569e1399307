"""The PyMC models of scores."""
