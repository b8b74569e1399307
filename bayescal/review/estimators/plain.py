"""MOVED."""

from bayescal.review.estimators import ExactMLE, Mean, PlugIn, ZScore, as_scores  # MOVED

__all__ = ["ExactMLE", "Mean", "PlugIn", "ZScore", "as_scores"]
