"""MOVED."""

from bayescal.review.explain import number_format, score_text  # MOVED

__all__ = ["number_format", "score_text"]
