"""The Gibbs sampler of `OneCoin` and `DawidSkene`.

An item's state is ``subtype * classes + class``. Confusion matrices are integrated out while
the chain runs, and drawn only to be stored or to be tilted by levels of expertise. `OneCoin` is
the limit of infinite concentration, in which the counts leave the matrices at their prior means.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.item_moves import Votes, counted, sweep
from bayescal.crowd.gibbs.level_moves import Tilt, add_rejected, fill_response, move_effects
from bayescal.crowd.gibbs.skill_moves import (
    SHORT_ROW,
    Integers,
    Population,
    Record,
    expit,
    move_accuracies,
    stirling,
)
from bayescal.inference.kernels.compiling import helper, kernel
from bayescal.inference.kernels.univariate import accepts, adapted

_LEAST_MASS = 1e-10
#: Stored probabilities stay above this, so that their logarithms are finite in single precision.
_LEAST_PROBABILITY = 1e-30


class Priors(NamedTuple):
    """The priors that `Population` does not hold."""

    shares: float
    subtype_shares: float
    mistakes: float
    concentration_mu: float
    concentration_sigma: float


class Trace(NamedTuple):
    """One chain's output. The first axis of all but `proba` is the stored draw."""

    proba: Floats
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
def _draw_confusion(rng: np.random.Generator, mass: Floats, out: NDArray[Any]) -> None:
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


@kernel
def run_chain(
    rng: np.random.Generator,
    votes: Votes,
    who: Population,
    tilt: Tilt,
    priors: Priors,
    one_coin: bool,
    state: Integers,
    tune: int,
    draws: int,
    thin: int,
    rounds: int,
    out: Trace,
) -> None:
    """Run one chain from the given states, and store every `thin`-th draw in `out`.

    Each step moves the population's parameters `rounds` times, and the items' states once.
    """
    classes, subtypes = out.shares.shape[1], out.subtype_shares.shape[1]
    sources, states = len(who.rater), subtypes * classes
    counts, mass = np.zeros((sources * classes, states)), np.zeros((sources * classes, states))
    row_mass = np.zeros((sources, states))
    right, wrong, accuracy = np.zeros((sources, states)), np.zeros(sources), np.full(sources, 0.75)
    shares, subtype_shares, weights = np.zeros(classes), np.zeros(subtypes), np.zeros(states)
    mistakes = np.full((classes, classes), 1 / (classes - 1))
    base, offset, sd = np.full(out.base.shape[1], 1.0), np.zeros(out.rater_z.shape[1]), 0.5
    concentration = 1.0 if one_coin else math.exp(priors.concentration_mu)
    steps, concentration_step = np.full(len(base) + 1, 0.2), 0.3
    learn = 0.0 if one_coin else 1.0
    _prior_mass(accuracy, mistakes, concentration, mass)
    pairs = len(tilt.level)
    now = counted(votes, state, (pairs or sources) * classes, states)
    response, ones = np.zeros((pairs * classes, states)), np.full((pairs, states), 1.0)
    effect, effect_steps = np.zeros(len(tilt.level_shares)), np.full(len(tilt.level_shares), 0.2)
    confusion = np.empty((sources if pairs else 0, subtypes, classes, classes), dtype=np.float32)
    _draw_confusion(rng, mass, confusion)

    for step in range(-tune, draws):
        rate = 0.0 if step >= 0 else 2 / math.sqrt(step + tune + 16)
        shares.fill(priors.shares)
        subtype_shares.fill(priors.subtype_shares)
        for s in range(states):
            subtype_shares[s // classes] += now.items[0, s] + now.items[1, s]
            # Gold items are rarely a random sample, so they say nothing of the class shares.
            shares[s % classes] += now.items[0, s]
        if pairs:
            # A first draw of the matrices knows nothing of the labels, and must not move these.
            if step > -tune:
                move_effects(rng, tilt, now.labels, confusion, effect, effect_steps, rate)
            add_rejected(rng, tilt, now.labels, confusion, effect, counts)
        else:
            for cell in range(len(counts)):
                for s in range(states):
                    counts[cell, s] = now.labels[cell, s]
        _dirichlet(rng, shares)
        _dirichlet(rng, subtype_shares)
        for s in range(states):
            weights[s] = subtype_shares[s // classes] * max(shares[s % classes], _LEAST_PROBABILITY)

        row_mass.fill(0.0)
        for g in range(sources):
            for given in range(classes):
                for s in range(states):
                    row_mass[g, s] += learn * counts[g * classes + given, s]
        for _ in range(rounds):
            scale = math.inf
            if not one_coin:
                before = concentration
                concentration, concentration_step = _move_concentration(
                    rng, priors, counts.ravel(), mass.ravel(), row_mass.ravel(),
                    before, concentration_step, rate,
                )  # fmt: skip
                scale = concentration / before
            record = Record(right, wrong, math.inf if one_coin else concentration)
            mistakes.fill(priors.mistakes)
            _fill_record(rng, counts, mass, scale, record, mistakes)
            for k in range(classes):
                if one_coin:
                    mistakes[k].fill(1 / (classes - 1))
                else:
                    mistakes[k, k] = 0.0
                    _dirichlet(rng, mistakes[k])
            sd = move_accuracies(rng, who, record, base, offset, sd, steps, rate)
            for g in range(sources):
                accuracy[g] = expit(base[who.level[g]] + offset[who.rater[g]])
            _prior_mass(accuracy, mistakes, concentration, mass)
        for g in range(sources):
            for s in range(states):
                row_mass[g, s] += concentration

        # The counts are filled afresh at each step, so their array can hold posterior mass.
        for cell in range(len(counts)):
            for s in range(states):
                counts[cell, s] = learn * counts[cell, s] + mass[cell, s]
        if step >= 0 and step % thin == 0:
            draw = step // thin
            out.rater_sd[draw], out.concentration[draw] = sd, concentration
            for k in range(classes):
                out.shares[draw, k] = max(shares[k], _LEAST_PROBABILITY)
                for given in range(classes):
                    out.mistakes[draw, k, given] = mistakes[k, given]
            for m in range(subtypes):
                out.subtype_shares[draw, m] = subtype_shares[m]
            for v in range(len(base)):
                out.base[draw, v] = base[v]
            for v in range(len(effect)):
                out.level_effect[draw, v] = effect[v]
            for rater in range(len(offset)):
                out.rater_z[draw, rater] = offset[rater] / sd
            if not one_coin:
                _draw_confusion(rng, counts, out.confusion[draw])
        keep = (step >= 0) / draws
        if pairs:
            _draw_confusion(rng, counts, confusion)
            fill_response(tilt, confusion, effect, response)
            sweep(rng, votes, now, weights, response, ones, 0.0, out.proba, keep)
        else:
            sweep(rng, votes, now, weights, counts, row_mass, learn, out.proba, keep)
