"""The sweeps of the offset and affine models, each a list of moves. A slope is held less 1."""

import math

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.review.gibbs.effect_moves import draw_effects, draw_mean, recentre, record
from bayescal.review.gibbs.state import (
    ITEM_SD,
    MEAN,
    OFFSET_SD,
    SLOPE_SD,
    Design,
    Priors,
    State,
    Trace,
)
from bayescal.samplers.blocks.univariate import dot, draw_log_factor, total, transform
from bayescal.samplers.compile import helper, kernel


@helper
def _rescale_slopes(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Multiply every slope by a factor, and divide the items and their SD by it."""
    scalars, slope, raters = state.scalars, state.slope, len(state.slope)
    weight = 1 / scalars[SLOPE_SD] ** 2
    pull = (raters + total(slope)) * weight
    grow = (raters + 2 * total(slope) + dot(slope, slope)) * weight
    shrink = (scalars[ITEM_SD] / priors.sigma[ITEM_SD]) ** 2
    width = 6 * scalars[SLOPE_SD] / math.sqrt(raters)
    factor = math.exp(draw_log_factor(rng, width, (raters - 1.0, 0.0, pull, grow, shrink)))
    transform(slope, factor, factor - 1)
    transform(state.item, 1 / factor, 0.0)
    scalars[ITEM_SD] /= factor


@helper
def _residuals(design: Design, state: State, score: Floats, gain: Floats) -> Floats:
    """Return what is left of each score, whose rater multiplies the item's effect by `gain`."""
    residual = np.empty(len(score))
    for n in range(len(score)):
        expected = state.offset[design.rater[n]] + gain[n] * state.item[design.item[n]]
        residual[n] = score[n] - state.scalars[MEAN] - expected
    return residual


@helper
def _at_ratings(effects: Floats, group: Codes, plus: float) -> Floats:
    values = np.empty(len(group))
    for n in range(len(group)):
        values[n] = plus + effects[group[n]]
    return values


@helper
def _draw_family(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    family: tuple[int, Floats, Codes, Floats],
    residual: Floats,
) -> None:
    """Draw some effects afresh. `family` has their SD's place, them, their groups and weights."""
    which, effects, group, covariate = family
    fresh = np.empty(len(effects))
    for g in range(len(fresh)):
        fresh[g] = rng.standard_normal()
    draw_effects(rng, design, state, priors, which, effects, group, covariate, residual, fresh)


@helper
def _quality(state: State) -> Floats:
    quality = np.empty(len(state.item))
    centre = state.scalars[MEAN] + total(state.offset) / len(state.offset)
    slope = 1 + total(state.slope) / len(state.offset)
    for i in range(len(quality)):
        quality[i] = centre + slope * state.item[i]
    return quality


@kernel
def offset(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    trace: Trace,
    score: Floats,
) -> None:
    """Sample the offset model into `trace`."""
    ones = np.full(len(score), 1.0)
    items = ITEM_SD, state.item, design.item, ones
    offsets = OFFSET_SD, state.offset, design.rater, ones
    for draw in range(len(trace.quality)):
        for _ in range(trace.sweeps):
            residual = _residuals(design, state, score, ones)
            for family in items, offsets:
                _draw_family(rng, design, state, priors, family, residual)
            draw_mean(rng, design, state, priors, residual)
            recentre(rng, design, state, priors)
        record(trace, draw, state, _quality(state))


@kernel
def affine(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    trace: Trace,
    score: Floats,
) -> None:
    """Sample the affine model into `trace`."""
    offsets = OFFSET_SD, state.offset, design.rater, np.full(len(score), 1.0)
    for draw in range(len(trace.quality)):
        for _ in range(trace.sweeps):
            gain = _at_ratings(state.slope, design.rater, 1.0)
            residual = _residuals(design, state, score, gain)
            for family in (ITEM_SD, state.item, design.item, gain), offsets:
                _draw_family(rng, design, state, priors, family, residual)
            family = SLOPE_SD, state.slope, design.rater, _at_ratings(state.item, design.item, 0.0)
            _draw_family(rng, design, state, priors, family, residual)
            draw_mean(rng, design, state, priors, residual)
            recentre(rng, design, state, priors)
            _rescale_slopes(rng, state, priors)
        record(trace, draw, state, _quality(state))
