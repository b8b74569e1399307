"""Moves on the raters, and the two sweeps."""

import math

import numpy as np

from bayescal.crowd.gibbs.cautious.item_moves import move_items, move_items_by_ways
from bayescal.crowd.gibbs.cautious.layers import (
    CONCENTRATION,
    dirichlet,
    draw_rows,
    move_concentration,
    pass_up,
    tables,
)
from bayescal.crowd.gibbs.cautious.share_moves import fill_origins, move_forks, move_shares
from bayescal.crowd.gibbs.cautious.state import Problem, Raters, State
from bayescal.samplers.compile import helper, inlined, kernel

#: A label is never less likely than this, so that a run of them leaves some state possible.
_LEAST_RESPONSE = 1e-25


@helper
def _count_labels(rng: np.random.Generator, raters: Raters, now: State) -> None:
    """Count the labels that came from each row of the matrices, and were no blind guess."""
    counts, labels, response = now.confusion.counts, now.labels, now.response
    heard, sway, classes = raters.heard, raters.sway, counts.shape[1]
    counts.fill(0.0)
    for source in range(len(heard)):
        for given in range(classes):
            cell = source * classes + given
            for s in range(len(sway)):
                own = labels[cell, s]
                if own and sway[s]:
                    guessed = sway[s] / (classes * response[cell, s])
                    for _ in range(int(own)):
                        own -= rng.random() < guessed
                counts[source * classes + heard[source, s], given] += own


@helper
def _count_ways(rng: np.random.Generator, raters: Raters, now: State) -> None:
    """Draw how many labels came from the means of the matrices, and add them up by way."""
    means, counts, aims = now.confusion.means, now.confusion.counts, raters.aims
    ways, by_way, by_habit = now.ways.rows, now.ways.counts, now.habit.counts
    classes, concentration = counts.shape[1], now.confusion.scalars[CONCENTRATION]
    by_way.fill(0.0)
    by_habit.fill(0.0)
    for source in range(len(ways)):
        for k in range(classes):
            row = source * classes + k
            for given in range(classes):
                if not counts[row, given]:
                    continue
                rest = means[row, given]
                left = tables(rng, concentration * rest, counts[row, given])
                for way in range(len(aims)):
                    aimed, taken = ways[source, way] * aims[way, given, k], 0
                    for _ in range(left if aimed else 0):
                        taken += rng.random() * rest < aimed
                    by_way[source, way] += taken
                    left, rest = left - taken, rest - aimed
                by_way[source, len(aims)] += left
                by_habit[source, given] += left


@helper
def _move_population(rng: np.random.Generator, problem: Problem, now: State, rate: float) -> None:
    """Move how alike raters are, each level's typical ways, and then each source's own."""
    means, typical, level = now.ways.means, now.typical, problem.raters.level
    move_concentration(rng, now.ways, rate)
    typical.fill(problem.typical_prior)
    pass_up(rng, now.ways, level, typical)
    dirichlet(rng, typical)
    for source in range(len(level)):
        for way in range(typical.shape[1]):
            means[source, way] = typical[level[source], way]
    draw_rows(rng, now.ways)


@helper
def _expect_confusions(raters: Raters, now: State) -> None:
    """Set each matrix's mean from its source's ways and habit."""
    means, ways, habit, aims = now.confusion.means, now.ways.rows, now.habit.rows, raters.aims
    classes = habit.shape[1]
    for source in range(len(ways)):
        for k in range(classes):
            for given in range(classes):
                mean = ways[source, len(aims)] * habit[source, given]
                for way in range(len(aims)):
                    mean += ways[source, way] * aims[way, given, k]
                means[source * classes + k, given] = mean


@helper
def _fill_response(raters: Raters, now: State) -> None:
    response, confusion, heard, sway = now.response, now.confusion.rows, raters.heard, raters.sway
    classes = confusion.shape[1]
    for source in range(len(heard)):
        for s in range(len(sway)):
            row, guess = source * classes + heard[source, s], sway[s] / classes + _LEAST_RESPONSE
            for given in range(classes):
                response[source * classes + given, s] = (
                    guess + (1 - sway[s]) * confusion[row, given]
                )


@inlined
def _rate(now: State, tuning: bool) -> float:
    """Return how fast this sweep adapts the steps."""
    now.tuned[0] += tuning
    return 2 / math.sqrt(now.tuned[0] + 16) if tuning else 0.0


@kernel
def with_matrices(
    rng: np.random.Generator, problem: Problem, now: State, sweeps: int, tuning: bool
) -> None:
    """Sweep a model in which each source has a matrix and a habit."""
    for sweep in range(sweeps):
        rate = _rate(now, tuning)
        # All that lies above the matrices moves with those integrated out.
        _count_labels(rng, problem.raters, now)
        move_concentration(rng, now.confusion, rate)
        _count_ways(rng, problem.raters, now)
        _move_population(rng, problem, now, rate)
        move_concentration(rng, now.habit, rate)
        draw_rows(rng, now.habit)
        _expect_confusions(problem.raters, now)
        draw_rows(rng, now.confusion)
        _fill_response(problem.raters, now)
        move_forks(rng, problem, now)
        move_shares(rng, problem, now, rate)
        fill_origins(problem, now)
        move_items(rng, problem.items, now, sweep == sweeps - 1)


@kernel
def without_matrices(
    rng: np.random.Generator, problem: Problem, now: State, sweeps: int, tuning: bool
) -> None:
    """Sweep a model in which each source has only its ways."""
    for sweep in range(sweeps):
        rate = _rate(now, tuning)
        fill_origins(problem, now)
        move_items_by_ways(rng, problem.items, problem.raters, now, sweep == sweeps - 1)
        _move_population(rng, problem, now, rate)
        move_shares(rng, problem, now, rate)
