"""How the monotone model cuts a scale into segments, on which raters' curves are straight."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores
from bayescal.review.gibbs.monotone_sweep import Bins
from bayescal.review.models.base import basis
from bayescal.review.models.bins import bin_of, midpoints
from bayescal.review.models.effects import level_shares

#: Up to this many options, every cut point is free.
MOST_FREE_OPTIONS = 12
# On a finer scale, the shares of the scores that lie below the inner knots.
_KNOT_SHARES = special.ndtr(np.linspace(-1.5, 1.5, 5))
# Expected scores add up so many steps in each segment, in place of one for each option.
_STEPS_PER_SEGMENT = 8
# A rater's own shape is no finer than the average rater's scores can inform.
_SCORES_PER_ZONE = 3
_LEAST_ZONES = 3


@dataclass(frozen=True, eq=False)
class Segments:
    """A scale in standard units, with the knots at which a rater's curve may bend.

    Attributes
    ----------
    options : numpy.ndarray
        The values that a score can take, in the scale's own units.
    unit : float
        The SD of the scores.
    edges : numpy.ndarray
        The boundaries between neighbouring options, in units of that SD.
    knots : numpy.ndarray
        The edges that bound the segments. A scale of two options has one segment, of no width.
    centre : numpy.ndarray
        How far into each segment the average score reaches. Curves pivot about this point, so
        that stretching one does not also shift it.
    zone : numpy.ndarray
        For each segment, the run of segments that share an element of each rater's shape.
    """

    options: Floats
    unit: float
    edges: Floats
    knots: Floats
    centre: Floats
    zone: Codes

    @classmethod
    def of(cls, data: Scores) -> Self:
        """Lay out the scale of these scores."""
        data = basis(data)
        options, unit = data.options, float(data.score.std())
        edges = midpoints(options) / unit
        inner = np.arange(1, len(edges) - 1)
        if len(options) > MOST_FREE_OPTIONS:
            below = np.bincount(bin_of(options, data.score), minlength=len(options)).cumsum()[:-1]
            # A pile of scores at either end needs no knot of its own.
            shares = below[0] + _KNOT_SHARES * (below[-1] - below[0])
            inner = np.intersect1d(inner, np.searchsorted(below, shares))
        knots = edges[np.r_[0, inner, -1]]
        centre = _reach(knots, data.score / unit).mean(axis=0)
        segments = len(centre)
        zones = min(segments, max(_LEAST_ZONES, len(data) // (_SCORES_PER_ZONE * data.n_raters)))
        return cls(options, unit, edges, knots, centre, np.arange(segments) * zones // segments)

    @property
    def n_zones(self) -> int:
        """The number of elements in each rater's shape."""
        return int(self.zone[-1]) + 1

    def __len__(self) -> int:
        return len(self.centre)

    def place(self, values: Floats) -> Floats:
        """Return rows that, multiplied by a rater's slopes, put `values` on the latent scale."""
        return _reach(self.knots, values) - self.centre

    def bounds(self) -> tuple[Floats, Floats]:
        """Return each option's lower and upper edge; the two open ends repeat their one edge."""
        return np.r_[self.edges[0], self.edges], np.r_[self.edges, self.edges[-1]]

    def bins(self, data: Scores) -> Bins:
        """Return the scale and these scores on it, as the Gibbs engine reads them."""
        low, high = self.bounds()
        segment = np.searchsorted(self.knots[1:-1], low, side="right")
        option = bin_of(self.options, data.score)
        places = self.place(low), segment, high - low
        return Bins(option, *places, self.zone, *self.steps(), level_shares(data))

    def steps(self) -> tuple[Floats, Floats]:
        """Return the places at which the score rises, and by how much in standard units.

        On a fine scale, neighbouring edges are merged at their weighted mean.
        """
        rise = np.diff(self.options) / self.unit
        group = np.arange(len(rise))
        if len(rise) > _STEPS_PER_SEGMENT * len(self):
            along = np.interp(self.edges, self.knots, np.arange(len(self.knots)))
            group = np.unique(np.floor(along * _STEPS_PER_SEGMENT), return_inverse=True)[1]
        merged = np.bincount(group, rise)
        return self.place(np.bincount(group, rise * self.edges) / merged), merged


def _reach(knots: Floats, values: Floats) -> Floats:
    return np.clip(values[:, None] - knots[:-1], 0, np.diff(knots))
