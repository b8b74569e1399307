"""The equations of the model of criteria, written once for PyTensor and for NumPy."""

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bayescal.core.errors import DataError
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import option
from bayescal.data import Scores
from bayescal.data.coding.scale import usual_range
from bayescal.review.criteria.state import (
    BACKWARDS_BELOW,
    LEAST_FOR_LOADINGS,
    WILD,
    WILD_FACTOR,
    Design,
)
from bayescal.review.models.base import basis
from bayescal.review.models.effects import Point, effect, level_shares
from bayescal.review.models.outputs import CURVE_POINTS
from bayescal.review.models.robust.adjustments import Adjustment, without
from bayescal.review.models.robust.pools import Pools

# Without a floor, an overall score that is exactly the criteria's mean would have no posterior.
_LEAST_NOISE = 0.01
# The chances of a slip. A criterion far from its review's others is mostly meant, as the one flaw
# that the rater found, so it takes far more to set one aside.
_OVERALL_SLIP, _CRITERION_SLIP = 0.002, 0.00002
# The chance of being backwards, and that of being erratic.
_ROGUE = 0.005
# One or two damning reviews are far more often meant than written backwards.
_LEAST_FOR_BACKWARDS, _NEVER = 3, 1e-30
# Shifts and patterns are drawn together, at a cost of the reviews times their number squared.
_MOST_SHIFTS = 40
_MOST_PATTERNS, _PATTERNS_TIMES_REVIEWS = 16, 40_000
_POOLS: WeakKeyDictionary[Scores, Pools] = WeakKeyDictionary()


class Equations:
    """What follows from the variables, on one set of scores. `xp` is NumPy or PyTensor.

    A column is a criterion or, last, the overall score. Each has its own standard units.
    """

    def __init__(self, data: Scores, adjust: Sequence[Hashable], xp: Any = np) -> None:
        self.data, self.xp, self.reviews = data, xp, basis(data).combined
        units = [_units(column[~np.isnan(column)]) for column in basis(data).by_review.T]
        self.centre, self.unit, floor = map(np.array, zip(*units, strict=True))
        self.standard = ((data.by_review - self.centre) / self.unit).T
        self.column, self.review = np.asarray(data.question), data.review
        self.n_criteria = len(units) - data.has_overall
        self.is_criterion = np.arange(len(units)) < self.n_criteria
        self.has_loadings = self.n_criteria >= LEAST_FOR_LOADINGS
        stated = np.ascontiguousarray(~np.isnan(self.standard))
        blank = ~stated & stated[-1] & data.has_overall
        # Fresh copies are writable and contiguous, so the sweep is compiled for one signature.
        codes = self.reviews.item, self.reviews.rater, self.reviews.level
        item, rater, level = (np.array(each, dtype=np.int64) for each in codes)
        self.adjustments = [Adjustment.of(self.reviews, name) for name in adjust]
        terms = _covariates(self.reviews, self.adjustments)
        patterns = _patterns(self.reviews, self.adjustments)
        # An overall score follows its review's criteria, and so is turned round with them.
        mirror = 2 * (_middles(basis(data)) - self.centre) / self.unit * self.is_criterion
        slip = np.where(self.is_criterion, _CRITERION_SLIP, _OVERALL_SLIP)
        self.design = Design(
            item, rater, level, stated, blank, floor, slip, _kinds(rater), mirror, terms, *patterns
        )
        self.slip_chance = slip[self.column]

    def loadings(self, point: Point) -> Any:
        """Return how far each column follows an item's general merit."""
        loading = np.ones(self.n_criteria)
        if self.has_loadings:
            loading = 1 + point["loading_shift"]
        if self.data.has_overall:
            return self.xp.concatenate([loading, point["halo"][None]])
        return self.xp.concatenate([loading])

    def pooled(self, point: Point) -> tuple[Any, Any]:
        """Return what the pools add to each item's general merit, and to each rater's offset."""
        design = self.design
        if not len(design.item_pattern):
            return np.zeros(self.data.n_items), np.zeros(self.data.n_raters)
        offsets = point["pool_sd"] * point["pool_ratio"] * point["pool_offset_z"]
        return effect(point, "pool") @ design.item_pattern, offsets @ design.rater_pattern

    def merit(self, point: Point) -> Any:
        """Return what each item adds to each column, shaped ``(column, item)``."""
        general = self.loadings(point)[:, None] * (effect(point, "item") + self.pooled(point)[0])
        own = _by_column(point, "item_profile")
        if self.has_loadings:
            own = own + point["theme_loading"][:, None] * point["theme_z"]
        return general + own

    def habit(self, point: Point) -> Any:
        """Return what each rater gives an average item, shaped ``(column, rater)``."""
        offset = effect(point, "offset") + self.pooled(point)[1]
        general = (self.loadings(point) * self.is_criterion)[:, None] * offset
        return point["mean"][:, None] + general + _by_column(point, "rater_profile")

    def mirrored(self, point: Point) -> Any:
        """Return what reading the scale backwards adds to a rater's habit."""
        return self.design.mirror[:, None] * (point["slope"] < BACKWARDS_BELOW)

    def rater_weights(self, point: Point) -> Any:
        """Return what each criterion adds to each rater's overall score."""
        return point["weight"][:, None] + _by_column(point, "weight")

    def cell_sd(self, point: Point) -> Any:
        """Return the SD of a score in each column, given the review's impression."""
        return self.xp.sqrt(point["noise"] ** 2 + self.design.floor**2)

    def impression_sd(self, point: Point) -> Any:
        """Return the usual SD of a review's impression, at each level of expertise."""
        expertise = point["expertise"] if self.data.n_levels > 1 else np.zeros(1)
        return point["impression_sd"] * self.xp.exp(expertise)

    def expected(self, point: Point) -> Any:
        """Return each cell's mean, before its review's impression and its criteria are counted."""
        item, rater = self.design.item, self.design.rater
        habit = self.habit(point) + self.mirrored(point)
        cells = habit[:, rater] + point["slope"][rater] * self.merit(point)[:, item]
        return cells + point["shift"] @ self.design.covariates[1:] if self.adjustments else cells

    def moments(self, point: Point) -> tuple[Any, Any, Any]:
        """Return by rating its mean, its SD, and its weight in its review's overall score.

        The mean of an overall score still lacks the part of the criteria that were stated.
        """
        xp, design, column, review = self.xp, self.design, self.column, self.review
        impression = self.impression_sd(point)[design.level] * point["impression_z"]
        shared = self.loadings(point) * self.is_criterion
        cells, sd = self.expected(point) + shared[:, None] * impression, self.cell_sd(point)
        mean = cells[column, review]
        if not self.data.has_overall:
            return mean, sd[column], xp.zeros_like(mean)
        weights, stated = self.rater_weights(point), self.is_criterion[column]
        if design.blank.any():
            at, of = design.blank.nonzero()
            unseen = cells[at, of] + sd[at] * point["blank_z"]
            mean = mean + self._to_overall(weights[at, design.rater[of]] * unseen, of)
        return mean, sd[column], weights[column * stated, self.data.rater] * stated

    def carried(self, weight: Any, standard: Any) -> Any:
        """Return by rating what stated criteria add to it, which is zero but for overall scores."""
        return self._to_overall(weight * standard, self.review)

    def _to_overall(self, parts: Any, review: np.ndarray) -> Any:
        size = len(self.design.item)
        if self.xp is np:
            sums = np.bincount(review, parts, size)
        else:
            sums = self.xp.zeros(size)[review].inc(parts)
        return sums[self.review] * ~self.is_criterion[self.column]

    def to_standard(self, score: Any) -> Any:
        """Put a value for each rating in the standard units of its column."""
        return (score - self.centre[self.column]) / self.unit[self.column]

    def to_scores(self, standard: Any) -> Any:
        """Undo `to_standard`."""
        return self.centre[self.column] + self.unit[self.column] * standard

    def shares(self, point: Point) -> tuple[float, Any]:
        """Return the origin of the combined score, and each column's part in it for each rater."""
        everyone = np.ones((1, self.data.n_raters))
        if self.data.has_overall:
            parts = self.xp.concatenate([self.rater_weights(point), everyone])
            return self.centre[-1], self.unit[-1] * parts
        weights = stated_weights(self.data)
        return weights @ self.centre, (weights * self.unit)[:, None] * everyone

    def quality(self, point: Point) -> Any:
        """Return the combined score expected from a random rater, read the right way round."""
        origin, shares = self.shares(point)
        usual = origin + (shares * self.habit(point)).sum(axis=0).mean()
        return usual + self.xp.dot((shares * abs(point["slope"])).mean(axis=1), self.merit(point))

    def criteria(self, point: Point) -> Any:
        """Return the same for each criterion, shaped ``(item, criterion)``."""
        usual = self.habit(point).mean(axis=1) + abs(point["slope"]).mean() * self.merit(point).T
        return (self.centre + self.unit * usual)[:, : self.n_criteria]

    def describe(self, point: Point) -> dict[str, Any]:
        """Return the outputs that every score model may name, other than quality."""
        xp, (origin, shares) = self.xp, self.shares(point)
        share, loading = shares.mean(axis=1), self.loadings(point)
        general = point["item_sd"] ** 2 + self.pooled(point)[0].var()
        apart = (share * loading).sum() ** 2 * general
        if self.has_loadings:
            apart = apart + (share * point["theme_loading"]).sum() ** 2
        apart = xp.sqrt(apart + ((share * point["item_profile_sd"]) ** 2).sum())
        intercept = origin + (shares * self.habit(point)).sum(axis=0)
        gradient = apart * point["slope"]
        shared = (share * loading * self.is_criterion).sum() * self.impression_sd(point)
        own = ((shares**2).mean(axis=1) * self.cell_sd(point) ** 2).sum()
        noise = shared**2 * (1 + WILD * (WILD_FACTOR**2 - 1)) + own
        variance = [
            gradient.mean() ** 2,
            intercept.var() + gradient.var(),
            (noise * level_shares(self.reviews)).sum(),
        ]
        given = intercept + (shares * self.mirrored(point)).sum(axis=0)
        way = xp.where(point["slope"] < BACKWARDS_BELOW, -1.0, 1.0)
        return {
            "harshness": way * (intercept.mean() - intercept),
            "score_noise": xp.sqrt(noise),
            "variance": xp.stack(variance),
            "curves": given[:, None] + gradient[:, None] * CURVE_POINTS,
        }


def stated_weights(data: Scores) -> Floats:
    """Return the weights of criteria that have no overall score to learn them from."""
    count = len(data.coords["question"])
    return np.full(count, 1 / count) if data.weights is None else data.weights


def _by_column(point: Point, name: str) -> Any:
    return point[f"{name}_sd"][:, None] * point[f"{name}_z"]


def _covariates(reviews: Scores, adjustments: Sequence[Adjustment]) -> Floats:
    """Return a row of ones, and then the columns to adjust for, each with a mean of zero."""
    if (count := sum(len(adjustment.labels) for adjustment in adjustments)) > _MOST_SHIFTS:
        raise DataError(
            f"With criteria, {option('adjust')} takes up to {_MOST_SHIFTS} groups, and these are "
            f"{count:,}. Merge some, or use model='robust' (--model)."
        )
    rows = [adjustment.by_score(reviews).toarray() for adjustment in adjustments]
    return np.vstack([np.ones(len(reviews)), *(r - r.mean(axis=1, keepdims=True) for r in rows)])


def _patterns(reviews: Scores, adjustments: Sequence[Adjustment]) -> list[Floats]:
    """Return the patterns of the assignment that touch the items most, on items and on raters."""
    if reviews not in _POOLS:
        _POOLS[reviews] = Pools.of(reviews)
    pools = _POOLS[reviews]
    sides = without(pools.item, adjustments), pools.rater
    most = np.clip(_PATTERNS_TIMES_REVIEWS // len(reviews), 1, _MOST_PATTERNS)
    kept = np.argsort(-sides[0].power(2).sum(axis=1).round(6), kind="stable")[:most]
    return [np.ascontiguousarray(side[kept].toarray()) for side in sides]


def _kinds(rater: Codes) -> Floats:
    """Return each rater's chances of being sound, backwards and erratic."""
    backwards = np.where(np.bincount(rater) >= _LEAST_FOR_BACKWARDS, _ROGUE, _NEVER)
    return np.column_stack([1 - backwards - _ROGUE, backwards, np.full_like(backwards, _ROGUE)])


def _middles(data: Scores) -> Floats:
    """Return the middle of each column's scale, which is the common one if it spans half that."""
    ends = np.array([usual_range(column[~np.isnan(column)]) for column in data.by_review.T])
    if data.scale is not None:
        return np.full(len(ends), data.options[[0, -1]].mean())
    criteria = ends[: len(ends) - data.has_overall]
    shares_scale = 2 * np.ptp(ends, axis=1) > np.ptp(criteria)
    return np.where(shares_scale, (criteria.min() + criteria.max()) / 2, ends.mean(axis=1))


def _units(score: Floats) -> tuple[float, float, float]:
    """Return a column's mean and SD, strays aside, and the SD of its rounding in those units."""
    low, high = usual_range(score)
    score = score[(low <= score) & (score <= high)]
    if low == high:
        return low, 1.0, _LEAST_NOISE
    rounding = np.median(np.diff(np.unique(score))) / np.sqrt(12)
    return score.mean(), score.std(), max(rounding / score.std(), _LEAST_NOISE)
