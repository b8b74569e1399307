"""The sampler of several criteria.

Blanks and slips are filled in anew in each sweep, so every review is a whole vector of scores. The
vectors of the items, and then those of the raters, are integrated out together with the reviews'
impressions. What is left depends on the data only through a few small scatter matrices, so scales
that the effects would otherwise hold still can be drawn many times at little cost.

A column is a criterion or, last, the overall score. A table has a row for each column.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import linalg

from bayescal.core.types import Arrays, Codes, Floats, Mask
from bayescal.data import Scores
from bayescal.inference import Prior
from bayescal.samplers.blocks import gaussian
from bayescal.samplers.blocks.gaussian import Cells, Coefficients, Lines, Rows, rows_of
from bayescal.samplers.blocks.univariate import accepts, dot, draw_normal, slice_sampler, transform
from bayescal.samplers.compile import helper, kernel, lean
from bayescal.samplers.driver import Sampler

ITEMS, RATERS = range(2)
#: The rows of `State.scales`. Those of a pair are for `ITEMS` and `RATERS`. The last three have
#: only a first element.
LOADING, THEME, NOISE, PROFILE, _, GENERAL, _, IMPRESSION = range(8)
_SCALES = {
    "theme_loading": THEME,
    "noise": NOISE,
    "item_profile_sd": PROFILE + ITEMS,
    "rater_profile_sd": PROFILE + RATERS,
    "item_sd": GENERAL + ITEMS,
    "offset_sd": GENERAL + RATERS,
    "impression_sd": IMPRESSION,
}
# The slopes of a sound, a backwards and an erratic rater.
_SLOPES = (1.0, -1.0, 0.0)
# Each scale is drawn so many times for each side, since they trade against each other.
_ROUNDS = 2
# A score so many SDs out starts as a slip, lest the noise grow to take it in.
_STRAY = 5.0
# A review with a score so many SDs out gets so many tries for each column at what is a slip.
_ODD, _TRIES = 2.5, 4
# The weight of an item that only erratic raters scored.
_NO_WEIGHT = 1e-12


class Design(NamedTuple):
    """All that stays fixed.

    Attributes
    ----------
    group, level : by review, its item and its rater, and its level of expertise
    criteria : their number
    score, stated, slip : tables; `slip` is the log of a slip's prior odds and density
    overall_slip, wild, slope_sd, floor, mirror, share, kinds : those of the model's structure
    mu, sigma, rate : the normal and the exponential prior of each of `State.scales`
    lines : for each side, the directions in which to move those scales
    others : the scales of the priors of the expertise and of the weights' SDs
    axes : the combinations of the criteria that are the first predictors, if they have weights
    on_items, on_reviews : each predictor is the first times the rater's slope, plus the second
    item_terms : by coefficient, what it adds to each item's criteria
    steps, lead : those of the `Lines` of all the coefficients
    images : for each side, the layout of the predictors over its groups and then the reviews
    spans, directions : by set of lines, its first line, first predictor and length; and what a
        step along those lines adds to each column
    """

    group: Codes
    level: Codes
    criteria: int
    score: Floats
    stated: Mask
    slip: Floats
    overall_slip: float
    wild: tuple[float, float]
    slope_sd: float
    floor: Floats
    mirror: Floats
    share: Floats
    kinds: Floats
    mu: Floats
    sigma: Floats
    rate: Floats
    lines: tuple[Floats, Floats]
    others: tuple[float, float]
    axes: Floats
    on_items: Floats
    on_reviews: Floats
    item_terms: Rows
    steps: Rows
    lead: Codes
    images: tuple[Rows, Rows]
    spans: Codes
    directions: Floats


class State(NamedTuple):
    """All that a chain holds.

    Attributes
    ----------
    value, residual, seen : tables of the scores as they were meant; of what is left of them but
        for the impression; and of which are stated and no slip
    impression, extra, wild : by review; `extra` is the part of its impression due to being wild
    scales : by the rows named above
    deviates : for each side, its general effects, its themes and then its profiles, of SD 1
    coefficients, weight : the means, weights, shifts and terms; `weight` is a view of those
    rater_weight, weight_sd : by criterion, and empty without an overall score
    slope, expertise : as in the PyMC model
    """

    value: Floats
    residual: Floats
    seen: Mask
    impression: Floats
    extra: Floats
    wild: Mask
    scales: Floats
    deviates: tuple[Floats, Floats]
    coefficients: Coefficients
    weight: Floats
    rater_weight: Floats
    weight_sd: Floats
    slope: Floats
    expertise: Floats


@kernel
def sweep(rng: np.random.Generator, design: Design, state: State, count: int) -> None:
    """Make so many sweeps."""
    for _ in range(count):
        precision = _precisions(design, state)
        _add_extras(design, state, -1.0)
        # The terms are the dearest coefficients, and mix well if each sweep draws them once.
        with_terms = int(2 * rng.random())
        for side in range(2):
            sets = len(design.spans) if side == with_terms else len(design.floor)
            _draw_side(rng, design, state, side, sets, precision)
        _add_extras(design, state, 1.0)
        _draw_rater_weights(rng, design, state, precision)
        _draw_slopes(rng, design, state, precision)
        _draw_reviews(rng, design, state)


@helper
def _precisions(design: Design, state: State) -> Floats:
    """Return the factor on the precision of each review, at its level of expertise."""
    usual, precision = dot(state.expertise, design.share), np.empty(len(design.level))
    by_level = np.empty(len(design.share))
    for k in range(len(by_level)):
        by_level[k] = math.exp(2 * (usual - state.expertise[k]))
    for n, k in enumerate(design.level):
        precision[n] = by_level[k]
    return precision


@helper
def _add_extras(design: Design, state: State, sign: float) -> None:
    residual, extra = state.residual, state.extra
    for c in range(design.criteria):
        loading = sign * state.scales[LOADING, c]
        for n in range(len(extra)):
            residual[c, n] += loading * extra[n]


@lean
def _fill_factors(scales: Floats, floor: Floats, criteria: int, side: int, factors: Floats) -> None:
    """Set by column the SDs of a side's general effect, theme and profile, then of the errors."""
    for c in range(len(floor)):
        shared = scales[LOADING, c] * (c < criteria)
        factors[0, c] = scales[GENERAL + side, 0] * (shared if side else scales[LOADING, c])
        factors[1, c] = 0.0 if side else scales[THEME, c]
        factors[2, c] = scales[PROFILE + side, c]
        factors[3, c] = scales[IMPRESSION, 0] * shared
        factors[4, c] = math.sqrt(scales[NOISE, c] ** 2 + floor[c] ** 2)


@helper
def _factors(design: Design, state: State, side: int) -> Floats:
    factors = np.empty((5, len(design.floor)))
    _fill_factors(state.scales, design.floor, design.criteria, side, factors)
    return factors


@helper
def _effects(factors: Floats, deviates: Floats) -> Floats:
    """Return the table of what each of a side's groups adds."""
    effects = np.empty((factors.shape[1], deviates.shape[1]))
    for c in range(len(effects)):
        for g in range(deviates.shape[1]):
            shared = factors[0, c] * deviates[0, g] + factors[1, c] * deviates[1, g]
            effects[c, g] = shared + factors[2, c] * deviates[2 + c, g]
    return effects


@lean
def _invert(factors: Floats, weight: float, inverse: Floats) -> float:
    """Set the precision of the mean of a group of this `weight`, and return its log determinant.

    A weight of 0 stands for a review's departure from its group's mean.
    """
    size, between, within = factors.shape[1], weight > 0, 1 / weight if weight else 1.0
    for a in range(size):
        for b in range(size):
            shared = factors[0, a] * factors[0, b] + factors[1, a] * factors[1, b]
            inverse[a, b] = between * shared + within * factors[3, a] * factors[3, b]
        inverse[a, a] += between * factors[2, a] ** 2 + within * factors[4, a] ** 2
    determinant = 1.0
    for k in range(size):  # Gauss and Jordan's elimination
        pivot, inverse[k, k] = 1 / inverse[k, k], 1.0
        determinant *= pivot * within
        for b in range(size):
            inverse[k, b] *= pivot
        for a in range(size):
            if a != k:
                factor, inverse[a, k] = inverse[a, k], 0.0
                for b in range(size):
                    inverse[a, b] -= factor * inverse[k, b]
    return math.log(determinant)


class Scatter(NamedTuple):
    """What a side's scales depend on. Groups of equal `weight` share a class.

    Attributes
    ----------
    weight, members, products : by class. The products are of the residuals and, last, of what else
        follows the loadings, which are `loading` for those residuals.
    wild : the number of wild reviews, and the sum of the squares of their standardised extras
    inverse, factors : room to work in
    """

    weight: Floats
    members: Floats
    products: Floats
    loading: Floats
    wild: tuple[float, float]
    inverse: Floats
    factors: Floats


@lean
def _log_density(scatter: Scatter, scales: Floats, criteria: int) -> float:
    weight, count, products, loading, wild, inverse, factors = scatter
    size, square = len(loading), scales[IMPRESSION, 0] ** 2
    twice = -wild[0] * math.log(square) - wild[1] / square
    for k in range(len(weight)):
        twice += count[k] * _invert(factors, weight[k], inverse[k])
        for a in range(size):
            first = (scales[LOADING, a] - loading[a]) * (a < criteria)
            moved = first * products[k, size, size] - 2 * products[k, a, size]
            for b in range(size):
                second = (scales[LOADING, b] - loading[b]) * (b < criteria)
                twice -= inverse[k, a, b] * (products[k, a, b] + moved * second)
    return twice / 2


@slice_sampler
def _draw_scale_step(step: float, context: Any) -> float:
    line, scales, moved, (mu, sigma, rate), floor, criteria, side, scatter = context
    density = 0.0
    for row in range(len(scales)):
        for c in range(len(floor)):
            moved[row, c] = value = scales[row, c] + step * line[row, c]
            if line[row, c]:
                density -= ((value - mu[row, c]) / sigma[row, c]) ** 2 / 2
                density -= rate[row, c] * abs(value)
    _fill_factors(moved, floor, criteria, side, scatter.factors)
    return density + _log_density(scatter, moved, criteria)


@helper
def _draw_scales(
    rng: np.random.Generator, design: Design, scales: Floats, side: int, scatter: Scatter
) -> None:
    """Draw the scales along their lines. An SD may pass through zero, and only its size counts."""
    groups = sum(scatter.members[1:])
    width, moved = min(1.0, 8 / math.sqrt(groups)), np.empty(scales.shape)
    prior = design.mu, design.sigma, design.rate
    for _ in range(_ROUNDS):
        for line in design.lines[side]:
            context = line, scales, moved, prior, design.floor, design.criteria, side, scatter
            step = _draw_scale_step(rng, width, context)
            for row in range(len(scales)):
                for c in range(scales.shape[1]):
                    value = scales[row, c] + step * line[row, c]
                    scales[row, c] = abs(value) if row > THEME else value
    if side == ITEMS and rng.random() < 0.5:  # the theme's sign means nothing
        transform(scales[THEME], -1.0, 0.0)
    _fill_factors(scales, design.floor, design.criteria, side, scatter.factors)
    for k, weight in enumerate(scatter.weight):
        _invert(scatter.factors, weight, scatter.inverse[k])


@helper
def _split(values: Floats, group: Codes, slope: Floats, precision: Floats, parts: Floats) -> Floats:
    """Set `parts` to the groups' means and the reviews' departures. Return the groups' weights."""
    size = len(parts) - len(values)
    weights, pulls = gaussian.gather(size, group, slope, precision, values)
    for g in range(size):
        weights[g] = max(weights[g], _NO_WEIGHT)
        parts[g] = pulls[g] / weights[g]
    for n in range(len(values)):
        parts[size + n] = values[n] - slope[n] * parts[group[n]]
    return weights


@helper
def _scatter(
    design: Design, state: State, parts: Floats, weights: Floats, precision: Floats
) -> tuple[Scatter, Codes]:
    """Return the sums of the products of `parts` by class, and each part's class."""
    size, groups = len(parts) - 1, len(weights)
    kind, classes = np.zeros(parts.shape[1], np.int64), 1
    weight, count = np.zeros(groups + 1), np.zeros(groups + 1)
    for g in range(groups):
        k = 1
        while k < classes and abs(weight[k] / weights[g] - 1) > 1e-12:
            k += 1
        kind[g], weight[k], count[k], classes = k, weights[g], count[k] + 1, max(classes, k + 1)
    count[0], products = len(precision) - groups, np.zeros((classes, size + 1, size + 1))
    for a in range(size + 1):
        for b in range(a, size + 1):
            within = 0.0
            for n in range(len(precision)):
                within += precision[n] * parts[a, groups + n] * parts[b, groups + n]
            for g in range(groups):
                products[kind[g], a, b] += parts[a, g] * parts[b, g]
            products[0, a, b] = within
            for k in range(classes):
                products[k, b, a] = products[k, a, b]
    wild = squares = 0.0
    for n, extra in enumerate(state.extra):
        wild, squares = wild + state.wild[n], squares + precision[n] * extra**2
    work = np.empty((classes, size, size)), np.empty((5, size))
    extras, loading = (wild, squares / (design.wild[1] ** 2 - 1)), state.scales[LOADING].copy()
    return Scatter(weight[:classes], count[:classes], products, loading, extras, *work), kind


@helper
def _draw_side(
    rng: np.random.Generator, design: Design, state: State, side: int, sets: int, precision: Floats
) -> None:
    """Draw scales and some `sets` of coefficients with a side's effects integrated out; then it."""
    residual, deviates, group = state.residual, state.deviates[side], design.group[side]
    (size, reviews), groups, rater = residual.shape, deviates.shape[1], design.group[RATERS]
    slope, held, parts = (
        np.empty(reviews),
        np.empty(reviews),
        np.empty((size + 1, groups + reviews)),
    )
    offset, offset_sd = state.deviates[RATERS][0], state.scales[GENERAL + RATERS, 0]
    for n in range(reviews):
        slope[n] = np.rint(state.slope[rater[n]]) if side == ITEMS else 1.0
        held[n] = offset_sd * offset[rater[n]] + state.extra[n]
    effects = _effects(_factors(design, state, side), deviates)
    for c in range(size):
        gaussian.add_effects(residual[c], effects[c], group, slope, 1.0)
        _split(residual[c], group, slope, precision, parts[c])
    weights = _split(held, group, slope, precision, parts[size])
    scatter, kind = _scatter(design, state, parts, weights, precision)
    _draw_scales(rng, design, state.scales, side, scatter)
    for c in range(design.criteria):
        change = state.scales[LOADING, c] - scatter.loading[c]
        for r in range(groups + reviews):
            parts[c, r] -= change * parts[size, r]
    inverse = scatter.inverse
    _draw_coefficients(rng, design, state, side, sets, slope, precision, parts, kind, inverse)

    # Effects from their prior are moved by what they and a fresh error leave unexplained.
    factors, gap = scatter.factors, np.empty(size)
    for g in range(groups):
        general, theme, shared = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
        spread = 1 / math.sqrt(weights[g])
        for c in range(size):
            deviates[2 + c, g] = own = rng.standard_normal()
            error = factors[3, c] * shared + factors[4, c] * rng.standard_normal()
            drawn = factors[0, c] * general + factors[1, c] * theme + factors[2, c] * own
            gap[c] = parts[c, g] - drawn - spread * error
        for c in range(size):
            pull = 0.0
            for b in range(size):
                pull += inverse[kind[g], c, b] * gap[b]
            general, theme = general + factors[0, c] * pull, theme + factors[1, c] * pull
            deviates[2 + c, g] += factors[2, c] * pull
        deviates[0, g], deviates[1, g] = general, theme
    effects = _effects(factors, deviates)
    for c in range(size):
        for n, g in enumerate(group):
            residual[c, n] = parts[c, groups + n] + slope[n] * (parts[c, g] - effects[c, g])


@helper
def _draw_coefficients(
    rng: np.random.Generator,
    design: Design,
    state: State,
    side: int,
    sets: int,
    slope: Floats,
    precision: Floats,
    parts: Floats,
    kind: Codes,
    inverse: Floats,
) -> None:
    """Draw the means, weights, shifts and terms, given the precision of each class of `parts`."""
    (item, rater), size, reviews = (design.group[0], design.group[1]), len(parts) - 1, len(slope)
    rows, on_items, on_reviews, axes = len(kind), design.on_items, design.on_reviews, design.axes
    images = np.empty((design.spans[sets - 1, 1] + design.spans[sets - 1, 2], rows))
    value, predictor, slopes = state.value, np.empty(reviews), np.empty(reviews)
    for n in range(reviews):
        slopes[n] = np.rint(state.slope[rater[n]])
    for p in range(len(images)):
        for n in range(reviews):
            predictor[n] = on_reviews[p, n] + slopes[n] * on_items[p, item[n]]
        for c in range(design.criteria if p < len(axes) else 0):
            for n in range(reviews):
                predictor[n] += axes[p, c] * value[c, n]
        _split(predictor, design.group[side], slope, precision, images[p])
    steps, layout, groups = design.steps, design.images[side], rows - reviews
    weights, pulls, along = np.empty(rows), np.empty(rows), np.empty((len(inverse), size + 1))
    for at, direction in enumerate(design.directions[:sets]):
        for k in range(len(inverse)):
            for c in range(size):
                along[k, c] = dot(inverse[k, c], direction)
            along[k, size] = dot(along[k, :size], direction)
        for r in range(rows):
            pull, scale = 0.0, precision[r - groups] if r >= groups else 1.0
            for c in range(size):
                pull += along[kind[r], c] * parts[c, r]
            weights[r], pulls[r] = scale * along[kind[r], size], scale * pull
        line, first, count = design.spans[at, 0], design.spans[at, 1], design.spans[at, 2]
        lines = Lines(
            Rows(steps.start[line : line + count + 1], steps.column, steps.value),
            Rows(layout.start[first : first + count + 1], layout.column, images.ravel()),
            design.lead[line : line + count],
        )
        added = gaussian.draw_coefficients(rng, lines, state.coefficients, 0.0, weights, pulls)
        for c in range(size):
            for r in range(rows if direction[c] else 0):
                parts[c, r] -= added[r]


@helper
def _draw_rater_weights(
    rng: np.random.Generator, design: Design, state: State, precision: Floats
) -> None:
    """Draw how each rater weighs each criterion, and how much raters differ in that."""
    residual, rater, size = state.residual[-1], design.group[RATERS], len(state.slope)
    prior, noise_prior = (np.inf, design.others[1]), design.sigma[NOISE, -1]
    each, weights, pulls = np.arange(size), np.empty(size), np.empty(size)
    for c, effects in enumerate(state.rater_weight):
        gaussian.add_effects(residual, effects, rater, state.value[c], 1.0)
        weight, pull = gaussian.gather(size, rater, state.value[c], precision, residual)
        squares = 0.0
        for n in range(len(residual)):
            squares += precision[n] * residual[n] ** 2
        common = np.array([len(residual), squares, 1.0, design.floor[-1] ** 2])
        kinds = common[:1], common[1:2], common[2:3], common[3:]
        cells = Cells(each, np.zeros(size, np.int64), weight, pull, *kinds)
        sd, noise = state.weight_sd[c], state.scales[NOISE, -1]
        gaussian.weigh(cells, noise, weights, pulls)
        deviates = gaussian.opposite_deviates(rng, effects, sd, weights, pulls)
        sd, noise = gaussian.trade_noise(rng, sd, prior, noise, noise_prior, cells, weights, pulls)
        sd = gaussian.draw_spread(rng, sd, prior, weights, pulls)
        gaussian.place_effects(effects, sd, weights, pulls, deviates)
        gaussian.add_effects(residual, effects, rater, state.value[c], -1.0)
        state.weight_sd[c], state.scales[NOISE, -1] = sd, noise
        mu, sigma = state.coefficients.mu[1], state.coefficients.sd[1]
        gaussian.trade(rng, state.weight[c : c + 1], mu, sigma, effects, sd)


@slice_sampler
def _draw_expertise_step(step: float, context: Any) -> float:
    level, now, prior, share, count, squares = context
    twice = -(((now + step) / prior) ** 2)
    for k in range(len(share)):
        change = step * ((k == level) - share[level])
        twice -= 2 * count[k] * change + squares[k] * math.exp(-2 * change)
    return twice / 2


@helper
def _draw_expertise(
    rng: np.random.Generator, design: Design, expertise: Floats, count: Floats, squares: Floats
) -> None:
    """Draw each level's noise against the average, given its scores' count and squares."""
    prior, share = design.others[0], design.share
    for level in range(len(share)):
        context = level, expertise[level], prior, share, count, squares
        step = _draw_expertise_step(rng, 4 * prior, context)
        expertise[level] += step
        for k in range(len(share)):
            squares[k] *= math.exp(-2 * step * ((k == level) - share[level]))
    common = draw_normal(rng, -sum(expertise) / prior**2, len(share) / prior**2)
    transform(expertise, 1.0, common)


@helper
def _draw_slopes(rng: np.random.Generator, design: Design, state: State, precision: Floats) -> None:
    """Draw each rater's kind with their offset and impressions integrated out; then expertise."""
    residual, slopes, level, wild = state.residual, state.slope, design.level, state.wild
    (item, rater), size, mirror = (design.group[0], design.group[1]), len(residual), design.mirror
    merit = _effects(_factors(design, state, ITEMS), state.deviates[ITEMS])
    term = gaussian.combine(design.item_terms, state.coefficients.values, merit.shape[1])
    for c in range(design.criteria):
        for i in range(len(term)):
            merit[c, i] += term[i]
    factors, offset = _factors(design, state, RATERS), state.deviates[RATERS][0]
    # Offsets and impressions lie along one direction, and differ in length by this ratio.
    ratio, shared = state.scales[GENERAL + RATERS, 0] / state.scales[IMPRESSION, 0], factors[3]
    exact, weight = np.empty(size), 0.0
    for c in range(size):
        exact[c] = factors[4, c] ** -2
        weight += exact[c] * shared[c] ** 2
    # By rater and kind, the squares of what that kind would leave, and its pull and weight.
    sums = np.zeros((len(slopes), 3, 3))
    for n, j in enumerate(rater):
        slope, prior = np.rint(slopes[j]), design.wild[1] ** -2 if wild[n] else 1.0
        doubt = 1 / (prior + weight)
        for k in range(3):
            turn, squares, pull = (slope < 0) * 1.0 - (_SLOPES[k] < 0), 0.0, 0.0
            for c in range(size):
                left = residual[c, n] + (slope - _SLOPES[k]) * merit[c, item[n]]
                left += turn * mirror[c] + factors[0, c] * offset[j]
                squares, pull = squares + exact[c] * left**2, pull + exact[c] * left * shared[c]
            sums[j, k, 0] += precision[n] * (squares - doubt * pull**2)
            sums[j, k, 1] += precision[n] * ratio * prior * doubt * pull
            sums[j, k, 2] += precision[n] * ratio**2 * prior * doubt * weight
    change, odds = np.empty((len(slopes), 3)), np.empty(3)
    for j in range(len(slopes)):
        for k in range(3):
            odds[k] = (sums[j, k, 1] ** 2 / (1 + sums[j, k, 2]) - sums[j, k, 0]) / 2
        best = max(odds[0], odds[1], odds[2])
        for k in range(3):
            odds[k] = design.kinds[j, k] * math.exp(odds[k] - best)
        luck = rng.random() * (odds[0] + odds[1] + odds[2])
        k, slope = int(luck > odds[0]) + int(luck > odds[0] + odds[1]), np.rint(slopes[j])
        drawn = draw_normal(rng, sums[j, k, 1], 1 + sums[j, k, 2])
        change[j, 0], change[j, 1] = slope - _SLOPES[k], (slope < 0) * 1.0 - (_SLOPES[k] < 0)
        change[j, 2], offset[j] = offset[j] - drawn, drawn
        slopes[j] = _SLOPES[k] + design.slope_sd * rng.standard_normal()
    count, by_level = np.zeros(len(design.share)), np.zeros(len(design.share))
    for n, j in enumerate(rater):
        squares, pull, prior = 0.0, 0.0, design.wild[1] ** -2 if wild[n] else 1.0
        for c in range(size):
            left = residual[c, n] + change[j, 0] * merit[c, item[n]] + change[j, 1] * mirror[c]
            residual[c, n] = left = left + change[j, 2] * factors[0, c]
            squares, pull = squares + exact[c] * left**2, pull + exact[c] * left * shared[c]
        count[level[n]] += size
        by_level[level[n]] += precision[n] * (squares - pull**2 / (prior + weight))
    if len(count) > 1:
        _draw_expertise(rng, design, state.expertise, count, by_level)


#: The rows of one review's table: its scores' departures from their means, where an overall
#: score's is given its criteria's means; their variances; their shares of an impression of SD 1;
#: their weights in the overall score; and their logarithms as slips.
GAP, VARIANCE, SHARED, WEIGHT, SLIP = range(5)


@lean
def _overall(review: Floats, seen: Mask, criteria: int) -> tuple[float, float, float]:
    """Return the overall score's gap, variance and share, given the criteria that are seen."""
    gap, variance, shared = review[GAP, criteria], review[VARIANCE, criteria], 0.0
    for c in range(criteria):
        if seen[c]:
            gap -= review[WEIGHT, c] * review[GAP, c]
        else:
            variance += review[WEIGHT, c] ** 2 * review[VARIANCE, c]
            shared += review[WEIGHT, c] * review[SHARED, c]
    return gap, variance, shared


@lean
def _is_odd(review: Floats, stated: Mask, criteria: int) -> bool:
    """Say whether any score is far out. Which are slips plays no part, so moves stay reversible."""
    odd = False
    for c in range(len(stated)):
        gap, variance, shared = review[GAP, c], review[VARIANCE, c], review[SHARED, c]
        if c == criteria:
            gap, variance, shared = _overall(review, stated, criteria)
        odd |= stated[c] and gap**2 > _ODD**2 * (variance + shared**2)
    return odd


@lean
def _weigh(
    review: Floats, seen: Mask, criteria: int, prior: float, overall_slip: float
) -> tuple[float, float, float]:
    """Return a review's log density, and the pull and the precision of its impression."""
    squares, pull, weight, volume, density, slips = 0.0, 0.0, prior, 1.0, 0.0, 0
    for c in range(len(seen)):
        gap, variance, shared = review[GAP, c], review[VARIANCE, c], review[SHARED, c]
        if c == criteria:
            gap, variance, shared = _overall(review, seen, criteria)
            if slips > 1 and review[SLIP, c]:
                density += -math.inf if seen[c] else -math.log(overall_slip)
        if seen[c]:
            exact, volume = 1 / variance, volume * 2 * math.pi * variance
            squares, pull = squares + exact * gap**2, pull + exact * gap * shared
            weight += exact * shared**2
        else:
            density, slips = density + review[SLIP, c], slips + (review[SLIP, c] != 0)
    return (
        density + (pull**2 / weight - squares - math.log(volume * weight / prior)) / 2,
        pull,
        weight,
    )


@helper
def _draw_reviews(rng: np.random.Generator, design: Design, state: State) -> None:
    """Draw each review's slips and wildness, its impression, and what its other scores meant."""
    value, residual, score, stated = state.value, state.residual, design.score, design.stated
    size, criteria, (chance, factor) = len(value), design.criteria, design.wild
    factors, precision = _factors(design, state, RATERS), _precisions(design, state)
    review, error = np.zeros((5, size)), np.empty(size)
    seen, given = np.empty(size, np.bool_), np.empty(size, np.bool_)
    usual, own, slip, all_seen = state.weight, state.rater_weight, design.slip, state.seen
    wild, impression, extra, sd = state.wild, state.impression, state.extra, state.scales[-1, 0]
    for n, j in enumerate(design.group[RATERS]):
        spread, carried = 1 / math.sqrt(precision[n]), 0.0
        for c in range(size):
            weight = usual[c] + own[c, j] if c < len(usual) else 0.0
            review[GAP, c] = score[c, n] - value[c, n] + residual[c, n] + (c == criteria) * carried
            review[VARIANCE, c] = (spread * factors[4, c]) ** 2
            review[SHARED, c], review[WEIGHT, c] = spread * factors[3, c], weight
            review[SLIP, c], seen[c], given[c] = slip[c, n], all_seen[c, n], stated[c, n]
            carried += weight * residual[c, n]
        prior = factor**-2 if wild[n] else 1.0
        now = _weigh(review, seen, criteria, prior, design.overall_slip)
        # One score is doubted or believed. Where two clash, the blame may also change places.
        for move in range(_TRIES * size if _is_odd(review, given, criteria) else 1):
            a = int(size * rng.random())
            b = int(size * rng.random()) if move % 2 else a
            if given[a] and given[b] and (seen[a] != seen[b] or not move % 2):
                before = seen[a], seen[b]
                seen[a], seen[b] = not before[0], not before[1]
                new = _weigh(review, seen, criteria, prior, design.overall_slip)
                if accepts(rng, new[0] - now[0]):
                    now = new
                else:
                    seen[a], seen[b] = before
        pull, tame = now[1], now[2] - prior + 1
        loose = tame - 1 + factor**-2
        odds = math.sqrt(tame / loose) * math.exp(min(pull**2 * (1 / loose - 1 / tame) / 2, 50.0))
        odds *= chance / (1 - chance) / factor
        wild[n] = rng.random() * (1 + odds) < odds
        drawn = draw_normal(rng, pull, loose if wild[n] else tame)
        share = wild[n] * (1 - factor**-2)
        noise = math.sqrt(share) * rng.standard_normal() if wild[n] else 0.0
        impression[n], extra[n] = drawn, sd * spread * (share * drawn + noise)

        # Errors from their prior are moved by what they leave of the overall score unexplained.
        left = 0.0
        for c in range(size):
            all_seen[c, n], error[c] = seen[c], 0.0
            if not seen[c] or (c == criteria and left):
                error[c] = math.sqrt(review[VARIANCE, c]) * rng.standard_normal()
                left -= error[c] * (review[WEIGHT, c] if c < criteria else 1.0)
        if criteria < size and seen[criteria] and left:
            gap, variance, shared = _overall(review, seen, criteria)
            left = (left + gap - shared * drawn) / variance
        else:
            left = 0.0
        carried = 0.0
        for c in range(size):
            meant = review[SHARED, c] * drawn + error[c] + (c == criteria) * carried
            meant += review[WEIGHT, c] * review[VARIANCE, c] * left
            gap = review[GAP, c] if seen[c] else meant
            value[c, n] = score[c, n] - review[GAP, c] + gap
            residual[c, n] = gap - (c == criteria) * carried
            carried += review[WEIGHT, c] * gap


class _Family(NamedTuple):
    """Coefficients that share a prior, with the SD or, if it is learned, the scale of its prior.

    `on_items` and `on_raters` are what a term adds to all the criteria.
    """

    name: str
    size: int
    sigma: float
    mu: float = 0.0
    learned: bool = False
    on_items: Any = 0.0
    on_raters: Any = 0.0


def _families(structure: Any, priors: Mapping[str, Prior]) -> list[_Family]:
    """List the means, weights and shifts, and then the terms."""
    size, criteria = len(structure.unit), structure.is_criterion.sum()
    counts = {"mean": size, "weight": criteria * structure.has_overall}
    families = [_Family(k, n, priors[k]["sigma"], priors[k]["mu"]) for k, n in counts.items()]
    families.append(_Family("shift", size * len(structure.shifted), priors["shift"]["sigma"]))
    if count := len(structure.item_pattern):
        item, rater = (priors[name]["beta"] for name in ("pool_sd", "pool_ratio"))
        families.append(_Family("pool_z", count, item, 0.0, True, structure.item_pattern))
        families.append(_Family("pool_offset_z", count, rater, 0, True, 0, structure.rater_pattern))
    for part, regression in structure.regressions.items():
        side, sign = ("on_items", 1) if part == "quality" else ("on_raters", -structure.sign)
        unit, beta = sign * regression.unit / structure.gain, priors[f"{part}_beta"]
        if count := len(regression.predictors):
            rows = {side: unit * regression.matrix.T}
            families.append(_Family(f"{part}_beta", count, beta["sigma"], beta["mu"], **rows))
        for codes in regression.group:
            marks = unit * (np.unique(codes)[:, None] == codes)
            scale = priors[f"{part}_group_sd"]["sigma"]
            families.append(_Family(f"{part}_group_z", len(marks), scale, 0, True, **{side: marks}))
    return families


def _axes(rows: Floats) -> Floats:
    """Return the combinations of some predictors that are orthogonal to each other."""
    return np.linalg.eigh(rows @ rows.T)[1].T


def _coefficient_lines(structure: Any, families: list[_Family], score: Floats) -> dict[str, Any]:
    """Return the fields of the design that say how the coefficients move.

    Each column's own move together, and so do those of all the criteria. Last, a pattern's quality
    trades against its harshness, since the data may see little but their sum.
    """
    size, items, criterion = len(score), structure.item_pattern.shape[1], structure.is_criterion
    ends = np.cumsum([0, *(family.size for family in families)])
    mean, weight, shift, *terms = np.split(np.eye(ends[-1]), ends[1:-1])
    weight_axes, shift_axes = _axes(score[: len(weight)]), _axes(structure.shifted)
    shift = shift_axes @ shift.reshape(size, len(shift_axes), ends[-1])
    own = np.concatenate([mean[:, None], shift], axis=1)
    # By coefficient, what it adds to all the criteria of each item, and of each review.
    on_items, on_raters = (
        np.vstack([np.zeros((f.size, count)) + getattr(f, side) for f in families])
        for side, count in (("on_items", items), ("on_raters", len(structure.kinds)))
    )
    leads = [np.arange(ends[f], ends[f + 1]) for f in range(3, len(families))]
    for at, family in enumerate(families[3:]):
        if not family.learned:
            terms[at] = _axes(terms[at] @ np.hstack([on_items, on_raters])) @ terms[at]
            leads[at] = np.full(family.size, -1)
    pooled = "pool_z" in structure.dims
    trades = [terms[1] - terms[0]] if pooled else []
    sets = [*own[criterion], *(np.vstack([weight_axes @ weight, last]) for last in own[~criterion])]
    sets += [np.vstack([own[criterion].sum(axis=0), *terms]), *trades]
    counts, shared = [len(lines) for lines in sets], np.vstack([own[0, :0], *terms, *trades])
    firsts = [*(len(weight) * criterion), len(weight), len(weight) + counts[size]][: len(sets)]
    fixed = [np.zeros((len(weight), score.shape[1])), np.ones(score.shape[1])]
    fixed.append(shift_axes @ structure.shifted)
    on_reviews = np.vstack([*fixed, (shared @ on_raters)[:, structure.rater]])
    leads = [np.full(sum(counts) - len(shared), -1), *leads, *leads[1:2] * pooled]
    return {
        "axes": weight_axes,
        "on_items": np.vstack(
            [np.zeros((len(on_reviews) - len(shared), items)), shared @ on_items]
        ),
        "on_reviews": on_reviews,
        "item_terms": rows_of(on_items),
        "steps": rows_of(np.vstack(sets)),
        "lead": np.concatenate(leads),
        "images": tuple(
            rows_of(np.ones((len(on_reviews), groups + score.shape[1])))
            for groups in (items, len(structure.kinds))
        ),
        "spans": np.column_stack([np.cumsum([0, *counts[:-1]]), firsts, counts]),
        "directions": np.vstack([np.eye(size), *[criterion] * (1 + pooled)]),
    }


def _scale_lines(structure: Any, priors: Mapping[str, Prior]) -> dict[str, Any]:
    """Return the fields of the design that say how the scales move."""
    size, criteria = len(structure.unit), structure.is_criterion.sum()
    mu, rate, sigma = np.zeros((8, size)), np.zeros((8, size)), np.full((8, size), np.inf)
    for name, row in _SCALES.items():
        parameters = priors[name].parameters
        sigma[row], rate[row] = parameters.get("sigma", np.inf), 1 / parameters.get("scale", np.inf)
    mu[LOADING] = np.where(structure.is_criterion, 1.0, priors["halo"]["mu"])
    sigma[LOADING], sigma[LOADING, criteria:] = (
        priors["loading_shift"]["sigma"],
        priors["halo"]["sigma"],
    )
    unit = np.eye(8 * size).reshape(8, size, 8, size)
    lines = [
        [unit[IMPRESSION, :1], unit[GENERAL + side, :1], unit[NOISE], unit[PROFILE + side]]
        for side in range(2)
    ]
    lines[ITEMS].append(unit[LOADING, criteria:])
    if "theme_z" in structure.dims:
        contrasts = np.tensordot(linalg.helmert(criteria), unit[LOADING, :criteria], 1)
        lines[ITEMS] += [unit[THEME], contrasts]
    return {
        "mu": mu,
        "sigma": sigma,
        "rate": rate,
        "lines": tuple(np.vstack(s).copy() for s in lines),
    }


class _Chain(NamedTuple):
    structure: Any
    families: list[_Family]
    design: Design
    state: State
    part: Floats
    part_sd: float


class CriteriaSampler(Sampler[_Chain]):
    """Draws a vector of effects at a time, with a column for each criterion."""

    parts: ClassVar[Collection[str]] = ("quality", "harshness")
    unthinned: ClassVar[Collection[str]] = ("quality",)
    # Every rater has several effects for each column, and few users read their draws.
    memory = 128 * 2**20
    budget = 250_000_000

    def __init__(self, data: Scores) -> None:
        self.score, self.visits = np.array(data.score, float), len(data)

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return the default `draws`, `tune` and `chains`."""
        return {"draws": 400, "tune": 60, "chains": 4}

    def init(self, structure: Any, priors: Mapping[str, Prior], rng: np.random.Generator) -> _Chain:
        """Return a state of its own for each chain, so that R-hat can tell if they forget it."""
        score, families = structure.table(self.score), _families(structure, priors)
        seen = structure.stated & (np.abs(score) < _STRAY)
        seen[-1] &= ~structure.is_criterion[-1] * (seen != structure.stated).sum(axis=0) < 2
        slip = np.log(structure.slip / (1 - structure.slip) * structure.slip_density(score))
        fields: dict[str, Any] = {
            "group": np.array([structure.item, structure.rater]),
            "level": structure.level,
            "criteria": int(structure.is_criterion.sum()),
            "score": score,
            "stated": structure.stated,
            "slip": slip * structure.stated,
            "overall_slip": float(structure.slip[-1, 0]),
            "wild": structure.wild,
            "slope_sd": structure.slope_sd,
            **{k: getattr(structure, k) for k in ("floor", "mirror", "share", "kinds")},
            "others": (float(priors["expertise"]["sigma"]), float(priors["weight_sd"]["scale"])),
            **_scale_lines(structure, priors),
            **_coefficient_lines(structure, families, score * seen),
        }
        # Any other layout of an array would have the sweep compiled again.
        fields |= {k: v.copy() for k, v in fields.items() if isinstance(v, np.ndarray)}
        design = Design(**fields)
        (size, reviews), raters, weights = score.shape, len(structure.kinds), families[1].size
        with np.errstate(divide="ignore"):
            scales = np.minimum(design.sigma, 1 / design.rate) * rng.uniform(0.4, 1, (8, size))
        scales[LOADING], scales[THEME] = structure.is_criterion, 0.0
        names, sizes, sigma, mu, learned = map(
            np.array, zip(*(f[:5] for f in families), strict=True)
        )
        coefficients = Coefficients(
            values=np.zeros(sizes.sum()),
            family=np.repeat(np.arange(len(families)), sizes),
            mu=mu.astype(float),
            sd=sigma * np.where(learned, rng.uniform(0.4, 1, len(families)), 1),
            scale=sigma * learned,
            cauchy=np.char.startswith(names, "pool"),
            parent=np.where(names == "pool_offset_z", np.arange(len(families)) - 1, -1),
        )
        state = State(
            value=score * seen,
            residual=score * seen,
            seen=seen,
            impression=np.zeros(reviews),
            extra=np.zeros(reviews),
            wild=np.zeros(reviews, bool),
            scales=scales,
            deviates=(np.zeros((2 + size, design.on_items.shape[1])), np.zeros((2 + size, raters))),
            coefficients=coefficients,
            weight=coefficients.values[size : size + weights],
            rater_weight=np.zeros((weights, raters)),
            weight_sd=design.others[1] * rng.uniform(0.4, 1, weights),
            slope=np.ones(raters),
            expertise=np.zeros(len(design.share)),
        )
        part = np.zeros(structure.parts[ITEMS].max() + 1)
        return _Chain(structure, families, design, state, part, priors["part"]["sigma"])

    def step(
        self, rng: np.random.Generator, structure: Any, state: _Chain, sweeps: int, tuning: int
    ) -> None:
        """Make so many sweeps."""
        sweep(rng, state.design, state.state, int(sweeps))
        state.part[:] = rng.normal(0, state.part_sd, len(state.part))  # no score depends on it

    def position(self, state: _Chain) -> Arrays:
        """Return the free variables, and quality."""
        structure, families, design, now = state[:4]
        (items, raters), scales, criteria = now.deviates, now.scales, design.criteria
        found = {
            name: scales[row, 0] if row >= GENERAL else scales[row] for name, row in _SCALES.items()
        }
        found |= {"item_z": items[0], "theme_z": items[1], "item_profile_z": items[2:]}
        found |= {"offset_z": raters[0], "rater_profile_z": raters[2:], "slope": now.slope}
        found |= {"impression_z": now.impression, "expertise": now.expertise, "part": state.part}
        found |= {"weight_sd": now.weight_sd, "weight_z": now.rater_weight / now.weight_sd[:, None]}
        loading = scales[LOADING, :criteria]
        found |= {"loading_shift": loading - loading.mean(), "halo": scales[LOADING, -1]}
        values, family, _, sd = now.coefficients[:4]
        for f, (name, *_) in enumerate(families):
            learned = name.endswith("_z")
            found[name] = np.append(found.get(name, ()), values[family == f] / sd[f] ** learned)
            if learned:
                found[f"{name[:-2]}_sd"] = np.append(found.get(f"{name[:-2]}_sd", ()), sd[f])
        found["shift"] = found["shift"].reshape(len(design.floor), -1)
        found["base_noise"], found["base_weight"] = found.pop("noise"), found.pop("weight")
        if "pool_z" in found:
            found["pool_sd"], found["pool_ratio"] = sd[3], sd[4] / sd[3]
        point = {name: found[name] for name in structure.all_dims if name in found}
        point |= structure.outputs(np, point, only_quality=True)
        # Single precision halves the bulk, but the loadings must sum to exactly zero.
        return {
            name: value.astype(np.float32) if name.endswith("_z") or name == "slope" else value
            for name, value in point.items()
        }
