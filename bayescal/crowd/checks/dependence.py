"""Moved."""

from bayescal.crowd.dependence import *  # noqa: F403  # MOVED
