"""MOVED."""

from bayescal.review.checks import rater_groups  # MOVED
from bayescal.review.structure import connected_parts, count_matrix, group_mean, twins  # MOVED

__all__ = ["connected_parts", "count_matrix", "group_mean", "rater_groups", "twins"]
