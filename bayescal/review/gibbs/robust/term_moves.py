"""Moves for the terms beside the items' and raters' own effects: pools and adjustments.

All take each score's `weight`, which is 0 for one that is set aside, and keep its `error` true.
"""

import math
from typing import Any, NamedTuple

import numpy as np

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

#: What a coefficient's column is constant over.
ITEMS, RATERS, SCORES = range(3)
#: The SDs of the priors of an adjustment's shift, and of the logarithm of its zoom.
SHIFT_SD, ZOOM_SD = 1.0, 0.3


class Rows(NamedTuple):
    """A sparse matrix, by rows."""

    start: Codes
    column: Codes
    value: Floats


class Terms(NamedTuple):
    """The columns of the coefficients: the pools' items, the pools' raters, then the adjustments.

    Attributes
    ----------
    pools : the number of patterns
    scales : the scales of the half-Cauchy priors of the pools' SD and ratio
    owner : for each coefficient, what its column is constant over
    columns : for each owner, a row for every coefficient, which is empty for another owner's
    lines, images : steps in the coefficients and, last, the mean; and what each adds to the scores
    zoomed : for each zoom, its scores
    zoom_shift, zoom_start : each zoom's coefficient, and where each covariate's zooms begin
    """

    pools: int
    scales: Floats
    owner: Codes
    columns: tuple[Rows, Rows, Rows]
    lines: Rows
    images: Rows
    zoomed: Rows
    zoom_shift: Codes
    zoom_start: Codes


class Coefficients(NamedTuple):
    """One draw of the terms. `sds` are those of the pools' coefficients for items and raters."""

    values: Floats
    zoom: Floats
    sds: Floats


@helper
def combine(rows: Rows, values: Floats, size: int, first: int, last: int) -> Floats:
    """Return the sum of the rows from `first` up to `last`, each times its value."""
    result = np.zeros(size)
    for k in range(first, last):
        for e in range(rows.start[k], rows.start[k + 1]):
            result[rows.column[e]] += values[k] * rows.value[e]
    return result


@helper
def _prior_weight(terms: Terms, own: Coefficients, k: int) -> float:
    return 1 / (own.sds[k // terms.pools] if k < 2 * terms.pools else SHIFT_SD) ** 2


@slice_sampler
def _draw_sd_step(step: float, context: Any) -> float:
    """Draw the log of a factor on either SD of the pools, or both; see `draw_log_factor`."""
    sds, scales, moved, (linear, pull, grow, shrink) = context
    factor = math.exp(step)
    sd = sds[ITEMS] * (factor if moved[ITEMS] else 1.0)
    ratio = sds[RATERS] * (factor if moved[RATERS] else 1.0) / sd
    prior = sd * ratio / ((1 + (sd / scales[0]) ** 2) * (1 + (ratio / scales[1]) ** 2))
    return (
        math.log(prior)
        + linear * step
        + pull * factor
        - (grow * factor**2 + shrink / factor**2) / 2
    )


@helper
def _draw_along(
    rng: np.random.Generator,
    rows: Rows,
    k: int,
    weights: Floats,
    pulls: Floats,
    pull: float,
    weight: float,
) -> float:
    """Draw a step along row `k`, given the prior's `pull` and `weight`, and keep `pulls` true."""
    index, value = rows.column, rows.value
    for e in range(rows.start[k], rows.start[k + 1]):
        weight += weights[index[e]] * value[e] ** 2
        pull += pulls[index[e]] * value[e]
    step = draw_normal(rng, pull, weight)
    for e in range(rows.start[k], rows.start[k + 1]):
        pulls[index[e]] -= step * weights[index[e]] * value[e]
    return step


@helper
def draw_side(
    rng: np.random.Generator,
    terms: Terms,
    own: Coefficients,
    side: int,
    effects: Floats,
    sd: float,
    group: Codes,
    weight: Floats,
    error: Floats,
) -> None:
    """Draw the coefficients of the items or of the raters, with their `effects` integrated out."""
    rows, values, size = terms.columns[side], own.values, len(effects)
    weights, pulls, kept = np.zeros(size), np.zeros(size), np.empty(size)
    for n in range(len(error)):
        weights[group[n]] += weight[n]
        pulls[group[n]] += weight[n] * (error[n] + effects[group[n]])
    for g in range(size):
        kept[g] = 1 / (1 + sd**2 * weights[g])
        weights[g] *= kept[g]
        pulls[g] *= kept[g]
    before = combine(rows, values, size, 0, len(values))
    for k in range(len(values)):
        if terms.owner[k] == side:
            prior = _prior_weight(terms, own, k)
            values[k] += _draw_along(rng, rows, k, weights, pulls, -values[k] * prior, prior)

    if terms.pools:
        first, last, moved = side * terms.pools, (side + 1) * terms.pools, (side == 0, side == 1)
        pooled = values[first:last]
        held = (-1.0 * terms.pools, 0.0, 0.0, dot(pooled, pooled) / own.sds[side] ** 2)
        own.sds[side] *= math.exp(_draw_sd_step(rng, 4.0, (own.sds, terms.scales, moved, held)))
        # Near zero, the SD can move only if it carries its coefficients along.
        part, pull, grow = combine(rows, values, size, first, last), 0.0, 0.0
        for g in range(size):
            grow += weights[g] * part[g] ** 2
            pull += pulls[g] * part[g]
        carried = (0.0, pull + grow, grow, 0.0)
        factor = math.exp(_draw_sd_step(rng, 6.0, (own.sds, terms.scales, moved, carried)))
        own.sds[side] *= factor
        transform(pooled, factor, 0.0)

    change = combine(rows, values, size, 0, len(values))
    for g in range(size):
        change[g] -= before[g]
        effects[g] -= change[g] * (1 - kept[g])
    for n in range(len(error)):
        error[n] -= change[group[n]] * kept[group[n]]


@helper
def draw_lines(
    rng: np.random.Generator,
    terms: Terms,
    own: Coefficients,
    mean_prior: tuple[float, float],
    weight: Floats,
    error: Floats,
) -> float:
    """Step along each line, where terms nearly make up for each other, and return the mean's step.

    `mean_prior` is how far the mean lies below its prior's centre, and the prior's SD.
    """
    lines, values, moved = terms.lines, own.values, 0.0
    pulls = np.empty(len(error))
    for n in range(len(error)):
        pulls[n] = weight[n] * error[n]
    for line in range(len(lines.start) - 1):
        pull = precision = 0.0
        for e in range(lines.start[line], lines.start[line + 1]):
            k, size = lines.column[e], lines.value[e]
            prior = 1 / mean_prior[1] ** 2 if k == len(values) else _prior_weight(terms, own, k)
            pull += size * prior * (mean_prior[0] - moved if k == len(values) else -values[k])
            precision += size**2 * prior
        step = _draw_along(rng, terms.images, line, weight, pulls, pull, precision)
        for e in range(lines.start[line], lines.start[line + 1]):
            if lines.column[e] == len(values):
                moved += step * lines.value[e]
            else:
                values[lines.column[e]] += step * lines.value[e]
    for n in range(len(error)):
        if weight[n] > 0:
            error[n] = pulls[n] / weight[n]
    return moved


@helper
def draw_pool_sds(
    rng: np.random.Generator,
    terms: Terms,
    own: Coefficients,
    groups: tuple[Codes, Codes],
    sizes: tuple[int, int],
    weight: Floats,
    error: Floats,
) -> None:
    """Scale the pools' harshness and its SD, with their quality making up for it; then both."""
    values, size = own.values, terms.pools
    quality, harshness = values[:size], values[size : 2 * size]
    for both in False, True:
        line = np.empty(2 * size)
        for k in range(size):
            line[k], line[size + k] = quality[k] if both else -harshness[k], harshness[k]
        items = combine(terms.columns[ITEMS], line, sizes[ITEMS], 0, size)
        raters = combine(terms.columns[RATERS], line, sizes[RATERS], size, 2 * size)
        prior = 0.0 if both else 1 / own.sds[ITEMS] ** 2
        pull, grow = prior * dot(quality, harshness), prior * dot(harshness, harshness)
        for n in range(len(error)):
            part = items[groups[ITEMS][n]] + raters[groups[RATERS][n]]
            pull += weight[n] * part * error[n]
            grow += weight[n] * part**2
        context = (own.sds, terms.scales, (both, True), (0.0, pull + grow, grow, 0.0))
        factor = math.exp(_draw_sd_step(rng, 6.0, context))
        own.sds[ITEMS] *= factor if both else 1.0
        own.sds[RATERS] *= factor
        for k in range(2 * size):
            values[k] += (factor - 1) * line[k]
        for n in range(len(error)):
            error[n] -= (factor - 1) * (items[groups[ITEMS][n]] + raters[groups[RATERS][n]])


@helper
def draw_zooms(
    rng: np.random.Generator,
    terms: Terms,
    own: Coefficients,
    height: Floats,
    end: Codes,
    weight: Floats,
    error: Floats,
) -> None:
    """Stretch the scale under each value of a covariate, about the mean `height` of its scores."""
    rows = terms.zoomed
    for z in range(len(own.zoom)):
        scores, k = rows.column[rows.start[z] : rows.start[z + 1]], terms.zoom_shift[z]
        pivot = weights = inner = 0.0
        for n in scores:
            pivot += weight[n] * height[n]
            weights += weight[n]
            inner += weight[n] > 0 and end[n] == 0
        pivot = pivot / weights if weights else 0.0
        pull, grow = pivot * (pivot - own.values[k]) / SHIFT_SD**2, (pivot / SHIFT_SD) ** 2
        for n in scores:
            pull += weight[n] * (height[n] - pivot) * (height[n] - pivot - error[n])
            grow += weight[n] * (height[n] - pivot) ** 2
        factors = (inner - own.zoom[z] / ZOOM_SD**2, 1 / ZOOM_SD**2, pull, grow, 0.0)
        step = draw_log_factor(rng, 6 / math.sqrt(len(scores) + 1 / ZOOM_SD**2), factors)
        own.zoom[z] += step
        own.values[k] += math.expm1(step) * pivot
        for n in scores:
            error[n] += math.expm1(step) * (height[n] - pivot)
            height[n] *= math.exp(step)


@helper
def trade_zooms(
    rng: np.random.Generator, terms: Terms, own: Coefficients, bend: Floats, mu: float, sd: float
) -> None:
    """Move between all of a covariate's zooms and the bend, whose sum alone the scores can see."""
    for covariate in range(len(terms.zoom_start) - 1):
        zoom = own.zoom[terms.zoom_start[covariate] : terms.zoom_start[covariate + 1]]
        pull = total(zoom) / ZOOM_SD**2 + (len(bend) * mu - total(bend)) / sd**2
        step = draw_normal(rng, pull, len(zoom) / ZOOM_SD**2 + len(bend) / sd**2)
        transform(bend, 1.0, step)
        transform(zoom, 1.0, -step)
