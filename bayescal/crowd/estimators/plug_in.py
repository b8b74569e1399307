"""Moved."""

from bayescal.crowd.estimators import PlugIn  # noqa: F401  # MOVED
