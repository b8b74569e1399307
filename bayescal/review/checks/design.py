"""MOVED."""

import numpy as np

from bayescal.core.wording import listed
from bayescal.data import Scores
from bayescal.review.design import connected_parts, count_matrix, group_mean, twins  # MOVED

__all__ = ["connected_parts", "count_matrix", "group_mean", "twins"]
_NAMED = 5


def rater_groups(scores: Scores) -> list[np.ndarray]:
    """Split the raters' codes into groups that share no items, the largest first."""
    active = np.unique(scores.rater)
    part = connected_parts(scores)[2][active]
    order = np.argsort(part, kind="stable")
    groups = np.split(active[order], np.flatnonzero(np.diff(part[order])) + 1)
    return sorted(groups, key=len, reverse=True)


def describe_groups(scores: Scores, groups: list[np.ndarray]) -> str:
    """Say that the raters fall into these groups, and name them."""
    named = "; ".join(f"{{{listed(scores.raters[group], _NAMED)}}}" for group in groups[:_NAMED])
    rest = f"; and {len(groups) - _NAMED} more" if len(groups) > _NAMED else ""
    return f"The raters fall into {len(groups)} groups that share no items: {named}{rest}."
