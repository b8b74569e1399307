"""A scale's options as bins, and the segments on which a rater's curve is straight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores

# Up to this many options, every cut point is free.
_MOST_FREE_OPTIONS = 12
# On a finer scale, the shares of the scores that lie below the inner knots.
_KNOT_SHARES = special.ndtr(np.linspace(-1.5, 1.5, 5))
# Expected scores add up so many steps in each segment, in place of one for each option.
_STEPS_PER_SEGMENT = 8


def is_discrete(data: Scores) -> bool:
    """Say whether the scale is stated, or its scores are whole numbers or mostly repeats."""
    if data.scale is not None or (data.score == data.score.round()).all():
        return True
    return 2 * len(data.options) <= len(data)


def midpoints(options: Floats) -> Floats:
    """Return the edges between the bins of neighbouring options."""
    return options[:-1] + np.diff(options) / 2


def bin_of(options: Floats, values: Floats) -> Codes:
    """Return the position of the option nearest to each value."""
    return np.searchsorted(midpoints(options), values)


def log_normal_mass(low: Any, high: Any, xp: Any = np, log_cdf: Any = special.log_ndtr) -> Any:
    """Return the log probability of a standard normal between two bounds, even far in a tail."""
    # The lower tail keeps its precision, so a bin in the upper one is mirrored.
    flip = low > -high
    near, far = log_cdf(xp.where(flip, -low, high)), log_cdf(xp.where(flip, -high, low))
    return near + xp.log(xp.maximum(-xp.expm1(far - near), np.finfo(float).tiny))


@dataclass(frozen=True, eq=False)
class Scale:
    """A scale in standard units, with the knots at which a rater's curve may bend.

    Attributes
    ----------
    options : numpy.ndarray
        The values that a score can take, in the scale's own units.
    centre, unit : float
        The mean and SD of the scores.
    knots : numpy.ndarray
        The edges that bound the segments. A scale of two options has one segment, of no width.
    pivot : numpy.ndarray
        How far into each segment the average score reaches. Curves turn about this point, so
        that stretching one does not also shift it.
    """

    options: Floats
    centre: float
    unit: float
    knots: Floats
    pivot: Floats

    @classmethod
    def of(cls, data: Scores) -> Self:
        """Lay out the scale of these scores."""
        options, unit = data.options, float(data.score.std())
        edges = midpoints(options) / unit
        inner = np.arange(1, len(edges) - 1)
        if len(options) > _MOST_FREE_OPTIONS:
            below = np.bincount(bin_of(options, data.score), minlength=len(options)).cumsum()[:-1]
            # A pile of scores at either end needs no knot of its own.
            shares = below[0] + _KNOT_SHARES * (below[-1] - below[0])
            inner = np.intersect1d(inner, np.searchsorted(below, shares))
        knots = edges[np.r_[0, inner, -1]]
        pivot = _reach(knots, data.score / unit).mean(axis=0)
        return cls(options, float(data.score.mean()), unit, knots, pivot)

    def __len__(self) -> int:
        return len(self.pivot)

    @cached_property
    def edges(self) -> Floats:
        """The boundaries between neighbouring options, and in a second row their mirror images."""
        edges = midpoints(self.options) / self.unit
        return np.array([edges, (edges[0] + edges[-1] - edges)[::-1]])

    @cached_property
    def located(self) -> tuple[Codes, Floats]:
        """The segment of each of `edges`, and how far into it that lies."""
        segment = np.searchsorted(self.knots[1:-1], self.edges, side="right")
        return segment, self.edges - self.knots[segment]

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """The places at which the score rises, and by how much in standard units.

        On a fine scale, neighbouring edges are merged at their weighted mean.
        """
        rise, edges = np.diff(self.options) / self.unit, self.edges[0]
        group = np.arange(len(rise))
        if len(rise) > _STEPS_PER_SEGMENT * len(self):
            along = np.interp(edges, self.knots, np.arange(len(self.knots)))
            group = np.unique(np.floor(along * _STEPS_PER_SEGMENT), return_inverse=True)[1]
        merged = np.bincount(group, rise)
        return self.place(np.bincount(group, rise * edges) / merged), merged

    def place(self, values: Floats) -> Floats:
        """Return rows that, multiplied by a rater's slopes, put `values` on the latent scale."""
        return _reach(self.knots, values) - self.pivot

    def mirrored(self, score: Floats) -> Floats:
        """Return scores as read from the other end of the scale."""
        return self.unit * (self.knots[0] + self.knots[-1]) - score


def _reach(knots: Floats, values: Floats) -> Floats:
    return np.clip(values[:, None] - knots[:-1], 0, np.diff(knots))
