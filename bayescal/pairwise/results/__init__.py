"""Fits to comparisons: their tables, flags and predictions."""
