"""Frequentist estimators of quality. They take all raters alike, and a tie as half a win."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.data.comparisons import Comparisons
from bayescal.inference.rules import Estimator
from bayescal.pairwise.checks.design import describe_groups, describe_unbeaten, win_rate
from bayescal.pairwise.estimators.mode import Contests
from bayescal.pairwise.results.fit import ComparisonFit


def as_comparisons(data: Any) -> Comparisons:
    """Return `data` if it is already `Comparisons`, or else read it."""
    if isinstance(data, Comparisons):
        return data
    from bayescal.io import read_comparisons

    return read_comparisons(data)


class ComparisonEstimator(Estimator[Comparisons, ComparisonFit]):
    """A rule that gives one estimate of each item's quality, and no intervals."""

    #: Whether the difference of two qualities is a log-odds.
    _predicts = True

    def _accept(self, data: Any) -> Comparisons:
        return as_comparisons(data)

    def _fit(self, data: Comparisons, seed: int) -> ComparisonFit:
        summaries = {name: values[None] for name, values in self._estimate(data).items()}
        fit = ComparisonFit(data, self, summaries | {"predicts": np.array([self._predicts])}, seed)
        fit._warn_of_doubts()
        return fit

    @abstractmethod
    def _estimate(self, data: Comparisons) -> Arrays:
        """Return quality, and whichever other outputs the rule knows."""


@dataclass(frozen=True)
class WinRate(ComparisonEstimator):
    """The share of its comparisons that each item won, whomever it met."""

    _predicts = False

    def _estimate(self, data: Comparisons) -> Arrays:
        return {"quality": win_rate(data)}


@dataclass(frozen=True)
class ExactMLE(ComparisonEstimator):
    """The maximum-likelihood estimate of the plain Bradley-Terry model.

    It exists only if every group of items both won and lost against the rest (Ford, 1957).
    Otherwise the data are refused, and the items named.
    """

    def _estimate(self, data: Comparisons) -> Arrays:
        contests = Contests.of(data)
        obstacle = describe_groups(data) or describe_unbeaten(
            data, contests.matrix(contests.weight)
        )
        if obstacle:
            raise DataError(
                f"{obstacle} So the maximum-likelihood estimate does not exist. Use a rule with a "
                "prior, such as BradleyTerry or PlugIn."
            )
        return {"quality": contests.mode(np.inf)}


@dataclass(frozen=True)
class PlugIn(ComparisonEstimator):
    """Empirical Bayes for the plain Bradley-Terry model.

    The spread of quality is estimated from the comparisons, then taken as known.
    """

    def _estimate(self, data: Comparisons) -> Arrays:
        return {"quality": Contests.of(data).empirical_bayes()}
