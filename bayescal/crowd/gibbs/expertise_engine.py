"""The fast engine of `Expertise`: slice sampling of the accuracies over vote patterns.

The state is each level's skill, which is its accuracy on a scale from 0 at chance to 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from bayescal.core.types import Floats
from bayescal.crowd.patterns import Patterns
from bayescal.crowd.results.point import log_odds
from bayescal.crowd.votes import softmax

# Beyond this many slots in all, drawing the items' classes is cheaper than summing them out. It
# mixes well there too, since patterns are many only when items have many labels.
_MOST_SUMMED_SLOTS = 2000
# Given the classes a sweep over the skills costs next to nothing, so take several.
_SWEEPS = 3
# A slice's first bracket spans this many posterior standard deviations.
_BRACKET = 10.0
_LEAST_TUNING = 10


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


def make_target(patterns: Patterns, gaps: Floats, blank: Floats, n_classes: int) -> Target:
    """Join the patterns and the priors."""
    arrays = (patterns.votes, patterns.prior, patterns.count, patterns.gold_right, patterns.total)
    votes, prior, counts, right, total = (np.ascontiguousarray(a, dtype=float) for a in arrays)
    return Target(votes, prior, counts, right, total, gaps, blank, n_classes)


def slot_proba(votes: Floats, prior: Floats, accuracy: Floats, n_classes: int) -> Floats:
    """Return the probability that each slot holds the true class, for any stack of accuracies."""
    weights = log_odds(np.minimum(accuracy, 1 - 1e-16), n_classes)
    with np.errstate(divide="ignore"):
        return softmax(np.inner(weights, votes) + np.log(prior))


def sample_skills(target: Target, tune: int, draws: int, rng: np.random.Generator) -> Floats:
    """Run one chain, and return its draws of the skills."""
    n_levels, n_ordered = len(target.total), len(target.gaps) - 1
    skill = rng.uniform(0.05, 0.95, n_levels)
    skill[:n_ordered].sort()
    walk = _walk if target.prior.size <= _MOST_SUMMED_SLOTS else _walk_with_classes
    directions = np.eye(n_levels)
    for steps in (tune // 3, tune - tune // 3):
        path = walk(skill, directions, steps, target, rng)[steps // 4 :]
        if len(path) >= _LEAST_TUNING:
            # The posterior's own axes join the levels', as it may be a ridge or lie in a corner.
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(path.T)))
            lengths = np.sqrt(np.abs(variances))
            directions = _BRACKET * np.vstack([(axes * lengths).T, np.diag(path.std(axis=0))])
    return walk(skill, directions, draws, target, rng)


def _walk_with_classes(
    skill: Floats, directions: Floats, steps: int, target: Target, rng: np.random.Generator
) -> Floats:
    """Alternate between drawing how many items of each pattern fall in each slot, and skills."""
    path = np.empty((steps, len(skill)))
    votes, counts = target.votes, target.counts.astype(np.int64)
    bare = target._replace(votes=votes[:0], prior=target.prior[:0], counts=target.counts[:0])
    for step in range(steps):
        accuracy = 1 - (1 - 1 / target.n_classes) * (1 - skill)
        drawn = rng.multinomial(counts, slot_proba(votes, target.prior, accuracy, target.n_classes))
        right = target.right + drawn.ravel() @ votes.reshape(-1, len(skill))
        path[step] = _walk(skill, directions, _SWEEPS, bare._replace(right=right), rng)[-1]
    return path


@njit(cache=True, nogil=True)
def _walk(
    skill: Floats, directions: Floats, steps: int, target: Target, rng: np.random.Generator
) -> Floats:
    """Move `skill` in place, by one slice along each direction per step."""
    size = len(skill)
    path, trial, weights = np.empty((steps, size)), np.empty(size), np.empty(size)
    density = _log_density(skill, target, weights)
    for step in range(steps):
        for direction in range(len(directions)):
            height = density + math.log(1 - rng.random())
            left = -rng.random()
            right = left + 1
            while True:
                distance = left + (right - left) * rng.random()
                for level in range(size):
                    trial[level] = skill[level] + distance * directions[direction, level]
                density = _log_density(trial, target, weights)
                if density >= height:
                    break
                if distance < 0:
                    left = distance
                else:
                    right = distance
            for level in range(size):
                skill[level] = trial[level]
        for level in range(size):
            path[step, level] = skill[level]
    return path


@njit(cache=True, nogil=True, inline="always")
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
