"""An assignment's constraints, in codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescal.core.types import Codes, Floats, Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """What is to be assigned. A pair of item and rater is the number that `pair` gives it.

    Attributes
    ----------
    items, raters : pandas.Index
        The ids, for messages.
    capacity : numpy.ndarray
        The most items that each rater takes.
    conflicts : numpy.ndarray
        The forbidden pairs, rising.
    bids : pandas.Series
        By pair, from -1 to 1.
    """

    items: pd.Index
    raters: pd.Index
    per_item: int
    capacity: Codes
    conflicts: Codes
    bids: pd.Series

    @property
    def reviews(self) -> int:
        """The number of pairs to choose."""
        return len(self.items) * self.per_item

    def pair(self, item: Codes, rater: Codes) -> Codes:
        """Give pairs their numbers."""
        return item * len(self.raters) + rater

    def split(self, pairs: Codes) -> tuple[Codes, Codes]:
        """Return the items and the raters of pairs."""
        return np.divmod(pairs, len(self.raters))

    def allows(self, pairs: Codes) -> Mask:
        """Say which pairs are free of conflict, and have a rater who takes any items."""
        conflict = np.searchsorted(self.conflicts, pairs) < np.searchsorted(
            self.conflicts, pairs, side="right"
        )
        return ~conflict & (self.capacity[self.split(pairs)[1]] > 0)

    def bid(self, pairs: Codes) -> Floats:
        """Return the bids on pairs, which are 0 where there is none."""
        return self.bids.reindex(pairs, fill_value=0.0).to_numpy()
