"""MOVED."""

from bayescal.review.explain import explain_variation  # MOVED

__all__ = ["explain_variation"]
