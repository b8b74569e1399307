"""MOVED."""

from bayescal.review.fit import ScoreFit  # MOVED

__all__ = ["ScoreFit"]
