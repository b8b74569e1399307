"""Moves on what makes up an item's prior: class shares, pools, rules and kinds of item."""

import math

import numpy as np

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.cautious.layers import dirichlet, draw_rows, move_concentration, pass_up
from bayescal.crowd.gibbs.cautious.state import Problem, State
from bayescal.samplers.blocks.univariate import accepts, adapted
from bayescal.samplers.compile import helper, lean

_SIDE_TRIES = 3
_SIDE_STEP = 2.5


@helper
def _move_rules(
    rng: np.random.Generator, problem: Problem, now: State, counts: Floats, adaptation: float
) -> None:
    """Move each pull, and take from `counts` the items whose class a rule decided."""
    _, _, firing_start, fired, named, origin = problem.items
    pull, state, pools, shares = now.pull, now.state, now.pools.rows, now.shares
    start, item, tested, shape, rate = problem.rules
    classes, size = shares.shape[1], len(state) if len(tested) else 0
    base, mass, weight = np.empty(size), np.empty(size), np.empty(size)
    for i in tested:
        k = state[i] % classes
        base[i] = mass[i] = pools[origin[i], k] if origin[i] < len(pools) else shares[0, k]
        weight[i] = 1.0
        for n in range(firing_start[i], firing_start[i + 1]):
            weight[i] += pull[fired[n]]
            mass[i] += pull[fired[n]] * (named[fired[n]] == k)
    for rule in range(len(pull)):
        step = now.pull_step[rule] * rng.standard_normal()
        change, ratio = pull[rule] * (math.exp(step) - 1), 1.0
        gain = shape * step - rate * change
        for n in range(start[rule], start[rule + 1]):
            i = item[n]
            moved = max(mass[i] + change * (state[i] % classes == named[rule]), base[i])
            ratio *= moved * weight[i] / (mass[i] * (weight[i] + change))
            if not 1e-100 < ratio < 1e100:
                gain, ratio = gain + math.log(ratio), 1.0
        accepted = accepts(rng, gain + math.log(ratio))
        now.pull_step[rule] = adapted(now.pull_step[rule], accepted, adaptation)
        if accepted:
            pull[rule] += change
            for n in range(start[rule], start[rule + 1]):
                i = item[n]
                mass[i] = max(mass[i] + change * (state[i] % classes == named[rule]), base[i])
                weight[i] += change
    for i in tested:
        counts[origin[i], state[i] % classes] -= rng.random() * mass[i] > base[i]


@helper
def move_shares(rng: np.random.Generator, problem: Problem, now: State, rate: float) -> None:
    """Move the rules' pulls, the class shares, and those of each pool."""
    pools, shares, members = now.pools, now.shares, now.members
    classes, n_pools = shares.shape[1], len(pools.rows)
    # Gold items are rarely a random sample, so they say nothing of the class shares.
    counts, by_pool, means = np.zeros((n_pools + 1, classes)), pools.counts, pools.means
    for pool in range(n_pools + 1):
        for s in range(len(problem.branches)):
            counts[pool, s % classes] += members[pool, s]
    _move_rules(rng, problem, now, counts, rate)
    for k in range(classes):
        shares[0, k] = problem.shares_prior + counts[n_pools, k]
        for pool in range(n_pools):
            by_pool[pool, k] = counts[pool, k]
    move_concentration(rng, pools, rate)
    pass_up(rng, pools, np.zeros(n_pools, np.uint32), shares)
    dirichlet(rng, shares)
    for pool in range(n_pools):
        for k in range(classes):
            means[pool, k] = shares[0, k]
    draw_rows(rng, pools)


@helper
def move_forks(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Draw the chances that decide an item's kind."""
    forks, members, branches = now.forks, now.members, problem.branches
    for fork in problem.learned:
        if fork == len(forks) - 1:
            move_sides(rng, problem, now)
            continue
        for branch in range(2):
            count = problem.fork_prior[fork, branch]
            for s in range(len(branches)):
                for origin in range(len(members) if branches[s, fork, branch] else 0):
                    count += members[origin, s]
            forks[fork, branch] = count
        dirichlet(rng, forks[fork : fork + 1])


@lean
def _class_mass(problem: Problem, now: State, i: int, k: int) -> float:
    """Return an item's prior weight on a class, up to a factor that all its classes share."""
    _, _, firing_start, fired, named, origin = problem.items
    pools, own = now.pools.rows, np.int64(origin[i])
    mass = pools[own, k] if own < len(pools) else now.shares[0, k]
    if own > len(pools):
        mass = 1.0 * (own - len(pools) - 1 == k)
    for n in range(firing_start[i], firing_start[i + 1]):
        mass += now.pull[fired[n]] * (named[fired[n]] == k)
    return mass


@helper
def move_sides(rng: np.random.Generator, problem: Problem, now: State) -> None:
    """Move the chance that the camp is misled with each dispute's side summed out, then the sides.

    The labels are the same whichever side errs, so the two would otherwise hold each other still.
    """
    start, cell, origin = problem.items.label_start, problem.items.cell, problem.items.origin
    state, twins, classes, forks = now.state, problem.twins, now.shares.shape[1], now.forks
    disputes, count = np.empty((len(state), 4)), 0
    for i in range(len(state)):
        s = state[i]
        if twins[s] != s and start[i] < start[i + 1]:
            s = s if problem.branches[s, -1, 0] else twins[s]
            camp = _class_mass(problem, now, i, s % classes)
            others = _class_mass(problem, now, i, twins[s] % classes)
            disputes[count, 0], disputes[count, 1] = i, s
            disputes[count, 2], disputes[count, 3] = camp, others
            count += 1
    old = forks[-1, 0]
    for _ in range(_SIDE_TRIES):
        odds = old / (1 - old) * math.exp(_SIDE_STEP * rng.random() * rng.standard_normal())
        new, ratio = odds / (1 + odds), 1.0
        gain = problem.fork_prior[-1, 0] * math.log(new / old)
        gain += problem.fork_prior[-1, 1] * math.log((1 - new) / (1 - old))
        for n in range(count):
            camp, others = disputes[n, 2], disputes[n, 3]
            ratio *= (new * camp + (1 - new) * others) / (old * camp + (1 - old) * others)
            if not 1e-100 < ratio < 1e100:
                gain, ratio = gain + math.log(ratio), 1.0
        old = new if accepts(rng, gain + math.log(ratio)) else old
    forks[-1, 0], forks[-1, 1] = old, 1 - old
    for n in range(count):
        i, s = int(disputes[n, 0]), np.uint32(disputes[n, 1])
        camp, others = old * disputes[n, 2], (1 - old) * disputes[n, 3]
        s = s if rng.random() * (camp + others) < camp else twins[s]
        for label in range(start[i], start[i + 1]):
            now.labels[cell[label], state[i]] -= 1
            now.labels[cell[label], s] += 1
        now.members[origin[i], state[i]] -= 1
        now.members[origin[i], s] += 1
        state[i] = s


@helper
def fill_origins(problem: Problem, now: State) -> None:
    """Lay out the prior over the states for each pool, for all other items, and for each gold."""
    origins, pools, shares, forks = now.origins, now.pools.rows, now.shares, now.forks
    branches, classes = problem.branches, shares.shape[1]
    for s in range(len(branches)):
        k, kind = s % classes, 1.0
        for fork in range(len(forks)):
            for branch in range(2):
                if branches[s, fork, branch]:
                    kind *= branches[s, fork, branch] * forks[fork, branch]
        for pool in range(len(pools)):
            origins[pool, s] = kind * pools[pool, k]
        origins[len(pools), s] = kind * shares[0, k]
        origins[len(pools) + 1 + k, s] = kind
