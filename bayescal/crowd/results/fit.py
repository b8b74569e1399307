"""Moved."""

from bayescal.crowd.fit import LabelFit, Prediction  # noqa: F401  # MOVED
