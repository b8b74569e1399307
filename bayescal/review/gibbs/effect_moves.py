"""Moves for what all the models share: normal effects of items and raters, and the noise.

Variances are drawn with one family of effects integrated out. Drawn given the effects, a
variance near zero would hardly move.
"""

import math
from typing import Any

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.review.gibbs.state import (
    EXPERTISE_SD,
    ITEM_SD,
    MEAN,
    NOISE,
    OFFSET_SD,
    Design,
    Priors,
    State,
    Trace,
)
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

# The lines along which variances move. A number from zero up moves that level's noise.
_EFFECT, _NOISE, _ROTATION, _EXPERTISE = -1, -2, -3, -4
# Beyond this, rounding would swamp the difference of two large sums, and could get a wild
# proposal accepted.
_MOST_PRECISION = 1e10
# Nearer 1, an effect would keep its distance from its mean, and intervals would mix slowly.
_OVERSHOOT = 0.8


@helper
def level_precision(state: State, priors: Priors) -> Floats:
    """Return the precision of a score at each level of expertise."""
    precision = np.empty(len(state.expertise))
    for level in range(len(precision)):
        sd = state.scalars[NOISE] * math.exp(state.expertise[level])
        precision[level] = 1 / (sd**2 + priors.noise_floor**2)
    return precision


@helper
def _moved(step: float, line: int, sd: float, noise: float) -> tuple[float, float, float]:
    """Return the effects' SD, the noise and the factor on expertise, after a step on a line."""
    if line == _ROTATION:
        cos, sin = math.cos(step), math.sin(step)
        return abs(sd * cos + noise * sin), abs(noise * cos - sd * sin), 1.0
    factor = math.exp(step)
    return (
        sd * factor if line == _EFFECT else sd,
        noise * factor if line == _NOISE else noise,
        factor if line == _EXPERTISE else 1.0,
    )


@slice_sampler
def _draw_step(step: float, context: Any) -> float:
    line, which, scalars, expertise, priors, weights, pulls, counts, squares, precision = context
    sd, noise, factor = _moved(step, line, scalars[which], scalars[NOISE])
    twice = -((sd / priors.sigma[which]) ** 2) - (noise / priors.sigma[NOISE]) ** 2
    if line >= 0:
        twice -= ((expertise[line] + step) / scalars[EXPERTISE_SD]) ** 2
    elif line != _ROTATION:
        twice += 2 * step
    if line == _EXPERTISE:
        twice -= (factor * scalars[EXPERTISE_SD] / priors.sigma[EXPERTISE_SD]) ** 2
    for level in range(len(precision)):
        own = noise * math.exp(factor * expertise[level] + (step if level == line else 0.0))
        precision[level] = 1 / (own**2 + priors.noise_floor**2)
        if precision[level] > _MOST_PRECISION:
            return -math.inf
        twice += counts[level] * math.log(precision[level]) - squares[level] * precision[level]
    determinant = 1.0
    for group in range(len(weights)):
        weight = pull = 0.0
        for level in range(len(precision)):
            weight += weights[group, level] * precision[level]
            pull += pulls[group, level] * precision[level]
        gain = 1 + sd**2 * weight
        twice += (sd * pull) ** 2 / gain
        # One logarithm serves many groups.
        determinant *= gain
        if determinant > 1e200:
            twice -= math.log(determinant)
            determinant = 1.0
    return (twice - math.log(determinant)) / 2


@helper
def draw_effects(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    which: int,
    effects: Floats,
    group: Codes,
    covariate: Floats,
    residual: Floats,
    deviates: Floats,
) -> None:
    """Draw the SD ``scalars[which]``, the noise and then `effects`, keeping `residual` true.

    Each score holds ``effects[group] * covariate``. The standard normal `deviates` say where
    each effect lands in its conditional distribution.
    """
    scalars, expertise, levels = state.scalars, state.expertise, len(state.expertise)
    weights, pulls = np.zeros((len(effects), levels)), np.zeros((len(effects), levels))
    counts, squares = np.zeros(levels), np.zeros(levels)
    for n in range(len(residual)):
        g, level = group[n], design.level[n]
        residual[n] += effects[g] * covariate[n]
        weights[g, level] += covariate[n] ** 2
        pulls[g, level] += covariate[n] * residual[n]
        counts[level] += 1
        squares[level] += residual[n] ** 2

    # Rotation trades the effects against noise, which single scores cannot tell apart.
    first, last = (_EXPERTISE, levels) if which == ITEM_SD and levels > 1 else (_ROTATION, 0)
    scratch = np.empty(levels)
    for line in range(first, last):
        width = 4.0 if line in (_EFFECT, _EXPERTISE) else 1.5
        context = (
            line,
            which,
            scalars,
            expertise,
            priors,
            weights,
            pulls,
            counts,
            squares,
            scratch,
        )
        step = _draw_step(rng, width, context)
        scalars[which], scalars[NOISE], factor = _moved(step, line, scalars[which], scalars[NOISE])
        scalars[EXPERTISE_SD] *= factor
        transform(expertise, factor, 0.0)
        if line >= 0:
            expertise[line] += step

    precision = level_precision(state, priors)
    for g in range(len(effects)):
        weight, pull = 1 / scalars[which] ** 2, 0.0
        for level in range(levels):
            weight += weights[g, level] * precision[level]
            pull += pulls[g, level] * precision[level]
        effects[g] = pull / weight + deviates[g] / math.sqrt(weight)
    for n in range(len(residual)):
        residual[n] -= effects[group[n]] * covariate[n]


@helper
def opposite_deviate(rng: np.random.Generator, effect: float, pull: float, weight: float) -> float:
    """Draw a standard normal that tends to the other side of an effect's conditional mean.

    This is over-relaxation (Adler, 1981). The old deviate is independent of all that moves while
    the effect is integrated out, so the new one may be used after those moves.
    """
    old = (effect - pull / weight) * math.sqrt(weight)
    return -_OVERSHOOT * old + math.sqrt(1 - _OVERSHOOT**2) * rng.standard_normal()


@helper
def draw_mean(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw the mean given everything else, keeping `residual` true."""
    precision = level_precision(state, priors)
    weight = 1 / priors.sigma[MEAN] ** 2
    pull = (priors.mu[MEAN] - state.scalars[MEAN]) * weight
    for n in range(len(residual)):
        weight += precision[design.level[n]]
        pull += precision[design.level[n]] * residual[n]
    step = draw_normal(rng, pull, weight)
    state.scalars[MEAN] += step
    transform(residual, 1.0, -step)


@helper
def recentre(rng: np.random.Generator, design: Design, state: State, priors: Priors) -> None:
    """Move along the directions that change no expected score, where only the priors speak."""
    scalars, item, offset = state.scalars, state.item, state.offset
    mean_weight = 1 / priors.sigma[MEAN] ** 2
    item_weight, offset_weight = 1 / scalars[ITEM_SD] ** 2, 1 / scalars[OFFSET_SD] ** 2
    sloped = len(state.slope) > 0

    # The mean against the offsets.
    pull = (priors.mu[MEAN] - scalars[MEAN]) * mean_weight + total(offset) * offset_weight
    step = draw_normal(rng, pull, mean_weight + len(offset) * offset_weight)
    scalars[MEAN] += step
    transform(offset, 1.0, -step)

    # The mean against the items; a rater's offset makes up for a slope that is not 1.
    pull = (priors.mu[MEAN] - scalars[MEAN]) * mean_weight + total(item) * item_weight
    pull -= dot(state.slope, offset) * offset_weight
    weight = mean_weight + len(item) * item_weight + dot(state.slope, state.slope) * offset_weight
    step = draw_normal(rng, pull, weight)
    scalars[MEAN] += step
    transform(item, 1.0, -step)
    for j in range(len(state.slope)):
        offset[j] += step * state.slope[j]

    # Items against offsets, in each connected part of the design.
    pulls, weights = np.zeros(design.n_parts), np.zeros(design.n_parts)
    for i in range(len(item)):
        pulls[design.item_part[i]] -= item[i] * item_weight
        weights[design.item_part[i]] += item_weight
    for j in range(len(offset)):
        slope = 1 + state.slope[j] if sloped else 1.0
        pulls[design.rater_part[j]] += slope * offset[j] * offset_weight
        weights[design.rater_part[j]] += slope**2 * offset_weight
    steps = np.empty(design.n_parts)
    for part in range(design.n_parts):
        steps[part] = draw_normal(rng, pulls[part], weights[part])
    for i in range(len(item)):
        item[i] += steps[design.item_part[i]]
    for j in range(len(offset)):
        offset[j] -= steps[design.rater_part[j]] * (1 + state.slope[j] if sloped else 1.0)

    # The noise against the levels' departures from it.
    expertise, levels = state.expertise, len(state.expertise)
    if levels > 1:
        sd, prior = scalars[EXPERTISE_SD], priors.sigma[EXPERTISE_SD]
        sd = scalars[EXPERTISE_SD] = draw_sd(rng, sd, prior, levels, dot(expertise, expertise))
        grow = (scalars[NOISE] / priors.sigma[NOISE]) ** 2
        terms = (1 + total(expertise) / sd**2, levels / sd**2, 0.0, grow, 0.0)
        step = draw_log_factor(rng, 5 * sd, terms)
        scalars[NOISE] *= math.exp(step)
        transform(expertise, 1.0, -step)


@helper
def record(trace: Trace, draw: int, state: State, quality: Floats) -> None:
    """Store a draw's qualities and state."""
    for i in range(len(quality)):
        trace.quality[draw, i] = quality[i]
    for k in range(len(state.values)):
        trace.values[draw, k] = state.values[k]
