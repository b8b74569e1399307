"""Moves for normal terms: effects by group with a learned spread, and regression coefficients.

The data speak through sums. A group's `weight` is the precision that its observations give to its
effect, and its `pull` is that times the effect's least-squares value. Spreads and coefficients are
drawn with the effects integrated out, since given them a spread near zero would hardly move.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.univariate import (
    dot,
    draw_log_factor,
    draw_normal,
    slice_sampler,
    total,
    transform,
)
from bayescal.samplers.compile import helper

#: A half-normal's sigma and an exponential's scale, of which one is infinite.
type SpreadPrior = tuple[float, float]
#: What `draw_log_factor` takes.
type Terms = tuple[float, float, float, float, float]

#: Below this variance, rounding would swamp a difference of large sums.
LEAST_VARIANCE = 1e-10
# One logarithm serves all the factors that can be multiplied without passing this.
_HUGE = 1e200
# Nearer 1, an effect would keep its distance from its mean, and intervals would mix slowly.
_OVERSHOOT = 0.8


@helper
def add_effects(
    residual: Floats, effects: Floats, group: Codes, factor: Floats, sign: float
) -> None:
    """Add ``effects[group] * factor`` to the residuals, or with a `sign` of -1 take it out."""
    for n in range(len(residual)):
        residual[n] += sign * effects[group[n]] * factor[n]


@helper
def gather(
    size: int, group: Codes, factor: Floats, precision: Floats, residual: Floats
) -> tuple[Floats, Floats]:
    """Return each group's weight and pull, from residuals that still hold its effect."""
    weights, pulls = np.zeros(size), np.zeros(size)
    for n in range(len(residual)):
        leverage = precision[n] * factor[n]
        weights[group[n]] += leverage * factor[n]
        pulls[group[n]] += leverage * residual[n]
    return weights, pulls


@helper
def _twice_log_density(sd: float, prior: SpreadPrior, weights: Floats, pulls: Floats) -> float:
    twice, product = -((sd / prior[0]) ** 2) - 2 * sd / prior[1], 1.0
    for g in range(len(weights)):
        gain = 1 + sd**2 * weights[g]
        twice += (sd * pulls[g]) ** 2 / gain
        product *= gain
        if product > _HUGE:
            twice, product = twice - math.log(product), 1.0
    return twice - math.log(product)


@slice_sampler
def _draw_spread_step(step: float, context: Any) -> float:
    sd, prior, weights, pulls = context
    return step + _twice_log_density(sd * math.exp(step), prior, weights, pulls) / 2


@helper
def draw_spread(
    rng: np.random.Generator, sd: float, prior: SpreadPrior, weights: Floats, pulls: Floats
) -> float:
    """Draw the SD of some effects, which must then be drawn again."""
    return sd * math.exp(_draw_spread_step(rng, 4.0, (sd, prior, weights, pulls)))


@helper
def opposite_deviates(
    rng: np.random.Generator, effects: Floats, sd: float, weights: Floats, pulls: Floats
) -> Floats:
    """Draw standard normals that tend to the other side of the effects' conditional means.

    This is over-relaxation (Adler, 1981). An effect's deviate is independent of all that moves
    while the effect is integrated out, so the new one may be used after those moves.
    """
    deviates = np.empty(len(effects))
    for g in range(len(effects)):
        weight = weights[g] + 1 / sd**2
        old = (effects[g] * weight - pulls[g]) / math.sqrt(weight)
        deviates[g] = math.sqrt(1 - _OVERSHOOT**2) * rng.standard_normal() - _OVERSHOOT * old
    return deviates


@helper
def place_effects(
    effects: Floats, sd: float, weights: Floats, pulls: Floats, deviates: Floats
) -> None:
    """Put each effect where its standard normal deviate says in its conditional distribution."""
    for g in range(len(effects)):
        weight = weights[g] + 1 / sd**2
        effects[g] = (pulls[g] + deviates[g] * math.sqrt(weight)) / weight


class Cells(NamedTuple):
    """Observations, summed where they share a group and a variance ``noise**2 * scale + known``.

    Attributes
    ----------
    group, level, weight, pull : by cell, its group and kind of variance, and its sums at variance 1
    counts, squares, scale, known : by kind of variance; `squares` are those of the residuals
    """

    group: Codes
    level: Codes
    weight: Floats
    pull: Floats
    counts: Floats
    squares: Floats
    scale: Floats
    known: Floats


@helper
def weigh(cells: Cells, noise: float, weights: Floats, pulls: Floats) -> float:
    """Set the groups' sums under this noise. Return twice the log density, were effects zero."""
    twice, product, precision = 0.0, 1.0, np.empty(len(cells.counts))
    for k in range(len(precision)):
        variance = noise**2 * cells.scale[k] + cells.known[k]
        precision[k] = 1 / variance
        if variance < LEAST_VARIANCE:
            twice = -math.inf
        twice -= cells.squares[k] * precision[k]
        if cells.counts[k] == 1:
            product *= variance
        elif cells.counts[k]:
            twice -= cells.counts[k] * math.log(variance)
        if not 1 / _HUGE < product < _HUGE:
            twice, product = twice - math.log(product), 1.0
    for g in range(len(weights)):
        weights[g] = pulls[g] = 0.0
    group, level, weight, pull = cells.group, cells.level, cells.weight, cells.pull
    for c in range(len(group)):
        weights[group[c]] += weight[c] * precision[level[c]]
        pulls[group[c]] += pull[c] * precision[level[c]]
    return twice - math.log(product)


@helper
def _rotated(sd: float, noise: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return abs(sd * cos + noise * sin), abs(noise * cos - sd * sin)


@slice_sampler
def _draw_angle(angle: float, context: Any) -> float:
    sd, prior, noise, noise_prior, cells, weights, pulls = context
    sd, noise = _rotated(sd, noise, angle)
    twice = weigh(cells, noise, weights, pulls) - (noise / noise_prior) ** 2
    return (twice + _twice_log_density(sd, prior, weights, pulls)) / 2


@helper
def trade_noise(
    rng: np.random.Generator,
    sd: float,
    prior: SpreadPrior,
    noise: float,
    noise_prior: float,
    cells: Cells,
    weights: Floats,
    pulls: Floats,
) -> tuple[float, float]:
    """Trade the effects' SD against half-normal noise, which groups of one cannot tell it from.

    Returns both, and leaves the groups' sums under the new noise in `weights` and `pulls`.
    """
    freedom = max(total(cells.counts) - len(weights), 1.0)
    context = (sd, prior, noise, noise_prior, cells, weights, pulls)
    sd, noise = _rotated(sd, noise, _draw_angle(rng, min(1.5, 12 / math.sqrt(freedom)), context))
    weigh(cells, noise, weights, pulls)
    return sd, noise


@helper
def trade(
    rng: np.random.Generator, up: Floats, mu: float, up_sd: float, down: Floats, down_sd: float
) -> None:
    """Move from all of `down` to all of `up`, whose sums alone the data see.

    Their priors are normal, about `mu` for `up` and about zero for `down`.
    """
    pull = (len(up) * mu - total(up)) / up_sd**2 + total(down) / down_sd**2
    step = draw_normal(rng, pull, len(up) / up_sd**2 + len(down) / down_sd**2)
    transform(up, 1.0, step)
    transform(down, 1.0, -step)


class Rows(NamedTuple):
    """A sparse matrix, by rows."""

    start: Codes
    column: Codes
    value: Floats


def rows_of(matrix: Any) -> Rows:
    """Convert a dense or sparse matrix for a kernel."""
    rows = sparse.csr_array(matrix, dtype=float)
    return Rows(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.copy())


@helper
def combine(rows: Rows, values: Floats, size: int) -> Floats:
    """Return the sum of the rows, each times its value."""
    start, column, value = rows
    result = np.zeros(size)
    for k in range(len(start) - 1):
        if values[k]:
            for e in range(start[k], start[k + 1]):
                result[column[e]] += values[k] * value[e]
    return result


class Coefficients(NamedTuple):
    """Normal coefficients, in families whose SD is fixed or learned.

    Attributes
    ----------
    values, family : by coefficient
    mu, sd : by family, its prior; `mu` is 0 if the SD is learned
    scale, cauchy : by family, that of the SD's half-normal or half-Cauchy prior; 0 if it is fixed
    parent : by family, the one whose SD multiplies that scale, or -1
    """

    values: Floats
    family: Codes
    mu: Floats
    sd: Floats
    scale: Floats
    cauchy: NDArray[np.bool_]
    parent: Codes


class Lines(NamedTuple):
    """Directions in which to move coefficients, chosen so that they hardly depend on each other.

    Attributes
    ----------
    steps, images : by line, what it adds to the coefficients, and so to each group
    lead : by line, a coefficient that it raises by 1, or -1. If all of a family lead a line, and
        no such line moves two of them, the family's SD is drawn along those lines too.
    """

    steps: Rows
    images: Rows
    lead: Codes


@helper
def _spread_terms(rng: np.random.Generator, coefficients: Coefficients, power: Floats) -> Terms:
    """Return the prior of a factor that multiplies each learned SD to its `power`."""
    linear = grow = shrink = 0.0
    for f, parent in enumerate(coefficients.parent):
        net = power[f] - (power[parent] if parent >= 0 else 0.0)
        if net and coefficients.scale[f]:
            scale = coefficients.scale[f] * (coefficients.sd[parent] if parent >= 0 else 1.0)
            square = (coefficients.sd[f] / scale) ** 2
            if coefficients.cauchy[f]:  # a normal, whose precision is drawn from a gamma
                square *= 2 * rng.standard_exponential() / (1 + square)
            linear += net
            grow += square * (net > 0)
            shrink += square * (net < 0)
    return linear, 0.0, 0.0, grow, shrink


@helper
def _draw_factor(rng: np.random.Generator, width: float, a: Terms, b: Terms) -> float:
    terms = a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4]
    return math.exp(draw_log_factor(rng, width, terms))


@helper
def _draw_family_sd(
    rng: np.random.Generator,
    lines: Lines,
    coefficients: Coefficients,
    f: int,
    weights: Floats,
    pulls: Floats,
) -> None:
    """Draw an SD given its coefficients; and then carrying them along, as it must near zero."""
    values, family, mu, sd = coefficients[:4]
    power, led, count = np.zeros(len(sd)), np.zeros(len(lines.lead)), 0
    for line, k in enumerate(lines.lead):
        if k >= 0 and family[k] == f:
            led[line], power[f], count = values[k], 1.0, count + 1
    if not count:
        return
    held = (-1.0 * count, 0.0, 0.0, 0.0, dot(led, led) / sd[f] ** 2)
    sd[f] *= _draw_factor(rng, 4.0, _spread_terms(rng, coefficients, power), held)
    step, image = combine(lines.steps, led, len(values)), combine(lines.images, led, len(pulls))
    pull, grow = dot(pulls, image), 0.0
    for g in range(len(image)):
        grow += weights[g] * image[g] ** 2
    for k in range(len(values)):
        if step[k] and family[k] != f:
            pull += step[k] * (mu[family[k]] - values[k]) / sd[family[k]] ** 2
            grow += (step[k] / sd[family[k]]) ** 2
    carried = (0.0, 0.0, pull + grow, grow, 0.0)
    factor = _draw_factor(rng, 6.0, _spread_terms(rng, coefficients, power), carried)
    sd[f] *= factor
    for k in range(len(values)):
        values[k] += (factor - 1) * step[k]
    for g in range(len(image)):
        pulls[g] -= (factor - 1) * weights[g] * image[g]


@helper
def draw_coefficients(
    rng: np.random.Generator,
    lines: Lines,
    coefficients: Coefficients,
    spread: float,
    weights: Floats,
    pulls: Floats,
) -> Floats:
    """Step along each line, with effects of this `spread` integrated out. It may be 0.

    Keeps `pulls` true, and returns what the steps added to each group that has any weight.
    """
    values, family, mu, sd = coefficients[:4]
    (first, moved, by), (start, group, image) = lines.steps, lines.images
    left, pulled, precision = np.empty(len(pulls)), np.empty(len(pulls)), np.empty(len(sd))
    for g in range(len(pulls)):
        kept = 1 / (1 + spread**2 * weights[g])
        left[g], pulled[g] = kept * weights[g], kept * pulls[g]
    for f in range(len(sd)):
        precision[f] = 1 / sd[f] ** 2
    for line in range(len(lines.lead)):
        pull = weight = 0.0
        for e in range(first[line], first[line + 1]):
            f = family[moved[e]]
            pull += by[e] * (mu[f] - values[moved[e]]) * precision[f]
            weight += by[e] ** 2 * precision[f]
        for e in range(start[line], start[line + 1]):
            pull += pulled[group[e]] * image[e]
            weight += left[group[e]] * image[e] ** 2
        step = draw_normal(rng, pull, weight)
        for e in range(first[line], first[line + 1]):
            values[moved[e]] += step * by[e]
        for e in range(start[line], start[line + 1]):
            pulled[group[e]] -= step * left[group[e]] * image[e]
    for f in range(len(sd)):
        if coefficients.scale[f]:
            _draw_family_sd(rng, lines, coefficients, f, left, pulled)
    added = left
    for g in range(len(pulls)):
        pull = pulled[g] * (1 + spread**2 * weights[g])
        added[g], pulls[g] = (pulls[g] - pull) / weights[g] if weights[g] else 0.0, pull
    return added


@helper
def rescale(
    rng: np.random.Generator, width: float, coefficients: Coefficients, power: Floats, others: Terms
) -> float:
    """Draw a change of unit that the data cannot see, and return its factor.

    Each family and any learned SD is multiplied by the factor to its `power`: 1, 0, or -1 if the
    SD is learned. `others` are the terms of whatever else the caller changes to match.
    """
    values, family, mu, sd = coefficients[:4]
    linear, quadratic, pull, grow, shrink = others
    for k, f in enumerate(family):
        if power[f] and not coefficients.scale[f]:
            linear += 1
            pull += values[k] * mu[f] / sd[f] ** 2
            grow += (values[k] / sd[f]) ** 2
    terms = linear, quadratic, pull, grow, shrink
    factor = _draw_factor(rng, width, _spread_terms(rng, coefficients, power), terms)
    factors = np.empty(len(sd))
    for f in range(len(sd)):
        factors[f] = factor ** power[f]
        sd[f] *= factors[f] if coefficients.scale[f] else 1.0
    for k, f in enumerate(family):
        values[k] *= factors[f]
    return factor
