"""Moves that weigh each review as a whole, with its impression integrated out."""

import math

import numpy as np

from bayescal.core.types import Floats, Mask
from bayescal.inference.kernels.compiling import helper, inlined
from bayescal.inference.kernels.univariate import (
    accepts,
    draw_normal,
)
from bayescal.review.criteria.gibbs.column_moves import cell_variance, count_criteria, slips
from bayescal.review.criteria.gibbs.family_moves import draw_noise
from bayescal.review.criteria.state import (
    REVIEW,
    SLIP,
    SLIP_SD,
    SLOPE_SD,
    SLOPE_SHARES,
    SLOPES,
    WILD_FACTOR,
    Design,
    Observations,
    Priors,
    State,
)

# A review that holds a slip is offered this many other choices of slips in each sweep.
_REASSIGNMENTS = 8


@helper
def review_scales(design: Design, state: State) -> Floats:
    """Return the variance of each review's impression, as a multiple of the usual one."""
    by_level, scales = np.zeros(len(state.expertise)), np.zeros(len(design.item))
    for level in range(len(by_level)):
        by_level[level] = math.exp(2 * state.expertise[level])
    for n in range(len(scales)):
        scales[n] = by_level[design.level[n]] * (WILD_FACTOR**2 if state.wild[n] else 1.0)
    return scales


@helper
def _add_column(
    design: Design, state: State, residual: Floats, c: int, sign: float, sums: Floats
) -> None:
    """Add what one criterion says of each impression to `sums`: its precision and its pull."""
    leverage = sign * state.loading[c] / cell_variance(design, state, c)
    for n in range(len(design.item)):
        sums[0, n] += state.trusted[c, n] * leverage * state.loading[c]
        sums[1, n] += state.trusted[c, n] * leverage * residual[c, n]


@helper
def evidence(design: Design, state: State, residual: Floats) -> Floats:
    """Return the precision and the pull of each review's criteria on its impression."""
    sums = np.zeros((2, len(design.item)))
    for c in range(count_criteria(state)):
        _add_column(design, state, residual, c, 1.0, sums)
    return sums


@helper
def draw_slips(
    rng: np.random.Generator, design: Design, state: State, priors: Priors, residual: Floats
) -> None:
    """Draw each criterion's slips and noise, holding it against the rest of its review."""
    size = len(design.item)
    sums, scales = evidence(design, state, residual), review_scales(design, state)
    for c in range(count_criteria(state)):
        _add_column(design, state, residual, c, -1.0, sums)
        seen = Observations(np.zeros(size), state.trusted[c], np.full(size, 1.0), np.zeros(size))
        for n in range(size):
            doubt = 1 / (sums[0, n] + 1 / (scales[n] * state.general_sd[REVIEW] ** 2))
            seen.residual[n] = residual[c, n] - state.loading[c] * doubt * sums[1, n]
            seen.known[n] = design.floor[c] ** 2 + state.loading[c] ** 2 * doubt
            if design.stated[c, n]:
                variance = state.noise[c] ** 2 + seen.known[n]
                seen.used[n] = not slips(rng, state.value[c, n], seen.residual[n], variance)
        state.noise[c] = draw_noise(rng, seen, state.noise[c], priors.noise)
        _add_column(design, state, residual, c, 1.0, sums)


@helper
def reassign_slips(
    rng: np.random.Generator, design: Design, state: State, residual: Floats
) -> None:
    """Lay the blame on other criteria, in reviews that have a slip.

    Where two scores clash, either may be the slip, and one at a time they would seldom swap.
    """
    criteria, scales = count_criteria(state), review_scales(design, state)
    proposal = np.full(criteria, False)
    for n in range(len(design.item)):
        slipped = False
        for c in range(criteria):
            slipped |= design.stated[c, n] and not state.trusted[c, n]
        for _ in range(_REASSIGNMENTS * slipped):
            some = False
            for c in range(criteria):
                slip = design.stated[c, n] and rng.random() < 0.5
                proposal[c], some = (
                    (design.stated[c, n] or design.blank[c, n]) and not slip,
                    some or slip,
                )
            variance = scales[n] * state.general_sd[REVIEW] ** 2
            gain = _review_fit(design, state, residual, n, proposal, variance)
            gain -= _review_fit(design, state, residual, n, state.trusted[:, n].copy(), variance)
            if some and accepts(rng, gain):
                for c in range(criteria):
                    state.trusted[c, n] = proposal[c]


@helper
def _review_fit(
    design: Design, state: State, residual: Floats, n: int, trusted: Mask, variance: float
) -> float:
    """Return the log density of a review's criteria, given the `variance` of its impression."""
    twice, weight, pull = 0.0, 1 / variance, 0.0
    for c in range(count_criteria(state)):
        if trusted[c]:
            own = cell_variance(design, state, c)
            twice -= residual[c, n] ** 2 / own + math.log(own)
            weight += state.loading[c] ** 2 / own
            pull += state.loading[c] * residual[c, n] / own
        elif design.stated[c, n]:
            twice += 2 * math.log(SLIP / (1 - SLIP) / SLIP_SD) - (state.value[c, n] / SLIP_SD) ** 2
    return (twice + pull**2 / weight - math.log(weight)) / 2


@helper
def draw_slopes(rng: np.random.Generator, design: Design, state: State, residual: Floats) -> None:
    """Draw how steeply each rater's scores follow the items: soundly, backwards or not at all."""
    criteria, scales = count_criteria(state), review_scales(design, state)
    weights, pulls = np.zeros(len(state.slope)), np.zeros(len(state.slope))
    sums = evidence(design, state, residual)
    for n in range(len(design.item)):
        i, j, along = design.item[n], design.rater[n], 0.0
        for c in range(len(state.mean)):
            merit = state.loading[c] * state.item[i] + state.item_profile[c, i]
            leverage = state.trusted[c, n] * merit / cell_variance(design, state, c)
            weights[j] += leverage * merit
            pulls[j] += leverage * residual[c, n]
            along += leverage * state.loading[c] * (c < criteria)
        doubt = 1 / (sums[0, n] + 1 / (scales[n] * state.general_sd[REVIEW] ** 2))
        weights[j] -= along**2 * doubt
        pulls[j] -= along * sums[1, n] * doubt
    for j in range(len(state.slope)):
        pull, weight = pulls[j] + weights[j] * state.slope[j], weights[j] + 1 / SLOPE_SD**2
        state.slope[j] = draw_normal(rng, pull + _kind(rng, pull, weight) / SLOPE_SD**2, weight)


@inlined
def _kind(rng: np.random.Generator, pull: float, weight: float) -> float:
    """Draw which of `SLOPES` a rater's slope is near, by Gumbel's trick."""
    chosen, best = 0.0, -math.inf
    for k in range(len(SLOPES)):
        fit = (pull + SLOPES[k] / SLOPE_SD**2) ** 2 / weight - (SLOPES[k] / SLOPE_SD) ** 2
        score = fit / 2 + math.log(SLOPE_SHARES[k] / rng.standard_exponential())
        if score > best:
            chosen, best = SLOPES[k], score
    return chosen


@helper
def draw_impressions(
    rng: np.random.Generator, design: Design, state: State, residual: Floats
) -> None:
    """Draw the impressions, which stand at zero while they are integrated out."""
    sums, scales = evidence(design, state, residual), review_scales(design, state)
    for n in range(len(design.item)):
        weight = sums[0, n] + 1 / (scales[n] * state.general_sd[REVIEW] ** 2)
        state.impression[n] = draw_normal(rng, sums[1, n], weight)
        for c in range(count_criteria(state)):
            residual[c, n] -= state.loading[c] * state.impression[n]
