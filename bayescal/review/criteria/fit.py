"""MOVED."""

from bayescal.review.fit import CriteriaFit  # MOVED

__all__ = ["CriteriaFit"]
