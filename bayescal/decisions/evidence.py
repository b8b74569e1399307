"""What a decision is made from, and how far a sampler's luck could have changed it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescal.core.types import Codes, Floats

_BATCHES = 32
_LEAST_DRAWS = 100  # with fewer, the sampler's own warning says that nothing is settled


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """Arrays by item, all turned so that high is best.

    Attributes
    ----------
    merit, plain : numpy.ndarray
        The estimated quality, and what it would be without a model.
    draws : numpy.ndarray or None
        The posterior's draws of merit, chain after chain; None for a point estimate.
    twin : numpy.ndarray
        A number shared by the items that the fit cannot tell apart.
    luck : numpy.ndarray
        Uniform numbers from the fit's seed. In an exact tie the lower wins.
    worthless : float
        The merit of an item that adds nothing to a selection's total.
    """

    merit: Floats
    plain: Floats
    draws: Floats | None
    twin: Codes
    luck: Floats
    worthless: float

    def of(self, items: Codes) -> Self:
        """Keep the items at these rising positions."""
        if len(items) == len(self.merit):
            return self
        arrays = {name: getattr(self, name)[items] for name in ("merit", "plain", "twin", "luck")}
        return replace(self, **arrays, draws=None if self.draws is None else self.draws[:, items])

    def batches(self) -> list[Floats]:
        """Cut the draws into stretches that are nearly independent of each other."""
        if self.draws is None or len(self.draws) < _LEAST_DRAWS:
            return []
        return np.array_split(self.draws, _BATCHES)


def evened(values: Floats, twin: Codes) -> Floats:
    """Average over twins, whose Monte Carlo error must not pass for a reason to prefer one."""
    return np.bincount(twin, values)[twin] / np.bincount(twin)[twin]


def reruns(estimate: Floats, by_batch: list[Floats], twin: Codes) -> Floats:
    """Return what a Monte Carlo `estimate` could have been under other seeds, one to a row.

    A batch's deviation over the root of the number of batches has the size of the estimate's own
    error, and two runs differ by root two times that. Each deviation is used in both directions.
    """
    errors = np.array([evened(batch, twin) - estimate for batch in by_batch])
    errors *= np.sqrt(2 / (len(errors) - 1))
    return estimate + np.stack([errors, -errors], axis=1).reshape(-1, len(estimate))
