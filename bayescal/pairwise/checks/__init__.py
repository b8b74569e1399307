"""Checks of who met whom, and of whether a model describes the outcomes."""
