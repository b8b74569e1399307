"""MOVED."""

from bayescal.review.fit import BayesianScoreFit  # MOVED

__all__ = ["BayesianScoreFit"]
