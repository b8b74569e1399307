"""The sampler of `BradleyTerry`: a Hamiltonian move of everything, then exact draws along ridges.

Every unknown is an effect ``x = sd * stretch * z`` of some family, with a standard normal z. The
SD is learned or fixed, and the stretch gives a family heavy tails. The likelihood reads a linear
map of the effects, the slots, so a new kind of effect needs no new move.

The Hamiltonian move runs in coordinates that make the posterior nearly a standard normal. A
`Guide` says roughly what the data tell of each effect, given those before it. With the family's SD
that yields a rough posterior mean and SD, and the coordinate is the distance from that mean in
those SDs. So there is no funnel, whether effects differ widely or not at all. Motion under a
standard normal is a rotation, which is followed exactly, so steps stay long however many effects
there are. The guide sets only the speed: any guide leaves the posterior exact.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from bayescal.core.types import Arrays, Codes, Floats
from bayescal.data.comparisons import LEFT, RIGHT, TIE, Comparisons
from bayescal.inference import Prior
from bayescal.inference.priors import same_form
from bayescal.samplers.blocks.gaussian import Coefficients, Lines, draw_coefficients, rows_of
from bayescal.samplers.blocks.univariate import accepts, dot, draw_log_factor, transform
from bayescal.samplers.compile import helper, inlined, kernel, lean
from bayescal.samplers.driver import Sampler

#: The raters' and levels' families. Each has a slot for every member, and one common to them.
_HABITS = ("slope", "expertise", "lean", "tie")
_LONGEST_RUN = 256
# A quarter of a turn, pi / 2, makes a draw independent of the last.
_SHORTEST, _LONGEST = 1.1, 2.3
_MOST_STEPS, _ACCEPTANCE = 64, 0.85
# The guide is made anew after these shares of the tuning.
_WINDOW_ENDS = (0.08, 0.25, 0.65)
# The head costs its size squared, which may be this much for each comparison.
_HEAD_PER_COMPARISON, _LARGEST_HEAD = 10, 1000
# It also takes up to so many effects, of which the data say so many times what the prior does.
_MOST_PROMOTED, _WELL_KNOWN = 64, 4
# An effect of the tail ignores those of the head by which its mean would move less than this.
_LEAST_COUPLING = 0.02
# Leaps are for effects so many SDs out, of raters with at most so many comparisons.
_OUTLYING, _MOST_TO_LEAP, _LEAPS = 1.5, 50, 4
_MOST_FOR_FOUR_CHAINS, _MOST_FOR_LONG_CHAINS = 50_000, 250_000


class Entries(NamedTuple):
    """A sparse matrix."""

    row: np.ndarray
    column: np.ndarray
    value: np.ndarray


class Likelihood(NamedTuple):
    """The comparisons, in runs with one rater, level and sharpness, and how they read the effects.

    In Rao and Kupper's model a tie is as likely as a win for each side, times a factor that
    depends on the width alone. So `for_left` and `for_right` both hold the weight of a tie.
    """

    #: The slot of each side's quality: the item's, or else the item's in that cluster.
    left: np.ndarray
    right: np.ndarray
    for_left: np.ndarray
    for_right: np.ndarray
    run_start: np.ndarray
    #: By run and habit, its own slot. The common slots are the last.
    run_slots: np.ndarray
    run_sided: np.ndarray
    run_repeated: np.ndarray
    run_ties: np.ndarray
    #: The slots are ``base + reads @ x``, the qualities first.
    base: np.ndarray
    reads: Entries
    #: What slots add to each comparison's advantage: the predictors, by the slots before the
    #: common ones, and effects by group.
    predictors: np.ndarray
    grouped: Entries
    #: Where the slots of repeats begin and end. Sharpness multiplies all the advantage but them.
    repeats: np.ndarray


class Families(NamedTuple):
    """The priors of the effects, which lie family after family."""

    start: np.ndarray
    freedom: np.ndarray
    #: An SD's log-density is these times ``log(s)``, ``-log(s)**2 / 2`` and ``-s**2 / 2``.
    #: All are zero if it is fixed.
    terms: np.ndarray
    #: The directions that the likelihood cannot see.
    ridges: Lines
    #: The squared sharpness of repeated pairs is 1 plus these times the squared SDs.
    sharpens: np.ndarray
    #: For each effect that may `_leap`: its position, family and slot, and its first and last runs.
    leaps: np.ndarray


class Guide(NamedTuple):
    """A normal approximation to each effect's likelihood, and the size of the SDs' steps.

    The effects of the `head` depend each on those before it. The rest, the tail, depend on the
    head alone.
    """

    precision: np.ndarray
    #: The precision times the likeliest value, if the head is zero.
    pull: np.ndarray
    head: np.ndarray
    #: What the head adds to the pulls of the head, and to those of the tail.
    within: np.ndarray
    beyond: Entries
    pace: np.ndarray


class Point(NamedTuple):
    """Where a chain stands, and what tuning has seen since the last guide."""

    z: np.ndarray
    stretch: np.ndarray
    sd: np.ndarray
    #: The log-likelihood, which is NaN until computed; the step; and the sweeps that were summed.
    scalars: np.ndarray
    #: The sums of x, of the likelihood's gradient and of ``log(sd * stretch)``.
    sums: np.ndarray
    #: The sums of the force on each SD, and of its square.
    forces: np.ndarray


@lean
def _add(row: np.ndarray, column: np.ndarray, value: np.ndarray, x: np.ndarray, to: Any) -> None:
    """Add the product of a sparse matrix and `x` to a vector."""
    for k in range(len(value)):
        to[row[k]] += value[k] * x[column[k]]


@lean
def _add_multiple(factor: float, x: np.ndarray, to: np.ndarray) -> None:
    for k in range(len(x)):
        to[k] += factor * x[k]


@helper
def _times(z: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Multiply two vectors; NumPy's own product takes longer to compile."""
    x = z.copy()
    for k in range(len(x)):
        x[k] *= scale[k]
    return x


@helper
def _slots(of: Likelihood, x: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots, and what is added to each comparison's advantage."""
    y, added = of.base.copy(), np.zeros(len(of.left))
    _add(of.reads.row, of.reads.column, of.reads.value, x, y)
    transform(y[of.repeats[0] : of.repeats[1]], 1 / sharpness, 0.0)
    for k in range(len(of.predictors)):
        _add_multiple(y[k - len(of.predictors) - len(_HABITS)], of.predictors[k], added)
    _add(of.grouped.row, of.grouped.column, of.grouped.value, y, added)
    return y, added


@lean
def _of_run(of: Likelihood, y: np.ndarray, sharpness: float, run: int) -> tuple[float, ...]:
    """Return a run's discrimination by rater and by level, lean, sharpness and threshold.

    The threshold is the odds by which an advantage must exceed even, if it is not to be a tie.
    """
    threshold = 1 + 2 * math.exp(y[of.run_slots[run, 3]] + y[-1])
    return (
        1 + y[of.run_slots[run, 0]] + y[-4],
        math.exp(y[of.run_slots[run, 1]] + y[-3]),
        (y[of.run_slots[run, 2]] + y[-2]) * of.run_sided[run],
        sharpness if of.run_repeated[run] else 1.0,
        threshold**sharpness if of.run_repeated[run] else threshold,
    )


@lean
def _log_likelihood_of(
    of: Likelihood, y: np.ndarray, added: np.ndarray, sharpness: float, first: int, last: int
) -> float:
    """Return the weighted log-likelihood of the runs from `first` up to `last`."""
    total, weight, against = 0.0, 1.0, 1.0
    for run in range(first, last):
        slope, factor, bias, sharp, threshold = _of_run(of, y, sharpness, run)
        if of.run_ties[run]:
            total += of.run_ties[run] * math.log(threshold**2 - 1)
        for n in range(of.run_start[run], of.run_start[run + 1]):
            for_left, for_right = of.for_left[n], of.for_right[n]
            # One logarithm serves for many comparisons of the same weight.
            if max(for_left, for_right) != weight or against > 1e100:
                total -= weight * math.log(against)
                weight, against = max(for_left, for_right), 1.0
            gap = y[of.left[n]] - y[of.right[n]]
            odds = math.exp(sharp * (bias + added[n] + slope * factor * gap))
            against *= (1 + (for_left > 0) * threshold / odds) * (
                1 + (for_right > 0) * threshold * odds
            )
    return total - weight * math.log(against)


@helper
def log_likelihood(of: Likelihood, x: np.ndarray, sharpness: float) -> float:
    """Return the weighted log-likelihood."""
    y, added = _slots(of, x, sharpness)
    return _log_likelihood_of(of, y, added, sharpness, np.int64(0), len(of.run_ties))


@inlined
def _misses(advantage: float, threshold: float) -> tuple[float, float]:
    """Return the chances that the left does not win, and that the right does not.

    They only steer the chain, so a polynomial stands in for ``exp``, which does not vectorise.
    """
    t = (-24.0 if advantage < -24 else 24.0 if advantage > 24 else advantage) / 32
    odds = (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t / 720)))))) ** 32
    left, right = odds + threshold, 1 + odds * threshold
    both = threshold / (left * right)
    return both * right, both * odds * left


@lean
def _differentiate(
    of: Likelihood, y: np.ndarray, added: np.ndarray, sharpness: float, on_y: Any, gap: Any
) -> float:
    """Add the gradient by qualities and habits to `on_y`, and replace `added` by its own.

    Return that by the logarithm of the sharpness.
    """
    on_sharpness = 0.0
    for run in range(len(of.run_ties)):
        slope, factor, bias, sharp, threshold = _of_run(of, y, sharpness, run)
        steep, rows = slope * factor, slice(of.run_start[run], of.run_start[run + 1])
        left, right, own = of.left[rows], of.right[rows], added[rows]
        for_left, for_right = of.for_left[rows], of.for_right[rows]
        on_steep = on_bias = on_width = on_sharp = 0.0
        # In three loops, so that the arithmetic can be done several comparisons at a time.
        for n in range(len(left)):
            gap[n] = y[left[n]] - y[right[n]]
        for n in range(len(left)):
            advantage = bias + own[n] + steep * gap[n]
            left_miss, right_miss = _misses(sharp * advantage, threshold)
            up, down = for_left[n] * left_miss, for_right[n] * right_miss
            own[n] = pull = sharp * (up - down)
            on_steep += pull * gap[n]
            on_bias += pull
            on_sharp += pull * advantage
            on_width -= up + down
        for n in range(len(left)):
            on_y[left[n]] += steep * own[n]
            on_y[right[n]] -= steep * own[n]
        if of.run_ties[run]:
            on_width += 2 * of.run_ties[run] / (1 - threshold**-2)
        on_tie = on_width * (1 - 1 / threshold)
        if of.run_repeated[run]:
            on_sharpness += on_sharp + on_width * math.log(threshold)
            on_tie = on_width * sharp * (1 - threshold ** (-1 / sharp))
        on_habits = on_steep * factor, on_steep * steep, on_bias * of.run_sided[run], on_tie
        for habit in range(len(_HABITS)):
            on_y[of.run_slots[run, habit]] += on_habits[habit]
            on_y[habit - len(_HABITS)] += on_habits[habit]
    return on_sharpness


@helper
def gradient(of: Likelihood, x: np.ndarray, sharpness: float) -> tuple[np.ndarray, float]:
    """Return the gradient of `log_likelihood`: by `x`, and by the logarithm of the sharpness."""
    y, added = _slots(of, x, sharpness)
    on_y, on_x = np.zeros(len(y)), np.zeros(len(x))
    on_sharpness = _differentiate(of, y, added, sharpness, on_y, np.zeros(_LONGEST_RUN))
    for k in range(len(of.predictors)):
        on_y[k - len(of.predictors) - len(_HABITS)] = dot(of.predictors[k], added)
    _add(of.grouped.column, of.grouped.row, of.grouped.value, added, on_y)
    repeats = slice(of.repeats[0], of.repeats[1])
    on_sharpness -= dot(on_y[repeats], y[repeats])
    transform(on_y[repeats], 1 / sharpness, 0.0)
    _add(of.reads.column, of.reads.row, of.reads.value, on_y, on_x)
    return on_x, on_sharpness


@helper
def _sharpness(families: Families, sd: np.ndarray) -> float:
    square = 1.0
    for family in range(len(sd)):
        square += families.sharpens[family] * sd[family] ** 2
    return math.sqrt(square)


@helper
def _scales(families: Families, stretch: np.ndarray, sd: np.ndarray) -> np.ndarray:
    scale = stretch.copy()
    for family in range(len(sd)):
        transform(scale[families.start[family] : families.start[family + 1]], sd[family], 0.0)
    return scale


@helper
def _guided(
    guide: Guide, scale: np.ndarray, given: np.ndarray, inverse: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return z for the `given` coordinates, or the `inverse`; the pulls; and the roots.

    An effect's root is the SD of its z under the guide.
    """
    found, pull, root = given.copy(), guide.pull.copy(), np.zeros(len(scale))
    for k in range(len(scale)):
        root[k] = 1 / math.sqrt(1 + guide.precision[k] * scale[k] ** 2)
    head = np.zeros(len(guide.head))
    for at in range(len(head)):
        k = guide.head[at]
        pull[k] += dot(guide.within[at, :at], head)
        z = given[k] if inverse else root[k] * (given[k] + root[k] * scale[k] * pull[k])
        head[at] = scale[k] * z
    _add(guide.beyond.row, guide.beyond.column, guide.beyond.value, head, pull)
    for k in range(len(scale)):
        mean = root[k] * scale[k] * pull[k]
        found[k] = given[k] / root[k] - mean if inverse else root[k] * (given[k] + mean)
    return found, pull, root


class Force(NamedTuple):
    """What the Hamiltonian move needs to know of a place."""

    z: np.ndarray
    x: np.ndarray
    root: np.ndarray
    #: The likelihood's gradient.
    on_x: np.ndarray
    #: The log-density's gradient, less that of a standard normal.
    on_u: np.ndarray
    on_sd: np.ndarray


@helper
def _force(
    of: Likelihood, families: Families, guide: Guide, stretch: Any, u: np.ndarray, sd: np.ndarray
) -> Force:
    scale = _scales(families, stretch, sd)
    z, pull, root = _guided(guide, scale, u, len(u) < 0)
    x, sharpness = _times(z, scale), _sharpness(families, sd)
    direct, on_sharpness = gradient(of, x, sharpness)
    # An effect of the head also moves the effects that depend on it.
    on_x, on_u, on_head = direct.copy(), u.copy(), np.zeros(len(guide.head))
    for k in range(len(x)):
        on_u[k] = scale[k] * root[k] ** 2 * (scale[k] * on_x[k] - z[k])
    _add(guide.beyond.column, guide.beyond.row, guide.beyond.value, on_u, on_head)
    for at in range(len(on_head) - 1, -1, -1):
        k = guide.head[at]
        on_x[k] += on_head[at]
        on_pull = scale[k] * root[k] ** 2 * (scale[k] * on_x[k] - z[k])
        _add_multiple(on_pull, guide.within[at, :at], on_head)
    on_sd = np.zeros(len(sd))
    for family in range(len(sd)):
        log, spread, square = families.terms[family]
        total = (on_sharpness * families.sharpens[family] / sharpness**2 - square) * sd[family]
        if spread:
            total += (log - spread * math.log(abs(sd[family]))) / sd[family]
        for k in range(families.start[family], families.start[family + 1]):
            on_z, rest = scale[k] * on_x[k] - z[k], root[k] ** 2
            shrink = guide.precision[k] * scale[k] * rest
            z_by_scale = pull[k] * rest**2 - shrink * z[k]
            total += stretch[k] * (on_x[k] * z[k] + on_z * z_by_scale - shrink)
            on_u[k] = on_z * root[k] + u[k]
        on_sd[family] = total
    return Force(z, x, root, direct, on_u, on_sd)


@helper
def _log_prior(families: Families, force: Force, sd: np.ndarray) -> float:
    """Return the log prior in the guide's coordinates."""
    total, product = -dot(force.z, force.z) / 2, 1.0
    for root in force.root:
        product *= root
        if product < 1e-200:
            total, product = total + math.log(product), 1.0
    for family in range(len(sd)):
        terms, log = families.terms[family], math.log(abs(sd[family]) + 1e-300)
        total += log * (terms[0] - terms[1] * log / 2) - terms[2] * sd[family] ** 2 / 2
    return total + math.log(product)


@helper
def _glide(
    rng: np.random.Generator, of: Likelihood, families: Families, guide: Guide, point: Point
) -> tuple[float, Force]:
    """Make the Hamiltonian move. Return its chance of acceptance, and the force at its start."""
    sd = point.sd.copy()
    u = _guided(guide, _scales(families, point.stretch, sd), point.z, len(sd) > 0)[0]
    time = _SHORTEST + (_LONGEST - _SHORTEST) * rng.random()
    steps = min(math.ceil(time / point.scalars[1]), _MOST_STEPS)
    step = min(point.scalars[1], time / steps)
    momentum = np.zeros(len(u) + len(sd))
    for k in range(len(momentum)):
        momentum[k] = rng.standard_normal()
    of_u, of_sd = momentum[: len(u)], momentum[len(u) :]
    force = first = _force(of, families, guide, point.stretch, u, sd)
    if math.isnan(point.scalars[0]):
        point.scalars[0] = log_likelihood(of, force.x, _sharpness(families, sd))
    before = point.scalars[0] + _log_prior(families, force, sd) - dot(momentum, momentum) / 2
    cos, sin = math.cos(step), math.sin(step)
    for done in range(steps + 1):
        kick = step if 0 < done < steps else step / 2
        _add_multiple(kick, force.on_u, of_u)
        for k in range(len(sd)):
            of_sd[k] += kick * guide.pace[k] * force.on_sd[k]
        if done < steps:
            for k in range(len(u)):
                u[k], of_u[k] = cos * u[k] + sin * of_u[k], cos * of_u[k] - sin * u[k]
            for k in range(len(sd)):
                sd[k] += step * guide.pace[k] * of_sd[k]
            force = _force(of, families, guide, point.stretch, u, sd)
    likelihood = log_likelihood(of, force.x, _sharpness(families, sd))
    after = likelihood + _log_prior(families, force, sd) - dot(momentum, momentum) / 2
    chance = math.exp(min(after - before, 0.0)) if math.isfinite(after) else 0.0
    if rng.random() < chance:
        point.scalars[0] = likelihood
        # An SD may pass through zero, since changing its sign and z's changes nothing.
        for family in range(len(sd)):
            point.sd[family] = abs(sd[family])
            for k in range(families.start[family], families.start[family + 1]):
                point.z[k] = force.z[k] if sd[family] > 0 else -force.z[k]
    return chance, first


@helper
def _leap(
    rng: np.random.Generator, of: Likelihood, families: Families, point: Point, scale: np.ndarray
) -> None:
    """Try multiples of each outlying lean and tie effect, with its stretch summed out.

    A rater who gave the same answer a few times may lie anywhere in a long tail, along which the
    other moves only creep.
    """
    sharpness = _sharpness(families, point.sd)
    y, added = _slots(of, _times(point.z, scale), sharpness)
    for k, family, slot, first, last in families.leaps:
        nu, sd = families.freedom[family], point.sd[family]
        if abs(y[slot]) < _OUTLYING * sd:
            continue
        now = _log_likelihood_of(of, y, added, sharpness, first, last)
        for _ in range(_LEAPS):
            old, log_factor = y[slot], rng.standard_normal()
            y[slot] *= math.exp(log_factor)
            gain = _log_likelihood_of(of, y, added, sharpness, first, last) - now
            thinning = math.log((nu * sd**2 + y[slot] ** 2) / (nu * sd**2 + old**2))
            log_ratio = gain + log_factor - (nu + 1) / 2 * thinning
            if abs(y[slot]) >= _OUTLYING * sd and accepts(rng, log_ratio):
                now += gain
                point.scalars[0] += gain
            else:
                y[slot] = old
        point.z[k] = y[slot] / scale[k]


@helper
def _slide(rng: np.random.Generator, ridges: Lines, scale: np.ndarray, z: np.ndarray) -> None:
    """Move along each ridge, where only the prior has a say."""
    x, own, zeros = _times(z, scale), np.arange(len(z)), np.zeros(len(z))
    # Each effect counts as a family of its own, whose SD is fixed.
    effects = Coefficients(x, own, zeros, scale, zeros, np.zeros(0, np.bool_), own)
    draw_coefficients(rng, ridges, effects, 0.0, np.zeros(0), np.zeros(0))
    for k in range(len(z)):
        z[k] = x[k] / scale[k]


@helper
def _rescale(rng: np.random.Generator, families: Families, point: Point, family: int) -> None:
    """Draw a family's stretches and its SD, and leave its effects as they are."""
    members = slice(families.start[family], families.start[family + 1])
    z, stretch, nu = point.z[members], point.stretch[members], families.freedom[family]
    for k in range(len(z) if nu < math.inf else 0):
        effect = z[k] * stretch[k]
        stretch[k] = math.sqrt((nu + effect**2) / (2 * rng.standard_gamma((nu + 1) / 2)))
        z[k] = effect / stretch[k]
    sd, (log, spread, square) = point.sd[family], families.terms[family]
    if (spread or square) and not families.sharpens[family]:
        terms = 1 - len(z) + log - spread * math.log(sd), spread, 0.0, square * sd**2, dot(z, z)
        factor = math.exp(draw_log_factor(rng, 5 / math.sqrt(len(z)), terms))
        transform(z, 1 / factor, 0.0)
        point.sd[family] *= factor


@helper
def _learn(point: Point, chance: float, force: Force, scale: np.ndarray) -> None:
    """Adapt the step, and add to the sums from which the next guide is made."""
    point.scalars[2] += 1
    change = (chance - _ACCEPTANCE) / math.sqrt(2 + point.scalars[2])
    point.scalars[1] = min(point.scalars[1] * math.exp(change), 1.0)
    for k in range(len(scale)):
        point.sums[0, k] += force.x[k]
        point.sums[1, k] += force.on_x[k]
        point.sums[2, k] += math.log(scale[k])
    for k in range(len(point.sd)):
        point.forces[0, k] += force.on_sd[k]
        point.forces[1, k] += force.on_sd[k] ** 2


@kernel
def _run(
    rng: np.random.Generator,
    of: Likelihood,
    families: Families,
    guide: Guide,
    point: Point,
    sweeps: int,
    tuning: bool,
    drawn: np.ndarray,
) -> None:
    """Fill each row of `drawn`, after so many sweeps, with ``stretch * z`` and then the SDs."""
    for row in drawn:
        for _ in range(sweeps):
            chance, force = _glide(rng, of, families, guide, point)
            scale = _scales(families, point.stretch, point.sd)
            if tuning:
                _learn(point, chance, force, scale)
            _slide(rng, families.ridges, scale, point.z)
            if len(families.leaps):  # the stretches that it sums out are drawn anew below
                _leap(rng, of, families, point, scale)
            for family in range(len(point.sd)):
                _rescale(rng, families, point, family)
        for k in range(len(point.z)):
            row[k] = point.z[k] * point.stretch[k]
        for k in range(len(point.sd)):
            row[len(point.z) + k] = point.sd[k]


def _entries(matrix: Any) -> Entries:
    matrix = sparse.coo_array(matrix)
    row, column = np.array(matrix.coords, np.uint32)
    return Entries(row, column, matrix.data.astype(float))


def _members(codes: Codes, size: int) -> sparse.csr_array:
    """Return the matrix that gives each row the effect of its group; `size` stands for none."""
    rows = np.flatnonzero(codes < size)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), size))


class _Family(NamedTuple):
    """Effects with one SD: their variable, what they add to, and by which matrix."""

    variable: str
    target: str
    matrix: Any
    #: The variable of the SD, or None if `variable` has a prior of its own.
    sd: str | None = None
    freedom: float = np.inf


def _families(data: Comparisons, structure: Any) -> list[_Family]:
    """List the model's effects: those that bear on many comparisons first."""
    found = [_Family(f"{name}_mean", f"common {name}", np.ones((1, 1))) for name in structure.means]
    for part, regression in structure.regressions.items():
        if size := len(regression.predictors):
            own = ("quality", regression.matrix) if part == "quality" else ("beta", np.eye(size))
            found.append(_Family(f"{part}_beta", *own))
        for group in regression.group:
            members = _members(group - group.min(), np.ptp(group) + 1)
            found.append(_Family(f"{part}_group_z", part, members, f"{part}_group_sd"))
    for name, freedom in structure.families.items():
        size = len((data.coords | structure.coords)[structure.dims[f"{name}_z"][0]])
        target, matrix = "quality" if name == "item" else name, sparse.eye_array(size)
        if name == "item":  # matching has the same SD, so its effects lead this family
            matrix = sparse.hstack([sparse.csr_array(structure.axes), matrix], format="csr")
        if name in ("taste", "repeat"):
            left, right = (_members(side, size) for side in structure.cells[name])
            target, matrix = "advantage", left - right
        found.append(_Family(f"{name}_z", target, matrix, f"{name}_sd", freedom))
    return found


class _Layout:
    """A model's effects and priors as the kernels take them, and the way back to their names."""

    def __init__(self, data: Comparisons, structure: Any, priors: Mapping[str, Prior]) -> None:
        self.listed = listed = _families(data, structure)
        self.sizes = np.array([family.matrix.shape[1] for family in listed])
        start, self.size = np.cumsum([0, *self.sizes]), int(self.sizes.sum())
        self.places = [np.arange(*ends) for ends in pairwise(start)]
        self.matching, self.items = np.split(self.of("item_z"), [structure.axes.shape[1]])
        own = [priors[family.sd or family.variable].parameters for family in listed]
        self.fixed = np.array([family.sd is None for family in listed])
        self.sigma, mu = (np.array([p.get(name, 0.0) for p in own]) for name in ("sigma", "mu"))
        self.centre = np.repeat(self.fixed * mu, self.sizes)
        # A learned SD's prior is log-normal if it has a mu, and otherwise half-normal.
        log, precision = np.array(["mu" in p for p in own]), self.sigma**-2
        terms = np.c_[log * (mu * precision - 1), log * precision, ~log * precision]
        freedom = np.array([p.get("nu", f.freedom) for p, f in zip(own, listed, strict=True)])
        self._lay_slots(data, structure)
        terms[self.fixed] = 0
        sharpens = np.array([structure.sharpening * (f.sd == "repeat_sd") for f in listed])
        self.families = Families(start, freedom, terms, self._ridges(), sharpens, self._leaps())

    def of(self, *variables: str) -> Codes:
        """Return the positions of some variables' effects."""
        return np.flatnonzero(np.repeat([f.variable in variables for f in self.listed], self.sizes))

    def _lay_slots(self, data: Comparisons, structure: Any) -> None:
        repeated = structure.repeated(len(data))
        order = np.lexsort((repeated, data.level, data.rater))
        regression = structure.regressions.get("advantage")
        predictors = np.zeros((0, len(data))) if regression is None else regression.matrix[order].T
        grouped = [family.matrix[order] for family in self.listed if family.target == "advantage"]
        grouped = sparse.hstack([sparse.csr_array((len(data), 0)), *grouped], format="csr")
        # An item has a further slot for each cluster in which it has an effect.
        sides, n_cells = np.stack([data.left, data.right]), len(self.of("cluster_z"))
        cells = structure.cells.get("cluster", 0 * sides)
        seat = np.where(cells < n_cells, data.n_items + cells, sides)
        item = np.arange(data.n_items + n_cells)
        item[seat] = sides
        sizes = {"quality": data.n_items, "cluster": n_cells} | dict.fromkeys(
            _HABITS, data.n_raters
        )
        sizes |= {"expertise": data.n_levels, "advantage": grouped.shape[1]}
        sizes |= {"beta": len(predictors)} | {f"common {name}": 1 for name in _HABITS}
        first = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))

        entries, free = [], first["advantage"]
        for family, place in zip(self.listed, self.places, strict=True):
            if family.target == "advantage":
                entries.append((free + np.arange(len(place)), place, np.ones(len(place))))
                free += len(place)
                continue
            rows = item if family.target == "quality" else slice(None)
            row, column, value = _entries(sparse.csr_array(family.matrix)[rows])
            entries.append((first[family.target] + row, place[column], value))
            if (share := structure.shares.get(family.target)) is not None:
                entries.append(
                    (np.full(len(place), first[f"common {family.target}"]), place, -share)
                )
        row, column, value = map(np.concatenate, zip(*entries, strict=True))
        self.reads = sparse.csc_array((value, (row, column)), (sum(sizes.values()), self.size))
        base = self.reads @ self.centre
        base[-1] -= 0 if structure.ties else 50

        rater, level, outcome = data.rater[order], data.level[order], data.outcome[order]
        runs = np.flatnonzero(
            np.diff((rater * data.n_levels + level) * 2 + repeated[order], prepend=-1)
        )
        runs = np.union1d(runs, np.arange(0, len(data), _LONGEST_RUN))
        slots = [first[name] + (level if name == "expertise" else rater)[runs] for name in _HABITS]
        weight, (row, column, value) = data.weight[order].astype(np.float32), _entries(grouped)
        self.likelihood = Likelihood(
            left=seat[0, order].astype(np.uint32),
            right=seat[1, order].astype(np.uint32),
            for_left=weight * (outcome != RIGHT),
            for_right=weight * (outcome != LEFT),
            run_start=np.append(runs, len(data)).astype(np.uint32),
            run_slots=np.stack(slots, axis=1).astype(np.uint32),
            run_sided=structure.sided[rater[runs]].astype(float),
            run_repeated=repeated[order][runs],
            run_ties=np.add.reduceat(weight * (outcome == TIE), runs, dtype=float),
            base=base,
            reads=_entries(self.reads),
            predictors=np.ascontiguousarray(predictors),
            grouped=Entries(row, column + np.uint32(first["advantage"]), value),
            repeats=np.array([free - len(self.of("repeat_z")), free]),  # they are listed last
        )

    def _ridges(self) -> Lines:
        """Shift a centred family whole, and trade an effect against those that it is added to."""
        unit = sparse.eye_array(self.size, format="csr")
        items, found = unit[self.items], []
        for family, place in zip(self.listed, self.places, strict=True):
            whole = sparse.csr_array(np.ones((1, len(place)))) @ unit[place]
            if family.variable == "item_z":
                axes = family.matrix[:, : len(self.matching)]
                found.append(sparse.csr_array(np.ones((1, len(self.items)))) @ items)
                found.append(unit[self.matching] - axes.T @ items)
            elif family.variable in ("slope_z", "expertise_z"):
                found.append(whole)
            elif family.target in _HABITS:
                found.append(whole - unit[self.of(f"{family.target}_mean")])
            elif family.target == "quality":
                found.append(unit[place] - sparse.csr_array(family.matrix.T) @ items)
        steps = sparse.vstack(found, format="csr")
        return Lines(rows_of(steps), rows_of(steps[:, :0]), np.full(steps.shape[0], -1))

    def _leaps(self) -> Codes:
        of, found = self.likelihood, [np.zeros((0, 5), dtype=np.int64)]
        for at, (family, place) in enumerate(zip(self.listed, self.places, strict=True)):
            if family.target in ("lean", "tie"):
                slot, first = np.unique(of.run_slots[:, _HABITS.index(family.target)], True)
                last = np.append(first[1:], len(of.run_ties))
                few = of.run_start[last] - of.run_start[first] <= _MOST_TO_LEAP
                found.append(np.c_[place, np.full(len(place), at), slot, first, last][few])
        return np.concatenate(found)

    def named(self, drawn: np.ndarray) -> Arrays:
        """Split what `_run` drew into the PyMC model's variables."""
        parts: dict[str, list[np.ndarray]] = {}
        for at, (family, place) in enumerate(zip(self.listed, self.places, strict=True)):
            values = drawn[:, place[0] : place[-1] + 1]
            if family.sd is None:
                values = self.centre[place] + self.sigma[at] * values
            else:
                parts.setdefault(family.sd, []).append(drawn[:, [self.size + at]].astype(float))
            parts.setdefault(family.variable, []).append(values)
        if count := len(self.matching):
            (both,) = parts["item_z"]
            parts |= {"matching_z": [both[:, :count]], "item_z": [both[:, count:]]}
        vectors = ("_z", "_beta", "_group_sd")
        return {k: np.hstack(v) if k.endswith(vectors) else v[0][:, 0] for k, v in parts.items()}


def _sensitivity(layout: _Layout, x: Floats, sharpness: float) -> sparse.csr_array:
    """Return a matrix whose Gram matrix is about what the data say of the slots, near `x`.

    It has a row for each comparison's advantage, and then one for each run's ties.
    """
    of = layout.likelihood
    y, size = of.base + layout.reads @ x, len(of.base)
    run = np.repeat(np.arange(len(of.run_ties)), np.diff(of.run_start))
    slope, level, bias, tie = (y[of.run_slots] + y[-4:]).T
    factor, width, sided = np.exp(level)[run], np.log1p(2 * np.exp(tie))[run], of.run_sided[run]
    steep, gap = (1 + slope[run]) * factor, y[of.left] - y[of.right]
    added = sparse.csr_array((of.grouped.value, of.grouped[:2]), (len(run), size))
    added.data /= np.where(added.indices >= of.repeats[0], sharpness, 1)
    betas = range(size - 4 - len(of.predictors), size - 4)
    advantage = bias[run] * sided + steep * gap + added @ y + y[betas] @ of.predictors
    sharp = np.where(of.run_repeated, sharpness, 1)[run]
    a, b = expit(sharp * (width - advantage)), expit(sharp * (width + advantage))
    root = sharp * np.sqrt(of.for_left * a * (1 - a) + of.for_right * b * (1 - b))
    tied = (a + b - 1).clip(0)
    of_tie = np.sqrt(np.bincount(run, np.maximum(of.for_left, of.for_right) * tied * (1 - tied)))

    def rows(columns: list[tuple[Any, Floats]]) -> sparse.csr_array:
        slots = np.stack([np.broadcast_to(at, len(v)) for at, v in columns], 1, dtype=np.int32)
        values = np.stack([values for _, values in columns], axis=1)
        starts = np.arange(0, slots.size + 1, len(columns), dtype=np.int32)
        return sparse.csr_array((values.ravel(), slots.ravel(), starts), (len(slots), size))

    columns = [(of.left, steep), (of.right, -steep), *zip(betas, of.predictors, strict=True)]
    for habit, values in enumerate((factor * gap, steep * gap, sided)):
        if layout.reads[[size - 4 + habit]].nnz:
            columns += [(of.run_slots[run, habit], values), (size - 4 + habit, values)]
    added.data *= np.repeat(root, np.diff(added.indptr))
    found = rows([(at, root * values) for at, values in columns]) + added
    return sparse.vstack([found, rows([(of.run_slots[:, 3], of_tie), (size - 1, of_tie)])])


def _head(layout: _Layout, known: Floats) -> Codes:
    """Choose the head: what bears on all comparisons, the items, and then the best `known`."""
    room = min(_LARGEST_HEAD, math.isqrt(_HEAD_PER_COMPARISON * len(layout.likelihood.left)))
    common = layout.of("lean_mean", "tie_mean", "quality_beta", "advantage_beta")
    head = np.r_[common, layout.matching]
    if len(layout.items) > room:
        return head
    head = np.r_[head, layout.items]
    others = np.setdiff1d(np.flatnonzero(known > _WELL_KNOWN), head)
    return np.r_[head, np.sort(others[np.argsort(-known[others])[:_MOST_PROMOTED]])]


def _guide(layout: _Layout, x: Floats, slope: Floats, scale: Floats, forces: Floats) -> Guide:
    """Approximate the posterior about the effects `x`, where the likelihood's gradient is `slope`.

    `scale` is the effects' usual prior SD, and `forces` the variance of the force on each SD.
    """
    reads, prior, families = layout.reads, scale**-2.0, layout.families
    starts, terms = families.start[:-1], families.terms
    sd = np.exp(np.add.reduceat(np.log(scale), starts) / layout.sizes)
    by_slot = _sensitivity(layout, x, math.sqrt(1 + families.sharpens @ sd**2))
    own = np.bincount(by_slot.indices, by_slot.data**2, reads.shape[0])
    total = prior + (reads**2).T @ own
    head = _head(layout, total / prior - 1)
    # Raters' habits hardly move with the head, and it would be dear to find out how.
    rest = zip(layout.listed, (np.setdiff1d(place, head) for place in layout.places), strict=True)
    tails = [tail for family, tail in rest if len(tail) and family.target not in _HABITS]
    read = abs(reads[:, np.concatenate([head, *tails])]).sum(axis=1) > 0
    by_slot.data *= read[by_slot.indices]
    by_slot.eliminate_zeros()
    curvature = (by_slot.T @ by_slot).tocsr()

    # How all effects move with each of the head. A family undoes what freer ones have left.
    unit = sparse.eye_array(len(x), format="csc")
    carried = unit[:, head]
    for tail in sorted(tails, key=lambda tail: -scale[tail].mean()):
        follows = (reads[:, tail].T @ (curvature @ (reads @ carried))).tocoo()
        follows.data /= -total[tail][follows.row]
        follows.data *= (abs(follows.data) > _LEAST_COUPLING) | (tail[0] in layout.items)
        follows.eliminate_zeros()
        if follows.nnz:
            # It is damped where several of its effects would do the same work.
            follows = unit[:, tail] @ follows
            moved, squares = reads @ follows, (follows**2).T
            cost = (moved * (curvature @ moved)).sum(axis=0) + squares @ prior
            carried = carried + follows * np.minimum(1, squares @ total / (cost + 1e-300))
    moved = reads @ carried
    joint = (moved.T @ (curvature @ moved) + carried.T @ (carried * prior[:, None])).toarray()

    # Factored from the last effect back, so that each depends on those before it.
    factor = np.linalg.cholesky(joint[::-1, ::-1])[::-1, ::-1]
    total[head] = np.diag(factor) ** 2
    within = np.ascontiguousarray(-np.tril((factor * np.diag(factor)).T, -1))
    beyond, residual = (carried - unit[:, head]) * total[:, None], slope - prior * x
    residual[head] = linalg.solve_triangular(factor / np.diag(factor), carried.T @ residual)
    pull = total * x + residual - beyond @ x[head]
    pull[head] -= within @ x[head]

    precision = (total - prior).clip(0)
    of_sd = (2 * np.add.reduceat((precision / total) ** 2, starts) + terms[:, 1]) / sd**2
    pace = ~layout.fixed / np.sqrt(np.maximum(of_sd + terms[:, 2] + layout.fixed, forces))
    return Guide(precision, pull, head.astype(np.uint32), within, _entries(beyond), pace)


@dataclass
class _State:
    point: Point
    guide: Guide
    tuned: int = 0


class ComparisonSampler(Sampler[_State]):
    """Hamiltonian Monte Carlo within Gibbs, with a gradient written by hand."""

    parts = ("quality", "advantage")

    def __init__(self, data: Comparisons) -> None:
        # A sweep passes over the comparisons about ten times, each much quicker than a Gibbs visit.
        self.data, self.visits = data, len(data)

    def length(self, structure: Any) -> Mapping[str, int]:
        """Return the default length. Draws are nearly independent, so large data need few."""
        if len(self.data) <= _MOST_FOR_FOUR_CHAINS:
            return {"draws": 500, "tune": 100, "chains": 4}
        if len(self.data) <= _MOST_FOR_LONG_CHAINS:
            return {"draws": 500, "tune": 100, "chains": 2}
        return {"draws": 200, "tune": 60, "chains": 2}

    @classmethod
    def reads(cls, prior: Any, default: Prior) -> bool:
        """Also take a normal prior in place of Student's."""
        normal = default.family == "StudentT" and same_form(prior, Prior("Normal", mu=0, sigma=1))
        return normal or same_form(prior, default)

    def init(self, structure: Any, priors: Mapping[str, Prior], rng: np.random.Generator) -> _State:
        """Start near the rough qualities, with raters much alike."""
        if "layout" not in vars(self):  # all the chains share it, and their first guide
            self.layout = _Layout(self.data, structure, priors)
            self._first = self._first_guide(structure)
        layout, (x, sd, guide) = self.layout, self._first
        sd = np.where(layout.fixed, sd, sd * rng.uniform(0.7, 1.4, len(sd)))
        scale = np.repeat(sd, layout.sizes)
        z = x / scale + rng.standard_normal(len(x)) / np.sqrt(1 + guide.precision * scale**2) / 2
        scalars = np.array([np.nan, len(z) ** -0.25, 0.0])
        sums = np.zeros((3, len(z))), np.zeros((2, len(sd)))
        return _State(Point(z, np.ones(len(z)), sd, scalars, *sums), guide)

    def _first_guide(self, structure: Any) -> tuple[Floats, Floats, Guide]:
        layout, x = self.layout, np.zeros(self.layout.size)
        x[layout.items] = structure.start
        tied, at = (
            ((self.data.outcome == TIE).sum() + 1) / (len(self.data) + 2),
            layout.of("tie_mean"),
        )
        x[at] = math.log(tied / (1 - tied)) - layout.centre[at]
        sd = np.where(layout.fixed, layout.sigma, layout.sigma / 2)
        sd[[family.sd == "item_sd" for family in layout.listed]] = structure.start.std() + 0.3
        return x, sd, _guide(layout, x, 0 * x, np.repeat(sd, layout.sizes), 0 * sd)

    def step(
        self, rng: np.random.Generator, structure: Any, state: _State, sweeps: int, tuning: int
    ) -> None:
        """Make so many sweeps. While tuning, they adapt the step and the guide."""
        point, last = state.point, state.tuned + sweeps
        for end in sorted({math.ceil(share * tuning) for share in _WINDOW_ENDS}):
            if state.tuned < end <= last:
                self._sweep(rng, state, 1, end - state.tuned, tuning=True)
                state.tuned = end
                x, slope, log_scale = point.sums / point.scalars[2]
                mean, square = point.forces / point.scalars[2]
                state.guide = _guide(self.layout, x, slope, np.exp(log_scale), square - mean**2)
                point.sums[:] = point.forces[:] = point.scalars[2] = 0
        self._sweep(rng, state, 1, last - state.tuned, tuning=tuning > 0)
        state.tuned = last

    def position(self, state: _State) -> Arrays:
        """Return the free variables."""
        point = state.point
        drawn = np.r_[point.z * point.stretch, point.sd].astype(np.float32)
        return {name: values[0] for name, values in self.layout.named(drawn[None]).items()}

    def draws(
        self, rng: np.random.Generator, structure: Any, state: _State, count: int, sweeps: int
    ) -> Arrays:
        """Return `count` positions, `sweeps` apart."""
        return self.layout.named(self._sweep(rng, state, count, sweeps, tuning=False))

    def _sweep(
        self, rng: np.random.Generator, state: _State, count: int, sweeps: int, *, tuning: bool
    ) -> np.ndarray:
        layout = self.layout
        drawn = np.empty((count, layout.size + len(layout.sizes)), dtype=np.float32)
        model = layout.likelihood, layout.families
        _run(rng, *model, state.guide, state.point, sweeps, tuning, drawn)
        return drawn
