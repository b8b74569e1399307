"""Moved."""

from bayescal.crowd.estimators import ExactMLE  # noqa: F401  # MOVED
