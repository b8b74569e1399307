"""Moved."""

from bayescal.crowd.observe import *  # noqa: F403  # MOVED
