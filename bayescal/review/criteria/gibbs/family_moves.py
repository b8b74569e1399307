"""Moves for one family of normal effects, each made with those effects integrated out.

Drawn given its effects, an SD near zero would hardly move, nor would a mean that they can mimic.
"""

import math
from typing import Any

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.gibbs.coefficient_moves import draw_coefficients
from bayescal.review.criteria.state import Family, Fixed, Observations
from bayescal.samplers.blocks.univariate import dot, draw_normal, slice_sampler
from bayescal.samplers.compile import helper, inlined

# One logarithm serves all the factors that can be multiplied without passing this.
_HUGE = 1e200
_FEW = 100  # observations


@inlined
def precision_of(seen: Observations, noise: float, n: int) -> float:
    """Return the precision of one observation."""
    return seen.used[n] / (noise**2 * seen.scale[n] + seen.known[n])


@inlined
def _width(observations: int, most: float) -> float:
    """Return a slice's width. Narrower ones need fewer tries where the data hold an SD close."""
    return most * min(1.0, math.sqrt(_FEW / observations))


@helper
def _noise_terms(seen: Observations, noise: float) -> float:
    """Return twice the log density of the residuals, were there no effects in them."""
    twice, product = 0.0, 1.0
    for n in range(len(seen.residual)):
        if seen.used[n]:
            variance = noise**2 * seen.scale[n] + seen.known[n]
            twice -= seen.residual[n] ** 2 / variance
            product *= variance
            if not 1 / _HUGE < product < _HUGE:
                twice, product = twice - math.log(product), 1.0
    return twice - math.log(product)


@helper
def _effect_terms(weights: Floats, pulls: Floats, sd: float) -> float:
    """Return twice what effects of this SD add to that log density."""
    twice, product = 0.0, 1.0
    for g in range(len(weights)):
        gain = 1 + sd**2 * weights[g]
        twice += (sd * pulls[g]) ** 2 / gain
        product *= gain
        if product > _HUGE:
            twice, product = twice - math.log(product), 1.0
    return twice - math.log(product)


@helper
def _gather(
    family: Family, seen: Observations, noise: float, weights: Floats, pulls: Floats
) -> None:
    for g in range(len(weights)):
        weights[g] = pulls[g] = 0.0
    for n in range(len(seen.residual)):
        leverage = precision_of(seen, noise, n) * family.factor[n]
        weights[family.group[n]] += leverage * family.factor[n]
        pulls[family.group[n]] += leverage * seen.residual[n]


@helper
def _hold(family: Family, seen: Observations, sign: float) -> None:
    for n in range(len(seen.residual)):
        seen.residual[n] += sign * family.effects[family.group[n]] * family.factor[n]


@slice_sampler
def _sd_step(step: float, context: Any) -> float:
    weights, pulls, sd, prior = context
    sd *= math.exp(step)
    return step + _effect_terms(weights, pulls, sd) / 2 - sd / prior


@slice_sampler
def _noise_step(step: float, context: Any) -> float:
    seen, noise, prior = context
    noise *= math.exp(step)
    return step + (_noise_terms(seen, noise) - (noise / prior) ** 2) / 2


@inlined
def _rotated(sd: float, noise: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return abs(sd * cos + noise * sin), abs(noise * cos - sd * sin)


@slice_sampler
def _rotation_step(step: float, context: Any) -> float:
    family, seen, weights, pulls, sd, noise, prior = context
    sd, noise = _rotated(sd, noise, step)
    _gather(family, seen, noise, weights, pulls)
    twice = _noise_terms(seen, noise) + _effect_terms(weights, pulls, sd)
    return (twice - (noise / prior) ** 2) / 2 - sd / family.prior


@helper
def draw_noise(rng: np.random.Generator, seen: Observations, noise: float, prior: float) -> float:
    """Draw the noise, whose prior is half-normal."""
    return noise * math.exp(_noise_step(rng, _width(len(seen.residual), 2.0), (seen, noise, prior)))


@helper
def draw_family(
    rng: np.random.Generator,
    family: Family,
    fixed: Fixed,
    seen: Observations,
    sd: float,
    noise: float,
    noise_prior: float,
) -> tuple[float, float]:
    """Draw the SD, `fixed` and then the effects, keeping the residuals true.

    The SD also trades against the noise, which it cannot be told from where groups are small.
    Returns the SD and the noise.
    """
    _hold(family, seen, 1.0)
    weights, pulls = np.zeros(len(family.effects)), np.zeros(len(family.effects))
    context = (family, seen, weights, pulls, sd, noise, noise_prior)
    sd, noise = _rotated(sd, noise, _rotation_step(rng, _width(len(seen.residual), 1.0), context))
    _gather(family, seen, noise, weights, pulls)
    sd *= math.exp(_sd_step(rng, 3.0, (weights, pulls, sd, family.prior)))
    _draw_fixed(rng, family, fixed, seen, weights, pulls, sd, noise)
    for g in range(len(weights)):
        family.effects[g] = draw_normal(rng, pulls[g], weights[g] + 1 / sd**2)
    _hold(family, seen, -1.0)
    return sd, noise


@helper
def _draw_fixed(
    rng: np.random.Generator,
    family: Family,
    fixed: Fixed,
    seen: Observations,
    weights: Floats,
    pulls: Floats,
    sd: float,
    noise: float,
) -> None:
    """Move the coefficients together, keeping the residuals and `pulls` true."""
    count, size = len(fixed.values), len(seen.residual)
    matrix, pull = np.zeros((count, count)), np.zeros(count)
    shared, leverage = np.zeros((count, len(weights))), np.zeros(size)
    doubt = np.zeros(len(weights))
    for a in range(count):
        for n in range(size):
            leverage[n] = precision_of(seen, noise, n) * fixed.factors[a, n]
            shared[a, family.group[n]] += leverage[n] * family.factor[n]
        for g in range(len(weights)):
            doubt[g] = shared[a, g] / (weights[g] + 1 / sd**2)
        pull[a] = dot(leverage, seen.residual) - dot(doubt, pulls)
        for b in range(a + 1):
            matrix[a, b] = matrix[b, a] = dot(leverage, fixed.factors[b]) - dot(doubt, shared[b])
    values = draw_coefficients(rng, fixed, matrix, pull)
    for a in range(count):
        step, fixed.values[a] = values[a] - fixed.values[a], values[a]
        for n in range(size):
            seen.residual[n] -= step * fixed.factors[a, n]
        for g in range(len(weights)):
            pulls[g] -= step * shared[a, g]
