"""The rules for scores that do not sample."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, softmax

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays
from bayescal.data import Scores
from bayescal.inference.rules import Estimator
from bayescal.review.additive import AdditiveModel
from bayescal.review.checks import rater_groups, unlinked_groups
from bayescal.review.fit import ScoreFit
from bayescal.review.structure import group_mean

type Noise = float | Mapping[Hashable, float]

_MERIT = np.linspace(-6, 6, 241)
_IMPRESSIONS = 3001
_LEAST_NOISE = 0.03  # a narrower likelihood would fall between the points of _MERIT
_ITEMS_AT_ONCE = 1000


class ScoreEstimator(Estimator[Scores, ScoreFit]):
    """A rule that gives one estimate of each item's quality."""

    def _accept(self, data: Any) -> Scores:
        return as_scores(data)

    def _fit(self, scores: Scores, seed: int) -> ScoreFit:
        summaries = {name: values[None] for name, values in self._estimate(scores).items()}
        if "harshness" in summaries:
            summaries["harshness"] = scores.sign * summaries["harshness"]
        return ScoreFit(scores, self, summaries, seed)

    @abstractmethod
    def _estimate(self, scores: Scores) -> Arrays:
        """Return quality, and any other summaries. Harshness is in points below the others."""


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
    items has no unique solution, and is refused. ``lower`` and ``upper`` bound a t interval, which
    takes the noise to be normal and the same for all scores.
    """

    def _estimate(self, scores: Scores) -> Arrays:
        if len(groups := rater_groups(scores)) > 1:
            raise DataError(
                f"{unlinked_groups(scores, groups)} ExactMLE cannot compare items across them. "
                "Fit each group alone, or use a rule that pools raters, such as PlugIn."
            )
        return AdditiveModel(scores).least_squares()


@dataclass(frozen=True)
class PlugIn(ScoreEstimator):
    """Empirical Bayes for ``score = quality - harshness + noise``.

    The variances of the three terms are estimated from the scores, then taken as known, so
    harshness shrinks to nothing where raters agree. Time and memory grow with the number of
    scores, not with items times raters. ``lower`` and ``upper`` come from the error of prediction
    under those variances, and so are a little narrow on small panels.
    """

    def _estimate(self, scores: Scores) -> Arrays:
        return AdditiveModel(scores).empirical_bayes()


@dataclass(frozen=True)
class Oracle(ScoreEstimator):
    """The posterior mean of quality, given the true calibration and noise.

    An item's merit is standard normal. A rater's impression of it is merit plus normal noise, and
    their score is their calibration function of that impression.

    Parameters
    ----------
    calibration
        For each rater, a function from an array of impressions to scores that never falls. For a
        discrete scale it includes the rounding. Quality averages over all of these raters.
    noise
        The standard deviation of the noise, or one for each level of expertise.
    """

    calibration: Mapping[Hashable, Callable[[np.ndarray], np.ndarray]] = field(
        hash=False, repr=False
    )
    _: KW_ONLY
    noise: Noise = field(default=1.0, hash=False)

    def __post_init__(self) -> None:
        check_noise(self.noise)
        object.__setattr__(self, "calibration", dict(self.calibration))
        for rater, function in self.calibration.items():
            if not callable(function):
                raise DataError(f"The calibration of rater {rater!r} must be a function.")

    def _estimate(self, scores: Scores) -> Arrays:
        noise = np.maximum(self._noise_by_level(scores), _LEAST_NOISE)[scores.level, None]
        low, high = self._impressions_behind(scores)
        quality_of_merit = self._quality(_MERIT, scores)
        quality = []
        for first in range(0, scores.n_items, _ITEMS_AT_ONCE):
            starts = scores.item_start[first : first + _ITEMS_AT_ONCE + 1]
            rows = slice(starts[0], starts[-1])
            below, above = ((edge[rows, None] - _MERIT) / noise[rows] for edge in (low, high))
            side = np.where(below > 0, -1, 1)  # ndtr is precise only in its lower tail
            log_mass = np.log(np.abs(ndtr(side * above) - ndtr(side * below)) + 1e-300)
            log_posterior = np.add.reduceat(log_mass, starts[:-1] - starts[0]) - _MERIT**2 / 2
            quality.append(softmax(log_posterior, axis=1) @ quality_of_merit)
        return {"quality": np.concatenate(quality)}

    def _quality(self, merit: np.ndarray, scores: Scores) -> np.ndarray:
        """Return the score that a random rater, at a random level, is expected to give."""
        grid = self._grid(scores)
        average = sum(self._curve(rater, grid) for rater in self.calibration) / len(
            self.calibration
        )
        expected = np.zeros(len(grid))
        shares = np.bincount(scores.level, minlength=scores.n_levels) / len(scores)
        for share, noise in zip(shares, self._noise_by_level(scores), strict=True):
            width = max(noise / (grid[1] - grid[0]), 1e-3)
            expected += share * gaussian_filter1d(average, width, mode="nearest", truncate=5)
        return np.interp(merit, grid, expected)

    def _impressions_behind(self, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        """Return the range of impressions that would have led to each score."""
        grid = self._grid(scores)
        edges = np.r_[-np.inf, grid, np.inf]
        low, high = np.empty((2, len(scores)))
        for code, rows in pd.Series(scores.rater).groupby(scores.rater).indices.items():
            rater, given = scores.raters[code], scores.score[rows]
            curve = self._curve(rater, grid)
            if given.min() < curve[0] or given.max() > curve[-1]:
                raise DataError(
                    f"Rater {rater} gave scores from {given.min():g} to {given.max():g}, but their "
                    f"calibration gives only {curve[0]:g} to {curve[-1]:g} for standard merit."
                )
            low[rows] = edges[np.searchsorted(curve, given, side="left")]
            high[rows] = edges[np.searchsorted(curve, given, side="right") + 1]
        return low, high

    def _grid(self, scores: Scores) -> np.ndarray:
        reach = _MERIT[-1] + 5 * self._noise_by_level(scores).max()
        return np.linspace(-reach, reach, _IMPRESSIONS)

    def _curve(self, rater: Hashable, grid: np.ndarray) -> np.ndarray:
        if rater not in self.calibration:
            raise DataError(f"Oracle was given no calibration for rater {rater!r}.")
        curve = np.asarray(self.calibration[rater](grid), dtype=float)
        if curve.shape != grid.shape or not np.isfinite(curve).all() or (np.diff(curve) < 0).any():
            raise DataError(
                f"The calibration of rater {rater!r} must turn an array of impressions into as "
                "many finite scores, and never fall."
            )
        return curve

    def _noise_by_level(self, scores: Scores) -> np.ndarray:
        if not isinstance(self.noise, Mapping):
            return np.full(scores.n_levels, float(self.noise))
        if missing := [level for level in scores.levels if level not in self.noise]:
            raise DataError(f"Oracle was given no noise for level {missing[0]!r}.")
        return np.array([self.noise[level] for level in scores.levels], dtype=float)


def check_noise(noise: Noise) -> None:
    """Refuse anything but a standard deviation, or a mapping from levels to them."""
    values = list(noise.values()) if isinstance(noise, Mapping) else [noise]
    if not values or not all(isinstance(sd, Real) and 0 <= float(sd) < np.inf for sd in values):
        raise DataError(
            f"noise must be a number of at least 0, or a dict of them by level, not {noise!r}."
        )
