"""A regression with normal priors, whose terms learn how far they may move.

    coefficient[j] ~ Normal(term.mean, scale[term])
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


@dataclass(frozen=True)
class Term:
    """Columns of a design, dense or sparse, whose coefficients share a prior."""

    columns: Any
    scale: float
    mean: float = 0.0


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
        self.matrix = sparse.hstack(blocks, format="csr")
        self._term = np.repeat(np.arange(len(terms)), [block.shape[1] for block in blocks])
        self._mean = np.array([term.mean for term in terms])[self._term]
        self._usual = np.array([term.scale for term in terms]) ** 2

    def fit(self, likelihood: Likelihood) -> Coefficients:
        """Alternate Newton's steps for the coefficients with updates of the scales."""
        at, variance = self._mean, self._usual
        for _ in range(_MOST_STEPS):
            precision = 1 / variance[self._term]
            gradient, curvature = likelihood.slopes(at)
            covariance = linalg.inv(curvature + np.diag(precision), assume_a="pos")
            gradient = gradient - precision * (at - self._mean)
            step = covariance @ gradient
            gain = gradient @ step
            at = at + self._uphill(likelihood, at, step, precision)
            if gain < _SETTLED:
                break
            learned = self._by_term(1 - np.diag(covariance) * precision)
            variance = (self._by_term((at - self._mean) ** 2) + self._usual) / (learned + 1)
        return Coefficients(at, covariance)

    def _by_term(self, values: Floats) -> Floats:
        return np.bincount(self._term, values, len(self._usual))

    def _uphill(
        self, likelihood: Likelihood, at: Floats, step: Floats, precision: Floats
    ) -> Floats:
        def height(point: Floats) -> float:
            return likelihood.value(point) - precision @ (point - self._mean) ** 2 / 2

        floor = height(at) - _SETTLED
        while height(at + step) < floor:
            step = step / 2
        return step


def folds(known: Codes, seed: int) -> list[Codes]:
    """Deal the items with known answers into up to ten folds."""
    shuffled = np.random.default_rng(seed).permutation(known)
    return np.array_split(shuffled, min(_FOLDS, len(known)))
