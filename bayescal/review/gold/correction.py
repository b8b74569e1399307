"""The second stage: a regression of the known scores on what the other raters said."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.data import Scores
from bayescal.gold.regression import Coefficients, Design, Term, folds
from bayescal.review.estimators.additive import AdditiveModel

_BUSY_RATERS = 40
#: Before any are seen, the errors count as two of this size, in standard deviations of the scores.
_USUAL_ERROR = 0.5
#: Known scores this many standard deviations off, or times as spread, are on a scale of their own.
_OTHER_SCALE = 3.0
_LEAST_FOR_SPREAD = 10


def known_scores(scores: Scores) -> Floats:
    """Return each item's gold, or else the mean of its reference raters' scores, or else NaN."""
    known = np.full(scores.n_items, np.nan)
    if scores.reference is not None:
        counted = scores.reference[scores.rater]
        n = np.bincount(scores.item, counted)
        known = np.bincount(scores.item, scores.score * counted) / np.where(n > 0, n, np.nan)
    return known if scores.gold is None else np.where(np.isnan(scores.gold), known, scores.gold)


class Correction:
    """The regression, fitted to some scores. Its prior says that the first stage is about right.

    Parameters
    ----------
    scores : Scores
        All the scores, with gold or reference raters.
    first : numpy.ndarray
        The first stage's quality of each item. It has heard any reference raters, so where there
        are some, an additive fit of the others' scores serves in its place.
    """

    def __init__(self, scores: Scores, first: Floats) -> None:
        self.known, others = known_scores(scores), scores
        self._heard = np.arange(scores.n_items)
        if scores.reference is not None and not scores.reference.all():
            kept = ~scores.reference[scores.rater]
            others, self._heard = scores.subset(kept), np.unique(scores.item[kept])
            first = AdditiveModel(replace(others, reference=None)).empirical_bayes()["quality"]
        known, unit = self.known[self._heard], others.score.std() or 1.0
        self._items = np.flatnonzero(~np.isnan(known))
        standard = (first - first.mean()) / unit
        self._centre, self._unit = _units(
            known[self._items], standard[self._items], first.mean(), unit
        )
        self.rescaled = self._unit != unit
        self._truth = (known - self._centre) / self._unit
        self._design = Design(_terms(others, standard, unit))
        self._coefficients = self._fit(self._items)

    @cached_property
    def quality(self) -> Floats:
        """Each item's known score, or else the predicted one."""
        return np.where(np.isnan(self.known), self._predict(self._coefficients.mean), self.known)

    def draws(self, count: int, seed: int) -> Floats:
        """Return draws whose mean is `quality`, shaped ``(draw, item)``."""
        rng, unknown = np.random.default_rng(seed), np.isnan(self.known[self._heard])
        draws = np.tile(self.quality, (count, 1))
        if count > 1 and unknown.any():
            rows = self._design.matrix[unknown]
            swings = self._coefficients.draws(count, rng) @ rows.T
            swings += self._error() * rng.standard_normal(swings.shape)
            draws[:, self._heard[unknown]] += self._unit * (swings - swings.mean(axis=0))
        return draws

    def held_out(self, seed: int) -> Floats:
        """Return predictions that owe nothing to each item's own known score."""
        parts = folds(self._items, seed)
        means = [self._fit(np.setdiff1d(self._items, part)).mean for part in parts]
        predicted = self._predict(np.mean(means, axis=0))
        for part, mean in zip(parts, means, strict=True):
            predicted[self._heard[part]] = self._predict(mean)[self._heard[part]]
        return predicted

    def _error(self) -> float:
        """Return the standard deviation of the truth about the regression."""
        rows, n = self._design.matrix[self._items], len(self._items)
        errors = self._truth[self._items] - rows @ self._coefficients.mean
        # The fit has used up as many of the errors as it has coefficients that the data decide.
        decided = (rows @ self._coefficients.covariance * rows).sum() / _variance(errors, n)
        return float(np.sqrt(_variance(errors, max(n - decided, 0))))

    def _fit(self, items: Codes) -> Coefficients:
        return self._design.fit(_Normal(self._design.matrix[items].toarray(), self._truth[items]))

    def _predict(self, coefficients: Floats) -> Floats:
        predicted = np.full(len(self.known), self._centre)
        predicted[self._heard] += self._unit * (self._design.matrix @ coefficients)
        return predicted


def _units(known: Floats, standard: Floats, centre: float, unit: float) -> tuple[float, float]:
    """Return the centre and unit of the known scores: the raters' own, unless they cannot be."""
    if len(known) < 2 or not np.ptp(known):
        return centre, unit
    far = abs(known.mean() - centre) > _OTHER_SCALE * unit
    wide = known.std() > _OTHER_SCALE * unit
    narrow = len(known) >= _LEAST_FOR_SPREAD and known.std() * _OTHER_SCALE < unit
    if far or wide or narrow:
        return known.mean() - known.std() * standard.mean(), known.std()
    return centre, unit


def _terms(scores: Scores, first: Floats, unit: float) -> list[Term]:
    """Return the design: the first stage's quality, and how each busy rater departs from it."""
    n = np.bincount(scores.rater)
    departure = scores.score / unit - first[scores.item]
    departure -= (np.bincount(scores.rater, departure) / n)[scores.rater]
    weight = departure / np.diff(scores.item_start)[scores.item]
    by_rater = sparse.csr_array((weight, (scores.item, scores.rater)))
    return [
        Term(np.ones((len(first), 1)), scale=1.0),
        Term(first[:, None], mean=1.0, scale=0.4),
        Term(first[:, None] ** 2 - first.var(), scale=0.1),
        Term(by_rater[:, np.argsort(-n, kind="stable")[:_BUSY_RATERS]], scale=0.5),
    ]


def _variance(errors: Floats, count: float) -> float:
    return float(errors @ errors + 2 * _USUAL_ERROR**2) / (count + 2)


class _Normal:
    """The likelihood of known scores, with the variance of their errors integrated out."""

    def __init__(self, rows: Floats, truth: Floats) -> None:
        self._rows, self._truth = rows, truth

    def value(self, at: Floats) -> float:
        n = len(self._truth)
        return float(-(n + 2) / 2 * np.log(_variance(self._truth - self._rows @ at, n)))

    def slopes(self, at: Floats) -> tuple[Floats, Floats]:
        errors = self._truth - self._rows @ at
        variance = _variance(errors, len(errors))
        return self._rows.T @ errors / variance, self._rows.T @ self._rows / variance
