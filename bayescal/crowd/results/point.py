"""Moved."""

from bayescal.crowd.votes import log_odds  # noqa: F401  # MOVED
