"""The interval of a mean, or of a difference, from how far each item sways it.

Items of one cluster sway it together, so their influences are added before they are squared. The
variance moves with the mean as the influences' skew says, which for a plain share gives Wilson's
interval. And a sample may have missed a rare kind of item, so the interval is never shorter than if
a few items lay at either end of the scale.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats

UNBOUNDED = (-np.inf, np.inf)
_TINY = 1e-300
_SIZES = np.geomspace(2, 1e8, 80)


@dataclass(frozen=True, eq=False)
class Mean:
    """An estimate, with the parts of its uncertainty.

    Attributes
    ----------
    value : float
        The estimate.
    unit, influence : numpy.ndarray
        How far each item sways it, and the cluster or pair with which it does so.
    freedom : float
        The degrees of freedom of the influences' variance.
    shared : numpy.ndarray
        How far each posterior draw sways it. A draw is the same for every group.
    unseen : numpy.ndarray
        What is added to the squared distances from `value` to the lower and the upper bound.
    scale : pair of float
        The least and the most that it can be.
    """

    value: float
    unit: Codes
    influence: Floats
    freedom: float
    shared: Floats = field(default_factory=lambda: np.zeros(0))
    unseen: Floats = field(default_factory=lambda: np.zeros(2))
    scale: tuple[float, float] = UNBOUNDED

    def __sub__(self, other: "Mean") -> "Mean":
        span = self.scale[1] - self.scale[0]
        return Mean(
            self.value - other.value,
            np.concatenate([self.unit, other.unit]),
            np.concatenate([self.influence, -other.influence]),
            min(self.freedom, other.freedom),
            self.shared - other.shared,
            self.unseen + other.unseen[::-1],
            (-span, span),
        )

    def reach(self, tail: float) -> Floats:
        """Return the distances to the lower bound and to the upper, whose quantile is `tail`."""
        sway = np.bincount(np.unique(self.unit, return_inverse=True)[1], self.influence)
        variance = sway @ sway + self.shared @ self.shared
        reach = _reach(variance, (sway**3).sum() / (variance + _TINY), self.freedom, tail)
        return np.sqrt(np.square(reach) + self.unseen)

    def bounds(self, tail: float) -> Floats:
        """Return the interval, which stays on the scale."""
        return (self.value + self.reach(tail) * [-1, 1]).clip(*self.scale)


def missed(value: float, scale: tuple[float, float], size: Any, tail: float) -> Any:
    """Return how far down and up a mean would move by items that a sample of `size` can miss."""
    z = special.ndtri(tail)
    room = np.nan_to_num([value - scale[0], scale[1] - value], posinf=0)
    return np.multiply.outer(room, z**2 / (size + z**2))


def worth(mean: Mean, variance: float, skew: float, tail: float) -> float:
    """Return how many known answers alone would give an interval as wide as that of `mean`.

    `variance` is theirs, and `skew` is their third central moment divided by it.
    """
    reach = _reach(variance / (_SIZES - 1), skew / _SIZES, _SIZES - 1, tail)
    reach = np.maximum(reach, missed(mean.value, mean.scale, _SIZES, tail))
    width = np.ptp((mean.value + reach * [[-1], [1]]).clip(*mean.scale), axis=0)
    own = np.ptp(mean.bounds(tail)) + _TINY
    return float(np.exp(np.interp(-np.log(own), -np.log(width), np.log(_SIZES))))


def _reach(variance: Any, skew: Any, freedom: Any, tail: float) -> Any:
    shift = special.ndtri(tail) ** 2 * skew / 2
    half = np.sqrt(shift**2 + special.stdtrit(freedom, tail) ** 2 * variance)
    return np.array([half - shift, half + shift])
