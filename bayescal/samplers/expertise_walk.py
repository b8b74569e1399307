"""Slice sampling of each level's skill, its accuracy on a scale from 0 at chance to 1."""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Floats
from bayescal.samplers.blocks.univariate import slice_sampler
from bayescal.samplers.compile import inlined, kernel


class Target(NamedTuple):
    """The arrays that define the posterior; see `Patterns`.

    `gaps` holds the Dirichlet parameters of the ordered levels' steps from 0 to 1, and `blank`
    the Beta parameters of a last level that has no place in the order.
    """

    votes: Floats
    prior: Floats
    counts: Floats
    right: Floats
    total: Floats
    gaps: Floats
    blank: Floats
    n_classes: int


@inlined
def _log_density(skill: Floats, target: Target, weights: Floats) -> float:
    votes, prior, counts, right, total, gaps, blank, n_classes = target
    n_ordered = len(gaps) - 1
    density, below = 0.0, 0.0
    for level in range(n_ordered + 1):
        above = skill[level] if level < n_ordered else 1.0
        if above <= below:
            return -np.inf
        if gaps[level] != 1:
            density += (gaps[level] - 1) * math.log(above - below)
        below = above
    if len(skill) > n_ordered:
        if not 0 < skill[-1] < 1:
            return -np.inf
        density += (blank[0] - 1) * math.log(skill[-1]) + (blank[1] - 1) * math.log1p(-skill[-1])
    for level in range(len(skill)):
        log_wrong = math.log(1 - skill[level])
        weights[level] = math.log(1 + (n_classes - 1) * skill[level]) - log_wrong
        density += total[level] * log_wrong + right[level] * weights[level]
    for pattern in range(len(counts)):
        top, scaled = -np.inf, 0.0
        for slot in range(prior.shape[1]):
            if prior[pattern, slot] == 0:
                continue
            score = 0.0
            for level in range(len(skill)):
                score += votes[pattern, slot, level] * weights[level]
            if scaled == 0:
                top, scaled = score, prior[pattern, slot]
            elif score > top:
                top, scaled = score, scaled * math.exp(top - score) + prior[pattern, slot]
            else:
                scaled += prior[pattern, slot] * math.exp(score - top)
        density += counts[pattern] * (top + math.log(scaled))
    return density


@slice_sampler
def _draw_distance(
    distance: float, line: tuple[Floats, Floats, Target, Floats, Floats, Floats]
) -> float:
    """Draw how far to go in one direction. `known` holds the density here, and the last found."""
    skill, direction, target, trial, weights, known = line
    if distance == 0:
        known[1] = known[0]
    else:
        for level in range(len(skill)):
            trial[level] = skill[level] + distance * direction[level]
        known[1] = _log_density(trial, target, weights)
    return known[1]


@kernel
def walk(
    skill: Floats, directions: Floats, steps: int, target: Target, rng: np.random.Generator
) -> Floats:
    """Move `skill` in place, by one slice along each direction per step, and return its path."""
    size = len(skill)
    path, trial, weights = np.empty((steps, size)), np.empty(size), np.empty(size)
    known = np.full(2, _log_density(skill, target, weights))
    for step in range(steps):
        for direction in directions:
            if _draw_distance(rng, 1.0, (skill, direction, target, trial, weights, known)):
                known[0] = known[1]
                for level in range(size):
                    skill[level] = trial[level]
        for level in range(size):
            path[step, level] = skill[level]
    return path
