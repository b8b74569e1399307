"""Risks that can be summed exactly, with no simulation."""
