"""The sampler of the offset and affine models."""

import math

import numpy as np

from bayescal.core.types import Floats
from bayescal.inference.kernels.compiling import helper, kernel
from bayescal.inference.kernels.univariate import dot, draw_log_factor, total, transform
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


@kernel
def run_chain(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    trace: Trace,
    score: Floats,
) -> None:
    """Sample into `trace`. The model is affine if the state has slopes, held as slope - 1."""
    item, rater, sloped = design.item, design.rater, len(state.slope) > 0
    residual, covariate = np.empty(len(score)), np.empty(len(score))
    quality = np.empty(len(state.item))
    families = (
        (ITEM_SD, state.item, item),
        (OFFSET_SD, state.offset, rater),
        (SLOPE_SD, state.slope, rater),
    )
    for sweep in range(-trace.tune * trace.sweeps, len(trace.quality) * trace.sweeps):
        for n in range(len(score)):
            covariate[n] = 1 + state.slope[rater[n]] if sloped else 1.0
            expected = state.offset[rater[n]] + covariate[n] * state.item[item[n]]
            residual[n] = score[n] - state.scalars[MEAN] - expected
        for family in range(3 if sloped else 2):
            which, effects, group = families[family]
            if which != ITEM_SD:
                for n in range(len(score)):
                    covariate[n] = state.item[item[n]] if which == SLOPE_SD else 1.0
            fresh = np.empty(len(effects))
            for g in range(len(fresh)):
                fresh[g] = rng.standard_normal()
            draw_effects(
                rng, design, state, priors, which, effects, group, covariate, residual, fresh
            )
        draw_mean(rng, design, state, priors, residual)
        recentre(rng, design, state, priors)
        if sloped:
            _rescale_slopes(rng, state, priors)
        if sweep >= 0 and sweep % trace.sweeps == 0:
            centre = state.scalars[MEAN] + total(state.offset) / len(state.offset)
            slope = 1 + total(state.slope) / len(state.offset)
            for i in range(len(quality)):
                quality[i] = centre + slope * state.item[i]
            record(trace, sweep // trace.sweeps, state, quality)
