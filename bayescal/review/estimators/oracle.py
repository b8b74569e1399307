"""MOVED."""

from bayescal.review.estimators import Noise, Oracle, check_noise  # MOVED

__all__ = ["Noise", "Oracle", "check_noise"]
