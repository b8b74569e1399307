"""A class's share of a group of items, from the posterior alone."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats, Mask
from bayescal.gold.means import REMEDY, UPPER_TAIL, Mean, Z, share_interval

ASSUMES = (
    "The 90% intervals assume that the model is right, and that raters err alike in every "
    f"group. They cannot allow for a mistake that the raters share. {REMEDY}"
)

_GRID = (np.arange(300) + 0.5) / 300
#: Items whose log odds are this close are counted together.
_BIN = 0.02
_EDGE = 1e-9


class PosteriorShares:
    """Estimate each group's own share from the evidence of its items' labels.

    An item's probability leans toward the class's share of all the items, so a group's mean
    probability would understate how groups differ. That lean is divided out.

    Parameters
    ----------
    proba : numpy.ndarray
        Each item's probability of the class.
    draws : iterable of numpy.ndarray
        The same under single posterior draws, which carry the doubt about the raters.
    known : numpy.ndarray
        Which items have a known answer.
    assumes : str
        What the intervals rest on.
    """

    least_gold = 0

    def __init__(
        self, proba: Floats, draws: Iterable[Floats], known: Mask, assumes: str = ASSUMES
    ) -> None:
        self._proba, self.known, self.assumes = proba.clip(_EDGE, 1 - _EDGE), known, assumes
        self._draws = np.array([draw.astype(np.float32) for draw in draws])
        self._overall = self._proba.mean()
        self._draw_overall = self._draws.mean(axis=1, dtype=float).clip(_EDGE, 1 - _EDGE)

    def means(self, groups: Sequence[Codes]) -> list[Mean]:
        """Estimate the share of each group of items."""
        whole = len(self._proba)
        return [self._of_all() if len(items) == whole else self._of(items) for items in groups]

    def _of_all(self) -> Mean:
        share, n, shared = self._overall, len(self._proba), _deviations(self._draw_overall)
        private = share * (1 - share) / n
        bounds = share_interval(share, private + shared @ shared, Z, 1)
        return Mean(share, *bounds, np.zeros(n), shared, private)

    def _of(self, items: Codes) -> Mean:
        proba = self._proba[items]
        lower, share, upper = _quantiles(special.logit(proba) - special.logit(self._overall))
        slope = _slope(proba, self._overall, share)
        # The interval's own width sets the scale, since a share near 0 or 1 has a lopsided one.
        deviation = (upper - lower) / (2 * Z)
        centred = slope - slope.mean()
        influence = centred * deviation / (np.linalg.norm(centred) + _EDGE)
        slopes = [
            _slope(draw[items].astype(float), overall, share).sum()
            for draw, overall in zip(self._draws, self._draw_overall, strict=True)
        ]
        shared = _deviations(np.array(slopes) * deviation**2)
        reach = np.hypot([share - lower, upper - share], Z * np.linalg.norm(shared))
        lower, upper = max(share - reach[0], 0.0), min(share + reach[1], 1.0)
        return Mean(share, lower, upper, influence, shared)


def _slope(proba: Floats, overall: float, share: float) -> Floats:
    """Return the slope of each item's log-likelihood at a group's `share`."""
    yes, no = proba / overall, (1 - proba) / (1 - overall)
    return (yes - no) / (share * yes + (1 - share) * no)


def _quantiles(log_ratio: Floats) -> Floats:
    """Return the 5%, 50% and 95% points of a share under Jeffreys's prior for a proportion."""
    bins = np.unique((log_ratio / _BIN).round(), return_inverse=True)[1]
    count = np.bincount(bins)
    ratio = np.exp(np.bincount(bins, log_ratio) / count)
    # The prior is flat in the angle whose squared sine is the share. The second pass zooms in.
    start, width = 0.0, np.pi / 2
    for _ in range(2):
        angle, step = start + width * _GRID, width / len(_GRID)
        share = np.sin(angle)[:, None] ** 2
        height = np.log(share * ratio + 1 - share) @ count
        inside = angle[height > height.max() - 20]
        start = max(inside[0] - step, 0)
        width = min(inside[-1] + step, np.pi / 2) - start
    mass = special.softmax(height)
    return np.interp([1 - UPPER_TAIL, 0.5, UPPER_TAIL], mass.cumsum() - mass / 2, share[:, 0])


def _deviations(draws: Floats) -> Floats:
    """Scale draws' deviations so that their squares sum to the variance."""
    return (draws - draws.mean()) / np.sqrt(max(len(draws) - 1, 1))
