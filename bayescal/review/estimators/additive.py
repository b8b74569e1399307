"""Sparse point estimates for ``score = mean + item effect + rater effect + noise``."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bayescal.core.errors import ConvergenceWarning, warn
from bayescal.core.types import Arrays
from bayescal.data import Scores

_LEAST_VARIANCE = 1e-6  # as a share of the scores' variance
_TOLERANCE = 5e-5
_MOST_ROUNDS = 1000
_SWEEPS = 3


class AdditiveModel:
    """The normal equations of standardised scores, for the items' effects and then the raters'."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.centre, self.unit = scores.score.mean(), scores.score.std()
        self.y = (scores.score - self.centre) / (self.unit or 1)
        self.kind = np.repeat([0, 1], [scores.n_items, scores.n_raters])
        rows = np.tile(np.arange(len(scores)), 2)
        self.ends = np.array([scores.item, scores.n_items + scores.rater])
        self.design = sparse.csr_array(
            (np.ones(len(rows)), (rows, self.ends.ravel())), shape=(len(scores), len(self.kind))
        )
        self.counts = self.design.sum(axis=0)
        self.totals = self.design.T @ self.y
        self.gram = (self.design.T @ self.design).tocsr()

    def least_squares(self) -> Arrays:
        """Estimate the effects with no pooling. The design must be connected."""
        # Pinning one rater removes the one direction that the scores leave free.
        penalty = np.zeros(len(self.kind))
        penalty[-1] = 1
        effects = self._solve(penalty)
        effects += np.where(self.kind == 0, 1, -1) * effects[self.kind == 1].mean()
        summaries = self._summaries(effects)
        if (freedom := len(self.y) - len(effects) + 1) > 0:
            residual = self.y - self.design @ effects
            summaries["noise"] = self._noise(residual @ residual / freedom)
        return summaries

    def empirical_bayes(self) -> Arrays:
        """Estimate the variances, and the effects' posterior means given them."""
        if not np.ptp(self.scores.score):
            return self._summaries(np.zeros(len(self.kind)))
        # Effects that are each seen only once, or are only one, cannot be told from noise.
        sizes = np.bincount(self.kind)
        known = (sizes > 1) & (sizes < len(self.y))
        variance = np.array([1 / 3, 1 / 3 if known[1] else _LEAST_VARIANCE, 1 / 3])
        effects, messages = None, np.zeros(self.ends.shape)
        for _ in range(_MOST_ROUNDS):
            effects = self._shrunk(variance, effects, tolerance=_TOLERANCE / 100)
            freedom = self._freedom(variance, messages) * known
            previous, variance = variance, self._updated(variance, effects, freedom)
            if np.abs(variance - previous).max() < _TOLERANCE:
                break
        else:
            warn("PlugIn's estimates of the variances did not settle.", ConvergenceWarning)
        summaries = self._summaries(self._shrunk(variance, effects))
        if known[0]:
            summaries |= {"variance": variance * self.unit**2, "noise": self._noise(variance[2])}
        return summaries

    def _updated(
        self, variance: np.ndarray, effects: np.ndarray, freedom: np.ndarray
    ) -> np.ndarray:
        """Take a step towards restricted maximum likelihood: squares over degrees of freedom."""
        residual = self.y - self.design @ effects
        squares = np.r_[np.bincount(self.kind, effects**2), len(residual) * residual.var()]
        freedom = np.r_[freedom, len(residual) - 1 - freedom.sum()]
        updated = np.divide(squares, freedom, out=variance.copy(), where=freedom > 0)
        return np.maximum(updated, _LEAST_VARIANCE)

    def _freedom(self, variance: np.ndarray, messages: np.ndarray) -> np.ndarray:
        """Return the degrees of freedom that the items and the raters take up.

        The exact figures need the inverse of the normal equations, which is dense. Belief
        propagation finds its diagonal in linear time: exactly if the design has no loops, and
        closely if it has. `messages`, the precision that each score lends to its item and to its
        rater, is refined in place.
        """
        prior = 1 / variance[self.kind]
        for _ in range(_SWEEPS):
            precision = prior + np.bincount(self.ends.ravel(), messages.ravel())
            messages[:] = 1 / (variance[2] + 1 / (precision[self.ends] - messages))[::-1]
        lent = np.bincount(self.ends.ravel(), messages.ravel())
        # The overall mean takes one degree from each kind.
        return np.bincount(self.kind, lent / (prior + lent)) * (1 - 1 / np.bincount(self.kind))

    def _shrunk(
        self, variance: np.ndarray, start: np.ndarray | None, tolerance: float = 1e-13
    ) -> np.ndarray:
        return self._solve(variance[2] / variance[self.kind], start, tolerance)

    def _solve(
        self, penalty: np.ndarray, start: np.ndarray | None = None, tolerance: float = 1e-13
    ) -> np.ndarray:
        """Solve the penalised equations, with the overall mean left free if all are penalised."""
        share = self.counts / len(self.y) if penalty.all() else np.zeros(len(penalty))
        diagonal = self.counts * (1 - share) + penalty
        shape = self.gram.shape
        effects, failed = cg(
            LinearOperator(
                shape,
                lambda u: self.gram @ u + penalty * u - self.counts * (share @ u),
                dtype=float,
            ),
            self.totals,
            x0=start,
            rtol=tolerance,
            atol=1e-14,
            maxiter=1000 + 10 * len(penalty),
            M=LinearOperator(shape, lambda u: u / diagonal, dtype=float),
        )
        if failed:
            warn("The solver for the raters' harshness did not converge.", ConvergenceWarning)
        return effects

    def _summaries(self, effects: np.ndarray) -> Arrays:
        item, rater = np.split(effects * self.unit, [self.scores.n_items])
        mean = self.centre - self.unit * (self.counts @ effects) / len(self.y)
        return {"quality": mean + item + rater.mean(), "harshness": rater.mean() - rater}

    def _noise(self, variance: float) -> np.ndarray:
        return np.full(self.scores.n_levels, self.unit * np.sqrt(variance))
