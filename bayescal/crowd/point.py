"""The fits of the rules that vote: plainly, by rank, or with a weight for each level."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Codes, Floats
from bayescal.crowd.fit import LabelFit
from bayescal.crowd.raters import share_with_interval
from bayescal.crowd.votes import cross_count, leaders, log_odds, softmax, vote_counts
from bayescal.data import Labels
from bayescal.inference.rules import Rule

# A lead of this much in log odds is certainty, to rounding.
_CERTAIN = 40.0


class VoteFit(LabelFit):
    """A fit whose probabilities are shares of the vote."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        votes = vote_counts(labels)
        return votes / votes.sum(axis=1, keepdims=True)

    @cached_property
    def _belief(self) -> Floats:
        best = self._settle_ties(leaders(self._proba))
        return best / best.sum(axis=1, keepdims=True)


class ExpertFit(VoteFit):
    """A fit whose probabilities are shares of the vote at each item's highest level."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        rank = _rank(level, self.data)
        highest = np.maximum.reduceat(rank, labels.item_start[:-1])
        votes = vote_counts(labels, rank == highest[labels.item])
        return votes / votes.sum(axis=1, keepdims=True)

    def _prefer(self, candidates: NDArray[np.bool_], labels: Labels, level: Codes) -> Any:
        return _prefer_experts(candidates, labels, _rank(level, self.data))


class WeightedFit(LabelFit):
    """A fit that weighs each label by the log odds of its level's accuracy."""

    def __init__(
        self, data: Labels, rule: Rule, seed: int, accuracy: Floats, shares: Floats | None = None
    ) -> None:
        super().__init__(data, rule, seed)
        self._accuracy, self._shares = accuracy, shares

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        accuracy = self._accuracy
        if level.min() < 0:
            accuracy = np.append(accuracy, accuracy[self.data.level].mean())
        weights = log_odds(accuracy, labels.n_classes)
        prior = 0.0 if self._shares is None else np.log(self._shares)
        # A level that is never wrong, or never right, outweighs all below it and all that can err.
        for sure in np.flatnonzero(np.isinf(weights)):
            largest = np.abs(weights[np.isfinite(weights)]).max(initial=0)
            most = largest * np.diff(labels.item_start).max() + np.ptp(prior) + _CERTAIN
            weights[sure] = np.sign(weights[sure]) * most
        return softmax(vote_counts(labels, weights[level]) + prior)

    def _prefer(self, candidates: NDArray[np.bool_], labels: Labels, level: Codes) -> Any:
        return _prefer_experts(candidates, labels, _rank(level, self.data))

    def _level_accuracy(self) -> Floats:
        # These rules give no interval, and one from agreement would claim too much.
        return np.array([self._accuracy] * 3)


class RaterWeightedFit(WeightedFit):
    """A fit that weighs each label by the log odds of its rater's accuracy."""

    def _classify(self, labels: Labels, rater: Codes, level: Codes) -> Floats:
        typical = np.append(self._level_accuracy()[0], self._accuracy[self.data.rater].mean())
        accuracy = np.where(rater < 0, typical[level], self._accuracy[rater])
        weights = log_odds(accuracy, labels.n_classes).clip(-_CERTAIN, _CERTAIN)
        prior = 0.0 if self._shares is None else np.log(self._shares)
        return softmax(vote_counts(labels, weights) + prior)

    def _rater_accuracy(self) -> Floats:
        return np.array([self._accuracy] * 3)

    def _level_accuracy(self) -> Floats:
        data = self.data
        means = share_with_interval(
            self._accuracy[data.rater], data.level, data.n_levels, self._tails
        )[0]
        return np.array([means] * 3)


def _rank(level: Codes, fitted: Labels) -> Codes:
    """Rank the levels from 1, with 0 for those outside the order."""
    return np.where(level < fitted.n_ordered_levels, level + 1, 0)


def _prefer_experts(candidates: NDArray[np.bool_], labels: Labels, rank: Codes) -> Any:
    """Among tied classes keep those with most votes at the highest level, then at the next."""
    tied = candidates.sum(axis=1) > 1
    if not tied.any():
        return candidates
    kept = tied[labels.item]
    row, label, rank = (tied.cumsum() - 1)[labels.item[kept]], labels.label[kept], rank[kept]
    left = candidates[tied]
    for value in range(rank.max(), -1, -1):
        left = leaders(np.where(left, cross_count(row, label, left.shape, rank == value), -1))
    settled = candidates.copy()
    settled[tied] = left
    return settled
