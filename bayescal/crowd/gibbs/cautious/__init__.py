"""The fast engine of `Cautious`."""
