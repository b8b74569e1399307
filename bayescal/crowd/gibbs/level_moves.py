"""Levels of expertise that vary within a rater, each multiplying the odds of a right answer.

Such an answer is what comes of drawing from the rater's own matrix until a draw is accepted,
with a chance that depends on whether it is right. Imputing the rejected draws restores the
plain multinomial likelihood that the other moves need.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.accuracy_moves import Integers
from bayescal.samplers.blocks.univariate import accepts, adapted
from bayescal.samplers.compile import helper

_LEAST_RESPONSE = 1e-10


class Levels(NamedTuple):
    """The pairs of rater and level, the levels' effects, and the matrices that they act on."""

    rater: Integers
    level: Integers
    shares: Floats  # each level's, of the ratings
    sigma: float
    effect: Floats
    steps: Floats
    confusion: NDArray[Any]
    counts: Floats  # each matrix's draws by cell and state, the rejected ones included
    response: Floats  # by cell of a pair and state
    totals: Floats  # ones, as the responses are probabilities


@helper
def _odds(levels: Levels) -> Floats:
    """Return each level's factor on the odds, relative to the average rating."""
    effect = levels.effect
    centre, odds = 0.0, np.empty(len(effect))
    for v in range(len(effect)):
        centre += levels.shares[v] * effect[v]
    for v in range(len(effect)):
        odds[v] = math.exp(effect[v] - centre)
    return odds


@helper
def move_effects(rng: np.random.Generator, levels: Levels, counts: Floats, rate: float) -> None:
    """Update the levels' effects in place, given ``counts[pair * classes + label, state]``."""
    confusion, effect, steps = levels.confusion, levels.effect, levels.steps
    _, subtypes, classes, _ = confusion.shape
    right, size = np.zeros(len(effect)), 0
    level = np.empty(len(levels.level) * subtypes * classes, dtype=np.int64)
    total, accuracy = np.empty(len(level)), np.empty(len(level))
    for g in range(len(levels.level)):
        for s in range(subtypes * classes):
            m, k, n = s // classes, s % classes, 0.0
            for given in range(classes):
                n += counts[g * classes + given, s]
            right[levels.level[g]] += counts[g * classes + k, s]
            level[size], total[size] = levels.level[g], n
            accuracy[size] = confusion[levels.rater[g], m, k, k]
            size += n > 0

    current, change = 0.0, 0.0
    for moved in range(-1, len(effect)):
        if moved >= 0:
            change = steps[moved] * rng.standard_normal()
            effect[moved] += change
        odds, density = _odds(levels), 0.0
        for v in range(len(effect)):
            density += right[v] * math.log(odds[v]) - 0.5 * (effect[v] / levels.sigma) ** 2
        for x in range(size):
            density -= total[x] * math.log(1 + accuracy[x] * (odds[level[x]] - 1))
        accepted = moved < 0 or accepts(rng, density - current)
        if moved >= 0:
            steps[moved] = adapted(steps[moved], accepted, rate)
        if accepted:
            current = density
        else:
            effect[moved] -= change

    # The likelihood sees only differences, so the mean comes straight from its prior.
    shift = levels.sigma * rng.standard_normal() / math.sqrt(len(effect))
    for v in range(len(effect)):
        shift -= effect[v] / len(effect)
    for v in range(len(effect)):
        effect[v] += shift


@helper
def add_rejected(rng: np.random.Generator, levels: Levels, counts: Floats) -> None:
    """Count each matrix's draws: those in `counts`, by pair, and imputed rejected ones."""
    confusion, out = levels.confusion, levels.counts
    classes, odds = confusion.shape[3], _odds(levels)
    out.fill(0.0)
    for g in range(len(levels.level)):
        rater, factor = levels.rater[g], odds[levels.level[g]]
        if_right, if_wrong = min(1.0, factor), min(1.0, 1 / factor)
        for s in range(counts.shape[1]):
            m, k, n = s // classes, s % classes, 0.0
            for given in range(classes):
                n += counts[g * classes + given, s]
            if n == 0:
                continue
            accuracy = confusion[rater, m, k, k]
            wait = rng.standard_gamma(n) / (accuracy * if_right + (1 - accuracy) * if_wrong)
            for given in range(classes):
                refusal = 1 - (if_right if given == k else if_wrong)
                rejected = rng.poisson(wait * refusal * confusion[rater, m, k, given])
                out[rater * classes + given, s] += counts[g * classes + given, s] + rejected


@helper
def fill_response(levels: Levels) -> None:
    """Fill ``response[pair * classes + label, state]`` with the probability of that label."""
    confusion, out = levels.confusion, levels.response
    _, subtypes, classes, _ = confusion.shape
    odds = _odds(levels)
    for g in range(len(levels.level)):
        rater, factor = levels.rater[g], odds[levels.level[g]]
        for m in range(subtypes):
            for k in range(classes):
                scale = 1 / (1 + confusion[rater, m, k, k] * (factor - 1))
                for given in range(classes):
                    value = confusion[rater, m, k, given] * scale * (factor if given == k else 1)
                    out[g * classes + given, m * classes + k] = max(value, _LEAST_RESPONSE)
