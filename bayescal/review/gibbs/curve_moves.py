"""Moves for the gaps between cut points: the common bend, and raters' stretch and shape.

Given its latent value, a score's place within its bin is held while the cut points move, so
the latent values move with them. Were they held instead, they would pin every cut point
between its nearest two. The log-likelihood of log gaps ``u`` is then

    counts . u - (exp(u), 1) . form . (exp(u), 1) / 2

for a matrix ``form`` that one pass over the scores gives.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.review.gibbs.state import BEND, SHAPE_SD, STRETCH_SD, Priors, State
from bayescal.samplers.blocks.univariate import (
    dot,
    draw_log_factor,
    draw_normal,
    draw_sd,
    slice_sampler,
    total,
    transform,
)
from bayescal.samplers.compile import helper

# Newton's proposals are cheaper than slices, but can stick where the scores say more than this.
_MOST_FOR_NEWTON = 15.0


@helper
def _newton(
    log: float, factor: float, count: float, pull: float, own: float, mu: float, weight: float
) -> tuple[float, float, float]:
    """Return a log gap's log density, and the mean and precision of a proposal from there."""
    height = count * log + factor * (pull - own * factor / 2) - weight * (log - mu) ** 2 / 2
    gradient = count + factor * (pull - own * factor) - weight * (log - mu)
    curvature = weight + own * factor**2 + max(factor * (own * factor - pull), 0.0)
    return height, log + gradient / curvature, curvature


@helper
def draw_log_gaps(
    rng: np.random.Generator, logs: Floats, counts: Floats, forms: Floats, mu: float, sd: float
) -> None:
    """Update each row of `logs`, whose prior is normal, one element at a time."""
    size, weight = logs.shape[1], 1 / sd**2
    factors = np.empty(size)
    for j in range(len(logs)):
        for m in range(size):
            factors[m] = math.exp(logs[j, m])
        for m in range(size):
            pull = -forms[j, m, size]
            for other in range(size):
                if other != m:
                    pull -= forms[j, m, other] * factors[other]
            count, own, old, factor = counts[j, m], forms[j, m, m], logs[j, m], factors[m]
            if count + own > _MOST_FOR_NEWTON:
                linear = count + (mu - old) * weight
                terms = (linear, weight, pull * factor, own * factor**2, 0.0)
                logs[j, m] += draw_log_factor(rng, 6 / math.sqrt(weight + count), terms)
                factors[m] = math.exp(logs[j, m])
                continue
            height, centre, curvature = _newton(old, factor, count, pull, own, mu, weight)
            z = rng.standard_normal()
            new = centre + z / math.sqrt(curvature)
            factor = math.exp(new)
            new_height, back, new_curvature = _newton(new, factor, count, pull, own, mu, weight)
            gain = new_height - height + (z**2 - new_curvature * (old - back) ** 2) / 2
            if gain + math.log(new_curvature / curvature) / 2 > -rng.standard_exponential():
                logs[j, m], factors[m] = new, factor


@helper
def _approximate(sd: float, pull: float, weight: float) -> tuple[float, float]:
    """Return the posterior mean and SD of an effect over `sd`, were its likelihood normal."""
    spread = 1 / math.sqrt(1 + sd**2 * weight)
    return sd * spread**2 * pull, spread


@partial(slice_sampler, reflects=True)
def _draw_carrying_step(step: float, context: Any) -> float:
    start, prior, standard, pulls, weights, counts, forms, factors = context
    if start**2 + step <= 0:
        return -math.inf
    sd, size = math.sqrt(start**2 + step), standard.shape[1]
    result, jacobian = -((sd / prior) ** 2) / 2 - math.log(sd), 1.0
    for j in range(len(standard)):
        for m in range(size):
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            z = mean + spread * standard[j, m]
            factors[m] = math.exp(sd * z)
            result += counts[j, m] * sd * z - z**2 / 2
            jacobian *= spread
        for m in range(size):
            cross = forms[j, m, size] + forms[j, m, m] * factors[m] / 2
            for other in range(m):
                cross += forms[j, m, other] * factors[other]
            result -= cross * factors[m]
        if jacobian < 1e-200:
            result += math.log(jacobian)
            jacobian = 1.0
    return result + math.log(jacobian)


@helper
def draw_rater_logs(
    rng: np.random.Generator, logs: Floats, counts: Floats, forms: Floats, sd: float, prior: float
) -> float:
    """Update raters' log factors and return their new SD.

    These effects cannot be integrated out. Instead they are carried along with the SD, each
    keeping its place in a normal approximation of its posterior. The move is exact however poor
    the approximation, and as free as integration where that is good, as it is near zero.
    """
    draw_log_gaps(rng, logs, counts, forms, 0.0, sd)
    flat = logs.reshape(logs.size)
    sd = draw_sd(rng, sd, prior, logs.size, dot(flat, flat))
    size = logs.shape[1]
    pulls, weights, standard = np.empty(logs.shape), np.empty(logs.shape), np.empty(logs.shape)
    for j in range(len(logs)):
        for m in range(size):
            pulls[j, m] = counts[j, m]
            for other in range(size + 1):
                pulls[j, m] -= forms[j, m, other]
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


@slice_sampler
def _draw_split_step(step: float, context: Any) -> float:
    which, scalars, sigma, raters, zones, within, between = context
    stretch = (scalars[STRETCH_SD] * math.exp(step * (which == STRETCH_SD))) ** 2
    shape = (scalars[SHAPE_SD] * math.exp(step * (which == SHAPE_SD))) ** 2
    mean = stretch + shape / zones
    twice = raters * (math.log(mean) + (zones - 1) * math.log(shape))
    twice += between / mean + within / shape
    return step - (twice + stretch / sigma[STRETCH_SD] ** 2 + shape / sigma[SHAPE_SD] ** 2) / 2


@helper
def _draw_split(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Draw the SDs of stretch and shape given only their sums, which must then be split anew."""
    raters, zones = state.shape.shape
    within = between = 0.0
    for j in range(raters):
        mean = total(state.shape[j]) / zones
        between += (state.stretch[j] + mean) ** 2
        for z in range(zones):
            within += (state.shape[j, z] - mean) ** 2
    for which in STRETCH_SD, SHAPE_SD:
        context = (which, state.scalars, priors.sigma, raters, zones, within, between)
        state.scalars[which] *= math.exp(_draw_split_step(rng, 2.0, context))


@helper
def trade_log_gaps(rng: np.random.Generator, state: State, priors: Priors, zone: Codes) -> None:
    """Move between bend, stretch and shape, whose sum alone the scores can see."""
    _draw_split(rng, state, priors)
    bend, stretch, shape = state.bend, state.stretch, state.shape
    (raters, zones), segments = shape.shape, len(bend)
    bend_weight = 1 / priors.sigma[BEND] ** 2
    stretch_weight = 1 / state.scalars[STRETCH_SD] ** 2
    shape_weight = 1 / state.scalars[SHAPE_SD] ** 2
    for j in range(raters):
        pull = total(shape[j]) * shape_weight - stretch[j] * stretch_weight
        step = draw_normal(rng, pull, stretch_weight + zones * shape_weight)
        stretch[j] += step
        transform(shape[j], 1.0, -step)
    for z in range(zones):
        pull, weight = 0.0, raters * shape_weight
        for j in range(raters):
            pull += shape[j, z] * shape_weight
        for m in range(segments):
            if zone[m] == z:
                pull += (priors.mu[BEND] - bend[m]) * bend_weight
                weight += bend_weight
        step = draw_normal(rng, pull, weight)
        for m in range(segments):
            if zone[m] == z:
                bend[m] += step
        for j in range(raters):
            shape[j, z] -= step
    trade_stretch(rng, state, priors)


@helper
def trade_stretch(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Move between the bend and all the stretches."""
    bend, stretch, segments, raters = state.bend, state.stretch, len(state.bend), len(state.stretch)
    bend_weight = 1 / priors.sigma[BEND] ** 2
    stretch_weight = 1 / state.scalars[STRETCH_SD] ** 2
    pull = (segments * priors.mu[BEND] - total(bend)) * bend_weight
    pull += total(stretch) * stretch_weight
    step = draw_normal(rng, pull, segments * bend_weight + raters * stretch_weight)
    transform(bend, 1.0, step)
    transform(stretch, 1.0, -step)
