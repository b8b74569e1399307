"""The fast engine of `BradleyTerry`."""
