"""Frequentist estimators of quality."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.data import Scores
from bayescal.inference.rules import Estimator
from bayescal.review.checks.design import describe_groups, group_mean, rater_groups
from bayescal.review.estimators.additive import AdditiveModel
from bayescal.review.results.fit import ScoreFit


class ScoreEstimator(Estimator[Scores, ScoreFit]):
    """A rule that gives one estimate of each item's quality, and no intervals."""

    def _accept(self, data: Any) -> Scores:
        return as_scores(data)

    def _fit(self, scores: Scores, seed: int) -> ScoreFit:
        summaries = {name: values[None] for name, values in self._estimate(scores).items()}
        return ScoreFit(scores, self, summaries, seed)

    @abstractmethod
    def _estimate(self, scores: Scores) -> Arrays:
        """Return quality, and whichever other summaries the rule estimates."""


def as_scores(data: Any, **options: Any) -> Scores:
    """Return `data` with one score for each review, or else read it with these options."""
    if isinstance(data, Scores):
        return data.combined
    from bayescal.io import read_scores

    return read_scores(data, **options)


@dataclass(frozen=True)
class Mean(ScoreEstimator):
    """The plain mean of each item's scores."""

    def _estimate(self, scores: Scores) -> Arrays:
        return {"quality": group_mean(scores.score, scores.item, scores.n_items)}


@dataclass(frozen=True)
class ZScore(ScoreEstimator):
    """The mean of each item's scores, once every rater's are standardised.

    The result is put back on the scale of the average rater. A rater whose scores are all equal
    counts as having found every item average. This does harm when raters score few items, since it
    takes a batch of strong items for leniency.
    """

    def _estimate(self, scores: Scores) -> Arrays:
        rater, size = scores.rater, scores.n_raters
        mean = group_mean(scores.score, rater, size)
        deviation = scores.score - mean[rater]
        spread = np.sqrt(group_mean(deviation**2, rater, size))
        spread[spread <= 1e-13 * np.abs(mean)] = 0  # equal scores, but for rounding
        z = deviation / np.where(spread > 0, spread, np.inf)[rater]
        return {
            "quality": mean.mean() + spread.mean() * group_mean(z, scores.item, scores.n_items),
            "harshness": mean.mean() - mean,
            "spread": spread / spread.mean() if spread.any() else np.ones(size),
        }


@dataclass(frozen=True)
class ExactMLE(ScoreEstimator):
    """Least squares for ``score = quality - harshness``, with no pooling.

    Harshness averages zero over the raters. A design whose raters fall into groups that share no
    items has no unique solution, and is refused.
    """

    def _estimate(self, scores: Scores) -> Arrays:
        if len(groups := rater_groups(scores)) > 1:
            raise DataError(
                f"{describe_groups(scores, groups)} ExactMLE cannot compare items across them. "
                "Fit each group alone, or use a rule that pools raters, such as PlugIn."
            )
        return AdditiveModel(scores).least_squares()


@dataclass(frozen=True)
class PlugIn(ScoreEstimator):
    """Empirical Bayes for ``score = quality - harshness + noise``.

    The variances of the three terms are estimated from the scores, then taken as known, so
    harshness shrinks to nothing where raters agree. Time and memory grow with the number of
    scores, not with items times raters.
    """

    def _estimate(self, scores: Scores) -> Arrays:
        return AdditiveModel(scores).empirical_bayes()
