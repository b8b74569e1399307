"""Moves on what the raters of `OneCoin` and `DawidSkene` share, given the items' states.

An item's state is ``subtype * classes + class``, and a cell is ``source * classes + label``.
`OneCoin` is the limit of infinite concentration, in which counts leave a matrix at its prior mean.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.accuracy_moves import (
    SHORT_ROW,
    Population,
    Record,
    expit,
    move_accuracies,
    stirling,
)
from bayescal.crowd.gibbs.item_moves import Items, Votes
from bayescal.samplers.blocks.univariate import accepts, adapted
from bayescal.samplers.compile import helper

_LEAST_MASS = 1e-10
#: Stored probabilities stay above this, so that their logarithms are finite in single precision.
_LEAST_PROBABILITY = 1e-30
RATER_SD, CONCENTRATION, CONCENTRATION_STEP, TUNED = range(4)


class Priors(NamedTuple):
    """The priors that `Population` does not hold."""

    shares: float
    subtype_shares: float
    mistakes: float
    concentration_mu: float
    concentration_sigma: float


class Problem(NamedTuple):
    """What no move changes. A sweep moves the raters' parameters `rounds` times."""

    votes: Votes
    who: Population
    priors: Priors
    sources: int  # of the votes
    rounds: int


class State(NamedTuple):
    """Where a chain stands, and its room to work in."""

    items: Items
    shares: Floats
    subtype_shares: Floats
    weights: Floats  # of the states
    base: Floats
    offset: Floats
    accuracy: Floats
    mistakes: Floats
    scalars: Floats  # see RATER_SD and the rest
    steps: Floats
    mass: Floats  # the Dirichlet parameters of the matrices, by cell and state
    updated: Floats  # the same, with the counts added
    row_mass: Floats  # their sums, by source and state
    right: Floats
    wrong: Floats


class Trace(NamedTuple):
    """Some draws of one chain, along the first axis."""

    shares: Floats
    subtype_shares: Floats
    base: Floats
    rater_sd: Floats
    rater_z: Floats
    mistakes: Floats
    concentration: Floats
    level_effect: Floats
    confusion: NDArray[Any]


@helper
def _dirichlet(rng: np.random.Generator, mass: Floats) -> None:
    """Replace the parameters of a Dirichlet distribution by a draw from it. Zeros stay."""
    total = 0.0
    for k in range(len(mass)):
        if mass[k] >= 1:
            mass[k] = rng.standard_gamma(mass[k])
        elif mass[k] > 0:
            shrink = math.exp(-rng.standard_exponential() / mass[k])
            mass[k] = max(rng.standard_gamma(mass[k] + 1) * shrink, 1e-300)
        total += mass[k]
    for k in range(len(mass)):
        mass[k] /= total


@helper
def _prior_mass(accuracy: Floats, mistakes: Floats, concentration: float, mass: Floats) -> None:
    """Fill ``mass[cell, state]`` with the Dirichlet parameters of every confusion row."""
    classes = len(mistakes)
    for g in range(len(accuracy)):
        miss = concentration * (1 - accuracy[g])
        for given in range(classes):
            cell = g * classes + given
            for first in range(0, mass.shape[1], classes):
                for k in range(classes):
                    mass[cell, first + k] = max(miss * mistakes[k, given], _LEAST_MASS)
                mass[cell, first + given] = max(concentration * accuracy[g], _LEAST_MASS)


@helper
def _log_rising(counts: Floats, mass: Floats, scale: float) -> float:
    """Sum the logarithms of the rising factorials of ``scale * mass``, of length `counts`."""
    total, product = 0.0, 1.0
    for x in range(len(counts)):
        start, count = scale * mass[x], counts[x]
        if count == 0:
            continue
        if count > SHORT_ROW:
            total += stirling(start + count) - stirling(start + SHORT_ROW)
        for n in range(SHORT_ROW):
            product *= start + n if n < count else 1.0
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@helper
def _move_concentration(
    rng: np.random.Generator,
    priors: Priors,
    counts: Floats,
    mass: Floats,
    totals: Floats,
    concentration: float,
    step: float,
    rate: float,
) -> tuple[float, float]:
    """Move the concentration, at which `mass` was computed. Return it and the proposal's width."""
    row_mass = np.full(len(totals), concentration)
    kept, change, current = 0.0, 0.0, 0.0
    for attempt in range(3):
        scale = math.exp(change)
        z = (
            math.log(concentration) + change - priors.concentration_mu
        ) / priors.concentration_sigma
        density = _log_rising(counts, mass, scale) - _log_rising(totals, row_mass, scale) - z**2 / 2
        accepted = attempt == 0 or accepts(rng, density - current)
        if attempt:
            step = adapted(step, accepted, rate)
        if accepted:
            kept, current = change, density
        change = kept + step * rng.standard_normal()
    return concentration * math.exp(kept), step


@helper
def _fill_record(
    rng: np.random.Generator,
    counts: Floats,
    mass: Floats,
    scale: float,
    record: Record,
    mistakes: Floats,
) -> None:
    """Copy the right answers, and draw how many mistakes came from a row's prior mean.

    Those are the tables of a Chinese restaurant process with masses ``scale * mass``, and given
    them the crowd's `mistakes` have a multinomial likelihood. An infinite scale counts them all.
    """
    classes = len(mistakes)
    for g in range(len(record.wrong)):
        wrong = 0
        for given in range(classes):
            cell = g * classes + given
            for first in range(0, counts.shape[1], classes):
                record.right[g, first + given] = counts[cell, first + given]
                for k in range(classes):
                    tables = count = int(counts[cell, first + k])
                    if count == 0 or k == given:
                        continue
                    if scale < math.inf:
                        start, tables = scale * mass[cell, first + k], 1
                        for n in range(1, count):
                            tables += rng.random() * (start + n) < start
                    wrong += tables
                    mistakes[k, given] += tables
        record.wrong[g] = wrong


@helper
def draw_confusion(rng: np.random.Generator, mass: Floats, out: NDArray[Any]) -> None:
    """Draw every source's matrices from their Dirichlet parameters."""
    sources, subtypes, classes, _ = out.shape
    row = np.empty(classes)
    for g in range(sources):
        for m in range(subtypes):
            for k in range(classes):
                for given in range(classes):
                    row[given] = mass[g * classes + given, m * classes + k]
                _dirichlet(rng, row)
                for given in range(classes):
                    out[g, m, k, given] = max(row[given], _LEAST_PROBABILITY)


@helper
def tick(now: State, tuning: bool) -> float:
    """Count a sweep, and return the rate at which its proposals adapt."""
    now.scalars[TUNED] += 1
    return 2 / math.sqrt(now.scalars[TUNED] + 15) if tuning else 0.0


@helper
def draw_shares(rng: np.random.Generator, priors: Priors, now: State) -> None:
    """Draw the shares of the classes and subtypes, and so the weights of the states."""
    shares, subtype_shares, counts = now.shares, now.subtype_shares, now.items.items
    classes = len(shares)
    shares.fill(priors.shares)
    subtype_shares.fill(priors.subtype_shares)
    for s in range(len(now.weights)):
        subtype_shares[s // classes] += counts[0, s] + counts[1, s]
        # Gold items are rarely a random sample, so they say nothing of the class shares.
        shares[s % classes] += counts[0, s]
    _dirichlet(rng, shares)
    _dirichlet(rng, subtype_shares)
    for s in range(len(now.weights)):
        now.weights[s] = subtype_shares[s // classes] * max(shares[s % classes], _LEAST_PROBABILITY)


@helper
def _move_raters(
    rng: np.random.Generator, who: Population, record: Record, now: State, rate: float
) -> None:
    """Move the accuracies, and keep the matrices' prior true to them."""
    scalars, base, offset = now.scalars, now.base, now.offset
    sd = move_accuracies(rng, who, record, base, offset, scalars[RATER_SD], now.steps, rate)
    scalars[RATER_SD] = sd
    for g in range(len(now.accuracy)):
        now.accuracy[g] = expit(base[who.level[g]] + offset[who.rater[g]])
    _prior_mass(now.accuracy, now.mistakes, scalars[CONCENTRATION], now.mass)


@helper
def move_coins(rng: np.random.Generator, problem: Problem, now: State, rate: float) -> None:
    """Move accuracies whose errors fall evenly. `mass` then holds the labels' probabilities."""
    record = Record(now.right, now.wrong, math.inf)
    _fill_record(rng, now.items.labels, now.mass, math.inf, record, np.zeros(now.mistakes.shape))
    for _ in range(problem.rounds):
        _move_raters(rng, problem.who, record, now, rate)


@helper
def move_matrices(
    rng: np.random.Generator, problem: Problem, now: State, counts: Floats, rate: float
) -> None:
    """Move the concentration, mistakes and accuracies, and then update the matrices by `counts`."""
    mass, row_mass, mistakes, scalars = now.mass, now.row_mass, now.mistakes, now.scalars
    classes, (sources, states) = len(mistakes), row_mass.shape
    if scalars[TUNED] == 1:
        _prior_mass(now.accuracy, mistakes, scalars[CONCENTRATION], mass)
    row_mass.fill(0.0)
    for g in range(sources):
        for given in range(classes):
            for s in range(states):
                row_mass[g, s] += counts[g * classes + given, s]
    for _ in range(problem.rounds):
        before = scalars[CONCENTRATION]
        scalars[CONCENTRATION], scalars[CONCENTRATION_STEP] = _move_concentration(
            rng, problem.priors, counts.ravel(), mass.ravel(), row_mass.ravel(),
            before, scalars[CONCENTRATION_STEP], rate,
        )  # fmt: skip
        record = Record(now.right, now.wrong, scalars[CONCENTRATION])
        mistakes.fill(problem.priors.mistakes)
        _fill_record(rng, counts, mass, scalars[CONCENTRATION] / before, record, mistakes)
        for k in range(classes):
            mistakes[k, k] = 0.0
            _dirichlet(rng, mistakes[k])
        _move_raters(rng, problem.who, record, now, rate)
    for g in range(sources):
        for s in range(states):
            row_mass[g, s] += scalars[CONCENTRATION]
    for cell in range(len(mass)):
        for s in range(states):
            now.updated[cell, s] = counts[cell, s] + mass[cell, s]


@helper
def store(out: Trace, draw: int, now: State) -> None:
    """Store all but the matrices and the levels' effects."""
    sd = now.scalars[RATER_SD]
    out.rater_sd[draw], out.concentration[draw] = sd, now.scalars[CONCENTRATION]
    for k in range(len(now.shares)):
        out.shares[draw, k] = max(now.shares[k], _LEAST_PROBABILITY)
        for given in range(len(now.shares)):
            out.mistakes[draw, k, given] = now.mistakes[k, given]
    for m in range(len(now.subtype_shares)):
        out.subtype_shares[draw, m] = now.subtype_shares[m]
    for v in range(len(now.base)):
        out.base[draw, v] = now.base[v]
    for rater in range(len(now.offset)):
        out.rater_z[draw, rater] = now.offset[rater] / sd
