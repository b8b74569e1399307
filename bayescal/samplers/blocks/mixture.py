"""Moves on the items of a finite mixture, and on their priors.

An item's state is ``kind * classes + class``. A cell is a set of labels that are equally likely in
every state.
"""

import math
from typing import NamedTuple

import numpy as np

from bayescal.core.types import Codes, Floats
from bayescal.samplers.blocks.univariate import slice_sampler
from bayescal.samplers.compile import helper, lean

#: So many labels' probabilities are multiplied before the product is scaled back up.
_RUN = 10


class Items(NamedTuple):
    """What is known of the items. Each ``start`` cuts the array after it into runs."""

    start: Codes  # for each item, a run for each side
    cell: Codes
    heard: Codes  # by side and state, the row of their matrices by which its raters answer
    gold: Codes
    host_start: Codes
    host: Codes  # the pools that an item may be of
    host_weight: Floats
    ruled: Codes  # each item's row of `votes`; the first is of zeros
    votes: Floats  # of the rules, by class
    tested: Codes  # the items with both votes of rules and labels


class Classes(NamedTuple):
    """Each item's class, and the counts that follow from the states."""

    drawn: Codes
    by_cell: Floats  # by cell and row
    by_pool: Floats  # by pool and class
    by_kind: Floats
    proba: Floats  # summed over the sweeps


@lean
def _multiply(product: Floats, side: int, response: Floats, cell: Codes, run: range) -> None:
    rows, left = product.shape[1], _RUN
    for row in range(rows):
        product[side, row] = 1.0
    for n in run:
        for row in range(rows):
            product[side, row] *= response[cell[n], row]
        left -= 1
        if not left:
            total, left = 0.0, _RUN
            for row in range(rows):
                total += product[side, row]
            for row in range(rows):
                product[side, row] = product[side, row] / total + 1e-100


@lean
def _pooled(items: Items, pools: Floats, i: int, k: int) -> float:
    share = 0.0
    for n in range(items.host_start[i], items.host_start[i + 1]):
        share += items.host_weight[n] * pools[items.host[n], k]
    return share


@helper
def draw_items(
    rng: np.random.Generator,
    items: Items,
    now: Classes,
    response: Floats,
    pools: Floats,
    kinds: Floats,
    pull: float,
) -> None:
    """Redraw every item's state and pool, given the `response` by cell and row, and count them."""
    start, cell, heard, gold, host_start, host, host_weight, ruled, votes, _ = items
    drawn, by_cell, by_pool, by_kind, proba = now
    sides, classes = len(heard), proba.shape[1]
    product, chance = np.empty((sides, response.shape[1])), np.empty(heard.shape[1])
    pooled = np.empty(classes)
    by_cell.fill(0.0)
    by_pool.fill(0.0)
    by_kind.fill(0.0)
    for i in range(len(drawn)):
        for side in range(sides):
            at = i * sides + side
            _multiply(product, side, response, cell, range(start[at], start[at + 1]))
        total = 0.0
        for k in range(classes):
            pooled[k] = _pooled(items, pools, i, k)
            prior = pooled[k] + pull * votes[ruled[i], k] if gold[i] < 0 else 1.0 * (gold[i] == k)
            for kind in range(len(kinds)):
                state, joint = kind * classes + k, prior * kinds[kind]
                for side in range(sides):
                    joint *= product[side, heard[side, state]]
                chance[state] = joint
                total += joint
        point, state, below = rng.random() * total, 0, 0.0
        for kind in range(len(kinds)):
            for k in range(classes):
                proba[i, k] += chance[kind * classes + k] / total
                below += chance[kind * classes + k]
                state += below < point
        state = min(state, len(chance) - 1)
        kind = state // classes if state >= classes else 0
        k = drawn[i] = state - kind * classes
        if start[i * sides] == start[(i + 1) * sides]:
            continue  # it tells nothing, and would only hold the shares back
        by_kind[kind] += 1
        for side in range(sides):
            row = heard[side, state]
            for n in range(start[i * sides + side], start[i * sides + side + 1]):
                by_cell[cell[n], row] += 1
        # Gold items are rarely a random sample, so they say nothing of the class shares.
        if gold[i] < 0:
            point, below = rng.random() * (pooled[k] + pull * votes[ruled[i], k]), 0.0
            if point < pooled[k]:
                chosen = host_start[i]
                for n in range(host_start[i], host_start[i + 1] - 1):
                    below += host_weight[n] * pools[host[n], k]
                    chosen += below < point
                by_pool[host[chosen], k] += 1


@slice_sampler
def _draw_pull(step: float, context: tuple[Floats, Floats, float, float]) -> float:
    agreeing, votes, shape, rate = context
    factor, total = math.exp(step), 0.0
    for n in range(len(votes)):
        total += math.log((1 + factor * agreeing[n]) / (1 + factor * votes[n]))
    return total + shape * step - rate * factor


@helper
def move_pull(
    rng: np.random.Generator, items: Items, now: Classes, pools: Floats, pull: float, prior: Floats
) -> float:
    """Move the weight of a rule's vote, which has a gamma prior, given the items' classes."""
    agreeing, votes = np.empty(len(items.tested)), np.zeros(len(items.tested))
    for n in range(len(votes)):
        i = items.tested[n]
        own = pull * items.votes[items.ruled[i], now.drawn[i]]
        agreeing[n] = own / _pooled(items, pools, i, now.drawn[i])
        for k in range(pools.shape[1]):
            votes[n] += pull * items.votes[items.ruled[i], k]
    return pull * math.exp(_draw_pull(rng, 4.0, (agreeing, votes, prior[0], prior[1] * pull)))
