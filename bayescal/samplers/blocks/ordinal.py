"""Moves for the gaps between cut points: the common bend, and raters' stretch and shape.

Given its latent value, a score's place within its bin is held while the cut points move, so
the latent values move with them. Were they held instead, they would pin every cut point
between its nearest two. The log-likelihood of log gaps ``u`` is then

    counts . u - (exp(u), 1) . form . (exp(u), 1) / 2

for a matrix ``form`` that one pass over the scores gives. Only its lower triangle is kept.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.gaussian import trade
from bayescal.samplers.blocks.univariate import (
    dot,
    draw_log_factor,
    draw_sd,
    slice_sampler,
    total,
    transform,
)
from bayescal.samplers.compile import helper, lean

STRETCH, SHAPE = range(2)
_BEND_SWEEPS = 6


class Curves(NamedTuple):
    """Raters' cut points. A slope is ``exp(bend[segment] + stretch[rater] + shape[rater, zone])``.

    Attributes
    ----------
    bend, stretch, shape
    sds, priors : the SDs of stretch and shape, and the sigmas of their half-normal priors
    learned : 0, 1 for stretch alone, or 2 for both
    mu, sigma : the prior of the bend
    zone : by segment
    knots : by knot, the row that a rater's slopes multiply to give its height
    gaps, factors : the exponentials of the bend, and by rater and zone of the rest
    below : by knot, the row that a rater's `factors` multiply to give its height
    """

    bend: Floats
    stretch: Floats
    shape: Floats
    sds: Floats
    priors: Floats
    learned: int
    mu: float
    sigma: float
    zone: Codes
    knots: Floats
    gaps: Floats
    factors: Floats
    below: Floats


class Places(NamedTuple):
    """By score, where its latent value lies: so far `along` a `segment`, or beyond an `end`.

    Its `height` is that of the place on its rater's curve, times a `factor` of its own. A score
    with no `precision` is not in use. Scores are in the order of their items.
    """

    item: Codes
    rater: Codes
    segment: Codes
    along: Floats
    end: Codes
    factor: Floats
    height: Floats
    precision: Floats
    residual: Floats


@helper
def trace_curves(curves: Curves) -> None:
    """Make `gaps`, `factors` and `below` true."""
    gaps, factors, below, zone = curves.gaps, curves.factors, curves.below, curves.zone
    transform(below.reshape(below.size), 0.0, 0.0)
    for m in range(len(zone)):
        gaps[m] = math.exp(curves.bend[m])
        for knot in range(len(below)):
            below[knot, zone[m]] += gaps[m] * curves.knots[knot, m]
    for j in range(len(factors)):
        for z in range(factors.shape[1]):
            factors[j, z] = math.exp(curves.stretch[j] + curves.shape[j, z])


@lean
def slope_of(curves: Curves, j: int, m: int) -> float:
    """Return a rater's distance between cut points on a segment, per unit of score."""
    return curves.gaps[m] * curves.factors[j, curves.zone[m]]


@lean
def height_of(curves: Curves, j: int, m: int, along: float) -> float:
    """Return the latent value that a rater puts so far along a segment."""
    height = slope_of(curves, j, m) * along
    for z in range(curves.below.shape[1]):
        height += curves.below[m, z] * curves.factors[j, z]
    return height


@helper
def _follow(curves: Curves, places: Places, effects: Floats, sd: float, group: Codes) -> None:
    """Move the latent values with new cut points, and each effect with its conditional mean."""
    trace_curves(curves)
    _, rater, segment, along, _, factor, height, precision, residual = places
    weights, steps = np.zeros(len(effects)), np.zeros(len(effects))
    for n in range(len(residual)):
        change = factor[n] * height_of(curves, rater[n], segment[n], along[n]) - height[n]
        height[n] += change
        residual[n] += change
        weights[group[n]] += precision[n]
        steps[group[n]] += precision[n] * change
    for g in range(len(effects)):
        steps[g] /= weights[g] + 1 / sd**2
        effects[g] += steps[g]
    for n in range(len(residual)):
        residual[n] -= steps[group[n]]


@lean
def _add_outer(forms: Floats, j: int, row: Floats, weight: float) -> None:
    for a in range(len(row)):
        scaled = weight * row[a]
        for b in range(a + 1):
            forms[j, a, b] += scaled * row[b]


@helper
def _draw_log_gaps(
    rng: np.random.Generator, logs: Floats, counts: Floats, forms: Floats, mu: float, sd: float
) -> None:
    """Update each row of `logs`, whose prior is normal, one element at a time."""
    size, weight = logs.shape[1], 1 / sd**2
    gaps = np.empty(size)
    for j in range(len(logs)):
        for m in range(size):
            gaps[m] = math.exp(logs[j, m])
        for m in range(size):
            pull = -forms[j, size, m]
            for other in range(size):
                if other != m:
                    pull -= forms[j, max(m, other), min(m, other)] * gaps[other]
            linear = counts[j, m] + (mu - logs[j, m]) * weight
            terms = (linear, weight, pull * gaps[m], forms[j, m, m] * gaps[m] ** 2, 0.0)
            logs[j, m] += draw_log_factor(rng, 7 / math.sqrt(weight + counts[j, m]), terms)
            gaps[m] = math.exp(logs[j, m])


@helper
def draw_bend(
    rng: np.random.Generator, curves: Curves, places: Places, items: Floats, sd: float
) -> None:
    """Draw the common bend with the items' effects integrated out, keeping `places` true."""
    item, rater, segment, along, end, factor, height, precision, residual = places
    size, factors, zone, knots = len(curves.bend), curves.factors, curves.zone, curves.knots
    form, counts = np.zeros((1, size + 1, size + 1)), np.zeros((1, size))
    row, pooled, item_weight = np.empty(size + 1), np.zeros(size + 1), 1 / sd**2
    for n in range(len(residual)):
        if precision[n]:
            j, own, weight = rater[n], segment[n], precision[n]
            for m in range(size):
                row[m] = factor[n] * factors[j, zone[m]] * knots[own, m]
            row[own] += factor[n] * factors[j, zone[own]] * along[n]
            row[size] = residual[n] + items[item[n]] - height[n]
            _add_outer(form, 0, row, weight)
            counts[0, own] += end[n] == 0
            item_weight += weight
            for m in range(size + 1):
                pooled[m] += weight * row[m]
        if n + 1 == len(residual) or item[n + 1] != item[n]:
            _add_outer(form, 0, pooled, -1 / item_weight)
            item_weight = 1 / sd**2
            for m in range(size + 1):
                pooled[m] = 0.0
    for _ in range(_BEND_SWEEPS):
        _draw_log_gaps(rng, curves.bend.reshape((1, size)), counts, form, curves.mu, curves.sigma)
    _follow(curves, places, items, sd, item)


@lean
def _approximate(sd: float, pull: float, weight: float) -> tuple[float, float]:
    """Return the posterior mean and SD of an effect over `sd`, were its likelihood normal."""
    spread = 1 / math.sqrt(1 + sd**2 * weight)
    return sd * spread**2 * pull, spread


@partial(slice_sampler, reflects=True)
def _draw_carrying_step(step: float, context: Any) -> float:
    start, prior, standard, pulls, weights, counts, forms, gaps = context
    if start**2 + step <= 0:
        return -math.inf
    sd, size = math.sqrt(start**2 + step), standard.shape[1]
    result, jacobian = -((sd / prior) ** 2) / 2 - math.log(sd), 1.0
    for j in range(len(standard)):
        for m in range(size):
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            z = mean + spread * standard[j, m]
            gaps[m] = math.exp(sd * z)
            cross = forms[j, size, m] + forms[j, m, m] * gaps[m] / 2
            for other in range(m):
                cross += forms[j, m, other] * gaps[other]
            result += counts[j, m] * sd * z - z**2 / 2 - cross * gaps[m]
            jacobian *= spread
        if jacobian < 1e-200:
            result, jacobian = result + math.log(jacobian), 1.0
    return result + math.log(jacobian)


@helper
def _draw_rater_logs(
    rng: np.random.Generator, logs: Floats, counts: Floats, forms: Floats, sd: float, prior: float
) -> float:
    """Update raters' log factors and return their new SD.

    These effects cannot be integrated out. Instead they are carried along with the SD, each
    keeping its place in a normal approximation of its posterior. The move is exact however poor
    the approximation, and as free as integration where that is good, as it is near zero.
    """
    _draw_log_gaps(rng, logs, counts, forms, 0.0, sd)
    flat, size = logs.reshape(logs.size), logs.shape[1]
    sd = draw_sd(rng, sd, prior, logs.size, dot(flat, flat))
    pulls, weights, standard = np.empty(logs.shape), np.empty(logs.shape), np.empty(logs.shape)
    for j in range(len(logs)):
        for m in range(size):
            pulls[j, m] = counts[j, m]
            for other in range(size + 1):
                pulls[j, m] -= forms[j, max(m, other), min(m, other)]
            weights[j, m] = counts[j, m] + forms[j, m, m]
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            standard[j, m] = (logs[j, m] / sd - mean) / spread
    context = (sd, prior, standard, pulls, weights, counts, forms, np.empty(size))
    # The step is in the variance, which the scores pin about equally well whatever its size.
    typical = (1 + total(weights.reshape(logs.size))) / logs.size
    width = min(20 * (prior**2 + 1 / typical) / math.sqrt(logs.size), 10 * prior**2)
    sd = math.sqrt(sd**2 + _draw_carrying_step(rng, width, context))
    for j in range(len(logs)):
        for m in range(size):
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            logs[j, m] = sd * (mean + spread * standard[j, m])
    return sd


@helper
def _rater_forms(
    curves: Curves, places: Places, offsets: Floats, sd: float
) -> tuple[Floats, Floats]:
    """Return the counts and forms of the raters' shapes, with their offsets integrated out."""
    _, rater, segment, along, end, factor, height, precision, residual = places
    (raters, size), zone, gaps, below = curves.shape.shape, curves.zone, curves.gaps, curves.below
    forms, counts = np.zeros((raters, size + 2, size + 2)), np.zeros((raters, size))
    row = np.empty(size + 2)
    for n in range(len(residual)):
        if precision[n]:
            j, m = rater[n], segment[n]
            for z in range(size):
                row[z] = factor[n] * below[m, z]
            row[zone[m]] += factor[n] * gaps[m] * along[n]
            row[size], row[size + 1] = residual[n] + offsets[j] - height[n], 1.0
            _add_outer(forms, j, row, precision[n])
            counts[j, zone[m]] += end[n] == 0
    for j in range(raters):
        stretch, share = math.exp(curves.stretch[j]), 1 / (forms[j, -1, -1] + 1 / sd**2)
        for a in range(size + 1):
            for b in range(a + 1):
                form = forms[j, a, b] - forms[j, -1, a] * forms[j, -1, b] * share
                forms[j, a, b] = form * (stretch if a < size else 1) * (stretch if b < size else 1)
    return counts, forms


@helper
def draw_rater_curves(
    rng: np.random.Generator, curves: Curves, places: Places, offsets: Floats, sd: float
) -> None:
    """Draw shapes and stretches with the offsets integrated out, keeping `places` true."""
    counts, forms = _rater_forms(curves, places, offsets, sd)
    stretch, shape, sds, priors = curves.stretch, curves.shape, curves.sds, curves.priors
    raters, size = shape.shape
    if curves.learned > SHAPE:
        sds[SHAPE] = _draw_rater_logs(rng, shape, counts, forms, sds[SHAPE], priors[SHAPE])
    # A stretch is one factor on all of a rater's gaps, so its form is the sum of theirs.
    summed, sums, row = np.zeros((raters, 2, 2)), np.zeros((raters, 1)), np.empty(size)
    for j in range(raters):
        for m in range(size):
            row[m] = math.exp(shape[j, m] - stretch[j])
            sums[j, 0] += counts[j, m]
            summed[j, 1, 0] += row[m] * forms[j, size, m]
            for other in range(m + 1):
                summed[j, 0, 0] += (1 + (other < m)) * row[m] * forms[j, m, other] * row[other]
    logs = stretch.reshape((raters, 1))
    sds[STRETCH] = _draw_rater_logs(rng, logs, sums, summed, sds[STRETCH], priors[STRETCH])
    _follow(curves, places, offsets, sd, places.rater)


@slice_sampler
def _draw_split_step(step: float, context: Any) -> float:
    which, sds, priors, raters, zones, within, between = context
    stretch = (sds[STRETCH] * math.exp(step * (which == STRETCH))) ** 2
    shape = (sds[SHAPE] * math.exp(step * (which == SHAPE))) ** 2
    mean = stretch + shape / zones
    twice = raters * (math.log(mean) + (zones - 1) * math.log(shape))
    twice += between / mean + within / shape
    return step - (twice + stretch / priors[STRETCH] ** 2 + shape / priors[SHAPE] ** 2) / 2


@helper
def trade_curves(rng: np.random.Generator, curves: Curves) -> None:
    """Move between bend, stretch and shape, whose sum alone the scores can see."""
    bend, stretch, shape, sds = curves[:4]
    raters, zones = shape.shape
    if curves.learned > SHAPE:
        # The SDs are drawn given only the sums of stretch and shape, which are then split anew.
        within = between = 0.0
        for j in range(raters):
            mean = total(shape[j]) / zones
            between += (stretch[j] + mean) ** 2
            for z in range(zones):
                within += (shape[j, z] - mean) ** 2
        for which in range(2):
            context = (which, sds, curves.priors, raters, zones, within, between)
            sds[which] *= math.exp(_draw_split_step(rng, 2.0, context))
        for j in range(raters):
            trade(rng, stretch[j : j + 1], 0.0, sds[STRETCH], shape[j], sds[SHAPE])
        first = 0
        for z in range(zones):
            last = first
            while last < len(bend) and curves.zone[last] == z:
                last += 1
            trade(rng, bend[first:last], curves.mu, curves.sigma, shape[:, z], sds[SHAPE])
            first = last
    if curves.learned > STRETCH:
        trade(rng, bend, curves.mu, curves.sigma, stretch, sds[STRETCH])
