"""The equations of mistaken scores: slips, and raters who reverse the scale, guess or scheme.

Where a function takes `xp`, that is NumPy or PyTensor.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores
from bayescal.review.models.base import basis
from bayescal.review.models.bins import bin_of, midpoints
from bayescal.review.models.segments import Segments

# In SDs of noise, an edge this far away stands for an open end; infinity has no gradient.
_OPEN = 100.0
# The chances that a strategic rater gives the worst score, the best, and any at random.
_WORST, _BEST, _ANY = 0.8, 0.17, 0.03


class Perception(NamedTuple):
    """By score: the mean and SD of the rater's impression, their slopes, and a factor on those."""

    mean: Any
    noise: Any
    factor: Any
    slopes: Any


@dataclass(frozen=True, eq=False)
class Mistakes:
    """How scores come about if they are not a careful rater's impressions.

    A rater is careful, or reads the scale backwards, or ignores quality: by guessing evenly over
    the scale, by guessing with the habits of the panel, or by giving the best score to a few items
    and the worst to the rest. The first two kinds may slip, and a slip is an even guess.

    Attributes
    ----------
    scale : Segments
    rater : numpy.ndarray
        Each score's rater.
    slip : float
        The chance of a slip.
    kinds : numpy.ndarray
        The chances of the five kinds.
    guess : numpy.ndarray
        Each option's chance under each of the last three kinds.
    edges : numpy.ndarray
        The scale's edges, and in a second row their mirror images, both rising.
    """

    scale: Segments
    rater: Codes
    slip: float
    kinds: Floats
    guess: Floats
    edges: Floats

    @classmethod
    def of(cls, data: Scores, scale: Segments, slip: float, rogue: float) -> Self:
        """Lay out the mistakes, where `rogue` is the chance of each kind but the careful."""
        width, edges = np.gradient(scale.options), scale.edges
        # Habits are no finer than the bend, or they would fit a fine scale's gaps and so win.
        stretch = np.r_[
            0, 1 + np.searchsorted(scale.knots[1:-1], edges[:-1], "right"), len(scale) + 1
        ]
        given = stretch[bin_of(scale.options, basis(data).score)]
        habit = (np.bincount(given, minlength=len(scale) + 2) + 0.5)[stretch]
        tactics = _ANY * width / width.sum()
        tactics[[0, -1]] += (_WORST, _BEST)[:: data.sign]
        guess = np.array([width, habit * width / np.bincount(stretch, width)[stretch], tactics])
        both = np.array([edges, (edges[0] + edges[-1] - edges)[::-1]])
        kinds = np.r_[1 - 4 * rogue, np.full(4, rogue)]
        return cls(scale, data.rater, slip, kinds, guess / guess.sum(axis=1, keepdims=True), both)

    def places(self, xp: Any, option: Any) -> Any:
        """Return the places of options' lower and upper edges, as stated and mirrored.

        They are shaped (reading, edge, score, segment). With them comes how far an open one lies
        beyond its place.
        """
        top, padded = len(self.scale.edges), np.pad(self.edges, ((0, 0), (1, 1)), mode="edge")
        table = np.array([self.scale.place(edges) for edges in padded])
        beyond = np.r_[-_OPEN, np.zeros(top), _OPEN]
        position = xp.stack([option, top - option])[:, None] + np.arange(2)[:, None]
        reading = np.arange(2)[:, None, None]
        return _constant(xp, table)[reading, position], _constant(xp, beyond)[position]

    def bounds(self, xp: Any, places: Any, seen: Perception) -> Any:
        """Return those edges in SDs of noise from the mean impression."""
        rows, beyond = places
        cuts = np.vecdot(rows, seen.slopes) if xp is np else (rows * seen.slopes).sum(axis=-1)
        return (seen.factor * cuts - seen.mean) / seen.noise + beyond

    def chances(self, xp: Any, option: Any, bounds: Any) -> Any:
        """Return each score's chance under each kind of rater, shaped (kind, score)."""
        erfc = special.erfc if xp is np else xp.erfc
        beyond = erfc(bounds / 2**0.5) / 2
        guess = _constant(xp, self.guess)[:, option]
        meant = (1 - self.slip) * (beyond[:, 0] - beyond[:, 1]) + self.slip * guess[0]
        return xp.concatenate([meant, guess])

    def by_rater(self, xp: Any, chances: Any) -> Any:
        """Return the log chance of each kind together with all a rater's scores: (kind, rater)."""
        sums = [self._summed(xp, xp.log(chances[kind])) for kind in range(len(self.kinds))]
        return np.log(self.kinds)[:, None] + xp.stack(sums)

    def logp(self, value: Any, *seen: Any) -> Any:
        """Return for PyMC the log chance of all the scores, with each rater's shared among theirs.

        A score's share is its chance given the rater's others, plus an equal part of the rest.
        """
        import pytensor.tensor as pt

        option = pt.searchsorted(midpoints(self.scale.options), value)
        chances = self.chances(
            pt, option, self.bounds(pt, self.places(pt, option), Perception(*seen))
        )
        return self.shares(pt, chances)

    def shares(self, xp: Any, chances: Any) -> Any:
        """Share each rater's log-likelihood among their scores; see `logp`."""
        log_sum = special.logsumexp if xp is np else xp.logsumexp
        joint = self.by_rater(xp, chances)
        whole = log_sum(joint, axis=0)
        own = whole[self.rater] - log_sum(joint[:, self.rater] - xp.log(chances), axis=0)
        return own + ((whole - self._summed(xp, own)) / np.bincount(self.rater))[self.rater]

    def _summed(self, xp: Any, values: Any) -> Any:
        if xp is np:
            return np.bincount(self.rater, values)
        return xp.zeros(int(self.rater.max()) + 1)[self.rater].inc(values)

    def simulate(self, *perception: Any, rng: np.random.Generator, size: Any = None) -> Floats:
        """Return new scores, from raters whose kinds are drawn anew. PyMC passes `size`."""
        seen = Perception(*perception)
        scale, size = self.scale, len(self.rater)
        kind = rng.choice(len(self.kinds), self.rater.max() + 1, p=self.kinds)[self.rater]
        height = rng.normal(seen.mean, seen.noise) / seen.factor
        starts = seen.slopes @ scale.place(scale.knots[:-1]).T
        covered = np.clip((height[:, None] - starts) / seen.slopes, 0, np.diff(scale.knots))
        # Rounding must not leave an impression above every cut point short of the last edge.
        reached = np.where(
            height < starts[:, 0], -np.inf, scale.edges[0] + covered.sum(axis=1) + 1e-9
        )
        stated, mirrored = (np.searchsorted(edges, reached) for edges in self.edges)
        even, *others = (rng.choice(len(row), size, p=row) for row in self.guess)
        option = np.choose(kind, [stated, len(scale.edges) - mirrored, even, *others])
        return scale.options[np.where((kind < 2) & (rng.random(size) < self.slip), even, option)]


def _constant(xp: Any, values: Floats) -> Any:
    return values if xp is np else xp.as_tensor(values)
