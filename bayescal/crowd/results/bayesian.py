"""Moved."""

from bayescal.crowd.bayesian import BayesianLabelFit  # noqa: F401  # MOVED
