"""The sweep of the monotone model, and the moves that only it has."""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.review.gibbs.curve_moves import draw_log_gaps, draw_rater_logs, trade_log_gaps
from bayescal.review.gibbs.effect_moves import (
    draw_effects,
    draw_mean,
    level_precision,
    opposite_deviate,
    recentre,
    record,
)
from bayescal.review.gibbs.expected_scores import average_rise
from bayescal.review.gibbs.state import (
    BEND,
    ITEM_SD,
    MEAN,
    NOISE,
    OFFSET_SD,
    SHAPE_SD,
    STRETCH_SD,
    Design,
    Priors,
    State,
    Trace,
)
from bayescal.samplers.blocks.univariate import (
    dot,
    draw_log_factor,
    draw_truncated,
    total,
    transform,
)
from bayescal.samplers.compile import helper, kernel

_BEND_SWEEPS = 4
#: Beyond so many scores a draw takes two sweeps, since the SDs of stretch and shape need more
#: sweeps than there is room to store.
MANY_SCORES = 3000


class Bins(NamedTuple):
    """The scale as the sampler needs it. A place on it is a row that multiplies a rater's slopes.

    Attributes
    ----------
    option : for each score, its position on the scale
    edge : for each option, the place of its lower edge; for the lowest, of its upper edge
    segment, span : for each option but the two ends, the segment that holds it and its width
    zone : for each segment, the element of a rater's shape that applies to it
    steps, rise : places at which the score rises, and by how much
    share : each level's share of the scores
    """

    option: Codes
    edge: Floats
    segment: Codes
    span: Floats
    zone: Codes
    steps: Floats
    rise: Floats
    share: Floats


@helper
def rater_slopes(state: State, zone: Codes) -> Floats:
    """Return each rater's distance between cut points on each segment, per unit of score."""
    slopes = np.empty((len(state.stretch), len(zone)))
    for j in range(len(slopes)):
        for m in range(len(state.bend)):
            slopes[j, m] = math.exp(state.bend[m] + state.stretch[j] + state.shape[j, zone[m]])
    return slopes


@helper
def _draw_places(
    rng: np.random.Generator,
    design: Design,
    state: State,
    bins: Bins,
    precision: Floats,
    slopes: Floats,
    places: Floats,
) -> None:
    """Draw each score's latent value, as a place and, last, any excess beyond the outer cuts."""
    segments, top = len(state.bend), len(bins.edge) - 1
    for n in range(len(places)):
        j, option = design.rater[n], bins.option[n]
        segment, root = bins.segment[option], math.sqrt(precision[design.level[n]])
        cut = -state.scalars[MEAN] - state.offset[j] - state.item[design.item[n]]
        for m in range(segments):
            places[n, m] = bins.edge[option, m]
            cut += slopes[j, m] * places[n, m]
        low = -math.inf if option == 0 else cut
        high = math.inf if option == top else cut + slopes[j, segment] * bins.span[option]
        beyond = draw_truncated(rng, low * root, high * root) / root - cut
        if option == 0 or option == top:
            places[n, segments] = beyond
        else:
            places[n, segments] = 0.0
            places[n, segment] += beyond / slopes[j, segment]


@helper
def slide_extreme_items(
    rng: np.random.Generator, design: Design, state: State, option: Codes, top: int, places: Floats
) -> None:
    """Move each item whose scores all lie at one end of the scale, with its latent values.

    Nothing bounds such an item on one side, and it would otherwise wander there in small steps.
    """
    size, sd = len(state.bend), state.scalars[ITEM_SD]
    start = 0
    for stop in range(1, len(places) + 1):
        if stop < len(places) and design.item[stop] == design.item[start]:
            continue
        sign, slack = 1.0 if option[start] == top else -1.0, math.inf
        for n in range(start, stop):
            at_end = option[n] == (top if sign > 0 else 0)
            slack = min(slack, sign * places[n, size] if at_end else -1.0)
        if slack >= 0:
            old = state.item[design.item[start]]
            new = sign * sd * draw_truncated(rng, (sign * old - slack) / sd, math.inf)
            state.item[design.item[start]] = new
            for n in range(start, stop):
                places[n, size] += new - old
        start = stop


@helper
def _add_outer(forms: Floats, j: int, row: Floats, weight: float) -> None:
    """Add to the lower triangle of ``forms[j]``."""
    for a in range(len(row)):
        scaled = weight * row[a]
        for b in range(a + 1):
            forms[j, a, b] += scaled * row[b]


@helper
def _mirror(forms: Floats) -> None:
    for j in range(len(forms)):
        for a in range(forms.shape[1]):
            for b in range(a):
                forms[j, b, a] = forms[j, a, b]


@helper
def draw_bend(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    precision: Floats,
    slopes: Floats,
    places: Floats,
    counts: Floats,
) -> Floats:
    """Draw the common bend with the items integrated out, and keep `slopes` true.

    Returns the deviates with which the items are to be drawn again.
    """
    size, deviates = len(state.bend), np.empty(len(state.item))
    gaps = np.empty(size + 1)
    gaps[size] = 1.0
    form, row, pooled = np.zeros((1, size + 1, size + 1)), np.empty(size + 1), np.zeros(size + 1)
    for m in range(size):
        gaps[m] = math.exp(state.bend[m])
        for j in range(len(slopes)):
            slopes[j, m] /= gaps[m]
    item_weight = 0.0
    for n in range(len(places)):
        j, weight = design.rater[n], precision[design.level[n]]
        for m in range(size):
            row[m] = slopes[j, m] * places[n, m]
        row[size] = places[n, size] - state.scalars[MEAN] - state.offset[j]
        _add_outer(form, 0, row, weight)
        item_weight += weight
        for m in range(size + 1):
            pooled[m] += weight * row[m]
        if n + 1 == len(places) or design.item[n + 1] != design.item[n]:
            i, item_weight = design.item[n], item_weight + 1 / state.scalars[ITEM_SD] ** 2
            deviates[i] = opposite_deviate(rng, state.item[i], dot(pooled, gaps), item_weight)
            _add_outer(form, 0, pooled, -1 / item_weight)
            transform(pooled, 0.0, 0.0)
            item_weight = 0.0
    _mirror(form)
    bend = state.bend.reshape((1, size))
    for _ in range(_BEND_SWEEPS):
        draw_log_gaps(rng, bend, counts, form, priors.mu[BEND], priors.sigma[BEND])
    for m in range(size):
        factor = math.exp(state.bend[m])
        for j in range(len(slopes)):
            slopes[j, m] *= factor
    return deviates


@helper
def draw_rater_curves(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    zone: Codes,
    places: Floats,
    counts: Floats,
) -> Floats:
    """Draw every rater's shape and stretch, and the SD of each, with offsets integrated out.

    Returns the deviates with which the offsets are to be drawn again.
    """
    scalars, (raters, size) = state.scalars, state.shape.shape
    precision = level_precision(state, priors)
    forms, row = np.zeros((raters, size + 1, size + 1)), np.empty(size + 1)
    pooled, weights = np.zeros((raters, size + 1)), np.zeros(raters)
    bend, stretch = np.empty(len(zone)), np.empty(raters)
    for m in range(len(zone)):
        bend[m] = math.exp(state.bend[m])
    for j in range(raters):
        stretch[j] = math.exp(state.stretch[j])
    for n in range(len(places)):
        j, weight = design.rater[n], precision[design.level[n]]
        for m in range(size):
            row[m] = 0.0
        for m in range(len(zone)):
            row[zone[m]] += bend[m] * stretch[j] * places[n, m]
        row[size] = places[n, len(zone)] - scalars[MEAN] - state.item[design.item[n]]
        _add_outer(forms, j, row, weight)
        weights[j] += weight
        for m in range(size + 1):
            pooled[j, m] += weight * row[m]
    deviates = np.empty(raters)
    for j in range(raters):
        pull, weight = pooled[j, size], weights[j] + 1 / scalars[OFFSET_SD] ** 2
        for m in range(size):
            pull += pooled[j, m] * math.exp(state.shape[j, m])
        deviates[j] = opposite_deviate(rng, state.offset[j], pull, weight)
        _add_outer(forms, j, pooled[j], -1 / weight)
    _mirror(forms)
    sd, prior = scalars[SHAPE_SD], priors.sigma[SHAPE_SD]
    scalars[SHAPE_SD] = draw_rater_logs(rng, state.shape, counts, forms, sd, prior)

    # A stretch is one factor on all of a rater's gaps, so its form is the sum of theirs.
    summed, sums = np.zeros((raters, 2, 2)), np.zeros((raters, 1))
    for j in range(raters):
        for m in range(size):
            row[m] = math.exp(state.shape[j, m]) / stretch[j]
        for m in range(size):
            sums[j, 0] += counts[j, m]
            summed[j, 0, 1] += row[m] * forms[j, m, size]
            for other in range(size):
                summed[j, 0, 0] += row[m] * forms[j, m, other] * row[other]
    sd, prior = scalars[STRETCH_SD], priors.sigma[STRETCH_SD]
    logs = state.stretch.reshape((raters, 1))
    scalars[STRETCH_SD] = draw_rater_logs(rng, logs, sums, summed, sd, prior)
    return deviates


@helper
def rescale(
    rng: np.random.Generator, state: State, priors: Priors, others: int, grow: float
) -> float:
    """Change the unit of the latent scale, which only the priors fix, and return the factor.

    The caller multiplies so many `others` by it, whose squares over their prior variances add up
    to `grow`.
    """
    scalars, size, weight = state.scalars, len(state.bend), 1 / priors.sigma[BEND] ** 2
    scaled = (MEAN, NOISE, ITEM_SD, OFFSET_SD)
    for which in scaled:
        grow += (scalars[which] / priors.sigma[which]) ** 2
    linear = len(scaled) + others + (size * priors.mu[BEND] - total(state.bend)) * weight
    pull = scalars[MEAN] * priors.mu[MEAN] / priors.sigma[MEAN] ** 2
    step = draw_log_factor(rng, 2.0, (linear, size * weight, pull, grow, 0.0))
    for which in scaled:
        scalars[which] *= math.exp(step)
    transform(state.item, math.exp(step), 0.0)
    transform(state.offset, math.exp(step), 0.0)
    transform(state.bend, 1.0, step)
    return math.exp(step)


@helper
def quality_of(
    mean: float, item: Floats, offset: Floats, bins: Bins, precision: Floats, slopes: Floats
) -> Floats:
    """Return how far above the lowest option each item's expected score lies."""
    cuts, noise = np.empty((len(slopes), len(bins.steps))), np.empty(len(precision))
    for j in range(len(slopes)):
        for step in range(len(bins.steps)):
            cut = -mean - offset[j]
            for m in range(slopes.shape[1]):
                cut += slopes[j, m] * bins.steps[step, m]
            cuts[j, step] = cut
    for level in range(len(noise)):
        noise[level] = 1 / math.sqrt(precision[level])
    return average_rise(cuts, bins.rise, item, noise, bins.share)


@kernel
def sweep(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, trace: Trace, bins: Bins
) -> None:
    """Sample into `trace`, with quality counted from the lowest option."""
    scores, size = len(bins.option), len(state.bend)
    places, residual, ones = np.empty((scores, size + 1)), np.empty(scores), np.empty(scores)
    counts, all_counts = np.zeros(state.shape.shape), np.zeros((1, size))
    for n in range(scores):
        ones[n] = 1.0
        if 0 < bins.option[n] < len(bins.edge) - 1:
            counts[design.rater[n], bins.zone[bins.segment[bins.option[n]]]] += 1
            all_counts[0, bins.segment[bins.option[n]]] += 1
    families = (ITEM_SD, state.item, design.item), (OFFSET_SD, state.offset, design.rater)
    slopes, precision = rater_slopes(state, bins.zone), level_precision(state, priors)
    sweeps = trace.sweeps * (2 if scores > MANY_SCORES else 1)
    for step in range(1, len(trace.quality) * sweeps + 1):
        _draw_places(rng, design, state, bins, precision, slopes, places)
        slide_extreme_items(rng, design, state, bins.option, len(bins.edge) - 1, places)
        deviates = draw_bend(rng, design, state, priors, precision, slopes, places, all_counts)
        # Effects that one move integrates out are drawn afresh by the next.
        for which, effects, group in families:
            if which == OFFSET_SD:
                deviates = draw_rater_curves(rng, design, state, priors, bins.zone, places, counts)
                slopes = rater_slopes(state, bins.zone)
            for n in range(scores):
                j = design.rater[n]
                residual[n] = places[n, size] - state.scalars[MEAN] - state.offset[j]
                residual[n] -= state.item[design.item[n]]
                for m in range(size):
                    residual[n] += slopes[j, m] * places[n, m]
            draw_effects(
                rng, design, state, priors, which, effects, group, ones, residual, deviates
            )
        draw_mean(rng, design, state, priors, residual)
        recentre(rng, design, state, priors)
        trade_log_gaps(rng, state, priors, bins.zone)
        rescale(rng, state, priors, 0, 0.0)
        slopes, precision = rater_slopes(state, bins.zone), level_precision(state, priors)
        if step % sweeps == 0:
            rise = quality_of(
                state.scalars[MEAN], state.item, state.offset, bins, precision, slopes
            )
            record(trace, step // sweeps - 1, state, rise)
