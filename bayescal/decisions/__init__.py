"""Decisions that need only draws of quality, whichever job drew them."""
