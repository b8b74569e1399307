"""The sweeps of `OneCoin` and `DawidSkene`, each a list of moves.

Every one makes `sweeps` sweeps for each row of `out`, and stores the state there.
"""

import numpy as np

from bayescal.crowd.gibbs.confusion_moves import (
    Problem,
    State,
    Trace,
    draw_confusion,
    draw_shares,
    move_coins,
    move_matrices,
    store,
    tick,
)
from bayescal.crowd.gibbs.item_moves import draw_states
from bayescal.crowd.gibbs.level_moves import Levels, add_rejected, fill_response, move_effects
from bayescal.samplers.compile import kernel


@kernel
def one_coin(
    rng: np.random.Generator, problem: Problem, now: State, sweeps: int, tuning: bool, out: Trace
) -> None:
    """Sample raters who each have one accuracy."""
    for draw in range(len(out.rater_sd)):
        for _ in range(sweeps):
            rate = tick(now, tuning)
            draw_shares(rng, problem.priors, now)
            move_coins(rng, problem, now, rate)
            draw_states(rng, problem.votes, now.items, now.weights, now.mass, now.row_mass, 0.0)
        store(out, draw, now)


@kernel
def matrices(
    rng: np.random.Generator, problem: Problem, now: State, sweeps: int, tuning: bool, out: Trace
) -> None:
    """Sample raters whose confusion matrices are integrated out, and drawn only to be stored."""
    for draw in range(len(out.rater_sd)):
        for _ in range(sweeps):
            rate = tick(now, tuning)
            draw_shares(rng, problem.priors, now)
            move_matrices(rng, problem, now, now.items.labels, rate)
            draw_states(rng, problem.votes, now.items, now.weights, now.updated, now.row_mass, 1.0)
        store(out, draw, now)
        draw_confusion(rng, now.updated, out.confusion[draw])


@kernel
def matrices_by_level(
    rng: np.random.Generator,
    problem: Problem,
    now: State,
    sweeps: int,
    tuning: bool,
    out: Trace,
    levels: Levels,
) -> None:
    """Sample raters whose odds of a right answer depend on the level at which they give it."""
    for draw in range(len(out.rater_sd)):
        for _ in range(sweeps):
            rate = tick(now, tuning)
            draw_shares(rng, problem.priors, now)
            add_rejected(rng, levels, now.items.labels)
            move_matrices(rng, problem, now, levels.counts, rate)
            draw_confusion(rng, now.updated, levels.confusion)
            move_effects(rng, levels, now.items.labels, rate)
            fill_response(levels)
            draw_states(
                rng, problem.votes, now.items, now.weights, levels.response, levels.totals, 0.0
            )
        store(out, draw, now)
        for v in range(len(levels.effect)):
            out.level_effect[draw, v] = levels.effect[v]
        stored, drawn = out.confusion[draw].reshape(-1), levels.confusion.reshape(-1)
        for x in range(len(drawn)):
            stored[x] = drawn[x]
