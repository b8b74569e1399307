"""Moves for what a review's criteria share, each made with its impression integrated out."""

import math
from typing import Any

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.gibbs.coefficient_moves import blank_coefficients, some_of
from bayescal.review.criteria.gibbs.column_moves import cell_variance, count_criteria
from bayescal.review.criteria.gibbs.family_moves import draw_family, draw_noise
from bayescal.review.criteria.gibbs.review_moves import evidence, review_scales
from bayescal.review.criteria.state import (
    ITEM,
    OFFSET,
    REVIEW,
    WILD,
    WILD_FACTOR,
    Design,
    Family,
    Fixed,
    Observations,
    Priors,
    State,
)
from bayescal.samplers.blocks.univariate import (
    draw_log_factor,
    slice_sampler,
)
from bayescal.samplers.compile import helper


@helper
def draw_general(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw the items' merit, the raters' offsets and the size of impressions.

    A review's criteria act as one observation of these, and its overall score as a second.
    """
    size, criteria, sd = len(design.item), count_criteria(state), state.general_sd
    both = size * (1 + len(state.mean) - criteria)
    seen = Observations(np.zeros(both), np.full(both, False), np.zeros(both), np.full(both, 1.0))
    items = Family(state.item, np.full(both, 0), np.zeros(both), priors.general_sd[ITEM])
    sums, scales = evidence(design, state, residual), review_scales(design, state)
    for n in range(size):
        items.group[n], items.factor[n] = design.item[n], state.slope[design.rater[n]]
        seen.used[n], seen.scale[n] = sums[0, n] > 0, scales[n]
        if seen.used[n]:
            seen.residual[n], seen.known[n] = sums[1, n] / sums[0, n], 1 / sums[0, n]
    for n in range(size, both):
        items.group[n] = items.group[n - size]
        items.factor[n] = items.factor[n - size] * state.loading[criteria]
        seen.residual[n], seen.used[n] = residual[-1, n - size], state.trusted[-1, n - size]
        seen.known[n] = cell_variance(design, state, criteria)
    _draw_wild(rng, state, seen)

    prior, fixed = priors.general_sd[REVIEW], _coefficients(design, state, priors, items)
    raters = Family(state.offset, np.full(both, 0), np.zeros(both), priors.general_sd[OFFSET])
    for n in range(size):
        raters.group[n], raters.factor[n] = design.rater[n], 1.0
    add_pools(design, state, -1.0)
    sd[ITEM], sd[REVIEW] = draw_family(rng, items, fixed, seen, sd[ITEM], sd[REVIEW], prior)
    sd[OFFSET], sd[REVIEW] = draw_family(rng, raters, fixed, seen, sd[OFFSET], sd[REVIEW], prior)
    terms, patterns = len(design.covariates), len(design.item_pattern)
    for a in range(terms):
        for c in range(criteria):
            state.mean[c, a] += fixed.values[a] * state.loading[c]
    for p in range(patterns):
        for side in range(2):
            state.pool[side, p] = fixed.values[terms + 2 * p + side]
    add_pools(design, state, 1.0)

    sd[REVIEW] = draw_noise(rng, seen, sd[REVIEW], prior)
    if len(state.expertise) > 1:
        _draw_expertise(rng, design, state, priors, seen)


@helper
def add_pools(design: Design, state: State, sign: float) -> None:
    """Put what their pools add into the items' merit and the raters' offsets, or take it out."""
    for p in range(len(design.item_pattern)):
        for i in range(len(state.item)):
            state.item[i] += sign * state.pool[0, p] * design.item_pattern[p, i]
        for j in range(len(state.offset)):
            state.offset[j] += sign * state.pool[1, p] * design.rater_pattern[p, j]


@helper
def _coefficients(design: Design, state: State, priors: Priors, items: Family) -> Fixed:
    """Return a move of the criteria's means and shifts along their loadings, then the pools."""
    terms, patterns = len(design.covariates), len(design.item_pattern)
    fixed = blank_coefficients(design, priors, 2 * patterns, len(items.group))
    for a in range(terms):
        pull = weight = 0.0
        for c in range(count_criteria(state)):
            pull += state.loading[c] * (fixed.mu[a] - state.mean[c, a])
            weight += state.loading[c] ** 2
        fixed.mu[a], fixed.sigma[a] = pull / weight, fixed.sigma[a] / math.sqrt(weight)
    for p in range(patterns):
        a = terms + 2 * p
        for side in range(2):
            fixed.values[a + side], fixed.sigma[a + side] = state.pool[side, p], 1.0
            fixed.depth[a + side] = 1 + side
        for n in range(len(items.group)):
            fixed.factors[a, n] = items.factor[n] * design.item_pattern[p, items.group[n]]
        for n in range(len(design.rater)):
            fixed.factors[a + 1, n] = design.rater_pattern[p, design.rater[n]]
    return some_of(fixed, 0, len(fixed.values), state.pool_scale)


@helper
def _draw_wild(rng: np.random.Generator, state: State, seen: Observations) -> None:
    for n in range(len(state.wild)):
        scale = seen.scale[n] / (WILD_FACTOR**2 if state.wild[n] else 1.0)
        odds = WILD / (1 - WILD)
        if seen.used[n]:
            usual = scale * state.general_sd[REVIEW] ** 2
            narrow, wide = seen.known[n] + usual, seen.known[n] + WILD_FACTOR**2 * usual
            log_ratio = seen.residual[n] ** 2 * (1 / narrow - 1 / wide) / 2
            odds *= math.sqrt(narrow / wide) * math.exp(min(log_ratio, 50.0))
        state.wild[n] = rng.random() * (1 + odds) < odds
        seen.scale[n] = scale * (WILD_FACTOR**2 if state.wild[n] else 1.0)


@slice_sampler
def _expertise_step(step: float, context: Any) -> float:
    seen, levels, level, noise, now, prior = context
    twice, grown = -(((now + step) / prior) ** 2), noise**2 * math.exp(2 * step)
    for n in range(len(levels)):
        if levels[n] == level and seen.used[n]:
            variance = grown * seen.scale[n] + seen.known[n]
            twice -= seen.residual[n] ** 2 / variance + math.log(variance)
    return twice / 2


@helper
def _draw_expertise(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, seen: Observations
) -> None:
    """Draw each level's departure from the usual SD of impressions, then trade them against it."""
    expertise, noise, prior = state.expertise, state.general_sd[REVIEW], priors.expertise
    pull = 1.0
    for level in range(len(expertise)):
        context = (seen, design.level, level, noise, expertise[level], prior)
        expertise[level] += _expertise_step(rng, 4 * prior, context)
        pull += expertise[level] / prior**2
    terms = (pull, len(expertise) / prior**2, 0.0, (noise / priors.general_sd[REVIEW]) ** 2, 0.0)
    step = draw_log_factor(rng, 5 * prior, terms)
    state.general_sd[REVIEW] *= math.exp(step)
    for level in range(len(expertise)):
        expertise[level] -= step
