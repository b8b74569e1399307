"""Fits of labels, and their tables."""
