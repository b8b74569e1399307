"""One sweep: a Hamiltonian move of everything at once, then exact draws along its slow directions.

The Hamiltonian move runs in coordinates that make the posterior nearly a standard normal. A
`Guide` says roughly what the data tell of each effect. Given its family's SD, that yields a rough
posterior mean and SD of the effect, and the coordinate is the distance from that mean in those
SDs. So there is no funnel, whether raters differ widely or not at all. Motion under a standard
normal is a rotation, which is followed exactly, so steps stay long however many raters there are.
The guide sets only the speed: any guide leaves the posterior exact.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescal.pairwise.gibbs.likelihood import (
    ITEM,
    LEAN,
    LEAN_MEAN,
    N_FAMILIES,
    Design,
    centres,
    gradient,
    log_likelihood,
    log_likelihood_of,
)
from bayescal.samplers.blocks.univariate import dot, draw_log_factor, draw_normal, transform
from bayescal.samplers.compile import helper, kernel

#: The scalars are each family's SD, then the two means.
N_SCALARS = N_FAMILIES + 2
# A quarter of a turn, pi / 2, makes a draw independent of the last.
_SHORTEST, _LONGEST = 1.1, 2.3
_MOST_STEPS = 64
# Leaps are for effects so many SDs out, of raters with at most so many comparisons.
_OUTLYING, _MOST_TO_LEAP, _LEAPS = 1.5, 50, 4


class State(NamedTuple):
    """Where a chain stands. An effect is ``sd * stretch * z``, with a standard normal z."""

    z: np.ndarray
    #: Drawn so as to give a family its heavy tails; 1 in a normal family.
    stretch: np.ndarray
    scalars: np.ndarray
    #: One number, kept since it is dear to compute; NaN until it is.
    log_likelihood: np.ndarray


class Priors(NamedTuple):
    """Each family's degrees of freedom, and each scalar's log-density.

    That is its `terms` times ``log(s)``, ``-log(s)**2 / 2``, ``s`` and ``-s**2 / 2``.
    """

    freedom: np.ndarray
    terms: np.ndarray


class Guide(NamedTuple):
    """A normal approximation to each effect's likelihood, and the size of the scalars' steps."""

    precision: np.ndarray
    #: The precision times the likeliest value.
    pull: np.ndarray
    #: Orthonormal rows along which the items are independent. With none, the items are the axes.
    axes: np.ndarray
    #: Zero for a scalar that the model lacks.
    scales: np.ndarray


@helper
def _turned(axes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Measure the items' part of a vector along the axes."""
    result = values.copy()
    for k in range(len(axes)):
        result[k] = dot(axes[k], values)
    return result


@helper
def _turned_back(axes: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = values.copy()
    transform(result[: len(axes)], 0.0, 0.0)
    for k in range(len(axes)):
        for i in range(len(axes)):
            result[i] += values[k] * axes[k, i]
    return result


@helper
def _mean(values: np.ndarray, family: int) -> float:
    """Return a family's mean, from a vector that ends with the two that are learned."""
    return values[family - N_FAMILIES] if family >= LEAN else 0.0


@helper
def _position(design: Design, guide: Guide, state: State) -> np.ndarray:
    """Return the state in the guide's coordinates, with the scalars last."""
    z, size = _turned(guide.axes, state.z), len(state.z)
    position = np.zeros(size + N_SCALARS)
    for family in range(N_FAMILIES):
        for k in range(design.start[family], design.start[family + 1]):
            sd = state.scalars[family] * state.stretch[k]
            rest = 1 / (1 + guide.precision[k] * sd**2)
            pull = guide.pull[k] - guide.precision[k] * _mean(state.scalars, family)
            position[k] = (z[k] - sd * rest * pull) / math.sqrt(rest)
    for k in range(N_SCALARS):
        position[size + k] = state.scalars[k]
    return position


@helper
def _effects(
    design: Design, guide: Guide, stretch: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return z along the guide's axes, and the effects as the likelihood takes them."""
    size = len(stretch)
    z, x = np.zeros(size), np.zeros(size + 2)
    for family in range(N_FAMILIES):
        for k in range(design.start[family], design.start[family + 1]):
            sd = position[size + family] * stretch[k]
            rest = 1 / (1 + guide.precision[k] * sd**2)
            pull = guide.pull[k] - guide.precision[k] * _mean(position, family)
            z[k] = sd * rest * pull + math.sqrt(rest) * position[k]
            x[k] = sd * z[k]
    x[-2], x[-1] = position[-2], position[-1]
    return z, _turned_back(guide.axes, x)


@helper
def _log_prior(
    design: Design, priors: Priors, guide: Guide, stretch: np.ndarray, position: np.ndarray
) -> float:
    size, z = len(stretch), _effects(design, guide, stretch, position)[0]
    total = -dot(z, z) / 2
    for family in range(N_FAMILIES):
        for k in range(design.start[family], design.start[family + 1]):
            sd = position[size + family] * stretch[k]
            total -= math.log1p(guide.precision[k] * sd**2) / 2
    for k in range(N_SCALARS):
        value, terms = position[size + k], priors.terms[k]
        log = math.log(abs(value) + 1e-300)
        total += log * (terms[0] - terms[1] * log / 2) + value * (terms[2] - terms[3] * value / 2)
    return total


@helper
def _force(
    design: Design, priors: Priors, guide: Guide, stretch: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log-density's gradient, the effects, and their likelihood's gradient."""
    size = len(stretch)
    z, x = _effects(design, guide, stretch, position)
    on_x = gradient(design, x)
    turned, force = _turned(guide.axes, on_x), np.zeros(len(position))
    force[-2], force[-1] = on_x[-2], on_x[-1]
    for family in range(N_FAMILIES):
        for k in range(design.start[family], design.start[family + 1]):
            sd, precision = position[size + family] * stretch[k], guide.precision[k]
            rest = 1 / (1 + precision * sd**2)
            on_z, shrink = sd * turned[k] - z[k], precision * sd * rest
            force[k] = on_z * math.sqrt(rest)
            pull = guide.pull[k] - precision * _mean(position, family)
            z_by_sd = pull * rest**2 - shrink * z[k]
            force[size + family] += stretch[k] * (turned[k] * z[k] + on_z * z_by_sd - shrink)
            if family >= LEAN:
                force[family - N_FAMILIES] -= on_z * shrink
    for k in range(N_SCALARS):
        value, terms = position[size + k], priors.terms[k]
        force[size + k] += terms[2] - terms[3] * value
        if terms[1]:
            force[size + k] += (terms[0] - terms[1] * math.log(abs(value))) / value
    return force, x, on_x


@helper
def _kick(momentum: np.ndarray, position: np.ndarray, force: np.ndarray, pace: np.ndarray) -> None:
    """Apply for half a step the part of the force that a standard normal does not explain."""
    for k in range(len(position)):
        explained = -position[k] if k < len(position) - N_SCALARS else 0.0
        momentum[k] += pace[k] * (force[k] - explained) / 2


@helper
def _glide(
    rng: np.random.Generator,
    design: Design,
    priors: Priors,
    guide: Guide,
    state: State,
    step: float,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Make the Hamiltonian move. Return its chance of acceptance, and `_force` at its start."""
    stretch, size = state.stretch, len(state.z)
    position = _position(design, guide, state)
    momentum, pace = np.zeros(len(position)), np.zeros(len(position))
    time = _SHORTEST + (_LONGEST - _SHORTEST) * rng.random()
    steps = min(math.ceil(time / step), _MOST_STEPS)
    for k in range(len(position)):
        momentum[k] = rng.standard_normal()
        pace[k] = min(step, time / steps) * (1.0 if k < size else guide.scales[k - size])
    before = _log_prior(design, priors, guide, stretch, position) - dot(momentum, momentum) / 2
    at_start = _force(design, priors, guide, stretch, position)
    force, x, _ = at_start
    if math.isnan(state.log_likelihood[0]):
        state.log_likelihood[0] = log_likelihood(design, x)
    cos, sin = math.cos(pace[0]), math.sin(pace[0])
    for _ in range(steps):
        _kick(momentum, position, force, pace)
        for k in range(size):
            position[k], momentum[k] = (
                cos * position[k] + sin * momentum[k],
                cos * momentum[k] - sin * position[k],
            )
        for k in range(size, len(position)):
            position[k] += pace[k] * momentum[k]
        force, x, _ = _force(design, priors, guide, stretch, position)
        _kick(momentum, position, force, pace)
    after = _log_prior(design, priors, guide, stretch, position) - dot(momentum, momentum) / 2
    likelihood = log_likelihood(design, x)
    after += likelihood - state.log_likelihood[0]
    chance = math.exp(min(after - before, 0.0)) if math.isfinite(after) else 0.0
    if rng.random() < chance:
        state.log_likelihood[0] = likelihood
        z = _turned_back(guide.axes, _effects(design, guide, stretch, position)[0])
        # An SD may pass through zero, since changing its sign and z's changes nothing.
        for family in range(N_FAMILIES):
            state.scalars[family] = abs(position[size + family])
            for k in range(design.start[family], design.start[family + 1]):
                state.z[k] = z[k] if position[size + family] > 0 else -z[k]
        for k in range(LEAN_MEAN, 0):
            state.scalars[k] = position[k]
    return chance, at_start[0], at_start[1], at_start[2]


@helper
def _leap(rng: np.random.Generator, design: Design, priors: Priors, state: State) -> None:
    """Try multiples of each outlying lean and tie effect, with its stretch summed out.

    A rater who gave the same answer a few times may lie anywhere in a long tail, along which the
    other moves only creep.
    """
    x = np.zeros(len(state.z) + 2)
    for family in range(N_FAMILIES):
        for k in range(design.start[family], design.start[family + 1]):
            x[k] = state.scalars[family] * state.stretch[k] * state.z[k]
    x[-2], x[-1] = state.scalars[-2], state.scalars[-1]
    centre, first, runs = centres(design, x), 0, len(design.run_rater)
    for last in range(1, runs + 1):
        if last < runs and design.run_rater[last] == design.run_rater[first]:
            continue
        few = design.run_start[last] - design.run_start[first] <= _MOST_TO_LEAP
        for family in range(LEAN, N_FAMILIES):
            k, sd = design.start[family] + design.run_rater[first], state.scalars[family]
            if not few or k >= design.start[family + 1] or abs(x[k]) < _OUTLYING * sd:
                continue
            nu, now = priors.freedom[family], log_likelihood_of(design, x, centre, first, last)
            for _ in range(_LEAPS):
                old, log_factor = x[k], rng.standard_normal()
                x[k] *= math.exp(log_factor)
                gain = log_likelihood_of(design, x, centre, first, last) - now
                thinning = math.log((nu * sd**2 + x[k] ** 2) / (nu * sd**2 + old**2))
                log_ratio = gain + log_factor - (nu + 1) / 2 * thinning
                if abs(x[k]) >= _OUTLYING * sd and math.log(rng.random()) < log_ratio:
                    now += gain
                    state.log_likelihood[0] += gain
                else:
                    x[k] = old
            state.z[k] = x[k] / (sd * state.stretch[k])
        first = last


@helper
def _shift(rng: np.random.Generator, z: np.ndarray, stretch: np.ndarray) -> None:
    """Move the whole of a centred family, which the likelihood cannot see."""
    pull = precision = 0.0
    for k in range(len(z)):
        pull -= z[k] / stretch[k]
        precision += 1 / stretch[k] ** 2
    shift = draw_normal(rng, pull, precision)
    for k in range(len(z)):
        z[k] += shift / stretch[k]


@helper
def _restretch(rng: np.random.Generator, z: np.ndarray, stretch: np.ndarray, nu: float) -> None:
    """Draw the scales that make normal effects Student's, and leave the effects as they are."""
    for k in range(len(z)):
        effect = z[k] * stretch[k]
        stretch[k] = math.sqrt((nu + effect**2) / (2 * rng.standard_gamma((nu + 1) / 2)))
        z[k] = effect / stretch[k]


@helper
def _rescale(rng: np.random.Generator, z: np.ndarray, sd: float, terms: np.ndarray) -> float:
    """Return a new SD, and leave the effects as they are."""
    linear = 1 - len(z) + terms[0] - terms[1] * math.log(sd)
    factor_terms = (linear, terms[1], terms[2] * sd, terms[3] * sd**2, dot(z, z))
    factor = math.exp(draw_log_factor(rng, 5 / math.sqrt(len(z)), factor_terms))
    transform(z, 1 / factor, 0.0)
    return sd * factor


@kernel
def sweep(
    rng: np.random.Generator,
    design: Design,
    priors: Priors,
    guide: Guide,
    state: State,
    step: float,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Update the state, and return what `_glide` does, by which the chain is tuned."""
    found = _glide(rng, design, priors, guide, state, step)
    _leap(rng, design, priors, state)  # the stretches that it sums out are drawn anew below
    for family in range(ITEM, N_FAMILIES):
        first, last = design.start[family], design.start[family + 1]
        if first < last:
            z, stretch = state.z[first:last], state.stretch[first:last]
            if family < LEAN:
                _shift(rng, z, stretch)
            if priors.freedom[family] < math.inf:
                _restretch(rng, z, stretch, priors.freedom[family])
            state.scalars[family] = _rescale(rng, z, state.scalars[family], priors.terms[family])
    return found
