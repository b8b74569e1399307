"""Choosing among the shortlisted pairs, and joining what falls apart."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from bayescal.core.types import Codes, Mask
from bayescal.decisions.assignment.problem import Problem

# Costs, beside bids of at most 1: even loads come first, then bids, then chance.
_LOAD_COST, _CHANCE_COST = 1000.0, 0.001
_SWAPS_TRIED = 200


def cheapest(problem: Problem, pairs: Codes, limit: Codes, rng: np.random.Generator) -> Codes:
    """Choose each item's raters from `pairs`, within each rater's `limit`, as a cheapest flow.

    Each further item costs a rater more than the last, so the least cost has the most even loads.
    Every corner of this linear programme is whole, so it needs no search over integers.
    """
    from scipy.optimize import linprog

    n_items, n_raters = len(problem.items), len(problem.raters)
    item, rater = problem.split(pairs)
    room = np.minimum(limit, np.bincount(rater, minlength=n_raters))
    holder = np.repeat(np.arange(n_raters), room)
    load = np.arange(len(holder)) - np.repeat(room.cumsum() - room, room)

    chance = rng.random(len(pairs))
    cost = _CHANCE_COST * chance - problem.bid(pairs) if len(problem.bids) else chance
    column = np.arange(len(pairs) + len(holder))
    rows = np.r_[item, n_items + rater, n_items + holder]
    entries = np.r_[np.ones(2 * len(pairs)), -np.ones(len(holder))]
    balance = sparse.csr_array(
        (entries, (rows, np.r_[column[: len(pairs)], column])), (n_items + n_raters, len(column))
    )
    solved = linprog(
        np.r_[cost, _LOAD_COST * load],
        A_eq=balance,
        b_eq=np.r_[np.full(n_items, problem.per_item), np.zeros(n_raters)],
        bounds=(0, 1),
        method="highs-ipm",
    )
    return pairs[solved.x[: len(pairs)] > 0.5]


def parts(problem: Problem, chosen: Codes) -> Codes:
    """Number each chosen pair by the connected part of the assignment that it lies in."""
    part = connected_components(_graph(problem, chosen, np.ones(len(chosen))), directed=False)[1]
    return np.unique(part[problem.split(chosen)[0]], return_inverse=True)[1]


def connected(problem: Problem, chosen: Codes, rng: np.random.Generator) -> Codes:
    """Join separate parts by letting two pairs exchange raters, which changes no load.

    The exchange joins two parts if one of its pairs is spare, that is, lies on a cycle. Where
    conflicts forbid every exchange, a rater with room takes one more item.
    """
    chosen = chosen.copy()
    while (part := parts(problem, chosen)).max():
        spare = _spare(problem, chosen, rng)
        hubs = np.argsort(-np.bincount(part, spare))[: len(np.unique(part[spare]))]
        swaps = (_join(problem, chosen, part, hub, spare & (part == hub), rng) for hub in hubs)
        if not any(swaps) and not _hand_over(problem, chosen, part, spare, rng):
            break
    return chosen


def _graph(problem: Problem, chosen: Codes, weights: np.ndarray) -> sparse.csr_array:
    item, rater = problem.split(chosen)
    nodes = len(problem.items) + len(problem.raters)
    return sparse.csr_array((weights, (item, len(problem.items) + rater)), (nodes, nodes))


def _spare(problem: Problem, chosen: Codes, rng: np.random.Generator) -> Mask:
    """Mark the pairs outside a spanning forest, which keeps the pairs with the best bids."""
    weights = 3 - problem.bid(chosen) + _CHANCE_COST * rng.random(len(chosen))
    ends = np.sort(minimum_spanning_tree(_graph(problem, chosen, weights)).nonzero(), axis=0)
    item, rater = ends.astype(np.int64)
    return ~np.isin(chosen, problem.pair(item, rater - len(problem.items)))


def _join(
    problem: Problem, chosen: Codes, part: Codes, hub: int, spare: Mask, rng: np.random.Generator
) -> bool:
    """Spend the hub's `spare` pairs on joining other parts to it, and say whether any was."""
    left, joined = np.flatnonzero(spare), False
    for other in np.setdiff1d(part, [hub]):
        if not len(left):
            break
        ours = rng.choice(left, _SWAPS_TRIED)
        theirs = rng.choice(np.flatnonzero(part == other), _SWAPS_TRIED)
        old = np.array([chosen[ours], chosen[theirs]])
        item, rater = problem.split(old)
        new = problem.pair(item, rater[::-1])
        if not (allowed := problem.allows(new).all(axis=0)).any():
            continue
        gain = (problem.bid(new.ravel()) - problem.bid(old.ravel())).reshape(2, -1).sum(axis=0)
        best = np.argmax(np.where(allowed, gain, -np.inf))
        chosen[[ours[best], theirs[best]]] = new[:, best]
        left, joined = left[left != ours[best]], True
    return joined


def _hand_over(
    problem: Problem, chosen: Codes, part: Codes, spare: Mask, rng: np.random.Generator
) -> bool:
    """Pass the item of a spare pair to a rater of another part, and say whether one could be."""
    item, rater = problem.split(chosen)
    load = np.bincount(rater, minlength=len(problem.raters))
    with_room = np.flatnonzero((load < problem.capacity)[rater])
    for ours in rng.permutation(np.flatnonzero(spare))[:_SWAPS_TRIED]:
        theirs = rater[with_room[part[with_room] != part[ours]]]
        if len(theirs := theirs[problem.allows(problem.pair(item[ours], theirs))]):
            chosen[ours] = problem.pair(item[ours], theirs[load[theirs].argmin()])
            return True
    return False
