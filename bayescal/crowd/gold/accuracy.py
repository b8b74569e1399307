"""Raters' accuracy against a truth that is known for some items and predicted for the rest."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.gold.means import UPPER_TAIL

#: What others' accuracy says of a rater's is worth this many labels, at least and at most.
_POOLING = (2.0, 50.0)
_EDGE = 1e-9


def accuracy_with_interval(
    right: Floats, draws: Iterable[Floats], group: Codes, size: int
) -> Floats:
    """Return rows of each group's accuracy and its 90% bounds.

    `right` is each label's chance of being right, and `draws` the same under posterior draws.
    """
    n, hits = np.bincount(group, minlength=size), np.bincount(group, right, size)
    overall = right.mean()
    weight = _pooling(hits[n > 0] / n[n > 0], n[n > 0], right.var(), overall)
    mean = ((hits + weight * overall) / (n + weight)).clip(_EDGE, 1 - _EDGE)
    spread = np.var([np.bincount(group, draw, size) for draw in draws], axis=0) / (n + weight) ** 2
    variance = mean * (1 - mean) / (n + weight + 1) + spread
    trials = np.maximum(mean * (1 - mean) / variance - 1, 1)
    lower, upper = (
        special.betaincinv(mean * trials + 0.5, (1 - mean) * trials + 0.5, tail)
        for tail in (1 - UPPER_TAIL, UPPER_TAIL)
    )
    return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)])


def _pooling(shares: Floats, n: Codes, noise: float, overall: float) -> float:
    """Return the weight of a beta prior that matches how far the groups differ beyond noise."""
    between = np.average((shares - overall) ** 2 - noise / n, weights=n)
    return float(np.clip(overall * (1 - overall) / max(between, _EDGE) - 1, *_POOLING))
