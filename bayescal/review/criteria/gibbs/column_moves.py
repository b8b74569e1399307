"""Moves for what is particular to one column, given each review's general impression."""

import math

import numpy as np

from bayescal.core.types import Floats
from bayescal.review.criteria.gibbs.coefficient_moves import blank_coefficients, some_of
from bayescal.review.criteria.gibbs.family_moves import draw_family, draw_noise
from bayescal.review.criteria.state import (
    BACKWARDS_BELOW,
    LEAST_FOR_LOADINGS,
    SLIP_SD,
    Design,
    Family,
    Fixed,
    Observations,
    Priors,
    State,
)
from bayescal.samplers.blocks.univariate import draw_normal
from bayescal.samplers.compile import helper, inlined


@inlined
def count_criteria(state: State) -> int:
    """Return the number of columns that are not the overall score."""
    return len(state.mean) - (len(state.weight) > 0)


@inlined
def cell_variance(design: Design, state: State, c: int) -> float:
    """Return the variance of one score, given its review's impression."""
    return state.noise[c] ** 2 + design.floor[c] ** 2


@inlined
def merit(state: State, c: int, i: int) -> float:
    """Return what an item adds to a column."""
    own = state.theme_loading[c] * state.theme[i] + state.item_profile[c, i]
    return state.loading[c] * state.item[i] + own


@helper
def find_residuals(design: Design, state: State, residual: Floats) -> None:
    """Work out how far each score lies from what the state expects of it."""
    criteria = count_criteria(state)
    for c in range(len(state.mean)):
        for n in range(len(design.item)):
            i, j = design.item[n], design.rater[n]
            expected = state.slope[j] * merit(state, c, i) + state.rater_profile[c, j]
            expected += design.mirror[c] * (state.slope[j] < BACKWARDS_BELOW)
            for a in range(len(design.covariates)):
                expected += state.mean[c, a] * design.covariates[a, n]
            if c < criteria:
                expected += state.loading[c] * (state.offset[j] + state.impression[n])
            else:
                for k in range(criteria):
                    expected += (state.weight[k] + state.rater_weight[k, j]) * state.value[k, n]
            residual[c, n] = state.value[c, n] - expected


@inlined
def slips(
    rng: np.random.Generator, chance: float, value: float, residual: float, variance: float
) -> bool:
    """Draw whether a score is a slip."""
    log_ratio = (residual**2 / variance - (value / SLIP_SD) ** 2) / 2
    odds = chance / (1 - chance) * math.sqrt(variance) / SLIP_SD * math.exp(min(log_ratio, 50.0))
    return rng.random() * (1 + odds) < odds


@helper
def _observations(design: Design, state: State, residual: Floats, c: int) -> Observations:
    size = len(design.item)
    known = np.full(size, design.floor[c] ** 2)
    return Observations(residual[c], state.trusted[c], np.full(size, 1.0), known)


@helper
def draw_profiles(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw what each item and each rater adds to each column, with its mean and its noise."""
    size, terms = len(design.item), len(design.covariates)
    slope = np.zeros(size)
    for n in range(size):
        slope[n] = state.slope[design.rater[n]]
    for c in range(len(state.mean)):
        seen = _observations(design, state, residual, c)
        fixed = _coefficients(design, state, priors, c)
        family = Family(state.item_profile[c], design.item, slope, priors.item_profile_sd)
        state.item_profile_sd[c], state.noise[c] = draw_family(
            rng, family, fixed, seen, state.item_profile_sd[c], state.noise[c], priors.noise
        )
        means, ones = some_of(fixed, 0, terms, fixed.scales), design.covariates[0]
        family = Family(state.rater_profile[c], design.rater, ones, priors.rater_profile_sd)
        state.rater_profile_sd[c], state.noise[c] = draw_family(
            rng, family, means, seen, state.rater_profile_sd[c], state.noise[c], priors.noise
        )
        for a in range(terms):
            state.mean[c, a] = fixed.values[a]
        if count_criteria(state) >= LEAST_FOR_LOADINGS:
            state.theme_loading[c] = fixed.values[-1]
        if c == count_criteria(state):
            _draw_weights(rng, design, state, priors, fixed, seen)


@helper
def _coefficients(design: Design, state: State, priors: Priors, c: int) -> Fixed:
    """Return a column's mean and shifts, any weights and halo, and any loading of the theme."""
    terms, size, criteria = len(design.covariates), len(design.item), count_criteria(state)
    overall, themed = c == criteria, criteria >= LEAST_FOR_LOADINGS
    fixed = blank_coefficients(design, priors, (c + 1) * overall + themed, size)
    for a in range(terms):
        fixed.values[a] = state.mean[c, a]
    if overall:
        for k in range(c):
            fixed.values[terms + k] = state.weight[k]
            fixed.mu[terms + k], fixed.sigma[terms + k] = priors.weight_mu, priors.weight
            for n in range(size):
                fixed.factors[terms + k, n] = state.value[k, n]
        halo = terms + c
        fixed.values[halo], fixed.mu[halo] = state.loading[c], priors.halo_mu
        fixed.sigma[halo] = priors.halo
        for n in range(size):
            fixed.factors[halo, n] = state.slope[design.rater[n]] * state.item[design.item[n]]
    if themed:
        fixed.values[-1], fixed.sigma[-1] = state.theme_loading[c], priors.theme_loading
        for n in range(size):
            fixed.factors[-1, n] = state.slope[design.rater[n]] * state.theme[design.item[n]]
    return fixed


@helper
def _draw_weights(
    rng: np.random.Generator,
    design: Design,
    state: State,
    priors: Priors,
    fixed: Fixed,
    seen: Observations,
) -> None:
    """Draw each rater's own weights, and keep the overall score's `fixed` coefficients."""
    terms = len(design.covariates)
    state.loading[-1] = fixed.values[terms + len(state.weight)]
    for k in range(len(state.weight)):
        family = Family(state.rater_weight[k], design.rater, state.value[k], priors.weight_sd)
        usual = some_of(fixed, terms + k, terms + k + 1, fixed.scales)
        state.weight_sd[k], state.noise[-1] = draw_family(
            rng, family, usual, seen, state.weight_sd[k], state.noise[-1], priors.noise
        )
        state.weight[k] = usual.values[0]


@helper
def draw_overall(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw the slips and the noise of the overall score."""
    last = len(state.weight)
    seen = _observations(design, state, residual, last)
    variance = cell_variance(design, state, last)
    for n in range(len(design.item)):
        if design.stated[last, n]:
            value, residue = state.value[last, n], seen.residual[n]
            seen.used[n] = not slips(rng, design.slip[last], value, residue, variance)
    state.noise[last] = draw_noise(rng, seen, state.noise[last], priors.noise)


@helper
def draw_blanks(rng: np.random.Generator, design: Design, state: State, residual: Floats) -> None:
    """Draw the criteria that were left blank beside an overall score, which depends on them."""
    last = len(state.weight)
    for c in range(last):
        for n in range(len(design.item)):
            if design.blank[c, n]:
                weight = state.weight[c] + state.rater_weight[c, design.rater[n]]
                own = 1 / cell_variance(design, state, c)
                overall = state.trusted[last, n] / cell_variance(design, state, last)
                pull = overall * weight * residual[last, n] - own * residual[c, n]
                step = draw_normal(rng, pull, own + overall * weight**2)
                state.value[c, n] += step
                residual[c, n] += step
                residual[last, n] -= weight * step


@helper
def draw_loadings(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw how far each criterion follows the general impression. The average stays at 1."""
    criteria, size = count_criteria(state), len(design.item)
    general, steps, variances = np.zeros(size), np.zeros(criteria), np.zeros(criteria)
    for n in range(size):
        j = design.rater[n]
        general[n] = state.slope[j] * state.item[design.item[n]] + state.offset[j]
        general[n] += state.impression[n]
    excess = spread = 0.0
    for c in range(criteria):
        weight = 1 / priors.loading**2
        pull = (1 - state.loading[c]) * weight
        precision = 1 / cell_variance(design, state, c)
        for n in range(size):
            weight += state.trusted[c, n] * precision * general[n] ** 2
            pull += state.trusted[c, n] * precision * general[n] * residual[c, n]
        steps[c], variances[c] = draw_normal(rng, pull, weight), 1 / weight
        excess, spread = excess + steps[c], spread + variances[c]
    for c in range(criteria):
        step = steps[c] - excess * variances[c] / spread
        state.loading[c] += step
        for n in range(size):
            residual[c, n] -= step * general[n]
