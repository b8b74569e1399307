"""Fits of scores, and their tables."""
