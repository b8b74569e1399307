"""One sweep of the model of criteria, and its moves that change no expected score."""

import math
from typing import Any

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.gibbs.column_moves import (
    count_criteria,
    draw_blanks,
    draw_loadings,
    draw_overall,
    draw_profiles,
    find_residuals,
)
from bayescal.review.criteria.gibbs.general_moves import (
    add_pools,
    draw_general,
)
from bayescal.review.criteria.gibbs.merit_moves import redivide_merits
from bayescal.review.criteria.gibbs.review_moves import (
    draw_impressions,
    draw_slips,
    draw_slopes,
    draw_themes,
    reassign_slips,
)
from bayescal.review.criteria.state import (
    ITEM,
    LEAST_FOR_LOADINGS,
    OFFSET,
    SLOPE_SD,
    SLOPES,
    Design,
    Priors,
    State,
)
from bayescal.samplers.blocks.univariate import dot, draw_normal, slice_sampler, transform
from bayescal.samplers.compile import helper, kernel


@kernel
def sweep(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, count: int
) -> None:
    """Make so many sweeps."""
    residual = np.zeros((len(state.mean), len(design.item)))
    criteria = count_criteria(state)
    for _ in range(count):
        transform(state.impression, 0.0, 0.0)
        find_residuals(design, state, residual)
        draw_slips(rng, design, state, priors, residual)
        reassign_slips(rng, design, state, residual)
        draw_general(rng, design, state, priors, residual)
        find_residuals(design, state, residual)
        draw_slopes(rng, design, state, residual)
        find_residuals(design, state, residual)
        if criteria >= LEAST_FOR_LOADINGS:
            draw_themes(rng, design, state, residual)
        draw_impressions(rng, design, state, residual)

        if criteria >= LEAST_FOR_LOADINGS:
            draw_loadings(rng, design, state, priors, residual)
        draw_profiles(rng, design, state, priors, residual)
        if criteria < len(state.mean):
            draw_overall(rng, design, state, priors, residual)
            draw_blanks(rng, design, state, residual)

        sd, loading = state.general_sd, state.loading
        add_pools(design, state, -1.0)
        shared = loading[:criteria]
        _trade(rng, state.offset, sd[OFFSET], state.rater_profile, state.rater_profile_sd, shared)
        if criteria >= LEAST_FOR_LOADINGS:
            redivide_merits(rng, state, priors)
            _trade_theme(rng, state, priors)
        else:
            _trade(rng, state.item, sd[ITEM], state.item_profile, state.item_profile_sd, loading)
        _trade_slopes(rng, design, state, priors)
        add_pools(design, state, 1.0)


@helper
def _trade(
    rng: np.random.Generator,
    general: Floats,
    sd: float,
    profile: Floats,
    profile_sd: Floats,
    loading: Floats,
) -> None:
    """Move each general effect against its own profile."""
    weight = 1 / sd**2
    for c in range(len(loading)):
        weight += (loading[c] / profile_sd[c]) ** 2
    for g in range(len(general)):
        pull = -general[g] / sd**2
        for c in range(len(loading)):
            pull += loading[c] * profile[c, g] / profile_sd[c] ** 2
        step = draw_normal(rng, pull, weight)
        general[g] += step
        for c in range(len(loading)):
            profile[c, g] -= loading[c] * step


@helper
def _trade_theme(rng: np.random.Generator, state: State, priors: Priors) -> None:
    """Move the theme against the general merit, and perhaps turn its sign."""
    theme, loading = state.theme, state.theme_loading
    of_item, of_loading = state.general_sd[ITEM] ** -2, priors.theme_loading**-2
    pull = dot(state.item, theme) * of_item - dot(loading, state.loading) * of_loading
    weight = dot(theme, theme) * of_item + dot(state.loading, state.loading) * of_loading
    step, sign = draw_normal(rng, pull, weight), 1.0 if rng.random() < 0.5 else -1.0
    for i in range(len(theme)):
        state.item[i] -= step * theme[i]
        theme[i] *= sign
    for c in range(len(loading)):
        loading[c] = sign * (loading[c] + step * state.loading[c])


@slice_sampler
def _slope_step(step: float, context: Any) -> float:
    slope, kinds, shrinking, scaled, squares = context
    factor = math.exp(step)
    density = (len(slope) - shrinking) * step - scaled / factor - squares / factor**2 / 2
    for j in range(len(slope)):
        mixed = 0.0
        for k in range(len(SLOPES)):
            distance = (factor * slope[j] - SLOPES[k]) / SLOPE_SD
            mixed += kinds[j, k] * math.exp(-(distance**2) / 2)
        density += math.log(mixed)
    return density


@helper
def _trade_slopes(rng: np.random.Generator, design: Design, state: State, priors: Priors) -> None:
    """Make all the slopes steeper and the items less apart, or the reverse."""
    scaled = state.general_sd[ITEM] / priors.general_sd[ITEM]
    for sd in state.item_profile_sd:
        scaled += sd / priors.item_profile_sd
    width = 6 * SLOPE_SD / math.sqrt(len(state.slope))
    pool = state.pool[0]
    squares = dot(pool, pool) / state.pool_scale[0] ** 2 if len(pool) else 0.0
    squares += dot(state.theme_loading, state.theme_loading) / priors.theme_loading**2
    by_column = 1 + (count_criteria(state) >= LEAST_FOR_LOADINGS)
    shrinking = 1 + by_column * len(state.mean) + len(pool)
    context = (state.slope, design.kinds, shrinking, scaled, squares)
    factor = math.exp(_slope_step(rng, width, context))
    transform(state.theme_loading, 1 / factor, 0.0)
    transform(pool, 1 / factor, 0.0)
    transform(state.slope, factor, 0.0)
    transform(state.item, 1 / factor, 0.0)
    transform(state.item_profile_sd, 1 / factor, 0.0)
    state.general_sd[ITEM] /= factor
    for c in range(len(state.mean)):
        transform(state.item_profile[c], 1 / factor, 0.0)
