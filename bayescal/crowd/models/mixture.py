"""Moved."""

from bayescal.crowd.mixture import *  # noqa: F403  # MOVED
