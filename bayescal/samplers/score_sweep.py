"""The sweep of single scores, which moves whichever terms a model has.

Items, offsets, the mean and every other term on the scale of impressions are one vector of
coefficients. Effects are held at their own size, not divided by their SD as PyMC holds them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.samplers import readings as reading
from bayescal.samplers.blocks import gaussian, ordinal
from bayescal.samplers.blocks.gaussian import Cells, Coefficients, Lines, Rows, combine
from bayescal.samplers.blocks.ordinal import Curves, Places
from bayescal.samplers.blocks.univariate import (
    dot,
    draw_log_factor,
    draw_normal,
    draw_sd,
    slice_sampler,
    total,
    transform,
)
from bayescal.samplers.compile import helper, kernel
from bayescal.samplers.readings import Doubts, Readings

# What a term's column is constant over. The first two are also the first families of coefficients.
ITEMS, RATERS, SCORES = range(3)
# The family that follows those two.
MEAN = 2
# The places of the noise and of the SD of its levels' logarithms.
NOISE, EXPERTISE_SD = range(2)
# So many sweeps trust every score, lest a harsh rater be written off before their offset is known.
_TRUSTING_SWEEPS = 10
# The bend is the dearest to move, and far from the slowest to mix.
_SWEEPS_PER_BEND = 3


class Noise(NamedTuple):
    """The noise at each level of expertise.

    Attributes
    ----------
    sds, priors : `NOISE` and `EXPERTISE_SD`, and the sigmas of their half-normal priors
    expertise, within : by level, its log factor, and the squares within sets of repeats
    floor : the least noise
    level, weight : by score, its level, and its precision over that level's
    """

    sds: Floats
    priors: Floats
    expertise: Floats
    within: Floats
    floor: float
    level: Codes
    weight: Floats


class Family(NamedTuple):
    """Effects that are integrated out while their SD, the noise and some coefficients move.

    Attributes
    ----------
    effects, sd, prior : the SD is the one element of an array, and its prior is half-normal
    group, cell : by score, its effect's position, and its cell of one group at one level
    cell_group, cell_level : by cell
    lines : along which the coefficients move
    """

    effects: Floats
    sd: Floats
    prior: float
    group: Codes
    cell: Codes
    cell_group: Codes
    cell_level: Codes
    lines: Lines


class Zooms(NamedTuple):
    """Log factors on the cut points: each one's scores and shift, and where a covariate's begin."""

    values: Floats
    sd: float
    scores: Rows
    shift: Codes
    start: Codes


class State(NamedTuple):
    """One draw, and the arrays that a sweep reads. Every free variable is a view of `stored`.

    Attributes
    ----------
    sweeps : how many have been made
    score : in standard units, unless there are cut points
    families : the items, the offsets, and any slopes, which are held less 1
    columns : for each owner, a row for every coefficient but the items' and the offsets
    across : the lines along which no effects are integrated out
    """

    stored: Floats
    sweeps: Codes
    score: Floats
    coefficients: Coefficients
    families: tuple[Family, Family, Family]
    columns: tuple[Rows, Rows, Rows]
    across: Lines
    noise: Noise
    zooms: Zooms
    curves: Curves
    places: Places
    doubts: Doubts
    readings: Readings


@helper
def _set_precision(noise: Noise, precision: Floats, weighted: bool) -> None:
    """Give each score its level's precision, and if asked its own weight."""
    by_level, weight = np.empty(len(noise.expertise)), noise.weight
    for level, expertise in enumerate(noise.expertise):
        by_level[level] = 1 / ((noise.sds[NOISE] * math.exp(expertise)) ** 2 + noise.floor**2)
    for n, level in enumerate(noise.level):
        precision[n] = by_level[level] * (weight[n] if weighted else 1.0)


@helper
def _draw_zooms(
    rng: np.random.Generator, zooms: Zooms, coefficients: Coefficients, places: Places
) -> None:
    """Stretch the scale under each value of a covariate, about the mean height of its scores."""
    zoom, sd, (start, column, _) = zooms[:3]
    values, (end, _, height, precision, residual) = coefficients.values, places[4:]
    for z, k in enumerate(zooms.shift):
        scores, shift_sd = column[start[z] : start[z + 1]], coefficients.sd[coefficients.family[k]]
        pivot = weight = inner = 0.0
        for n in scores:
            pivot += precision[n] * height[n]
            weight += precision[n]
            inner += precision[n] > 0 and end[n] == 0
        pivot = pivot / weight if weight else 0.0
        pull, grow = pivot * (pivot - values[k]) / shift_sd**2, (pivot / shift_sd) ** 2
        for n in scores:
            pull += precision[n] * (height[n] - pivot) * (height[n] - pivot - residual[n])
            grow += precision[n] * (height[n] - pivot) ** 2
        terms = (inner - zoom[z] / sd**2, 1 / sd**2, pull, grow, 0.0)
        step = draw_log_factor(rng, 6 / math.sqrt(len(scores) + 1 / sd**2), terms)
        growth = math.expm1(step)
        zoom[z] += step
        values[k] += growth * pivot
        for n in scores:
            residual[n] += growth * (height[n] - pivot)
            height[n] += growth * height[n]


@helper
def _draw_across(
    rng: np.random.Generator,
    lines: Lines,
    coefficients: Coefficients,
    precision: Floats,
    residual: Floats,
) -> None:
    """Move the terms of single scores, and along lines where terms make up for each other."""
    pulls = np.empty(len(residual) if len(lines.images.value) else 0)
    for n in range(len(pulls)):
        pulls[n] = precision[n] * residual[n]
    added = gaussian.draw_coefficients(rng, lines, coefficients, 0.0, precision, pulls)
    for n in range(len(added)):
        residual[n] -= added[n]


@helper
def _squares(noise: Noise, residual: Floats) -> tuple[Floats, Floats]:
    """Return by level the count of the scores in use, and the squares of their residuals."""
    levels, weight = len(noise.within), noise.weight
    counts, squares = np.empty(levels), np.empty(levels)
    for level in range(levels):  # few, and a loop that adds to one number is far quicker
        count, summed = 0.0, noise.within[level]
        for n in range(len(residual)):
            own = weight[n] * (noise.level[n] == level)
            count, summed = count + (own > 0), summed + own * residual[n] ** 2
        counts[level], squares[level] = count, summed
    return counts, squares


@helper
def _draw_family(
    rng: np.random.Generator,
    family: Family,
    factor: Floats,
    coefficients: Coefficients,
    noise: Noise,
    residual: Floats,
) -> None:
    """Draw some effects' SD, the noise and some coefficients, and then the effects themselves."""
    effects, sd, prior, levels = (
        family.effects,
        family.sd[0],
        (family.prior, math.inf),
        len(noise.within),
    )
    gaussian.add_effects(residual, effects, family.group, factor, 1.0)
    weight, pull = gaussian.gather(
        len(family.cell_group), family.cell, factor, noise.weight, residual
    )
    (counts, squares), scale, known = _squares(noise, residual), np.empty(levels), np.empty(levels)
    for level, expertise in enumerate(noise.expertise):
        scale[level], known[level] = math.exp(2 * expertise), noise.floor**2
    cells = Cells(family.cell_group, family.cell_level, weight, pull, counts, squares, scale, known)
    weights, pulls = np.empty(len(effects)), np.empty(len(effects))
    gaussian.weigh(cells, noise.sds[NOISE], weights, pulls)
    deviates = gaussian.opposite_deviates(rng, effects, sd, weights, pulls)
    sd, noise.sds[NOISE] = gaussian.trade_noise(
        rng, sd, prior, noise.sds[NOISE], noise.priors[NOISE], cells, weights, pulls
    )
    sd = family.sd[0] = gaussian.draw_spread(rng, sd, prior, weights, pulls)
    added = gaussian.draw_coefficients(rng, family.lines, coefficients, sd, weights, pulls)
    gaussian.place_effects(effects, sd, weights, pulls, deviates)
    for g in range(len(added)):
        added[g] += effects[g]
    gaussian.add_effects(residual, added, family.group, factor, -1.0)


@slice_sampler
def _draw_noise_step(step: float, context: Any) -> float:
    """Step in one level's log noise; or at -1 in all, or at -2 in the log of their spread."""
    line, sds, priors, expertise, floor, counts, squares = context
    factor = math.exp(step) if line == -2 else 1.0
    if line >= 0:
        twice = -(((expertise[line] + step) / sds[EXPERTISE_SD]) ** 2)
    else:
        which = NOISE if line == -1 else EXPERTISE_SD
        twice = 2 * step - (sds[which] * math.exp(step) / priors[which]) ** 2
    for level in range(len(counts)):
        log = factor * expertise[level] + (step if line == -1 or line == level else 0.0)
        variance = (sds[NOISE] * math.exp(log)) ** 2 + floor**2
        if variance < gaussian.LEAST_VARIANCE:
            return -math.inf
        twice -= counts[level] * math.log(variance) + squares[level] / variance
    return twice / 2


@helper
def _draw_noise(rng: np.random.Generator, noise: Noise, residual: Floats) -> None:
    """Draw the noise at each level of expertise, given all the effects."""
    (sds, priors, expertise), levels = noise[:3], len(noise.expertise)
    counts, squares = _squares(noise, residual)
    for line in range(-2, levels) if levels > 1 else range(-1, 0):
        count = counts[line] if line >= 0 else total(counts)
        width = 4.0 if line == -2 else 6 / math.sqrt(count + 4)
        context = (line, sds, priors, expertise, noise.floor, counts, squares)
        step = _draw_noise_step(rng, width, context)
        if line >= 0:
            expertise[line] += step
        else:
            sds[NOISE if line == -1 else EXPERTISE_SD] *= math.exp(step)
            transform(expertise, math.exp(step) if line == -2 else 1.0, 0.0)
    if levels > 1:
        sd, squared = sds[EXPERTISE_SD], dot(expertise, expertise)
        sd = sds[EXPERTISE_SD] = draw_sd(rng, sd, priors[EXPERTISE_SD], levels, squared)
        # The scores see only the product of the noise and the levels' departures from it.
        grow = (sds[NOISE] / priors[NOISE]) ** 2
        terms = (1 + total(expertise) / sd**2, levels / sd**2, 0.0, grow, 0.0)
        step = draw_log_factor(rng, 5 * sd, terms)
        sds[NOISE] *= math.exp(step)
        transform(expertise, 1.0, -step)


@helper
def _trade_slopes(
    rng: np.random.Generator,
    coefficients: Coefficients,
    item: Floats,
    offset: Floats,
    slope: Floats,
    spread: float,
) -> None:
    """Shift, mirror and rescale the items, with the raters' lines making up for it."""
    (values, _, mu, sd), at = coefficients[:4], len(item) + len(offset)
    pull = (mu[MEAN] - values[at]) / sd[MEAN] ** 2 + total(item) / sd[ITEMS] ** 2
    weight = 1 / sd[MEAN] ** 2 + len(item) / sd[ITEMS] ** 2 + dot(slope, slope) / sd[RATERS] ** 2
    step = draw_normal(rng, pull - dot(slope, offset) / sd[RATERS] ** 2, weight)
    values[at] += step
    transform(item, 1.0, -step)
    for j in range(len(slope)):
        offset[j] += step * slope[j]
    transform(slope, 1.0, 1.0)
    # The mirror image fits the scores as well, and a chain that fell into it would never leave.
    if rng.standard_exponential() > 2 * total(slope) / spread**2:
        transform(slope, -1.0, 0.0)
        transform(item, -1.0, 0.0)
    power, size = np.zeros(len(sd)), len(slope)
    power[ITEMS] = -1.0
    terms = (1.0 * size, 0.0, total(slope) / spread**2, dot(slope, slope) / spread**2, 0.0)
    factor = gaussian.rescale(rng, 6 * spread / math.sqrt(size), coefficients, power, terms)
    transform(slope, factor, -1.0)


@helper
def _change_unit(
    rng: np.random.Generator,
    coefficients: Coefficients,
    noise: Noise,
    curves: Curves,
    residual: Floats,
) -> None:
    """Change the unit of impressions, which only the priors fix."""
    power, size, weight = np.zeros(len(coefficients.sd)), len(curves.bend), 1 / curves.sigma**2
    transform(power, 0.0, 1.0)
    linear = 1 + (size * curves.mu - total(curves.bend)) * weight
    terms = (linear, size * weight, 0.0, (noise.sds[NOISE] / noise.priors[NOISE]) ** 2, 0.0)
    factor = gaussian.rescale(rng, 2.0, coefficients, power, terms)
    noise.sds[NOISE] *= factor
    transform(curves.bend, 1.0, math.log(factor))
    transform(residual, factor, 0.0)


@helper
def _add_up_terms(
    columns: tuple[Rows, Rows, Rows],
    values: Floats,
    offset: Floats,
    zooms: Zooms,
    places: Places,
    expected: Floats,
) -> None:
    """Set what is expected of each score but for its item's own effect, and its zoom."""
    item, rater, size = places.item, places.rater, len(expected)
    values = values[item[-1] + 1 + len(offset) :]
    items, raters = (
        combine(columns[ITEMS], values, item[-1] + 1),
        combine(columns[RATERS], values, len(offset)),
    )
    scores = combine(columns[SCORES], values, size)
    for n in range(size):
        expected[n] = items[item[n]] + raters[rater[n]] + offset[rater[n]] + scores[n]
    if len(zooms.values):
        for n, log in enumerate(combine(zooms.scores, zooms.values, size)):
            places.factor[n] = math.exp(log)


@helper
def _set_factors(factor: Floats, values: Floats, group: Codes, plus: float) -> None:
    for n in range(len(factor)):
        factor[n] = plus + (values[group[n]] if len(values) else 0.0)


@kernel
def sweep(rng: np.random.Generator, state: State, trace: Floats, sweeps: int, tuning: bool) -> None:
    """Fill each row of `trace` with the free variables after so many more sweeps."""
    stored, made, score, coefficients, families, columns, across, noise = state[:8]
    zooms, curves, places, doubts, readings = state[8:]
    item, offset, slope = families[0].effects, families[1].effects, families[2].effects
    sd, precision, residual = coefficients.sd, places.precision, places.residual
    ordered, factor = not len(score), np.empty(len(residual))
    for step in range(len(trace) * sweeps):
        if made[0]:  # the first sweep has no residuals yet
            _set_precision(noise, precision, True)
            if ordered and made[0] % _SWEEPS_PER_BEND == 0:
                ordinal.draw_bend(rng, curves, places, item, sd[ITEMS])
            if curves.learned:
                ordinal.draw_rater_curves(rng, curves, places, offset, sd[RATERS])
            _draw_zooms(rng, zooms, coefficients, places)
            _draw_across(rng, across, coefficients, precision, residual)
            if len(readings.shared):
                _set_precision(noise, precision, False)
                reading.pool_repeats(doubts, readings, places, noise.level, noise.within)
            for turn in range(3 if len(slope) else 2):
                # A slope multiplies the item's effect, and so the reverse.
                if turn == 2:
                    _set_factors(factor, item, places.item, 0.0)
                else:
                    _set_factors(factor, slope[:0] if turn else slope, places.rater, 1.0)
                _draw_family(rng, families[turn], factor, coefficients, noise, residual)
            _draw_noise(rng, noise, residual)
            if len(slope):
                _trade_slopes(rng, coefficients, item, offset, slope, families[2].sd[0])
            if ordered:
                for c in range(len(zooms.start) - 1):
                    own = zooms.values[zooms.start[c] : zooms.start[c + 1]]
                    gaussian.trade(rng, curves.bend, curves.mu, curves.sigma, own, zooms.sd)
                ordinal.trade_curves(rng, curves)
                _change_unit(rng, coefficients, noise, curves, residual)
        made[0] += 1
        _add_up_terms(columns, coefficients.values, offset, zooms, places, readings.expected)
        if ordered:
            ordinal.trace_curves(curves)
            _set_precision(noise, precision, False)
            effects, sds = (item, offset), (sd[ITEMS], sd[RATERS])
            stage = made[0] > _TRUSTING_SWEEPS or not tuning, tuning
            reading.draw_readings(rng, doubts, readings, places, curves, effects, sds, stage)
            if len(readings.shared):
                reading.draw_repeats(rng, doubts, readings, places)
        else:
            _set_factors(factor, slope, places.rater, 1.0)
            for n, i in enumerate(places.item):
                residual[n] = score[n] - readings.expected[n] - factor[n] * item[i]
        if (step + 1) % sweeps == 0:
            for k, value in enumerate(stored):
                trace[step // sweeps, k] = value
