"""The likeliest qualities, with or without a normal prior."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import expit, log_expit

from bayescal.core.errors import ConvergenceWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.data.comparisons import RIGHT, Comparisons

_TOLERANCE = 1e-9
_MOST_STEPS = 200
# With less, rounding error would blur the order that even a vanishing spread leaves.
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Contests:
    """Wins by `weight`, each with log-odds ``offset + slope * (winner's quality - loser's)``."""

    n_items: int
    winner: Codes
    loser: Codes
    weight: Floats
    slope: Any = 1.0
    offset: Any = 0.0

    @classmethod
    def of(cls, data: Comparisons) -> Self:
        """Count how often each item beat each other one. A tie is half a win for each."""
        lost = data.weight * data.outcome / RIGHT
        sides = np.r_[data.left, data.right], np.r_[data.right, data.left]
        wins = sparse.csr_array((np.r_[data.weight - lost, lost], sides), (data.n_items,) * 2)
        wins.eliminate_zeros()
        wins = wins.tocoo()
        return cls(data.n_items, wins.row, wins.col, wins.data)

    def matrix(self, values: Floats) -> sparse.csr_array:
        """Sum a value of each contest by winner (row) and loser (column)."""
        return sparse.csr_array((values, (self.winner, self.loser)), (self.n_items,) * 2)

    def mode(self, spread: float, start: Floats | None = None) -> Floats:
        """Return the likeliest qualities under a prior of this SD, by Newton's method."""

        def height(quality: Floats) -> float:
            prior = quality @ quality / spread**2 / 2
            return float(self.weight @ log_expit(self._log_odds(quality)) - prior)

        quality = np.zeros(self.n_items) if start is None else start
        for _ in range(_MOST_STEPS):
            pulls = self.matrix(self.weight * self.slope * expit(-self._log_odds(quality)))
            pull = pulls.sum(axis=1) - pulls.sum(axis=0) - quality / spread**2
            met = self._information(quality)
            own = met.sum(axis=1) + spread**-2 + _TOLERANCE
            step = cg(sparse.diags_array(own) - met, pull, M=sparse.diags_array(1 / own))[0]
            step -= step.mean()
            if step @ pull < _TOLERANCE * self.weight.sum() ** 0.5:
                return quality + step
            before = height(quality)
            while height(quality + step) < before:
                step /= 2
            quality = quality + step
        warn("The search for the likeliest qualities did not converge.", ConvergenceWarning)
        return quality

    def empirical_bayes(self) -> Floats:
        """Return the `mode` at the spread that the data suggest, by MacKay's iteration."""
        spread, quality = 1.0, None
        for _ in range(_MOST_STEPS):
            quality = self.mode(spread, quality)
            learned = 1 - 1 / (1 + spread**2 * self._information(quality).sum(axis=1))
            degrees = learned.sum() * (1 - 1 / self.n_items)
            before, spread = spread, max(np.sqrt(quality @ quality / degrees), _LEAST_SPREAD)
            if abs(spread / before - 1) < 1e-3:
                break
        return self.mode(spread, quality)

    def _log_odds(self, quality: Floats) -> Floats:
        return self.offset + self.slope * (quality[self.winner] - quality[self.loser])

    def _information(self, quality: Floats) -> sparse.csr_array:
        """Return how much the contests of each pair of items say about their gap."""
        p = expit(self._log_odds(quality))
        one_way = self.matrix(self.weight * self.slope**2 * p * (1 - p))
        return one_way + one_way.T
