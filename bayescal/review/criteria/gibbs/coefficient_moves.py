"""A joint draw of a few coefficients, and of the scales of their priors."""

import math
from typing import Any

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.state import SHIFT_SD, Design, Fixed, Priors
from bayescal.samplers.blocks.univariate import dot, slice_sampler
from bayescal.samplers.compile import helper


@helper
def blank_coefficients(design: Design, priors: Priors, more: int, size: int) -> Fixed:
    """Return a mean and the shifts over `size` observations, with room for `more` after them."""
    terms = len(design.covariates)
    count = terms + more
    fixed = Fixed(
        np.zeros(count),
        np.zeros((count, size)),
        np.zeros(count),
        np.full(count, SHIFT_SD),
        np.full(count, 0),
        np.zeros(0),
        priors.pool_scale,
    )
    fixed.mu[0], fixed.sigma[0] = priors.mean_mu, priors.mean
    for a in range(terms):
        for n in range(len(design.item)):
            fixed.factors[a, n] = design.covariates[a, n]
    return fixed


@helper
def some_of(fixed: Fixed, start: int, stop: int, scales: Floats) -> Fixed:
    """Return a view of some of the coefficients, under these `scales`."""
    return Fixed(
        fixed.values[start:stop],
        fixed.factors[start:stop],
        fixed.mu[start:stop],
        fixed.sigma[start:stop],
        fixed.depth[start:stop],
        scales,
        fixed.scale_priors,
    )


@helper
def _factorise(fixed: Fixed, matrix: Floats, pull: Floats, root: Floats, solved: Floats) -> float:
    """Solve by Cholesky's method, and return the log density with the coefficients summed out."""
    density = 0.0
    for a in range(len(pull)):
        sigma = fixed.sigma[a]
        for k in range(fixed.depth[a]):
            sigma *= fixed.scales[k]
        for b in range(a):
            root[a, b] = (matrix[a, b] - dot(root[a, :b], root[b, :b])) / root[b, b]
        # The data cannot take precision away, but rounding could make it seem so.
        root[a, a] = math.sqrt(max(matrix[a, a] - dot(root[a, :a], root[a, :a]), 0) + 1 / sigma**2)
        solved[a] = (pull[a] + fixed.mu[a] / sigma**2 - dot(root[a, :a], solved[:a])) / root[a, a]
        density += solved[a] ** 2 / 2 - math.log(root[a, a] * sigma)
    return density


@slice_sampler
def _scale_step(step: float, context: Any) -> float:
    fixed, k, matrix, pull, root, solved = context
    scale = fixed.scales[k]
    fixed.scales[k] = scale * math.exp(step)
    density = step - math.log1p((fixed.scales[k] / fixed.scale_priors[k]) ** 2)
    density += _factorise(fixed, matrix, pull, root, solved)
    fixed.scales[k] = scale
    return density


@helper
def draw_coefficients(
    rng: np.random.Generator, fixed: Fixed, matrix: Floats, pull: Floats
) -> Floats:
    """Draw the scales in place, and return new values, given the data's precision and pull."""
    count = len(pull)
    for a in range(count):
        pull[a] += dot(matrix[a], fixed.values)
    root, values = np.zeros((count, count)), np.zeros(count)
    for k in range(len(fixed.scales)):
        fixed.scales[k] *= math.exp(_scale_step(rng, 8.0, (fixed, k, matrix, pull, root, values)))
    _factorise(fixed, matrix, pull, root, values)
    for a in range(count - 1, -1, -1):
        values[a] += rng.standard_normal()
        for k in range(a + 1, count):
            values[a] -= root[k, a] * values[k]
        values[a] /= root[a, a]
    return values
