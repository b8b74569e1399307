"""A group's mean score from the raters alone."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores
from bayescal.gold.means import REMEDY, UPPER_TAIL, Mean


class RatersMeans:
    """Average the scores, corrected for harshness. Shrunken qualities would understate a gap.

    Parameters
    ----------
    scores : Scores
        The scores.
    harshness : numpy.ndarray
        Posterior draws, shaped ``(draw, rater)``.
    """

    least_gold = 0
    assumes = (
        "The 90% intervals are of the score that a random rater would give. They cannot allow for "
        f"a bias that the raters share. {REMEDY}"
    )

    def __init__(self, scores: Scores, harshness: Floats) -> None:
        weight = 1 / np.diff(scores.item_start)[scores.item]
        self._raters = sparse.csr_array((weight, (scores.item, scores.rater)))
        usual = harshness.mean(axis=0, dtype=float)
        self._value = np.bincount(scores.item, weight * scores.score) + self._raters @ usual
        self._swings = (harshness - usual) / np.sqrt(len(harshness))
        self.known = np.zeros(scores.n_items, dtype=bool)

    def means(self, groups: Sequence[Codes]) -> list[Mean]:
        """Estimate the mean of each group of items."""
        return [self._mean(items) for items in groups]

    def _mean(self, items: Codes) -> Mean:
        n, value = len(items), float(self._value[items].mean())
        influence = (self._value[items] - value) / np.sqrt(n * max(n - 1, 1))
        shared = self._swings @ self._raters[items].sum(axis=0) / n
        # One item has no spread, and its interval is then NaN.
        half = special.stdtrit(n - 1, UPPER_TAIL) * np.sqrt(influence @ influence + shared @ shared)
        return Mean(value, value - half, value + half, influence, shared)
