"""Moves for how each score is read: at face value, from the other end of the scale, or not at all.

The items are integrated out, so a score is judged by the other scores of its item, and not by a
quality that it has itself pulled its way.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.univariate import draw_truncated
from bayescal.samplers.compile import helper, lean

#: The first two kinds of rater. The others' scores ignore the item.
CAREFUL, BACKWARDS = range(2)


class Doubts(NamedTuple):
    """What may be wrong with each score, and the scale on which to judge it.

    Attributes
    ----------
    item, rater, option : for each score, its item, its rater and its position on the scale
    slip_odds : for each score, its chance as a slip, over the chance of no slip
    log_kind : by rater and kind, the log of the prior times the fixed part of the likelihood
    segment, along : for each edge, as stated and mirrored, its segment and how far into that it is
    knots : the place of each knot
    turn : by rater, how far mirroring moves their mean score
    attention : by rater, the chance that a sweep draws their kind
    by_rater, rater_start : the scores in order of their raters, and where each rater's begin
    item_start : where each item's scores begin
    repeated : by item, whether a rater scored it twice, so that it cannot be integrated out
    """

    item: Codes
    rater: Codes
    option: Codes
    slip_odds: Floats
    log_kind: Floats
    segment: Codes
    along: Floats
    knots: Floats
    turn: Floats
    attention: Floats
    by_rater: Codes
    rater_start: Codes
    item_start: Codes
    repeated: NDArray[np.bool_]


class Readings(NamedTuple):
    """Each rater's `kind`; and by score, whether it is `used`, and if so its impression.

    The impression lies `along` a `segment` of the scale, or by `excess` beyond an `end`, -1 or 1.
    It is `error` above what the model expects. `shift` and `factor` are what the terms add to that
    expectation, and multiply the cut points by.
    """

    kind: Codes
    used: NDArray[np.bool_]
    segment: Codes
    along: Floats
    excess: Floats
    end: Codes
    error: Floats
    shift: Floats
    factor: Floats


class _Evidence(NamedTuple):
    """The rest of the state, with each item's `weight` and `pull` from the scores counted."""

    mean: float
    item: Floats
    offset: Floats
    precision: Floats
    slopes: Floats
    heights: Floats
    weight: Floats
    pull: Floats


type _Forecast = tuple[float, float, float, float]


@lean
def _mass(forecast: _Forecast) -> float:
    low, high = forecast[0], forecast[1]
    if low + high < 0:
        low, high = -high, -low
    return (math.erfc(low * 0.5**0.5) - math.erfc(high * 0.5**0.5)) / 2


@lean
def _count(doubts: Doubts, readings: Readings, known: _Evidence, n: int, sign: float) -> None:
    if readings.used[n]:
        known.weight[doubts.item[n]] += sign * known.precision[n]
        known.pull[doubts.item[n]] += sign * known.precision[n] * readings.error[n]


@lean
def _forecast(
    doubts: Doubts, readings: Readings, known: _Evidence, n: int, kind: int, offset: float
) -> _Forecast:
    """Return the bounds of a score's bin in SDs from its forecast, the item's part and that SD."""
    i, j, top = doubts.item[n], doubts.rater[n], doubts.along.shape[1]
    variance = 0.0 if doubts.repeated[i] else 1 / known.weight[i]
    item = known.item[i] if doubts.repeated[i] else known.pull[i] * variance
    sd = math.sqrt(variance + 1 / known.precision[n])
    expected = known.mean + offset + readings.shift[n] + item
    option = top - doubts.option[n] if kind == BACKWARDS else doubts.option[n]
    low, high = -math.inf, math.inf
    if option > 0:
        m = doubts.segment[kind, option - 1]
        low = known.heights[j, m] + known.slopes[j, m] * doubts.along[kind, option - 1]
    if option < top:
        m = doubts.segment[kind, option]
        high = known.heights[j, m] + known.slopes[j, m] * doubts.along[kind, option]
    factor = readings.factor[n]
    return (factor * low - expected) / sd, (factor * high - expected) / sd, item, sd


@lean
def _draw_impression(
    rng: np.random.Generator,
    doubts: Doubts,
    readings: Readings,
    known: _Evidence,
    n: int,
    forecast: _Forecast,
) -> None:
    low, high, item, sd = forecast
    j, segments = doubts.rater[n], known.slopes.shape[1]
    readings.error[n] = item + sd * draw_truncated(rng, low, high)
    impression = readings.error[n] + known.mean + known.offset[j] + readings.shift[n]
    end, height, m = (high == math.inf) - (low == -math.inf), impression / readings.factor[n], 0
    if end:
        height = known.heights[j, 0 if end < 0 else segments]
    for knot in range(1, segments):
        m += height > known.heights[j, knot]
    readings.segment[n], readings.end[n] = m, end
    readings.along[n] = (height - known.heights[j, m]) / known.slopes[j, m]
    readings.excess[n] = impression - readings.factor[n] * height
    _count(doubts, readings, known, n, 1.0)


@lean
def _draw_kind(
    rng: np.random.Generator,
    doubts: Doubts,
    readings: Readings,
    known: _Evidence,
    j: int,
    offset_sd: float,
) -> None:
    """Draw a rater's kind, with their slips summed out.

    Where scores crowd one end of the scale, a backwards rater passes for a very harsh one. So
    half the time, the offset takes up the change in the rater's mean.
    """
    turn = doubts.turn[j] * (rng.random() < 0.5)
    unturned, best = known.offset[j] - turn * (readings.kind[j] == BACKWARDS), -math.inf
    for kind in range(doubts.log_kind.shape[1]):
        offset, product = unturned + turn * (kind == BACKWARDS), 1.0
        log = doubts.log_kind[j, kind] - (offset / offset_sd) ** 2 / 2
        if kind <= BACKWARDS:
            for k in range(doubts.rater_start[j], doubts.rater_start[j + 1]):
                n = doubts.by_rater[k]
                forecast = _forecast(doubts, readings, known, n, kind, offset)
                product *= _mass(forecast) + doubts.slip_odds[n]
                if product < 1e-200:
                    log, product = log + math.log(product), 1.0
        # The greatest log chance plus Gumbel noise is a draw.
        log += math.log(product / rng.standard_exponential())
        if log > best:
            best, readings.kind[j], known.offset[j] = log, kind, offset


@lean
def _draw_raters(
    rng: np.random.Generator, doubts: Doubts, readings: Readings, known: _Evidence, offset_sd: float
) -> None:
    for j in range(len(known.offset)):
        first, last = doubts.rater_start[j], doubts.rater_start[j + 1]
        for k in range(first, last):
            _count(doubts, readings, known, doubts.by_rater[k], -1.0)
        if rng.random() < doubts.attention[j]:
            _draw_kind(rng, doubts, readings, known, j, offset_sd)
        for k in range(first, last):
            n, kind = doubts.by_rater[k], readings.kind[j]
            readings.used[n] = False
            if kind <= BACKWARDS:
                forecast = _forecast(doubts, readings, known, n, kind, known.offset[j])
                slip = doubts.slip_odds[n]
                readings.used[n] = rng.random() * (_mass(forecast) + slip) > slip
                if readings.used[n]:
                    _draw_impression(rng, doubts, readings, known, n, forecast)


@lean
def _swap_slips(
    rng: np.random.Generator, doubts: Doubts, readings: Readings, known: _Evidence
) -> None:
    """Pick two scores of each item, and if just one is a slip, draw which.

    Of two scores far apart, either could be the slip, and hardly ever both or neither.
    """
    for i in range(len(known.item)):
        start, size = doubts.item_start[i], doubts.item_start[i + 1] - doubts.item_start[i]
        used = 0
        for n in range(start, start + size):
            used += readings.used[n]
        if used == 0 or used == size:
            continue
        a = start + int(size * rng.random())
        b = start + (a - start + 1 + int((size - 1) * rng.random())) % size
        j, k = doubts.rater[a], doubts.rater[b]
        kinds = readings.kind[j], readings.kind[k]
        if readings.used[a] == readings.used[b] or max(kinds) > BACKWARDS:
            continue
        _count(doubts, readings, known, a if readings.used[a] else b, -1.0)
        first = _forecast(doubts, readings, known, a, kinds[0], known.offset[j])
        second = _forecast(doubts, readings, known, b, kinds[1], known.offset[k])
        for_first, for_second = (
            _mass(first) / doubts.slip_odds[a],
            _mass(second) / doubts.slip_odds[b],
        )
        readings.used[a] = rng.random() * (for_first + for_second) < for_first
        readings.used[b] = not readings.used[a]
        n, forecast = (a, first) if readings.used[a] else (b, second)
        _draw_impression(rng, doubts, readings, known, n, forecast)


@helper
def draw_readings(
    rng: np.random.Generator,
    doubts: Doubts,
    readings: Readings,
    mean: float,
    effects: tuple[Floats, Floats],
    sds: tuple[float, float],
    precision: Floats,
    slopes: Floats,
) -> None:
    """Draw the raters' kinds, the slips and the impressions, leaving `readings.error` to be redone.

    `effects` and `sds` are the items' and the offsets'; `precision` is by score. Each item then
    returns to the place that it had in its conditional distribution.
    """
    (item, offset), knots = effects, doubts.knots
    heights = np.zeros((len(slopes), len(knots)))
    for j in range(len(slopes)):
        for m in range(slopes.shape[1]):
            heights[j, 0] += slopes[j, m] * knots[0, m]
        for m in range(slopes.shape[1]):
            heights[j, m + 1] = heights[j, m] + slopes[j, m] * (knots[m + 1, m] - knots[m, m])
    weight, pull, deviate = np.empty(len(item)), np.zeros(len(item)), np.empty(len(item))
    for i in range(len(item)):
        weight[i] = 1 / sds[0] ** 2
    known = _Evidence(mean, item, offset, precision, slopes, heights, weight, pull)
    for n in range(len(precision)):
        readings.error[n] += item[doubts.item[n]]
        _count(doubts, readings, known, n, 1.0)
    for i in range(len(item)):
        deviate[i] = (item[i] - pull[i] / weight[i]) * math.sqrt(weight[i])
    _draw_raters(rng, doubts, readings, known, sds[1])
    _swap_slips(rng, doubts, readings, known)
    for i in range(len(item)):
        if not doubts.repeated[i]:
            item[i] = pull[i] / weight[i] + deviate[i] / math.sqrt(weight[i])
