"""A regression with normal priors, whose terms learn how far they may move.

    coefficients[term] ~ Normal(term.mean, scale[term]**2 * term.covariance)
    scale[term]**2 ~ a scaled inverse chi-squared with one degree of freedom, around term.scale**2

The scales are set where the evidence is highest (MacKay 1992), and the coefficients' posterior is
the normal at its mode. That takes milliseconds, so it can be repeated without each fold of gold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import linalg, sparse

from bayescal.core.types import Codes, Floats

_FOLDS = 10
_MOST_STEPS = 60
_SETTLED = 1e-4
_DENSE_VALUES = 2**23
#: Before any are seen, the errors of scores count as two of this size.
_USUAL_ERROR = 0.5


@dataclass(frozen=True)
class Term:
    """Columns of a design whose coefficients share a prior.

    Attributes
    ----------
    columns : array
        Dense or sparse.
    scale : float
        How far the coefficients usually lie from their mean. The known answers revise it.
    mean : float or numpy.ndarray
        Their prior mean.
    covariance : numpy.ndarray, optional
        Their prior covariance at a scale of 1. The default is the identity.
    """

    columns: Any
    scale: float = 1.0
    mean: float | Floats = 0.0
    covariance: Floats | None = None

    @property
    def precision(self) -> Floats:
        """The inverse of `covariance`."""
        if self.covariance is None:
            return np.eye(self.columns.shape[1])
        return linalg.inv(self.covariance)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A normal posterior."""

    mean: Floats
    covariance: Floats

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Return draws in opposite pairs, shaped ``(draw, coefficient)``."""
        steps = rng.normal(size=((count + 1) // 2, len(self.mean)))
        steps = steps @ np.linalg.cholesky(self.covariance).T
        return self.mean + np.vstack([steps, -steps])[:count]


class Likelihood(Protocol):
    """The log-likelihood of some known answers, as a function of the coefficients."""

    def value(self, at: Floats) -> float:
        """Return the log-likelihood."""

    def slopes(self, at: Floats) -> tuple[Floats, Floats]:
        """Return its gradient, and minus its second derivatives."""


class Design:
    """The terms of a regression, side by side."""

    def __init__(self, terms: Sequence[Term]) -> None:
        blocks = [sparse.csr_array(term.columns) for term in terms]
        sizes = [block.shape[1] for block in blocks]
        self.matrix = sparse.hstack(blocks, format="csr")
        self.mean = np.concatenate([np.full(term.columns.shape[1], term.mean) for term in terms])
        self._term = np.repeat(np.arange(len(terms)), sizes)
        self._precision = linalg.block_diag(*(term.precision for term in terms))
        self._usual = np.array([term.scale for term in terms]) ** 2

    def fit(self, likelihood: Likelihood) -> Coefficients:
        """Alternate Newton's steps for the coefficients with updates of the scales."""
        at, variance = self.mean, self._usual
        for _ in range(_MOST_STEPS):
            precision = self._precision / variance[self._term]
            gradient, curvature = likelihood.slopes(at)
            covariance = linalg.inv(curvature + precision, assume_a="pos")
            gradient = gradient - precision @ (at - self.mean)
            step = covariance @ gradient
            gain = gradient @ step
            at = at + self._uphill(likelihood, at, step, precision)
            if gain < _SETTLED:
                break
            learned = self._by_term(1 - (covariance * precision).sum(axis=1))
            moved = self._by_term((at - self.mean) * (self._precision @ (at - self.mean)))
            variance = (moved + self._usual) / (learned + 1)
        return Coefficients(at, covariance)

    def _by_term(self, values: Floats) -> Floats:
        return np.bincount(self._term, values, len(self._usual))

    def _uphill(
        self, likelihood: Likelihood, at: Floats, step: Floats, precision: Floats
    ) -> Floats:
        def height(point: Floats) -> float:
            moved = point - self.mean
            return likelihood.value(point) - moved @ precision @ moved / 2

        floor = height(at) - _SETTLED
        while height(at + step) < floor:
            step = step / 2
        return step


class Categorical:
    """The likelihood of known classes, with a row of the design for each item and class.

    Each row of `known` sums to the item's weight.
    """

    def __init__(self, rows: Any, known: Floats) -> None:
        small = sparse.issparse(rows) and np.prod(rows.shape) <= _DENSE_VALUES
        self._rows, self._known = rows.toarray() if small else rows, known
        self._weight = known.sum(axis=1, keepdims=True)
        n_items, n_classes = known.shape
        self._by_item = sparse.csr_array(
            (np.ones(known.size), np.arange(known.size), np.arange(n_items + 1) * n_classes),
            shape=(n_items, known.size),
        )

    def _log_proba(self, at: Floats) -> Floats:
        scores = (self._rows @ at).reshape(self._known.shape)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def value(self, at: Floats) -> float:
        """Return the log-likelihood."""
        return float((self._known * self._log_proba(at)).sum())

    def slopes(self, at: Floats) -> tuple[Floats, Floats]:
        """Return its gradient, and minus its second derivatives."""
        proba = np.exp(self._log_proba(at))
        counts = self._weight * proba
        weighted = self._rows * counts.reshape(-1, 1)
        mean_row = self._by_item @ (self._rows * proba.reshape(-1, 1))
        curvature = self._rows.T @ weighted - mean_row.T @ (self._by_item @ weighted)
        return self._rows.T @ (self._known - counts).ravel(), curvature


class Normal:
    """The likelihood of known scores in standard units, with their errors' size integrated out."""

    def __init__(self, rows: Any, known: Floats, weight: Floats) -> None:
        self._rows, self._known = rows.toarray() * np.sqrt(weight)[:, None], known * np.sqrt(weight)
        self._count = weight.sum()

    def _variance(self, at: Floats, used: float = 0) -> float:
        errors = self._known - self._rows @ at
        return float(errors @ errors + 2 * _USUAL_ERROR**2) / (max(self._count - used, 0) + 2)

    def value(self, at: Floats) -> float:
        """Return the log-likelihood."""
        return float(-(self._count + 2) / 2 * np.log(self._variance(at)))

    def slopes(self, at: Floats) -> tuple[Floats, Floats]:
        """Return its gradient, and minus its second derivatives."""
        scaled = self._rows.T / self._variance(at)
        return scaled @ (self._known - self._rows @ at), scaled @ self._rows

    def error(self, found: Coefficients) -> float:
        """Return the standard deviation of the truth about the regression."""
        # The fit has used up as many of the errors as it has coefficients that the data decide.
        used = (self._rows @ found.covariance * self._rows).sum() / self._variance(found.mean)
        return float(np.sqrt(self._variance(found.mean, used)))


def folds(known: Codes, seed: int) -> list[Codes]:
    """Deal the items with known answers into up to ten folds."""
    shuffled = np.random.default_rng(seed).permutation(known)
    return np.array_split(shuffled, min(_FOLDS, max(len(known), 1)))
