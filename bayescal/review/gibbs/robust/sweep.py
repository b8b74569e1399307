"""The sampler of the robust model: the monotone model's moves, on the scores that are trusted."""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.review.gibbs.curve_moves import draw_rater_logs, trade_log_gaps, trade_stretch
from bayescal.review.gibbs.effect_moves import (
    draw_effects,
    draw_mean,
    level_precision,
    opposite_deviate,
    recentre,
    record,
)
from bayescal.review.gibbs.monotone_sweep import (
    Bins,
    draw_bend,
    draw_rater_curves,
    quality_of,
    rater_slopes,
    rescale,
    slide_extreme_items,
)
from bayescal.review.gibbs.robust.reading_moves import Doubts, Readings, draw_readings
from bayescal.review.gibbs.robust.term_moves import (
    ITEMS,
    RATERS,
    SCORES,
    SHIFT_SD,
    Coefficients,
    Terms,
    combine,
    draw_lines,
    draw_pool_sds,
    draw_side,
    draw_zooms,
    trade_zooms,
)
from bayescal.review.gibbs.state import (
    BEND,
    ITEM_SD,
    MEAN,
    OFFSET_SD,
    STRETCH_SD,
    Design,
    Priors,
    State,
    Trace,
)
from bayescal.samplers.blocks.univariate import dot, transform
from bayescal.samplers.compile import helper, kernel


class Extras(NamedTuple):
    """What the robust model has beside a `State`. `curves` counts stretch and shape, if learned."""

    bins: Bins
    curves: int
    doubts: Doubts
    terms: Terms
    readings: Readings
    own: Coefficients


@helper
def _trusted(
    design: Design, readings: Readings, knots: Floats, zone: Codes, zones: int, top: int
) -> tuple[Codes, Design, Floats, Codes, Floats, Floats]:
    """Return the scores in use, with their design, places and options as `Monotone` holds them.

    Last come the counts of their inner bins, by rater and zone, and by segment.
    """
    size, used = len(zone), 0
    for n in range(len(design.item)):
        used += readings.used[n]
    codes, places = np.empty((5, used), np.int64), np.empty((used, size + 1))
    counts, all_counts = np.zeros((len(design.rater_part), zones)), np.zeros((1, size))
    rows, item, rater, level, option = codes[0], codes[1], codes[2], codes[3], codes[4]
    k = 0
    for n in range(len(design.item)):
        if not readings.used[n]:
            continue
        rows[k], item[k], rater[k], level[k] = n, design.item[n], design.rater[n], design.level[n]
        segment, end, factor = readings.segment[n], readings.end[n], readings.factor[n]
        for m in range(size):
            places[k, m] = factor * knots[segment, m]
        places[k, segment] += factor * readings.along[n]
        places[k, size] = readings.excess[n]
        option[k] = 0 if end < 0 else top if end > 0 else -1
        counts[rater[k], zone[segment]] += end == 0
        all_counts[0, segment] += end == 0
        k += 1
    trusted = Design(item, rater, level, design.item_part, design.rater_part, design.n_parts)
    return rows, trusted, places, option, counts, all_counts


@helper
def _residuals(
    design: Design, state: State, slopes: Floats, places: Floats
) -> tuple[Floats, Floats]:
    """Return each impression's residual, and the part of it that lies between cut points."""
    size = slopes.shape[1]
    residual, height = np.empty(len(places)), np.empty(len(places))
    for n in range(len(places)):
        j, summed = design.rater[n], 0.0
        for m in range(size):
            summed += slopes[j, m] * places[n, m]
        expected = state.scalars[MEAN] + state.offset[j] + state.item[design.item[n]]
        residual[n], height[n] = summed + places[n, size] - expected, summed
    return residual, height


@helper
def _draw_stretches(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    residual: Floats,
    height: Floats,
    counts: Floats,
    learned: bool,
) -> Floats:
    """Draw stretches, if they are `learned`, as `draw_rater_curves` would without shapes."""
    raters, precision = len(state.offset), level_precision(state, priors)
    forms, sums = np.zeros((raters, 2, 2)), np.zeros((raters, 3))
    for n in range(len(residual)):
        j, weight = design.rater[n], precision[design.level[n]]
        rest = residual[n] + state.offset[j] - height[n]
        forms[j, 0, 0] += weight * height[n] ** 2
        forms[j, 0, 1] += weight * height[n] * rest
        sums[j, 0] += weight * height[n]
        sums[j, 1] += weight * rest
        sums[j, 2] += weight
    deviates = np.empty(raters)
    for j in range(raters):
        weight = sums[j, 2] + 1 / state.scalars[OFFSET_SD] ** 2
        deviates[j] = opposite_deviate(rng, state.offset[j], sums[j, 0] + sums[j, 1], weight)
        factor = math.exp(state.stretch[j])
        forms[j, 0, 0] = (forms[j, 0, 0] - sums[j, 0] ** 2 / weight) / factor**2
        forms[j, 0, 1] = (forms[j, 0, 1] - sums[j, 0] * sums[j, 1] / weight) / factor
    if learned:
        logs, sd = state.stretch.reshape((raters, 1)), state.scalars[STRETCH_SD]
        prior = priors.sigma[STRETCH_SD]
        state.scalars[STRETCH_SD] = draw_rater_logs(rng, logs, counts, forms, sd, prior)
    return deviates


@helper
def _draw_trusted(
    rng: np.random.Generator,
    full: Design,
    state: State,
    priors: Priors,
    readings: Readings,
    scale: tuple[Floats, Codes, int],
    curves: int,
    slopes: Floats,
) -> Floats:
    """Make the monotone model's moves. Set the errors, and return the heights, of all scores.

    `scale` holds the knots' places, the segments' zones and the position of the top option.
    """
    (knots, zone, top), size = scale, len(state.bend)
    rows, design, places, option, counts, all_counts = _trusted(
        full, readings, knots, zone, state.shape.shape[1], top
    )
    slide_extreme_items(rng, design, state, option, top, places)
    ones, seen = np.empty(len(rows)), np.zeros(len(state.item))
    for n in range(len(rows)):
        places[n, size] -= readings.shift[rows[n]]
        ones[n] = seen[design.item[n]] = 1.0
    precision = level_precision(state, priors)
    deviates = draw_bend(rng, design, state, priors, precision, slopes, places, all_counts)
    for i in range(len(seen)):
        if not seen[i]:
            deviates[i] = rng.standard_normal()
    residual, height = _residuals(design, state, slopes, places)
    for which, effects, group in (
        (ITEM_SD, state.item, design.item),
        (OFFSET_SD, state.offset, design.rater),
    ):
        if which == OFFSET_SD:
            if curves == 2:
                deviates = draw_rater_curves(rng, design, state, priors, zone, places, counts)
            else:
                deviates = _draw_stretches(
                    rng, design, state, priors, residual, height, counts, curves == 1
                )
            if curves:
                residual, height = _residuals(design, state, rater_slopes(state, zone), places)
        draw_effects(rng, design, state, priors, which, effects, group, ones, residual, deviates)
    draw_mean(rng, design, state, priors, residual)
    heights = np.zeros(len(full.item))
    for n in range(len(rows)):
        readings.error[rows[n]], heights[rows[n]] = residual[n], height[n]
    return heights


@helper
def _draw_terms(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    terms: Terms,
    own: Coefficients,
    readings: Readings,
    height: Floats,
) -> None:
    scalars = state.scalars
    weight, error = _by_score(design, level_precision(state, priors)), readings.error
    for n in range(len(weight)):
        weight[n] *= readings.used[n]
        error[n] *= readings.used[n]
    draw_zooms(rng, terms, own, height, readings.end, weight, error)
    trade_zooms(rng, terms, own, state.bend, priors.mu[BEND], priors.sigma[BEND])
    sides = (
        (ITEMS, state.item, ITEM_SD, design.item),
        (RATERS, state.offset, OFFSET_SD, design.rater),
    )
    for side, effects, which, group in sides:
        draw_side(rng, terms, own, side, effects, scalars[which], group, weight, error)
    mean_prior = priors.mu[MEAN] - scalars[MEAN], priors.sigma[MEAN]
    scalars[MEAN] += draw_lines(rng, terms, own, mean_prior, weight, error)
    if terms.pools:
        groups, sizes = (design.item, design.rater), (len(state.item), len(state.offset))
        draw_pool_sds(rng, terms, own, groups, sizes, weight, error)


@helper
def _rescale(
    rng: np.random.Generator,
    state: State,
    priors: Priors,
    terms: Terms,
    own: Coefficients,
    error: Floats,
) -> None:
    """Change the unit of the latent scale, with the terms and the impressions."""
    shifts = own.values[2 * terms.pools :]
    count, grow = len(shifts), dot(shifts, shifts) / SHIFT_SD**2
    if terms.pools:
        # A Cauchy is a normal whose precision is drawn, as here, from a gamma.
        square = own.sds[ITEMS] ** 2
        count += 1
        grow += 2 * rng.standard_exponential() * square / (terms.scales[0] ** 2 + square)
    factor = rescale(rng, state, priors, count, grow)
    for values in own.values, own.sds, error:
        transform(values, factor, 0.0)


@helper
def _by_score(design: Design, by_level: Floats) -> Floats:
    result = np.empty(len(design.level))
    for n in range(len(result)):
        result[n] = by_level[design.level[n]]
    return result


@helper
def _add_up_terms(
    design: Design, state: State, terms: Terms, own: Coefficients, readings: Readings
) -> None:
    """Set what the terms add to each impression, and by what they multiply its cut points."""
    values, zoom, size = own.values, own.zoom, len(design.item)
    items = combine(terms.columns[ITEMS], values, len(state.item), 0, len(values))
    raters = combine(terms.columns[RATERS], values, len(state.offset), 0, len(values))
    scores = combine(terms.columns[SCORES], values, size, 0, len(values))
    logs = combine(terms.zoomed, zoom, size, 0, len(zoom))
    for n in range(size):
        readings.shift[n] = items[design.item[n]] + raters[design.rater[n]] + scores[n]
        readings.factor[n] = math.exp(logs[n]) if len(zoom) else 1.0


@helper
def _quality(
    design: Design,
    state: State,
    priors: Priors,
    terms: Terms,
    own: Coefficients,
    shifts: Floats,
    bins: Bins,
    slopes: Floats,
) -> Floats:
    """Return quality above the lowest option, with the pools, and at the average covariates."""
    values, size = own.values, len(design.item)
    items = combine(terms.columns[ITEMS], values, len(state.item), 0, terms.pools)
    offsets = combine(
        terms.columns[RATERS], values, len(state.offset), terms.pools, 2 * terms.pools
    )
    shift = zoom = 0.0
    for n in range(size):
        shift += (shifts[n] - items[design.item[n]] - offsets[design.rater[n]]) / size
    for z in range(len(own.zoom)):
        zoom += own.zoom[z] * (terms.zoomed.start[z + 1] - terms.zoomed.start[z]) / size
    # Dividing all the rest is as good as multiplying the cut points.
    unit, precision = math.exp(-zoom), level_precision(state, priors)
    for i in range(len(items)):
        items[i] = unit * (items[i] + state.item[i])
    for j in range(len(offsets)):
        offsets[j] = unit * (offsets[j] + state.offset[j])
    transform(precision, unit**-2, 0.0)
    mean = unit * (state.scalars[MEAN] + shift)
    return quality_of(mean, items, offsets, bins, precision, slopes)


@kernel
def sweep(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    trace: Trace,
    extras: Extras,
    kept: Floats,
) -> None:
    """Sample into `trace`, and the terms' values, zooms and SDs, end to end, into `kept`."""
    bins, curves, doubts, terms, readings, own = extras
    scalars, zone = state.scalars, bins.zone
    scale = doubts.knots, zone, len(bins.edge) - 1
    slopes = rater_slopes(state, zone)
    for step in range(1, len(trace.quality) * trace.sweeps + 1):
        precision = _by_score(design, level_precision(state, priors))
        effects, sds = (state.item, state.offset), (scalars[ITEM_SD], scalars[OFFSET_SD])
        draw_readings(rng, doubts, readings, scalars[MEAN], effects, sds, precision, slopes)
        height = _draw_trusted(rng, design, state, priors, readings, scale, curves, slopes)
        if len(own.values):
            _draw_terms(rng, design, state, priors, terms, own, readings, height)
        recentre(rng, design, state, priors)
        if curves == 2:
            trade_log_gaps(rng, state, priors, zone)
        elif curves == 1:
            trade_stretch(rng, state, priors)
        _rescale(rng, state, priors, terms, own, readings.error)
        _add_up_terms(design, state, terms, own, readings)
        slopes = rater_slopes(state, zone)
        if step % trace.sweeps == 0:
            draw, k = step // trace.sweeps - 1, 0
            quality = _quality(design, state, priors, terms, own, readings.shift, bins, slopes)
            record(trace, draw, state, quality)
            for values in own:
                for value in values:
                    kept[draw, k] = value
                    k += 1
