"""The model of several criteria, with or without an overall score.

A column is a criterion or, last, the overall score. Each has its own standard units, and a table
has a row for each column. `xp` is NumPy or PyTensor, and `point` is one draw, or the PyMC model
that is being built.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.errors import DataError
from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.core.wording import listed, option
from bayescal.data import Scores
from bayescal.data.coding.scale import usual_range
from bayescal.inference import Posterior, Prior, Structure
from bayescal.inference.priors import add_variable
from bayescal.inference.terms import has_term, term_priors
from bayescal.review.base import (
    COORDS,
    CURVE_POINTS,
    OUTPUTS,
    PARTS,
    Forecast,
    ScoreModel,
    summarize,
)
from bayescal.review.equations import effect, normal_cdf, own_term
from bayescal.review.models import Robust, covariate_names
from bayescal.review.scale import bin_of, is_discrete, midpoints
from bayescal.review.structure import (
    Adjustment,
    Pools,
    circumstances,
    originals,
    repeats,
    tracks,
    twins,
    unlinked_parts,
    without,
)

if TYPE_CHECKING:
    import pymc as pm

# The chances of a slip. A criterion far from its review's others is mostly meant, as the one flaw
# that the rater found, so it takes far more to set one aside.
_OVERALL_SLIP, _CRITERION_SLIP = 0.002, 0.00002
# The chance that a whole review is wild, and how many times the usual SD it then strays.
_WILD, _WILD_FACTOR = 0.01, 3.0
# A rater's slope is that of one of these kinds: sound, backwards or erratic.
_SLOPES, _ROGUE = (1.0, -1.0, 0.0), 0.005
# One or two damning reviews are far more often meant than written backwards.
_LEAST_FOR_BACKWARDS, _NEVER = 3, 1e-30
# NUTS needs a continuous variable, so the slope is the nearest whole number to one of this SD.
_SLOPE_SD = 0.05
# Fewer criteria than this cannot show how far each follows the general merit, or a theme.
_LEAST_FOR_LOADINGS = 3
# Without a floor, an overall score that is exactly the criteria's mean would have no posterior.
_LEAST_NOISE = 0.01
# Each shift and each pattern costs the sampler a few passes over the reviews.
_MOST_SHIFTS = 40
_MOST_PATTERNS, _PATTERNS_TIMES_REVIEWS = 16, 40_000
_JUDGING_DRAWS = 100
# So many SDs away, an edge stands for an open end.
_OPEN = 1e9


class Cells(NamedTuple):
    """Tables of each score's mean and SD, and of each criterion's weight in the overall score.

    The mean of an overall score still lacks the part of its criteria.
    """

    mean: Any
    sd: Any
    weight: Any


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CriteriaStructure(Structure):
    """The reviews and their units, with the equations. A term is there if `dims` has it.

    Attributes
    ----------
    item, rater, level : numpy.ndarray
        By review.
    column, review : numpy.ndarray
        By rating.
    centre, unit, floor, mirror : numpy.ndarray
        By column: its mean and SD; and in those units the SD of its rounding, and how far its mean
        moves if the scale is turned round.
    weights : numpy.ndarray
        The stated weights of the criteria, or none if there is an overall score.
    gain : float
        The points of the combined score that go with one unit more on every criterion.
    sign : int
        1 if high is best, or else -1.
    shifted, item_pattern, rater_pattern : numpy.ndarray
        A row for each adjustment, over the reviews, and for each pattern of the assignment.
    parts : tuple of numpy.ndarray
        By item and by rater, their part of a design that falls apart, or -1.
    """

    item: Codes
    rater: Codes
    level: Codes
    column: Codes
    review: Codes
    centre: Floats
    unit: Floats
    floor: Floats
    mirror: Floats
    weights: Floats
    gain: float
    sign: int
    shifted: Floats
    item_pattern: Floats
    rater_pattern: Floats
    parts: tuple[Codes, ...]

    wild: ClassVar[tuple[float, float]] = _WILD, _WILD_FACTOR
    slope_sd: ClassVar[float] = _SLOPE_SD

    @property
    def has_overall(self) -> bool:
        """Whether the last column is an overall score."""
        return not len(self.weights)

    @cached_property
    def is_criterion(self) -> Mask:
        """By column, whether it is a criterion."""
        return np.arange(len(self.unit)) < len(self.unit) - self.has_overall

    @cached_property
    def slip(self) -> Floats:
        """A column of the chances of a slip."""
        return np.where(self.is_criterion, _CRITERION_SLIP, _OVERALL_SLIP)[:, None]

    @cached_property
    def kinds(self) -> Floats:
        """By rater, the chances of being sound, backwards and erratic."""
        backwards = np.where(np.bincount(self.rater) >= _LEAST_FOR_BACKWARDS, _ROGUE, _NEVER)
        return np.column_stack([1 - backwards - _ROGUE, backwards, np.full_like(backwards, _ROGUE)])

    @cached_property
    def share(self) -> Floats:
        """Each level's share of the reviews."""
        return np.bincount(self.level, minlength=len(self.coords["level"])) / len(self.level)

    @cached_property
    def rating(self) -> Codes:
        """A table of each score's position among the ratings, or -1 for a blank."""
        table = np.full((len(self.unit), len(self.item)), -1)
        table[self.column, self.review] = np.arange(len(self.column))
        return table

    @cached_property
    def stated(self) -> Mask:
        """A table of which scores are not blank."""
        return self.rating >= 0

    def table(self, score: Any) -> Any:
        """Arrange a value for each rating as a table in standard units, with 0 for a blank."""
        return (score[self.rating] - self.centre[:, None]) / self.unit[:, None] * self.stated

    def slip_density(self, value: Any) -> Any:
        """Return the density of a slip, which is Student's with two degrees of freedom."""
        return (2 + value**2) ** -1.5

    def loading(self, xp: Any, point: Any) -> Any:
        """Return how far each column follows an item's general merit."""
        loading = np.ones(self.is_criterion.sum())
        if "loading_shift" in self.dims:
            loading = 1 + point["loading_shift"]
        return xp.concatenate([loading, point["halo"][None]] if self.has_overall else [loading])

    def pooled(self, point: Any) -> tuple[Any, Any]:
        """Return what the pools add to all the criteria, by item and by rater."""
        if "pool_z" not in self.dims:
            return np.zeros(self.item_pattern.shape[1]), np.zeros(self.rater_pattern.shape[1])
        offsets = point["pool_sd"] * point["pool_ratio"] * point["pool_offset_z"]
        return effect(point, "pool") @ self.item_pattern, offsets @ self.rater_pattern

    def unlinked(self, point: Any) -> tuple[Any, ...]:
        """Return the level of each item's part of the design, and of each rater's."""
        if "part" not in self.dims:
            return tuple(np.zeros(len(part)) for part in self.parts)
        return tuple(point["part"][part] * (part >= 0) for part in self.parts)

    def effects(self, xp: Any, point: Any) -> tuple[Any, Any]:
        """Return tables of what each item adds, and of what each rater gives an average item."""
        loading, criterion = self.loading(xp, point)[:, None], self.is_criterion[:, None]
        item, rater = self.pooled(point)
        item = item + self._term(xp, point, "quality") / self.gain
        rater = rater - self.sign * self._term(xp, point, "harshness") / self.gain
        merit = loading * effect(point, "item") + effect(point, "item_profile") + criterion * item
        if "theme_z" in self.dims:
            merit = merit + point["theme_loading"][:, None] * point["theme_z"]
        general = criterion * (loading * effect(point, "offset") + rater)
        return merit, point["mean"][:, None] + general + effect(point, "rater_profile")

    def noise(self, xp: Any, point: Any) -> tuple[Any, Any]:
        """Return the SD in each column given a review's impression, and each level's factor."""
        expertise = point["expertise"] if "expertise" in self.dims else np.zeros(1)
        factor = xp.exp(expertise - xp.dot(expertise, self.share))
        return xp.sqrt(point["base_noise"] ** 2 + self.floor**2), factor

    def rater_weights(self, point: Any) -> Any:
        """Return what each criterion adds to each rater's overall score."""
        if not self.has_overall:
            return np.zeros((len(self.unit), len(self.kinds)))
        return point["base_weight"][:, None] + effect(point, "weight")

    def expected(self, xp: Any, point: Any) -> tuple[Cells, Any]:
        """Return the cells without their reviews' impressions, and a table of the SDs of those."""
        (merit, habit), slope = self.effects(xp, point), xp.round(point["slope"])
        habit = habit + self.mirror[:, None] * (slope < 0)
        # What the unlinked parts add to items they take from raters, so it cancels here.
        item, rater = self.unlinked(point)
        merit = merit[:, self.item] + (item[self.item] - rater[self.rater])
        mean = habit[:, self.rater] + slope[self.rater] * merit
        if "shift" in self.dims:
            mean = mean + point["shift"] @ self.shifted
        sd, factor = self.noise(xp, point)
        factor = factor[self.level]
        if has_term(self, point, "noise"):
            factor = factor * xp.exp(self._term(xp, point, "noise")[self.rating.max(axis=0)])
        shared = self.loading(xp, point) * self.is_criterion * point["impression_sd"]
        cells = Cells(mean, sd[:, None] * factor, self.rater_weights(point)[:, self.rater])
        return cells, shared[:, None] * factor

    def cells(self, xp: Any, point: Any) -> Cells:
        """Return the cells, given their reviews' impressions."""
        cells, shared = self.expected(xp, point)
        return cells._replace(mean=cells.mean + shared * point["impression_z"])

    def shares(self, xp: Any, point: Any) -> tuple[Any, Any]:
        """Return the origin of the combined score, and each column's part in it for each rater."""
        everyone = np.ones((1, len(self.kinds)))
        if not self.has_overall:
            return self.weights @ self.centre, (self.weights * self.unit)[:, None] * everyone
        parts = xp.concatenate([self.rater_weights(point), everyone])
        return self.centre[-1], self.unit[-1] * parts

    def outputs(self, xp: Any, point: Any, *, only_quality: bool = False) -> dict[str, Any]:
        """Return the named outputs, in which every rater is read the right way round."""
        (merit, habit), (origin, shares) = self.effects(xp, point), self.shares(xp, point)
        slope, criterion = xp.round(point["slope"]), self.is_criterion[:, None]
        steepness = (shares * abs(slope)).mean(axis=1)
        apart, differing = xp.dot(steepness, merit).std(), (shares * habit).sum(axis=0).var()
        item, rater = self.unlinked(point)
        merit, habit = merit + criterion * item, habit - criterion * rater
        intercept = origin + (shares * habit).sum(axis=0)
        quality = intercept.mean() + xp.dot(steepness, merit)
        if only_quality:
            return {"quality": quality}
        sd, factor = self.noise(xp, point)
        shared = shares.mean(axis=1) * self.loading(xp, point) * self.is_criterion
        noise = (shared.sum() * point["impression_sd"]) ** 2 * (1 + _WILD * (_WILD_FACTOR**2 - 1))
        noise = (noise + xp.dot((shares**2).mean(axis=1), sd**2)) * factor**2
        gradient = apart * slope
        variance = [gradient.mean() ** 2, differing + gradient.var(), xp.dot(noise, self.share)]
        given = intercept + xp.dot(self.mirror, shares) * (slope < 0)
        way = self.sign * xp.where(slope < 0, -1.0, 1.0)
        usual = habit.mean(axis=1) + abs(slope).mean() * merit.T
        found = {
            "quality": quality,
            "harshness": way * (intercept.mean() - intercept),
            "noise": xp.sqrt(noise),
            "variance": xp.stack(variance),
            "curves": given[:, None] + gradient[:, None] * CURVE_POINTS,
            "criteria": (self.centre + self.unit * usual)[:, : self.is_criterion.sum()],
        }
        if self.has_overall:
            ratio = self.unit[-1] / self.unit[:-1]
            found["weight"] = ratio * point["base_weight"]
            found["rater_sd"] = ratio * point["weight_sd"]
        return found

    def _term(self, xp: Any, point: Any, part: str) -> Any:
        """Return what its formula and the user's `terms` add to a part."""
        own, regression = own_term(point, part), self.regressions.get(part)
        return (0.0 if own is None else own) + (regression.value(xp, point) if regression else 0.0)


def _normal_density(xp: Any, value: Any, mean: Any, sd: Any) -> Any:
    return xp.exp(-(((value - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


def _normal_below(xp: Any, value: Any, mean: Any, sd: Any) -> Any:
    return normal_cdf(xp, (value - mean) / sd)


def _doubt(xp: Any, structure: CriteriaStructure, cells: Cells, given: Any) -> Any:
    """Return each criterion's chances of being a slip and of being sound, by its score alone."""
    sound = (1 - structure.slip) * _normal_density(xp, given, cells.mean, cells.sd)
    slip, count = structure.slip * structure.slip_density(given), structure.is_criterion.sum()
    kept = xp.where(structure.stated, xp.maximum(sound / (sound + slip), 1e-30), 1.0)
    return (structure.stated * slip / (sound + slip))[:count], kept[:count]


def _overall(xp: Any, structure: CriteriaStructure, cells: Cells, given: Any) -> tuple[Any, ...]:
    """Return the chance, mean and SD of a sound overall score: with no slip, or with each one.

    It follows what the rater meant, so a slip among the criteria counts as a blank.
    """
    (slip, kept), stated = _doubt(xp, structure, cells, given), structure.stated[:-1]
    change = cells.weight * (cells.mean - given)[:-1]
    doubt = (cells.weight * cells.sd[:-1]) ** 2
    mean = cells.mean[-1] + (cells.weight * given[:-1] + ~stated * change).sum(axis=0)
    variance = cells.sd[-1] ** 2 + (~stated * doubt).sum(axis=0)
    none, first = (
        (1 - _OVERALL_SLIP) * xp.exp(xp.log(kept).sum(axis=0)),
        np.zeros((1, len(stated.T))),
    )
    return (
        none * xp.concatenate([first + 1, slip / kept]),
        mean + xp.concatenate([first, change]),
        xp.sqrt(variance + xp.concatenate([first, doubt])),
    )


def _chances(
    xp: Any, structure: CriteriaStructure, cells: Cells, score: Any, up_to: Any = None
) -> Any:
    """Return each rating's density, or its chance of being `up_to` some value.

    That of an overall score is given its review's criteria.
    """
    given = value = structure.table(score)
    normal, slip = partial(_normal_density, xp), structure.slip_density(given)
    if up_to is not None:
        normal, value = partial(_normal_below, xp), structure.table(up_to)
        slip = (1 + value / xp.sqrt(2 + value**2)) / 2
    table = (1 - structure.slip) * normal(value, cells.mean, cells.sd) + structure.slip * slip
    if structure.has_overall:
        chance, mean, sd = _overall(xp, structure, cells, given)
        last = (chance * normal(value[-1], mean, sd)).sum(axis=0)
        table = xp.concatenate([table[:-1], (last + (1 - chance.sum(axis=0)) * slip[-1])[None]])
    return (table / (structure.unit[:, None] if up_to is None else 1))[
        structure.column, structure.review
    ]


def _simulate(
    structure: CriteriaStructure, *parameters: Floats, rng: np.random.Generator, size: Any = None
) -> Floats:
    """Return new scores, given the `Cells`. PyMC passes `size`, and one more parameter."""
    cells = Cells(*parameters[:3])
    meant = rng.normal(cells.mean, cells.sd)
    slip = structure.stated & (rng.random(meant.shape) < structure.slip)
    if structure.has_overall:
        meant[-1] += (cells.weight * meant[:-1]).sum(axis=0)
        slip[-1] |= slip[:-1].sum(axis=0) > 1
    meant[slip] = rng.standard_t(2, slip.sum())
    column = structure.column
    return structure.centre[column] + structure.unit[column] * meant[column, structure.review]


def _verdicts(structure: CriteriaStructure, score: Floats, posterior: Posterior) -> Arrays:
    """Return the summaries ``kind``, ``slip``, ``trust`` and ``borrowed``."""
    nearest = posterior.pooled("slope").round()
    kind = np.column_stack([(nearest == slope).mean(axis=0) for slope in _SLOPES])
    judged = [_judge(structure, score, point) for point in posterior.points(_JUDGING_DRAWS)]
    slip, tame, borrowed = (np.mean(values, axis=0) for values in zip(*judged, strict=True))
    # The combined score is the overall one if there is one, and else rests on every criterion.
    counts = structure.stated * (~structure.is_criterion | (not structure.has_overall))[:, None]
    lost = (slip * counts).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    trust = tame * (1 - lost) * (1 - kind[structure.rater, -1])
    slip = slip[structure.column, structure.review]
    return {"kind": kind, "slip": slip, "trust": trust, "borrowed": borrowed}


def _judge(structure: CriteriaStructure, score: Floats, point: Arrays) -> tuple[Floats, ...]:
    """Return one draw's chances of slips, the weight left to wild reviews, and what is borrowed."""
    cells, given = structure.cells(np, point), structure.table(score)
    slip = _doubt(np, structure, cells, given)[0]
    if structure.has_overall:
        chance, mean, sd = _overall(np, structure, cells, given)
        sound = chance * _normal_density(np, given[-1], mean, sd)
        stray = (1 - chance.sum(axis=0)) * structure.slip_density(given[-1])
        total = sound.sum(axis=0) + stray
        both = np.vstack([sound[1:] + stray * slip, stray]) / total
        slip = np.where(structure.stated[-1], both, np.vstack([slip, 0 * stray]))
    excess = 1 - _WILD_FACTOR**-2
    odds = excess * point["impression_z"] ** 2 / 2 + np.log(_WILD / (1 - _WILD) / _WILD_FACTOR)
    sd, factor = structure.noise(np, point)
    noise = (point["impression_sd"] ** 2 + np.mean(sd**2) / len(sd)) * factor[structure.level] ** 2
    pool, weight = structure.pooled(point)[0], np.bincount(structure.item, 1 / noise)
    borrowed = structure.gain * (pool - pool.mean()) / (1 + point["item_sd"] ** 2 * weight)
    return slip, 1 - excess * special.expit(odds), borrowed


def _forecast(
    structure: CriteriaStructure, score: Floats, seen: Mask, rows: Codes
) -> Callable[[Arrays], tuple[Floats, ...]]:
    """Return the function that gives one draw's `Forecast` of some ratings, or whole reviews.

    A rating is forecast from the others of its review that are `seen`, and a review's combined
    score from none. The review's impression is integrated out, since it would follow the score.
    """
    whole, columns = rows >= len(score), np.arange(len(structure.unit))[:, None]
    review = np.r_[structure.review, np.arange(len(structure.item))][rows]
    own = (columns == structure.column[rows % len(score)]) & ~whole
    others, given = seen[:, review] & ~own & ~whole, structure.table(score)[:, review]
    unit, criterion = structure.unit[:, None], structure.is_criterion[:, None]
    combined = ~criterion if structure.has_overall else structure.weights[:, None]
    # A review's blanks and slips stand at their means, and so say nothing.
    target, counts = np.where(whole, combined, own), np.where(whole, seen[:, review], own)
    slip = (own * structure.slip).sum(axis=0) * structure.slip_density((own * given).sum(axis=0))
    value = (target * (structure.centre[:, None] + unit * given)).sum(axis=0)

    def forecast(point: Arrays) -> tuple[Floats, ...]:
        cells, shared = structure.expected(np, point)
        mean, variance, shared = cells.mean[:, review], cells.sd[:, review] ** 2, shared[:, review]
        leverage = others * shared / variance
        doubt = 1 / (1 + (leverage * shared).sum(axis=0))
        mean = mean + shared * doubt * (leverage * (given - mean)).sum(axis=0)
        # What is forecast, and the overall score, as sums of the errors that are still unknown.
        first, second = target * counts * unit, np.zeros_like(mean)
        if structure.has_overall:
            weight = cells.weight[:, review]
            mean[-1] += (weight * np.where(others, given, mean)[:-1]).sum(axis=0)
            second = np.vstack([weight * ~others[:-1], np.ones(len(rows))])
        error = (first * (given - mean)).sum(axis=0)
        first = first * criterion + (first * ~criterion).sum(axis=0) * second

        def covariance(a: Floats, b: Floats) -> Floats:
            along = (a * shared).sum(axis=0) * (b * shared).sum(axis=0)
            return (a * b * variance).sum(axis=0) + doubt * along

        spread = covariance(first, first) + 1e-200
        if structure.has_overall:
            both = others[-1] * covariance(first, second)
            gain = both / covariance(second, second)
            error, spread = error - gain * (given - mean)[-1], spread - gain * both
        sd, wild = np.sqrt(spread), _WILD * whole
        chance = (1 - wild) * _normal_density(np, error, 0, sd)
        chance += wild * _normal_density(np, error, 0, _WILD_FACTOR * sd)
        chance += slip / (target * unit).sum(axis=0)
        quality = point["quality"][structure.item[review]]
        return chance, special.ndtr(error / sd), special.ndtr(-error / sd), value - error, quality

    return forecast


@dataclass(frozen=True, kw_only=True)
class Criteria(ScoreModel):
    """Each criterion has its own quality, and all of them share a review's general impression.

    With each column standardised to mean 0 and SD 1, for criterion ``c``::

        merit[c, item] = loading[c] * item[item] + theme_loading[c] * theme[item] + profile[c, item]
        habit[c, rater] = mean[c] + loading[c] * offset[rater] + rater_profile[c, rater]
        score[c] ~ Normal(habit + slope[rater] * merit + loading[c] * impression[review], noise[c])

    The theme lets some of three or more criteria go together, such as the team and its institution.
    An overall score has a merit and a habit of its own, with ``halo`` for the loading of the item,
    and adds the review's criteria under weights that differ between raters::

        overall ~ Normal(habit + slope[rater] * merit + sum(weight[c, rater] * score[c]), noise)

    Quality is the overall score expected from a random rater or, without one, the criteria's mean
    under the stated weights. Now and then a score is a slip, an impression is wild, or a rater's
    slope is -1 or 0 and not 1, and those then count for little or are read the right way round. An
    overall score follows the criteria that were meant, and is a slip itself if two of them are.
    Pools, and groups that share no items, are as under `Robust`. A rater's repeated reviews of an
    item count as one, their mean.

    Parameters
    ----------
    quality, harshness, noise : str, optional
        Formulas such as ``"~ pages + (1|track)"``, of covariates of the items, of the raters and
        of the reviews. Each acts on all the criteria alike. One for noise is fitted by NUTS.
    adjust : str or list of str, optional
        Covariates whose effects on scoring are to be left out of quality. Each group of a
        covariate shifts each criterion by an amount of its own.
    priors : mapping, optional
        Replacements, in those standard units, for any of ``Criteria.default_priors``.

    Examples
    --------
    >>> import bayescal as bc
    >>> scores, _ = bc.simulate.CriteriaPanel(items=30, raters=10).sample(seed=0)
    >>> bc.review.Criteria().fit(scores, seed=0).criteria.shape
    (30, 3)
    """

    quality: str | None = None
    harshness: str | None = None
    noise: str | None = None
    adjust: Sequence[Hashable] = ()

    parts: ClassVar[Mapping[str, tuple[str, ...]]] = PARTS
    default_priors: ClassVar[Mapping[str, Prior]] = {
        "mean": Prior("Normal", mu=0.0, sigma=1.0),
        "item_sd": Prior("Exponential", scale=1.0),
        "offset_sd": Prior("Exponential", scale=0.3),
        "impression_sd": Prior("HalfNormal", sigma=1.0),
        "item_profile_sd": Prior("Exponential", scale=0.15),
        "rater_profile_sd": Prior("Exponential", scale=0.1),
        "noise": Prior("HalfNormal", sigma=1.0),
        "loading_shift": Prior("ZeroSumNormal", sigma=0.3),
        "theme_loading": Prior("Normal", sigma=0.15),
        "expertise": Prior("Normal", sigma=0.15),
        "weight": Prior("Normal", mu=0.2, sigma=0.3),
        "weight_sd": Prior("Exponential", scale=0.07),
        "halo": Prior("Normal", mu=0.0, sigma=0.25),
        "shift": Prior("Normal", sigma=1.0),
        **{name: Robust.default_priors[name] for name in ("pool_sd", "pool_ratio", "part")},
        **term_priors(PARTS),
    }
    sampler = "bayescal.samplers.criteria:CriteriaSampler"
    revision = 1
    _structure_type = CriteriaStructure

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "adjust", covariate_names(self.adjust))

    def structure(self, data: Scores) -> CriteriaStructure:
        """Return the units of the columns, the design, and the terms that these scores get."""
        data = self._sampled(data)
        reviews, adjustments = data.combined, self._adjustments(data)
        units = [_units(column[~np.isnan(column)]) for column in data.by_review.T]
        centre, unit, floor = map(np.array, zip(*units, strict=True))
        shifted, patterns = _shifted(reviews, adjustments), _patterns(reviews, adjustments)
        parts = unlinked_parts(reviews, tracks(reviews, adjustments))
        labels: dict[str, Any] = {"review": range(len(reviews)), "pattern": range(len(patterns[0]))}
        labels["unlinked_part"] = range(parts[0].max() + 1)
        labels |= COORDS | {"criterion": data.criteria, "level": data.levels}
        labels["adjustment"] = [label for each in adjustments for label in each.labels]
        coords = {name: pd.Index(values) for name, values in labels.items() if len(values)}
        notes = {
            "pattern": "Quality and harshness may follow the groups of raters who share items.",
            "unlinked_part": "Some groups of items share no rater, so their levels are in doubt.",
        }
        # An overall score follows its review's criteria, and so is turned round with them.
        mirror = 2 * (_middles(data) - centre) / unit
        mirror[-1] *= not data.has_overall
        return CriteriaStructure(
            coords=coords,
            dims=_dims(data, coords),
            regressions=self._regressions(data),
            notes=tuple(note for dim, note in notes.items() if dim in coords),
            **{
                name: np.array(getattr(reviews, name), np.int64)
                for name in ("item", "rater", "level")
            },
            column=np.array(data.question, np.int64),
            review=data.review,
            centre=centre,
            unit=unit,
            floor=floor,
            mirror=mirror,
            weights=_stated_weights(data),
            gain=_gain(data, centre, unit),
            sign=data.sign,
            shifted=shifted,
            item_pattern=patterns[0],
            rater_pattern=patterns[1],
            parts=parts,
        )

    def outputs(self, xp: Any, structure: CriteriaStructure, point: Any) -> dict[str, Any]:
        """Return quality on the whole and on each criterion, and what describes the raters."""
        return structure.outputs(xp, point)

    def build(self, data: Scores) -> "pm.Model":
        """Return the PyMC model. A subclass that overrides this is fitted by NUTS."""
        import pymc as pm
        import pytensor.tensor as pt
        from pymc.logprob.transforms import ScaleTransform

        data = self._sampled(self._accept(data))
        structure = self._structure_for(data)
        with self._new_model(data, structure) as model:
            # NUTS cannot cross between the slopes, so it must start near the sound one.
            narrow = ScaleTransform(lambda *_: 1 / _SLOPE_SD)
            kinds = {"w": structure.kinds, "mu": _SLOPES, "sigma": _SLOPE_SD}
            pm.NormalMixture("slope", **kinds, dims="rater", transform=narrow)
            wild = {"w": [1 - _WILD, _WILD], "mu": np.zeros(2), "sigma": [1.0, _WILD_FACTOR]}
            pm.NormalMixture("impression_z", **wild, dims="review")
            for name, dims in structure.dims.items():
                if name in model.named_vars or name in ("noise", "weight"):
                    continue
                if (prior := name.removeprefix("base_")) in self.default_priors:
                    add_variable(name, self._prior(prior), dims or None)
                elif name.endswith("_z"):
                    pm.Normal(name, dims=dims)
            self._add_named_outputs(structure, model)

            def log_chances(score: Any, up_to: Any, *parameters: Any) -> Any:
                return pt.log(_chances(pt, structure, Cells(*parameters[:3]), score, up_to))

            pm.CustomDist(
                "score",
                *structure.cells(pt, model),
                np.zeros(len(data)),  # which gives the variable its length
                logp=lambda value, *parameters: log_chances(value, None, *parameters),
                logcdf=partial(log_chances, data.score),
                random=partial(_simulate, structure),
                signature="(k,n),(k,n),(c,n),(r)->(r)",
                observed=data.score,
                dims="rating",
            )
        return model

    def _accept(self, data: Any) -> Scores:
        if not isinstance(data, Scores) or data.criteria is None or len(data.criteria) < 2:
            raise DataError(
                f"Criteria needs two criteria or more. Read the scores with {option('criteria')}."
            )
        if unscored := data.coords["question"][np.isnan(data.by_review).all(axis=0)].tolist():
            raise DataError(f"No review scores {listed(unscored)}. Leave it out.")
        super()._accept(data)
        return data

    def _sampled(self, data: Scores) -> Scores:
        """Put the mean of a rater's repeated reviews of an item in their place."""
        _, kept, which, count = np.unique(repeated_cells(data), True, True, True)
        if len(kept) == len(data):
            return data
        score = (np.bincount(which, data.score) / count).round(12)[which]
        on_scale = data.scale is not None and bool(np.isin(score, data.options).all())
        scale: dict[str, Any] = {} if on_scale else {"scale": None, "positional": False}
        return replace(data, score=score, **scale).subset(np.isin(np.arange(len(data)), kept))

    def _unit(self, data: Scores, part: str) -> float:
        return 1.0 if part == "noise" else _units(data.combined.score)[1]

    def _summarized(self, data: Scores, posterior: Posterior, model: Any) -> Posterior:
        own: Arrays = {} if data.has_overall else {"weight": _stated_weights(data)[None]}
        if not self._built_in:
            posterior = super()._summarized(data, posterior, model)
            own |= {k: posterior.pooled(k) for k in ("weight", "rater_sd") if k in posterior.draws}
            if "criteria" in posterior.draws:
                own["criteria"] = posterior.pooled("criteria").mean(axis=0)
            return replace(posterior, summaries=posterior.summaries | own)
        structure: Any = posterior.structure
        own["criteria"] = np.zeros((data.n_items, structure.is_criterion.sum()))

        def described(point: Arrays) -> Arrays:
            found = self.outputs(np, structure, point)
            own["criteria"] += found.pop("criteria") / np.prod(posterior.shape)
            return found

        summaries = summarize(map(described, posterior.points()))
        draws = posterior.draws | {"quality": summaries["quality"].reshape(*posterior.shape, -1)}
        own |= _verdicts(structure, self._sampled(data).score, posterior)
        return replace(posterior, draws=draws, summaries=summaries | posterior.summaries | own)

    def _adjustments(self, data: Scores) -> list[Adjustment]:
        return [Adjustment.of(data.combined, name) for name in self.adjust]

    def _twins(self, data: Scores) -> Codes:
        if not self._built_in or self._overrides("terms") or self._formulas:
            return super()._twins(data)
        reviews = np.nan_to_num(data.by_review, nan=np.inf)
        kind = np.unique(reviews, axis=0, return_inverse=True)[1].ravel()
        alike = circumstances(data.combined, self._adjustments(data))
        return twins(replace(data.combined, score=kind.astype(float)), circumstance=alike)

    def _tracks(self, data: Scores) -> Codes:
        return tracks(data.combined, self._adjustments(data))

    def _log_likelihoods(self, data: Scores, draws: Iterable[Arrays]) -> Iterator[Floats]:
        structure, option = self._structure_for(data), bin_of(data.options, data.score)
        edges = np.r_[-_OPEN, midpoints(data.options), _OPEN]
        for point in draws:
            chances = partial(_chances, np, structure, structure.cells(np, point), data.score)
            if is_discrete(data):
                yield np.log(chances(edges[option + 1]) - chances(edges[option]))
            else:
                yield np.log(chances())

    def _replicas(
        self, data: Scores, draws: Iterable[Arrays], rng: np.random.Generator
    ) -> Iterator[Floats]:
        structure = self._structure_for(data)
        return (_simulate(structure, *structure.cells(np, point), rng=rng) for point in draws)

    def _forecasts(self, data: Scores, posterior: Posterior, rows: Codes, most: int) -> Forecast:
        """Forecast some ratings. The `rows` after the last rating are the whole reviews."""
        structure = self._structure_for(data)
        seen = structure.stated & (posterior.summaries["slip"][structure.rating] < 0.5)
        found = map(_forecast(structure, data.score, seen, rows), posterior.points(most))
        return Forecast(*np.swapaxes(list(found), 0, 1))

    def _replica(self, data: Scores, observed: Arrays) -> Scores:
        return super()._replica(self._sampled(data), observed)


def repeated_cells(data: Scores) -> Codes:
    """Number the ratings alike where a rater scored one column of an item again."""
    first = originals(repeats(data.combined))
    return first[data.review] * len(data.coords["question"]) + np.asarray(data.question)


def _dims(data: Scores, coords: Mapping[str, pd.Index]) -> dict[str, tuple[str, ...]]:
    """Return the dims of the variables that these scores call for, and of the outputs."""
    column, criterion = ("question",), ("criterion",)
    dims: dict[str, tuple[str, ...]] = {
        **dict.fromkeys(("item_sd", "offset_sd", "impression_sd"), ()),
        **dict.fromkeys(("mean", "base_noise", "item_profile_sd", "rater_profile_sd"), column),
        **{"item_z": ("item",), "offset_z": ("rater",), "slope": ("rater",)},
        **{f"{side}_profile_z": ("question", side) for side in ("item", "rater")},
        **{"impression_z": ("review",), "criteria": ("item", "criterion")},
        **{name: OUTPUTS[name] for name in ("quality", "harshness", "noise", "variance", "curves")},
    }
    if len(coords["criterion"]) >= _LEAST_FOR_LOADINGS:
        dims |= {"loading_shift": criterion, "theme_loading": column, "theme_z": ("item",)}
    if data.has_overall:
        dims |= dict.fromkeys(("base_weight", "weight_sd", "weight", "rater_sd"), criterion)
        dims |= {"halo": (), "weight_z": ("criterion", "rater")}
    if "pattern" in coords:
        dims |= {"pool_sd": (), "pool_ratio": ()}
        dims |= dict.fromkeys(("pool_z", "pool_offset_z"), ("pattern",))
    dims |= {"expertise": ("level",)} if data.n_levels > 1 else {}
    dims |= {"shift": ("question", "adjustment")} if "adjustment" in coords else {}
    return dims | ({"part": ("unlinked_part",)} if "unlinked_part" in coords else {})


def _stated_weights(data: Scores) -> Floats:
    """Return the weights of the criteria, or none if an overall score is there to show them."""
    count = 0 if data.has_overall else len(data.coords["question"])
    return np.ones(count) / max(count, 1) if data.weights is None else np.array(data.weights)


def _units(score: Floats) -> tuple[float, float, float]:
    """Return a column's mean and SD, strays aside, and the SD of its rounding in those units."""
    low, high = usual_range(score)
    score = score[(low <= score) & (score <= high)]
    if low == high:
        return low, 1.0, _LEAST_NOISE
    rounding = np.median(np.diff(np.unique(score))) / np.sqrt(12)
    return score.mean(), score.std(), max(rounding / score.std(), _LEAST_NOISE)


def _gain(data: Scores, centre: Floats, unit: Floats) -> float:
    """Return the slope of the combined score on the criteria, all raised together."""
    if not data.has_overall:
        return float(_stated_weights(data) @ unit)
    table = pd.DataFrame((data.by_review - centre) / unit).clip(-4, 4)
    given = table.iloc[:, :-1]
    given = given.mask(given.isna(), given.mean(axis=1).fillna(0), axis=0)[
        table.iloc[:, -1].notna()
    ]
    given, overall = given.to_numpy(), table.iloc[:, -1].dropna().to_numpy()
    weights = np.linalg.solve(given.T @ given + np.eye(given.shape[1]), given.T @ overall)
    return float(unit[-1] * max(weights.sum(), 0.1))


def _middles(data: Scores) -> Floats:
    """Return the middle of each column's scale, which is the common one if it spans half that."""
    ends = np.array([usual_range(column[~np.isnan(column)]) for column in data.by_review.T])
    if data.scale is not None:
        return np.full(len(ends), data.options[[0, -1]].mean())
    criteria = ends[: len(ends) - data.has_overall]
    shares_scale = 2 * np.ptp(ends, axis=1) > np.ptp(criteria)
    return np.where(shares_scale, (criteria.min() + criteria.max()) / 2, ends.mean(axis=1))


def _shifted(reviews: Scores, adjustments: Sequence[Adjustment]) -> Floats:
    """Return the columns to adjust for, each with a mean of zero."""
    if (count := sum(len(adjustment.labels) for adjustment in adjustments)) > _MOST_SHIFTS:
        raise DataError(
            f"With criteria, {option('adjust')} takes up to {_MOST_SHIFTS} groups, and these are "
            f"{count:,}. Merge some, or use model='robust' (--model)."
        )
    rows = (adjustment.by_score(reviews).toarray() for adjustment in adjustments)
    shifted = np.vstack([np.zeros((0, len(reviews))), *rows])
    return shifted - shifted.mean(axis=1, keepdims=True)


def _patterns(reviews: Scores, adjustments: Sequence[Adjustment]) -> list[Floats]:
    """Return the patterns of the assignment that touch the items most, on items and on raters."""
    pools = Pools.of(reviews)
    sides = without(pools.item, adjustments), pools.rater
    most = np.clip(_PATTERNS_TIMES_REVIEWS // len(reviews), 1, _MOST_PATTERNS)
    kept = np.argsort(-sides[0].power(2).sum(axis=1).round(6), kind="stable")[:most]
    return [side[kept].toarray() for side in sides]
