"""Moves that weigh each review as a whole, with its impression integrated out."""

import math

import numpy as np

from bayescal.core.types import Floats, Mask
from bayescal.review.criteria.gibbs.column_moves import cell_variance, count_criteria, merit, slips
from bayescal.review.criteria.gibbs.family_moves import draw_noise
from bayescal.review.criteria.state import (
    BACKWARDS_BELOW,
    OFFSET,
    REVIEW,
    SLIP_SD,
    SLOPE_SD,
    SLOPES,
    WILD_FACTOR,
    Design,
    Observations,
    Priors,
    State,
)
from bayescal.samplers.blocks.univariate import (
    accepts,
    draw_normal,
)
from bayescal.samplers.compile import helper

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
                value, residue = state.value[c, n], seen.residual[n]
                seen.used[n] = not slips(rng, design.slip[c], value, residue, variance)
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
            odds = design.slip[c] / (1 - design.slip[c])
            twice += 2 * math.log(odds / SLIP_SD) - (state.value[c, n] / SLIP_SD) ** 2
    return (twice + pull**2 / weight - math.log(weight)) / 2


@helper
def draw_slopes(rng: np.random.Generator, design: Design, state: State, residual: Floats) -> None:
    """Draw how steeply each rater's scores follow the items: soundly, backwards or not at all.

    Their offset, less their pool's, is integrated out and drawn after, as it differs by kind.
    """
    all_sums = _slope_sums(design, state, residual)
    for j in range(len(state.slope)):
        sums, offset = all_sums[j], state.offset[j]
        for p in range(len(design.rater_pattern)):
            offset -= state.pool[1, p] * design.rater_pattern[p, j]
        turned = state.slope[j] < BACKWARDS_BELOW
        for a in range(3):
            sums[a, 3] += sums[a, 0] * state.slope[j] + sums[a, 1] * turned + sums[a, 2] * offset
        sums[2, 2] += state.general_sd[OFFSET] ** -2
        for b in range(4):
            for a in range(2):
                sums[a, b] -= sums[2, a] * sums[2, b] / sums[2, 2]
        weight, cross, pull = sums[0, 0] + 1 / SLOPE_SD**2, sums[0, 1], sums[0, 3]
        gain = sums[1, 3] - sums[1, 1] / 2
        # Which of the slopes is drawn by Gumbel's trick.
        chosen, best = 0.0, -math.inf
        for k in range(len(SLOPES)):
            turns = SLOPES[k] < BACKWARDS_BELOW
            own = pull - cross * turns + SLOPES[k] / SLOPE_SD**2
            fit = (own**2 / weight - (SLOPES[k] / SLOPE_SD) ** 2) / 2 + gain * turns
            score = fit + math.log(design.kinds[j, k] / rng.standard_exponential())
            if score > best:
                chosen, best = own, score
        state.slope[j] = draw_normal(rng, chosen, weight)
        turned = state.slope[j] < BACKWARDS_BELOW
        pull = sums[2, 3] - sums[2, 0] * state.slope[j] - sums[2, 1] * turned
        state.offset[j] += draw_normal(rng, pull, sums[2, 2]) - offset


@helper
def _slope_sums(design: Design, state: State, residual: Floats) -> Floats:
    """Return by rater the products of merit, mirror and loading with those and the residual.

    They are taken under the precision of each review's scores.
    """
    criteria, scales = count_criteria(state), review_scales(design, state)
    sums, terms, along = np.zeros((len(state.slope), 3, 4)), np.zeros(4), np.zeros(4)
    for n in range(len(design.item)):
        i, j = design.item[n], design.rater[n]
        along[0] = along[1] = along[2] = along[3] = 0.0
        for c in range(len(state.mean)):
            precision = state.trusted[c, n] / cell_variance(design, state, c)
            terms[0], terms[1] = merit(state, c, i), design.mirror[c]
            terms[2], terms[3] = state.loading[c] * (c < criteria), residual[c, n]
            for b in range(4):
                along[b] += precision * terms[2] * terms[b]
                for a in range(3):
                    sums[j, a, b] += precision * terms[a] * terms[b]
        weight = along[2] + 1 / (scales[n] * state.general_sd[REVIEW] ** 2)
        for a in range(3):
            for b in range(4):
                sums[j, a, b] -= along[a] * along[b] / weight
    return sums


@helper
def draw_themes(rng: np.random.Generator, design: Design, state: State, residual: Floats) -> None:
    """Draw where each item stands on the theme, keeping the residuals true."""
    criteria, scales = count_criteria(state), review_scales(design, state)
    sums, steps = evidence(design, state, residual), np.zeros(len(state.theme))
    weights, pulls = np.zeros(len(steps)), np.zeros(len(steps))
    for n in range(len(design.item)):
        i, along = design.item[n], 0.0
        for c in range(len(state.mean)):
            factor = state.slope[design.rater[n]] * state.theme_loading[c]
            leverage = state.trusted[c, n] * factor / cell_variance(design, state, c)
            weights[i] += leverage * factor
            pulls[i] += leverage * residual[c, n]
            along += leverage * state.loading[c] * (c < criteria)
        doubt = 1 / (sums[0, n] + 1 / (scales[n] * state.general_sd[REVIEW] ** 2))
        weights[i] -= along**2 * doubt
        pulls[i] -= along * sums[1, n] * doubt
    for i in range(len(steps)):
        steps[i] = draw_normal(rng, pulls[i] - state.theme[i], weights[i] + 1)
        state.theme[i] += steps[i]
    for c in range(len(state.mean)):
        for n in range(len(design.item)):
            seen = state.slope[design.rater[n]] * steps[design.item[n]]
            residual[c, n] -= state.theme_loading[c] * seen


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
