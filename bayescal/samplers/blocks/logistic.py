"""Effects on the log-odds of binomial counts. Every move is a slice along some line."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.univariate import draw_sd, slice_sampler
from bayescal.samplers.compile import helper, lean

_WIDTH = 6.0


class Binomials(NamedTuple):
    """Counts of successes and failures, with the odds of a success."""

    right: Floats
    wrong: Floats
    odds: Floats


class Effects(NamedTuple):
    """Normal effects in groups. Line n moves effect ``n % len(value)``, and each `row` by `x`."""

    start: Codes
    row: Codes
    x: Floats
    value: Floats
    group: Codes
    mean: Floats  # by group, as are the rest
    sd: Floats
    sd_prior: Floats  # the scale of a half-normal prior, or 0 if the SD is fixed


def effects(lines: sparse.sparray, group: Codes, priors: Floats) -> Effects:
    """Return effects of zero, given a column for each line and each group's mean, SD and prior."""
    lines = sparse.csc_array(lines, dtype=float)
    lines.eliminate_zeros()
    codes = (np.array(values, dtype=np.int64) for values in (lines.indptr, lines.indices, group))
    start, row, group = codes
    mean, sd, sd_prior = np.array(np.reshape(priors, (-1, 3)).T, dtype=float, order="C")
    return Effects(start, row, lines.data, np.zeros(len(group)), group, mean, sd, sd_prior)


@lean
def log_likelihood(step: float, counts: Binomials, row: Codes, x: Floats) -> float:
    """Return the rise in log-likelihood when the log-odds of some rows rise by ``step * x``."""
    right, wrong, odds = counts
    total, last, factor = 0.0, 0.0, 1.0
    for n in range(len(row) if step else 0):
        r = row[n]
        if right[r] or wrong[r]:
            if x[n] != last:
                last, factor = x[n], math.exp(step * x[n])
            change = math.log((1 + odds[r] * factor) / (1 + odds[r]))
            total += right[r] * step * last - (right[r] + wrong[r]) * change
    return total


@helper
def width(counts: Binomials, row: Codes, x: Floats, precision: float) -> float:
    """Return a width for a slice, from the counts alone."""
    for n in range(len(row)):
        right, wrong = counts.right[row[n]], counts.wrong[row[n]]
        precision += x[n] ** 2 * (right + wrong) / 6
    return _WIDTH / math.sqrt(precision)


@helper
def shift(step: float, counts: Binomials, row: Codes, x: Floats) -> None:
    """Raise the log-odds of some rows by ``step * x``."""
    for n in range(len(row)):
        counts.odds[row[n]] *= math.exp(step * x[n])


@slice_sampler
def _draw_step(step: float, context: tuple[Binomials, Codes, Floats, float, float]) -> float:
    counts, row, x, gap, sd = context
    return log_likelihood(step, counts, row, x) - ((gap + step) / sd) ** 2 / 2


@helper
def _move(
    rng: np.random.Generator, counts: Binomials, row: Codes, x: Floats, gap: float, sd: float
) -> float:
    """Move a normal variable that is `gap` from its mean, and return the step."""
    step = _draw_step(rng, width(counts, row, x, sd**-2), (counts, row, x, gap, sd))
    shift(step, counts, row, x)
    return step


@helper
def move_effects(rng: np.random.Generator, found: Effects, counts: Binomials) -> None:
    """Move along every line, and then each learned SD: under its effects, and with them."""
    start, row, x, value, group, mean, sd, sd_prior = found
    for line in range(len(start) - 1):
        e, first, last = line % len(value), start[line], start[line + 1]
        gap = value[e] - mean[group[e]]
        value[e] += _move(rng, counts, row[first:last], x[first:last], gap, sd[group[e]])
    for g in range(len(sd)):
        if not sd_prior[g]:
            continue
        size, squares = 0, 0.0
        for e in range(len(value)):
            size, squares = size + (group[e] == g), squares + (group[e] == g) * value[e] ** 2
        sd[g] = draw_sd(rng, sd[g], sd_prior[g], size, squares)
        scaled = np.zeros(len(counts.odds))
        for e in range(len(value)):
            for n in range(start[e], start[e + 1] if group[e] == g else 0):
                scaled[row[n]] += x[n] * value[e] / sd[g]
        factor = 1 + _move(rng, counts, np.arange(len(scaled)), scaled, sd[g], sd_prior[g]) / sd[g]
        sd[g] *= abs(factor)
        for e in range(len(value)):
            value[e] *= factor if group[e] == g else 1.0
