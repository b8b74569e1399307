"""The likelihood of `BradleyTerry`, its gradient and its curvature, over all the effects at once.

The effects lie in one vector, family after family as in `Design.start`, then the two means.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescal.samplers.blocks.univariate import dot
from bayescal.samplers.compile import helper, inlined, kernel
from bayescal.samplers.compile import lean as light

ITEM, SLOPE, EXPERTISE, LEAN, TIE, N_FAMILIES = range(6)
LEAN_MEAN, TIE_MEAN = -2, -1
#: The most comparisons in a run.
LONGEST_RUN = 256


class Design(NamedTuple):
    """The comparisons, in runs that share a rater and a level.

    In Rao and Kupper's model a tie is as likely as a win for each side, times a factor that
    depends on the width alone. So `for_left` and `for_right` both hold the weight of a tie.
    """

    left: np.ndarray
    right: np.ndarray
    for_left: np.ndarray
    for_right: np.ndarray
    run_start: np.ndarray
    run_rater: np.ndarray
    run_level: np.ndarray
    run_ties: np.ndarray
    #: Where each family begins. One that the model lacks is empty.
    start: np.ndarray
    #: For each effect, its weight in the centre of its family.
    share: np.ndarray


@helper
def centres(design: Design, x: np.ndarray) -> np.ndarray:
    """Return the weighted mean by which each family is centred."""
    centre = np.zeros(N_FAMILIES)
    for family in range(N_FAMILIES):
        first, last = design.start[family], design.start[family + 1]
        centre[family] = dot(x[first:last], design.share[first:last])
    return centre


@light
def _of_run(
    design: Design, x: np.ndarray, centre: np.ndarray, run: int
) -> tuple[float, float, float, float]:
    """Return a run's discrimination by rater and by level, its lean and its odds of a tie."""
    start, rater, level = design.start, design.run_rater[run], design.run_level[run]
    return (
        1 + _effect(start, x, centre, SLOPE, rater),
        math.exp(_effect(start, x, centre, EXPERTISE, level)),
        x[LEAN_MEAN] + _effect(start, x, centre, LEAN, rater),
        math.exp(x[TIE_MEAN] + _effect(start, x, centre, TIE, rater)),
    )


@light
def _effect(start: np.ndarray, x: np.ndarray, centre: np.ndarray, family: int, at: int) -> float:
    return x[start[family] + at] - centre[family] if start[family] < start[family + 1] else 0.0


@light
def _add_run(design: Design, run: int, terms: tuple[float, ...], sums: np.ndarray) -> None:
    """Add a run's terms for its slope, level, lean and tie to the effects that they concern."""
    for family in range(SLOPE, N_FAMILIES):
        at = design.run_level[run] if family == EXPERTISE else design.run_rater[run]
        if design.start[family] < design.start[family + 1]:
            sums[design.start[family] + at] += terms[family - SLOPE]
    sums[LEAN_MEAN] += terms[LEAN - SLOPE]
    sums[TIE_MEAN] += terms[TIE - SLOPE]


@inlined
def _misses(advantage: float, threshold: float) -> tuple[float, float]:
    """Return the chances that the left does not win, and that the right does not.

    They only steer the chain, so a polynomial stands in for ``exp``, which does not vectorise.
    """
    t = (-24.0 if advantage < -24 else 24.0 if advantage > 24 else advantage) / 32
    odds = (1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t / 720)))))) ** 32
    left, right = odds + threshold, 1 + odds * threshold
    both = threshold / (left * right)
    return both * right, both * odds * left


@light
def log_likelihood_of(
    design: Design, x: np.ndarray, centre: np.ndarray, first: int, last: int
) -> float:
    """Return the weighted log-likelihood of the runs from `first` up to `last`."""
    total, weight, against = 0.0, 1.0, 1.0
    for run in range(first, last):
        slope, factor, lean, tie = _of_run(design, x, centre, run)
        threshold = 1 + 2 * tie
        if design.run_ties[run]:
            total += design.run_ties[run] * math.log(4 * tie * (1 + tie))
        for n in range(design.run_start[run], design.run_start[run + 1]):
            for_left, for_right = design.for_left[n], design.for_right[n]
            # One logarithm serves for many comparisons of the same weight.
            if max(for_left, for_right) != weight or against > 1e100:
                total -= weight * math.log(against)
                weight, against = max(for_left, for_right), 1.0
            odds = math.exp(lean + slope * factor * (x[design.left[n]] - x[design.right[n]]))
            against *= (1 + (for_left > 0) * threshold / odds) * (
                1 + (for_right > 0) * threshold * odds
            )
    return total - weight * math.log(against)


@helper
def log_likelihood(design: Design, x: np.ndarray) -> float:
    """Return the weighted log-likelihood."""
    return log_likelihood_of(design, x, centres(design, x), 0, len(design.run_rater))


@light
def _add_gradient(
    design: Design, x: np.ndarray, centre: np.ndarray, pull: np.ndarray, scratch: np.ndarray
) -> None:
    for run in range(len(design.run_rater)):
        slope, factor, lean, tie = _of_run(design, x, centre, run)
        steep, threshold = slope * factor, 1 + 2 * tie
        rows = slice(design.run_start[run], design.run_start[run + 1])
        left, right = design.left[rows], design.right[rows]
        for_left, for_right = design.for_left[rows], design.for_right[rows]
        on_steep = on_lean = on_width = 0.0
        # In three loops, so that the arithmetic can be done several comparisons at a time.
        for n in range(len(left)):
            scratch[n] = x[left[n]] - x[right[n]]
        for n in range(len(left)):
            left_miss, right_miss = _misses(lean + steep * scratch[n], threshold)
            up, down = for_left[n] * left_miss, for_right[n] * right_miss
            on_steep += scratch[n] * (up - down)
            on_lean += up - down
            on_width += up + down
            scratch[n] = steep * (up - down)
        for n in range(len(left)):
            pull[left[n]] += scratch[n]
            pull[right[n]] -= scratch[n]
        on_tie = design.run_ties[run] * threshold / (1 + tie) - on_width * 2 * tie / threshold
        _add_run(design, run, (on_steep * factor, on_steep * steep, on_lean, on_tie), pull)


@helper
def gradient(design: Design, x: np.ndarray) -> np.ndarray:
    """Return the gradient of `log_likelihood`."""
    pull = np.zeros(len(x))
    _add_gradient(design, x, centres(design, x), pull, np.zeros(LONGEST_RUN))
    for family in range(SLOPE, N_FAMILIES):
        on_centre = 0.0
        for k in range(design.start[family], design.start[family + 1]):
            on_centre += pull[k]
        for k in range(design.start[family], design.start[family + 1]):
            pull[k] -= on_centre * design.share[k]
    return pull


@kernel
def information(design: Design, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return about how much the data say of each effect but the items', and of each pair's gap."""
    centre, of_effect = centres(design, x), np.zeros(len(x))
    of_gap = np.zeros(len(design.left))
    for run in range(len(design.run_rater)):
        slope, factor, lean, tie = _of_run(design, x, centre, run)
        steep, threshold = slope * factor, 1 + 2 * tie
        of_steep = of_lean = of_tie = 0.0
        for n in range(design.run_start[run], design.run_start[run + 1]):
            gap = x[design.left[n]] - x[design.right[n]]
            a, b = _misses(lean + steep * gap, threshold)
            curvature = design.for_left[n] * a * (1 - a) + design.for_right[n] * b * (1 - b)
            of_gap[n] = curvature * steep**2
            of_steep += curvature * gap**2
            of_lean += curvature
            tied = max(a + b - 1, 0.0)
            of_tie += max(design.for_left[n], design.for_right[n]) * tied * (1 - tied)
        terms = of_steep * factor**2, of_steep * steep**2, of_lean, of_tie
        _add_run(design, run, terms, of_effect)
    return of_effect, of_gap
