"""Metropolis moves on the raters' accuracies, given counts of right and wrong answers.

A source's log-odds of being right are ``base[level] + offset[rater]``. The population's
parameters move twice: once with the offsets held, which mixes when raters have many labels,
and once with the standardised offsets held, which mixes when they have few (interweaving).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Floats
from bayescal.samplers.blocks.univariate import accepts, adapted
from bayescal.samplers.compile import helper, inlined

type Integers = NDArray[Any]


#: So many factors of a rising factorial are multiplied out, and Stirling's series gives the rest.
SHORT_ROW = 8
_REPEATS = 2
_CHEAP_REPEATS = 6


class Population(NamedTuple):
    """Who the sources are, and the priors on their accuracy."""

    rater: Integers  # of each source, rising
    level: Integers  # of each source
    rater_start: Integers  # each rater's first source, then the number of sources
    rater_group: Integers  # levels that share a rater form a group
    level_group: Integers
    chance: float
    skill_alpha: float
    skill_beta: float
    sd_scale: float


class Record(NamedTuple):
    """How often each source was right and wrong, with its confusion matrix integrated out."""

    right: Floats  # by source and state
    wrong: Floats  # by source, only the mistakes that came from the matrix's prior mean
    concentration: float


@helper
def expit(log_odds: float) -> float:
    """Return the probability with these log-odds."""
    return 1 / (1 + math.exp(-log_odds))


@inlined
def stirling(x: float) -> float:
    """Return the log gamma function less a constant, to 1e-9 from `SHORT_ROW` up.

    It is quicker than the library's, and the sampler needs it for every rater at every step.
    """
    r = 1 / x
    return (x - 0.5) * math.log(x) - x + r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260)))


@inlined
def _log_likelihood(log_odds: float, record: Record, g: int) -> float:
    """Return the log-likelihood of one source's log-odds of being right."""
    accuracy = expit(log_odds)
    log_accuracy = math.log(accuracy)
    total = record.wrong[g] * (log_accuracy - log_odds)
    start, product, long_rows = record.concentration * accuracy, 1.0, 0
    for s in range(record.right.shape[1]):
        count = record.right[g, s]
        if start == math.inf:
            total += count * log_accuracy
            continue
        if count > SHORT_ROW:
            total, long_rows = total + stirling(start + count), long_rows + 1
        for n in range(min(int(count), SHORT_ROW)):
            product *= start + n
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    if long_rows:
        total -= long_rows * stirling(start + SHORT_ROW)
    return total + math.log(product)


@helper
def _base_prior(base: float, who: Population) -> float:
    """Return the log density that the Beta prior on skill gives to a level's log-odds."""
    accuracy = expit(base)
    if not who.chance < accuracy < 1:
        return -math.inf
    return (
        (who.skill_alpha - 1) * math.log(accuracy - who.chance)
        + who.skill_beta * math.log(1 - accuracy)
        + math.log(accuracy)
    )


@helper
def _move_offsets(
    rng: np.random.Generator,
    who: Population,
    record: Record,
    base: Floats,
    offset: Floats,
    sd: float,
) -> None:
    for rater in range(len(offset)):
        first, last = who.rater_start[rater], who.rater_start[rater + 1]
        precision = 1 / sd**2
        for g in range(first, last):
            right = 0.5
            for s in range(record.right.shape[1]):
                right += record.right[g, s] / (1 + record.right[g, s] / record.concentration)
            precision += 1 / (1 / right + 1 / (record.wrong[g] + 0.5))
        step = 3.6 / math.sqrt(precision)
        value, current = offset[rater], 0.0
        for attempt in range(_REPEATS + 1):
            density = -0.5 * (value / sd) ** 2
            for g in range(first, last):
                density += _log_likelihood(base[who.level[g]] + value, record, g)
            if attempt == 0 or accepts(rng, density - current):
                offset[rater], current = value, density
            value = offset[rater] + step * (2 * rng.random() - 1)


@helper
def _by_level(
    who: Population, record: Record, base: Floats, offset: Floats, stretch: float
) -> Floats:
    """Return each level's log-likelihood, with the offsets multiplied by `stretch`."""
    total = np.zeros(len(base))
    for g in range(len(who.rater)):
        log_odds = base[who.level[g]] + stretch * offset[who.rater[g]]
        total[who.level[g]] += _log_likelihood(log_odds, record, g)
    return total


@helper
def _move_with_raters(
    rng: np.random.Generator,
    who: Population,
    record: Record,
    base: Floats,
    offset: Floats,
    sd: float,
    steps: Floats,
    rate: float,
) -> float:
    """Move each level's base, then the spread, taking the raters along. Return the spread."""
    current = _by_level(who, record, base, offset, 1.0)
    proposal = np.empty(len(base))
    for _ in range(_REPEATS):
        for v in range(len(base)):
            proposal[v] = base[v] + steps[v] * rng.standard_normal()
        proposed = _by_level(who, record, proposal, offset, 1.0)
        for v in range(len(base)):
            prior = _base_prior(proposal[v], who) - _base_prior(base[v], who)
            accepted = accepts(rng, proposed[v] - current[v] + prior)
            steps[v] = adapted(steps[v], accepted, rate)
            if accepted:
                base[v], current[v] = proposal[v], proposed[v]

        # The half-normal prior is a folded normal, so the spread may step through zero.
        stretch = 1 + steps[-1] * rng.standard_normal() / sd
        proposed = _by_level(who, record, base, offset, stretch)
        log_ratio = 0.5 * (1 - stretch**2) * (sd / who.sd_scale) ** 2
        for v in range(len(base)):
            log_ratio += proposed[v] - current[v]
        accepted = accepts(rng, log_ratio)
        steps[-1] = adapted(steps[-1], accepted, rate)
        if accepted:
            current, sd = proposed, sd * abs(stretch)
            for rater in range(len(offset)):
                offset[rater] *= stretch
    return sd


@helper
def _move_past_raters(
    rng: np.random.Generator, who: Population, base: Floats, offset: Floats, sd: float
) -> float:
    """Move the bases, then the spread, leaving each source's accuracy as it is."""
    size, shift = np.zeros(len(base)), np.zeros(len(base))
    for rater in range(len(offset)):
        size[who.rater_group[rater]] += 1
        shift[who.rater_group[rater]] += offset[rater]
    for group in range(len(base)):
        if size[group]:
            # The offsets' normal density is the proposal, so only the bases' prior is left.
            proposal = (shift[group] + sd * size[group] ** 0.5 * rng.standard_normal()) / size[
                group
            ]
            log_ratio = 0.0
            for v in range(len(base)):
                if who.level_group[v] == group:
                    log_ratio += _base_prior(base[v] + proposal, who) - _base_prior(base[v], who)
            shift[group] = proposal if accepts(rng, log_ratio) else 0.0
    for v in range(len(base)):
        base[v] += shift[who.level_group[v]]
    squares = 0.0
    for rater in range(len(offset)):
        offset[rater] -= shift[who.rater_group[rater]]
        squares += offset[rater] ** 2

    for _ in range(_CHEAP_REPEATS):
        change = 1.7 * rng.standard_normal() / math.sqrt(len(offset))
        new = sd * math.exp(change)
        log_ratio = (1 - len(offset)) * change + 0.5 * squares * (1 / sd**2 - 1 / new**2)
        if accepts(rng, log_ratio + 0.5 * (sd**2 - new**2) / who.sd_scale**2):
            sd = new
    return sd


@helper
def move_accuracies(
    rng: np.random.Generator,
    who: Population,
    record: Record,
    base: Floats,
    offset: Floats,
    sd: float,
    steps: Floats,
    rate: float,
) -> float:
    """Update `base` and `offset` in place, and return the new spread of the offsets.

    `steps` holds a proposal width for each level and one for the spread, adapted at `rate`.
    """
    _move_offsets(rng, who, record, base, offset, sd)
    sd = _move_with_raters(rng, who, record, base, offset, sd, steps, rate)
    return _move_past_raters(rng, who, base, offset, sd)
