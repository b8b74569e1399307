"""Moved."""

from bayescal.crowd.estimators import EM  # noqa: F401  # MOVED
