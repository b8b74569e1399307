"""Moved."""

from bayescal.crowd.answers import Answers  # noqa: F401  # MOVED
