"""Sparse point estimates for ``score = mean + item effect + rater effect + noise``."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bayescal.core.errors import ConvergenceWarning, warn
from bayescal.core.types import Arrays, Floats
from bayescal.data import Scores
from bayescal.review.structure import count_matrix, marks

_LEAST_VARIANCE = 1e-6  # as a share of the scores' variance
_TOLERANCE = 5e-5
_MOST_ROUNDS = 1000
_SWEEPS = 3
# Standard errors are exact up to this many raters, and are estimated from random probes beyond.
_MOST_DENSE, _PROBES = 1500, 50
_ITEMS_AT_ONCE = 5000


class AdditiveModel:
    """The normal equations of standardised scores, for the items' effects and then the raters'."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.centre, self.unit = scores.score.mean(), scores.score.std()
        self.y = (scores.score - self.centre) / (self.unit or 1)
        self.kind = np.repeat([0, 1], [scores.n_items, scores.n_raters])
        self.ends = np.array([scores.item, scores.n_items + scores.rater])
        self.design = sparse.vstack([marks(scores.item), marks(scores.rater)]).T.tocsr()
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
            summaries |= {"penalty": np.zeros(2), "freedom": np.array(freedom)}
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
            summaries |= {"penalty": variance[2] / variance[:2], "freedom": np.array(sizes[0] - 1)}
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


class StandardErrors:
    """The errors of the additive model's qualities, in SDs of the noise.

    Given the raters' effects, each item errs on its own. The rest of its error is that of its own
    raters' effects against the average rater's.

    Parameters
    ----------
    scores : Scores
    penalty : numpy.ndarray
        The noise's variance over that of the items' effects, and of the raters'; 0 if not pooled.
    seed : int
        For the probes.
    """

    def __init__(self, scores: Scores, penalty: Floats, seed: int) -> None:
        counts, size = count_matrix(scores), scores.n_raters
        self._own = 1 / (counts.sum(axis=1) + penalty[0])
        self._weights = sparse.csr_array(sparse.diags_array(self._own) @ counts)
        diagonal = counts.sum(axis=0) + penalty[1]
        # The precision of the raters' effects, with the items' eliminated, is this plus a constant.
        precision = sparse.diags_array(diagonal) - counts.T @ self._weights
        # Without pooling their common level is free, and no contrast depends on how it is pinned.
        constant = (-penalty[1] if penalty.all() else 1.0) / size
        if size <= _MOST_DENSE:
            root = np.linalg.inv(np.linalg.cholesky(precision.toarray() + constant)).T
        else:
            rng, shape = np.random.default_rng(seed), precision.shape
            system = LinearOperator(
                shape, lambda u: precision @ u + constant * u.sum(), dtype=float
            )
            scaling = sparse.diags_array(1 / diagonal)
            probes = (self._probe(scores, penalty, rng) for _ in range(_PROBES))
            root = np.array([cg(system, probe, M=scaling)[0] for probe in probes]).T / _PROBES**0.5
        self._root, self._average = root, root.mean(axis=0)

    def of_items(self) -> Floats:
        """Return the standard error of each item's quality."""
        starts = range(0, len(self._own), _ITEMS_AT_ONCE)
        parts = (self._weights[at : at + _ITEMS_AT_ONCE] @ self._root for at in starts)
        shared = np.concatenate([((part - self._average) ** 2).sum(axis=1) for part in parts])
        return np.sqrt(self._own + shared)

    def of_difference(self, a: int, b: int) -> float:
        """Return the standard error of one item's quality less another's."""
        first, second = self._weights[[a, b]] @ self._root
        return float(np.sqrt((a != b) * self._own[[a, b]].sum() + ((first - second) ** 2).sum()))

    def _probe(self, scores: Scores, penalty: Floats, rng: np.random.Generator) -> Floats:
        """Return a random vector whose covariance is the precision of the raters' effects."""
        noise, rater = rng.standard_normal(len(scores)), rng.standard_normal(scores.n_raters)
        item = np.bincount(scores.item, noise) + rng.normal(0, penalty[0] ** 0.5, scores.n_items)
        prior = penalty[1] ** 0.5 * (rater - rater.mean())
        return np.bincount(scores.rater, noise) - item @ self._weights + prior
