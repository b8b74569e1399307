"""The PyMC models of labels."""
