"""Moves for how each score is read: at face value, from the other end of the scale, or not at all.

Items, and what a rater's repeats share, are integrated out. So a score is judged by the other
scores of its item, and not by a quality that it has itself pulled its way.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.ordinal import Curves, Places, height_of, slope_of
from bayescal.samplers.blocks.univariate import draw_truncated, slice_sampler, transform
from bayescal.samplers.compile import helper, lean

#: The first two kinds of rater. The others' scores ignore the item.
CAREFUL, BACKWARDS = range(2)
#: A score reports an impression, or is a slip or a guess, or copies an earlier one.
MEANT, ASIDE, COPY = range(3)
#: The share of the noise that repeats have in common, and the chance of a copy.
SHARE, COPYING = range(2)
# A rater whose kind was ever this much in doubt while tuning has it drawn in every sweep.
_DOUBT = math.log(0.01)


class Doubts(NamedTuple):
    """What may be wrong with each score, and the scale on which to judge it.

    Attributes
    ----------
    option : by score, its position on the scale
    pair, echo : by score, its set of repeats or -1, and the share of earlier ones that equal it
    slip, log_kind, guess : the chance of a slip and of each kind, and guessers' of each option
    segment, along : for each edge, as stated and mirrored, its segment and how far into that it is
    turn : by rater, how far mirroring moves their mean score
    by_rater, rater_start : the scores in order of their raters, and where each rater's begin
    item_start : where each item's scores begin
    priors : the Beta priors of `SHARE` and `COPYING`, or zeros if one is not learned
    """

    option: Codes
    pair: Codes
    echo: Floats
    slip: float
    log_kind: Floats
    guess: Floats
    segment: Codes
    along: Floats
    turn: Floats
    by_rater: Codes
    rater_start: Codes
    item_start: Codes
    priors: Floats


class Readings(NamedTuple):
    """The discrete state, and what repeats share.

    Attributes
    ----------
    kind, attention : by rater, their kind and the chance that a sweep draws it
    status, weight : by score, how it is read, and its precision over its level's
    expected : by score, the impression expected of an item whose own effect is zero
    repeats, shared : `SHARE` and `COPYING`; and by set of repeats, its effect over that one's SD
    bounds : by score, those of its residual under its rater's kind, and its chance if set aside
    """

    kind: Codes
    attention: Floats
    status: Codes
    weight: Floats
    expected: Floats
    repeats: Floats
    shared: Floats
    bounds: Floats


class _Evidence(NamedTuple):
    """The state, with sums over the scores counted. A residual holds its item's effect here."""

    doubts: Doubts
    readings: Readings
    places: Places
    curves: Curves
    weight: Floats
    pull: Floats
    pair_count: Floats
    pair_sum: Floats


# The bounds of a bin, in SDs from the forecast residual; that forecast; and that SD.
type _Forecast = tuple[float, float, float, float]


@lean
def _count(known: _Evidence, n: int, residual: float, sign: float) -> None:
    i, p, precision = known.places.item[n], known.doubts.pair[n], known.places.precision[n]
    weight, pull = sign, sign * residual
    if p >= 0:
        share, count, summed = known.readings.repeats[SHARE], known.pair_count[p], known.pair_sum[p]
        before, after = 1 + (count - 1) * share, 1 + (count + sign - 1) * share
        known.pair_count[p], known.pair_sum[p] = count + sign, summed + pull
        weight = (count + sign) / after - count / before
        pull = (summed + pull) / after - summed / before
    known.weight[i] += precision * weight
    known.pull[i] += precision * pull


@lean
def _bounds(known: _Evidence, n: int, kind: int) -> tuple[float, float]:
    """Return the residuals between which a careful or backwards rater gives this score."""
    doubts, j, top = known.doubts, known.places.rater[n], known.doubts.along.shape[1]
    option = top - doubts.option[n] if kind == BACKWARDS else doubts.option[n]
    lower, upper = max(option - 1, 0), min(option, top - 1)
    low = height_of(known.curves, j, doubts.segment[kind, lower], doubts.along[kind, lower])
    high = height_of(known.curves, j, doubts.segment[kind, upper], doubts.along[kind, upper])
    factor, expected = known.places.factor[n], known.readings.expected[n]
    low, high = low if option > 0 else -math.inf, high if option < top else math.inf
    return factor * low - expected, factor * high - expected


@lean
def _forecast(known: _Evidence, n: int, low: float, high: float) -> _Forecast:
    i, p = known.places.item[n], known.doubts.pair[n]
    variance, own = 1 / known.weight[i], 1.0
    centre = known.pull[i] * variance
    if p >= 0:
        share = known.readings.repeats[SHARE]
        each = share / (1 + (known.pair_count[p] - 1) * share)
        left = 1 - each * known.pair_count[p]
        centre, variance = left * centre + each * known.pair_sum[p], variance * left**2
        own = 1 - share + share * left
    sd = math.sqrt(variance + own / known.places.precision[n])
    return (low - centre) / sd, (high - centre) / sd, centre, sd


@lean
def _mass(forecast: _Forecast) -> float:
    low, high = forecast[0], forecast[1]
    if low + high < 0:
        low, high = -high, -low
    return (math.erfc(low * 0.5**0.5) - math.erfc(high * 0.5**0.5)) / 2


@lean
def _least_mass(forecast: _Forecast) -> float:
    """Return a lower bound of `_mass`, which settles most scores at a fraction of its cost."""
    low, high = (
        max(forecast[0], min(forecast[1], 0.5) - 1),
        min(forecast[1], max(forecast[0], -0.5) + 1),
    )
    return 0.39 * (high - low) * max(1 - max(low**2, high**2) / 16, 0.0) ** 8


@lean
def _try_kind(rng: np.random.Generator, known: _Evidence, j: int, kind: int, shift: float) -> float:
    """Return the log chance of a rater's scores if they are careful or backwards, or an estimate.

    Where two scores are of one item, the second is judged given the first one's impression. Those
    of the rater's present kind are kept, the others drawn, and all left in `bounds`, NaN if a slip.
    This is conditional importance sampling, and so exact.
    """
    doubts, readings, log, product = known.doubts, known.readings, 0.0, 1.0
    for k in range(doubts.rater_start[j], doubts.rater_start[j + 1]):
        n = doubts.by_rater[k]
        residual = known.places.residual[n] if readings.status[n] == MEANT else math.nan
        if readings.status[n] != COPY:
            low, high = _bounds(known, n, kind)
            forecast = _forecast(known, n, low - shift, high - shift)
            slip = doubts.slip * doubts.guess[0, doubts.option[n]]
            chance = (1 - doubts.slip) * _mass(forecast) + slip
            if kind != readings.kind[j]:
                residual = math.nan
                if rng.random() * chance > slip:
                    low, high, centre, sd = forecast
                    residual = centre + sd * draw_truncated(rng, low, high)
            product *= chance
            if product < 1e-200:
                log, product = log + math.log(product), 1.0
        readings.bounds[n, kind] = residual
        if not math.isnan(residual):
            _count(known, n, residual, 1.0)
    for k in range(doubts.rater_start[j], doubts.rater_start[j + 1]):
        n = doubts.by_rater[k]
        if not math.isnan(readings.bounds[n, kind]):
            _count(known, n, readings.bounds[n, kind], -1.0)
    return log + math.log(product)


@lean
def _draw_kind(
    rng: np.random.Generator, known: _Evidence, j: int, offsets: Floats, sd: float
) -> float:
    """Draw a rater's kind, and return roughly the log odds that they are not careful.

    Where scores crowd one end of the scale, a backwards rater passes for a very harsh one. So
    half the time, the offset takes up the change in the rater's mean.
    """
    doubts, readings, residual = known.doubts, known.readings, known.places.residual
    first, last = doubts.rater_start[j], doubts.rater_start[j + 1]
    for k in range(first, last):
        n = doubts.by_rater[k]
        if readings.status[n] == MEANT:
            _count(known, n, residual[n], -1.0)
    turn, turned = doubts.turn[j] * (rng.random() < 0.5), readings.kind[j] == BACKWARDS
    best, chosen, moved, careful, rival = -math.inf, readings.kind[j], 0.0, 0.0, -math.inf
    for kind in range(len(doubts.log_kind)):
        shift = turn * (int(kind == BACKWARDS) - int(turned))
        log = doubts.log_kind[kind] - ((offsets[j] + shift) / sd) ** 2 / 2
        if kind <= BACKWARDS:
            log += _try_kind(rng, known, j, kind, shift)
        else:
            product = 1.0
            for k in range(first, last):
                n = doubts.by_rater[k]
                if readings.status[n] != COPY:
                    product *= doubts.guess[kind - BACKWARDS - 1, doubts.option[n]]
                if product < 1e-200:
                    log, product = log + math.log(product), 1.0
            log += math.log(product)
        careful, rival = (careful, max(rival, log)) if kind else (log, rival)
        # The greatest log chance plus Gumbel noise is a draw.
        log -= math.log(rng.standard_exponential())
        if log > best:
            best, chosen, moved = log, kind, shift
    readings.kind[j] = chosen
    offsets[j] += moved
    for k in range(first, last):
        n = doubts.by_rater[k]
        readings.expected[n] += moved
        if chosen <= BACKWARDS and not math.isnan(readings.bounds[n, chosen]):
            readings.status[n], residual[n] = MEANT, readings.bounds[n, chosen]
            _count(known, n, residual[n], 1.0)
        elif readings.status[n] == MEANT:
            readings.status[n] = ASIDE
    return rival - careful


@lean
def _draw_impression(
    rng: np.random.Generator, known: _Evidence, n: int, forecast: _Forecast
) -> None:
    low, high, centre, sd = forecast
    known.places.residual[n] = centre + sd * draw_truncated(rng, low, high)
    known.readings.status[n] = MEANT
    _count(known, n, known.places.residual[n], 1.0)


@lean
def _draw_status(rng: np.random.Generator, known: _Evidence, n: int, slip: float) -> None:
    readings, echo = known.readings, known.doubts.echo[n]
    if readings.status[n] == MEANT:
        _count(known, n, known.places.residual[n], -1.0)
    low, high, aside = readings.bounds[n, 0], readings.bounds[n, 1], readings.bounds[n, 2]
    copy = echo * readings.repeats[COPYING] / (1 - readings.repeats[COPYING]) if echo else 0.0
    if not math.isnan(low):
        forecast, u = _forecast(known, n, low, high), rng.random()
        needed = (copy + aside) * u / ((1 - u) * (1 - slip))
        if _least_mass(forecast) >= needed or _mass(forecast) >= needed:
            _draw_impression(rng, known, n, forecast)
            return
    readings.status[n] = COPY if rng.random() * (copy + aside) < copy else ASIDE


@lean
def _swap_slips(rng: np.random.Generator, known: _Evidence, start: int, stop: int) -> None:
    """Pick two scores of an item, and if one is meant and one a slip, draw which.

    Of two scores far apart, either could be the slip, and hardly ever both or neither.
    """
    status, bounds, size = known.readings.status, known.readings.bounds, stop - start
    a = start + int(size * rng.random())
    b = start + (a - start + 1 + int((size - 1) * rng.random())) % size
    if status[a] > status[b]:
        a, b = b, a
    if status[a] == MEANT and status[b] == ASIDE and not math.isnan(bounds[b, 0]):
        _count(known, a, known.places.residual[a], -1.0)
        first = _forecast(known, a, bounds[a, 0], bounds[a, 1])
        second = _forecast(known, b, bounds[b, 0], bounds[b, 1])
        for_first, for_second = _mass(first) * bounds[b, 2], _mass(second) * bounds[a, 2]
        status[a] = ASIDE
        if rng.random() * (for_first + for_second) < for_second:
            a, first = b, second
        _draw_impression(rng, known, a, first)


@lean
def _slide(
    rng: np.random.Generator, known: _Evidence, start: int, stop: int, item: float, sd: float
) -> float:
    """Draw a step for an item and all its impressions, within their bins.

    Where bins are wide or open, the item would otherwise wander through them in small steps.
    """
    readings, residual, low, high = known.readings, known.places.residual, -math.inf, math.inf
    for n in range(start, stop):
        if readings.status[n] == MEANT:
            low = max(low, readings.bounds[n, 0] - residual[n])
            high = min(high, readings.bounds[n, 1] - residual[n])
    if not (high - low) ** 2 * known.weight[known.places.item[start]] > 1:
        return 0.0
    return sd * draw_truncated(rng, (item + low) / sd, (item + high) / sd) - item


@lean
def _locate(known: _Evidence, n: int, impression: float) -> None:
    """Find where on its rater's curve an impression lies."""
    doubts, places, curves, j = known.doubts, known.places, known.curves, known.places.rater[n]
    kind, top, height = known.readings.kind[j], doubts.along.shape[1], impression / places.factor[n]
    option = top - doubts.option[n] if kind == BACKWARDS else doubts.option[n]
    end, edge = int(option == top) - int(option == 0), max(option - 1, 0)
    m, along = doubts.segment[kind, edge], doubts.along[kind, edge]
    if end:
        height = height_of(curves, j, m, along)
    else:
        # Only a mirrored bin can hold a knot.
        while kind and m + 1 < len(curves.gaps) and height > height_of(curves, j, m + 1, 0.0):
            m += 1
        along = (height - height_of(curves, j, m, 0.0)) / slope_of(curves, j, m)
    places.segment[n], places.along[n], places.end[n] = m, along, end
    places.height[n] = places.factor[n] * height


@helper
def draw_readings(
    rng: np.random.Generator,
    doubts: Doubts,
    readings: Readings,
    places: Places,
    curves: Curves,
    effects: tuple[Floats, Floats],
    sds: tuple[float, float],
    stage: tuple[bool, bool],
) -> None:
    """Draw the raters' kinds, the slips, the copies and the impressions.

    `effects` and `sds` are the items' and the offsets', and `places.precision` that of each
    score's level. `stage` says whether scores may be doubted yet, and whether this is tuning.
    Each item returns to the place that it had in its conditional distribution.
    """
    (items, offsets), (doubting, tuning), residual = effects, stage, places.residual
    weight, pull, deviate = np.empty(len(items)), np.zeros(len(items)), np.empty(len(items))
    pairs = np.zeros(len(readings.shared)), np.zeros(len(readings.shared))
    known = _Evidence(doubts, readings, places, curves, weight, pull, pairs[0], pairs[1])
    for i in range(len(items)):
        weight[i] = 1 / sds[0] ** 2
        for n in range(doubts.item_start[i], doubts.item_start[i + 1]):
            residual[n] += items[i]
            if readings.status[n] == MEANT:
                _count(known, n, residual[n], 1.0)
        deviate[i] = (items[i] * weight[i] - pull[i]) / math.sqrt(weight[i])
    for j in range(len(offsets) if doubting and doubts.slip else 0):
        if rng.random() < readings.attention[j]:
            doubt = _draw_kind(rng, known, j, offsets, sds[1])
            if tuning and doubt > _DOUBT:
                readings.attention[j] = 1.0
    # Looking up raters in loops of their own spares the loop over items most of its waits.
    slip, bounds = doubts.slip * doubting, readings.bounds
    for n, j in enumerate(places.rater):
        kind = readings.kind[j]
        if kind <= BACKWARDS:
            bounds[n, 0], bounds[n, 1] = _bounds(known, n, kind)
            bounds[n, 2] = slip * doubts.guess[0, doubts.option[n]]
        else:
            bounds[n, 0], bounds[n, 2] = (
                math.nan,
                doubts.guess[kind - BACKWARDS - 1, doubts.option[n]],
            )
    for i in range(len(items)):
        start, stop, aside = doubts.item_start[i], doubts.item_start[i + 1], False
        for n in range(start, stop):
            _draw_status(rng, known, n, slip)
            aside |= readings.status[n] == ASIDE
        if aside and stop - start > 1:
            _swap_slips(rng, known, start, stop)
        item = (pull[i] + deviate[i] * math.sqrt(weight[i])) / weight[i]
        items[i] = item + _slide(rng, known, start, stop, item, sds[0])
        for n in range(start, stop):
            readings.weight[n] = readings.status[n] == MEANT
            residual[n] = (residual[n] - item) * readings.weight[n]
    for n, i in enumerate(places.item):
        if readings.weight[n]:
            _locate(known, n, residual[n] + items[i] + readings.expected[n])


@helper
def _pair_sums(doubts: Doubts, readings: Readings, places: Places) -> Floats:
    """Return by set of repeats the count, sum and sum of squares of its residuals, in SDs."""
    sums = np.zeros((len(readings.shared), 3))
    for n, p in enumerate(doubts.pair):
        if p >= 0 and readings.status[n] == MEANT:
            error = places.residual[n] * math.sqrt(places.precision[n])
            sums[p, 0] += 1
            sums[p, 1] += error
            sums[p, 2] += error**2
    return sums


@slice_sampler
def _draw_share_step(step: float, context: Any) -> float:
    log_odds, prior, sums = context
    share = 1 / (1 + math.exp(-log_odds - step))
    twice = 2 * (prior[0] * math.log(share) + prior[1] * math.log(1 - share))
    for p in range(len(sums)):
        count, summed = sums[p, 0], sums[p, 1]
        if count > 1:
            whole = 1 + (count - 1) * share
            twice -= (count - 1) * math.log(1 - share) + math.log(whole)
            twice -= (sums[p, 2] - share * summed**2 / whole) / (1 - share)
    return twice / 2


@helper
def draw_repeats(
    rng: np.random.Generator, doubts: Doubts, readings: Readings, places: Places
) -> None:
    """Draw how repeats hang together, and take what each set shares out of its residuals."""
    repeats, shared, copies = readings.repeats, readings.shared, 0
    later = -len(shared)
    for n, p in enumerate(doubts.pair):
        later, copies = later + (p >= 0), copies + (readings.status[n] == COPY)
    prior = doubts.priors[COPYING]
    repeats[COPYING] = min(rng.beta(prior[0] + copies, prior[1] + later - copies), 1 - 1e-12)
    if not doubts.priors[SHARE, 0]:
        return
    sums, log_odds = (
        _pair_sums(doubts, readings, places),
        math.log(repeats[SHARE] / (1 - repeats[SHARE])),
    )
    log_odds += _draw_share_step(rng, 5.0, (log_odds, doubts.priors[SHARE], sums))
    share = repeats[SHARE] = 1 / (1 + math.exp(-log_odds))
    for p in range(len(shared)):
        whole = 1 + (sums[p, 0] - 1) * share
        shared[p] = math.sqrt(share) * sums[p, 1] / whole
        shared[p] += math.sqrt((1 - share) / whole) * rng.standard_normal()
    for n, p in enumerate(doubts.pair):
        if p >= 0:
            places.residual[n] -= shared[p] * math.sqrt(share / places.precision[n])
            readings.weight[n] /= 1 - share


@helper
def pool_repeats(
    doubts: Doubts, readings: Readings, places: Places, level: Codes, within: Floats
) -> None:
    """Integrate out what repeats share, for moves that treat a set's scores alike.

    The weights then suffice, but for the squares `within` the sets, which are added up by level.
    """
    share = readings.repeats[SHARE]
    for n, p in enumerate(doubts.pair):
        if p >= 0:
            places.residual[n] += readings.shared[p] * math.sqrt(share / places.precision[n])
    sums = _pair_sums(doubts, readings, places)
    transform(within, 0.0, 0.0)
    for n, p in enumerate(doubts.pair):
        if p >= 0 and readings.status[n] == MEANT:
            count = sums[p, 0]
            readings.weight[n] = 1 / (1 + (count - 1) * share)
            squares = (sums[p, 2] - sums[p, 1] ** 2 / count) / count / places.precision[n]
            within[level[n]] += squares * (1 / (1 - share) - readings.weight[n])
