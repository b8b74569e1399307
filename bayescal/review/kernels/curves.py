"""Moves for the gaps between cut points: the common bend, and raters' stretch and shape.

Given its latent value, a score's place within its bin is held while the cut points move, so
the latent values move with them. Were they held instead, they would pin every cut point
between its nearest two. The log-likelihood of log gaps ``u`` is then

    counts . u - (exp(u), 1) . form . (exp(u), 1) / 2

for a matrix ``form`` that one pass over the scores gives.
"""

import math
from typing import Any

import numpy as np

from bayescal.review.kernels.state import BEND, SHAPE_SD, STRETCH_SD, Floats, Priors, State
from bayescal.review.kernels.univariate import (
    dot,
    draw_log_factor,
    draw_normal,
    draw_sd,
    helper,
    slice_sampler,
    total,
    transform,
)


@helper
def draw_log_gaps(
    rng: np.random.Generator, logs: Floats, counts: Floats, forms: Floats, mu: float, sd: float
) -> None:
    """Update each row of `logs`, whose prior is normal, one element at a time."""
    size = logs.shape[1]
    factors = np.empty(size)
    for j in range(len(logs)):
        for m in range(size):
            factors[m] = math.exp(logs[j, m])
        for m in range(size):
            pull = -forms[j, m, size]
            for other in range(size):
                if other != m:
                    pull -= forms[j, m, other] * factors[other]
            linear = counts[j, m] + (mu - logs[j, m]) / sd**2
            terms = (linear, 1 / sd**2, pull * factors[m], forms[j, m, m] * factors[m] ** 2, 0.0)
            step = draw_log_factor(rng, 6 / math.sqrt(1 / sd**2 + counts[j, m]), terms)
            logs[j, m] += step
            factors[m] = math.exp(logs[j, m])


@helper
def _approximate(sd: float, pull: float, weight: float) -> tuple[float, float]:
    """Return the mean and SD of an effect's posterior, were its likelihood normal."""
    variance = sd**2 / (1 + sd**2 * weight)
    return variance * pull, math.sqrt(variance)


@slice_sampler
def _draw_carrying_step(step: float, context: Any) -> float:
    start, prior, standard, pulls, weights, counts, forms, factors = context
    sd, size = start * math.exp(step), standard.shape[1]
    result, jacobian = step - (sd / prior) ** 2 / 2, 1.0
    for j in range(len(standard)):
        for m in range(size):
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            value = mean + spread * standard[j, m]
            factors[m] = math.exp(value)
            cross = forms[j, m, size] + forms[j, m, m] * factors[m] / 2
            for other in range(m):
                cross += forms[j, m, other] * factors[other]
            result += counts[j, m] * value - (value / sd) ** 2 / 2 - cross * factors[m]
            jacobian *= spread / sd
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
            pulls[j, m] = counts[j, m] - total(forms[j, m])
            weights[j, m] = counts[j, m] + forms[j, m, m]
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            standard[j, m] = (logs[j, m] - mean) / spread
    context = (sd, prior, standard, pulls, weights, counts, forms, np.empty(size))
    sd *= math.exp(_draw_carrying_step(rng, 3.0, context))
    for j in range(len(logs)):
        for m in range(size):
            mean, spread = _approximate(sd, pulls[j, m], weights[j, m])
            logs[j, m] = mean + spread * standard[j, m]
    return sd


@helper
def trade_log_gaps(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Move between bend, stretch and shape, whose sum alone the scores can see."""
    bend, stretch, shape = state.bend, state.stretch, state.shape
    raters, segments = shape.shape
    bend_weight = 1 / priors.sigma[BEND] ** 2
    stretch_weight = 1 / state.scalars[STRETCH_SD] ** 2
    shape_weight = 1 / state.scalars[SHAPE_SD] ** 2
    for j in range(raters):
        pull = total(shape[j]) * shape_weight - stretch[j] * stretch_weight
        step = draw_normal(rng, pull, stretch_weight + segments * shape_weight)
        stretch[j] += step
        transform(shape[j], 1.0, -step)
    for m in range(segments):
        pull = (priors.mu[BEND] - bend[m]) * bend_weight
        for j in range(raters):
            pull += shape[j, m] * shape_weight
        step = draw_normal(rng, pull, bend_weight + raters * shape_weight)
        bend[m] += step
        for j in range(raters):
            shape[j, m] -= step
    pull = (segments * priors.mu[BEND] - total(bend)) * bend_weight
    pull += total(stretch) * stretch_weight
    step = draw_normal(rng, pull, segments * bend_weight + raters * stretch_weight)
    transform(bend, 1.0, step)
    transform(stretch, 1.0, -step)
