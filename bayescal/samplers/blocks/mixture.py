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
_RUN = np.uint32(10)


class Items(NamedTuple):
    """What is known of the items. Each ``start`` cuts the array after it into runs."""

    start: Codes  # for each item, a run for each side
    cell: Codes
    label: Codes  # of each cell
    heard: Codes  # by side and state, the row of their matrices by which its raters answer
    gold: Codes
    pool: Codes
    ruled: Codes  # each item's row of `votes`; the first is of zeros
    votes: Floats  # of the rules, by class
    tested: Codes  # the items with both votes of rules and labels
    coins: bool  # errors fall evenly, so a cell has two rows: for a right label, and a wrong one


class Classes(NamedTuple):
    """Each item's state, and the counts that follow from the states."""

    drawn: Codes
    by_cell: Floats  # by cell and row
    by_pool: Floats  # by pool and class
    by_kind: Floats
    proba: Floats  # summed over the sweeps


@lean
def _rescale(product: Floats, side: int) -> None:
    total = 0.0
    for row in range(product.shape[1]):
        total += product[side, row]
    for row in range(product.shape[1]):
        product[side, row] = product[side, row] / total + 1e-100


@lean
def _multiply(product: Floats, side: int, response: Floats, items: Items, at: int) -> None:
    """Fill in the likelihood of one side's labels of an item, by row, up to a factor."""
    cell, rows = items.cell, product.shape[1]
    first, end = items.start[at], items.start[at + 1]
    for row in range(rows):
        product[side, row] = 1.0
    while first < end:
        last = min(first + _RUN, end)
        if items.coins:
            for n in range(first, last):
                product[side, items.label[cell[n]]] *= response[cell[n], 0] / response[cell[n], 1]
        else:
            # Two rows at a time stay in registers.
            for row in range(0, rows, 2):
                other = np.uint32(min(row + 1, rows - 1))
                one, two, n = product[side, row], product[side, other], first
                while n < last:
                    one *= response[cell[n], np.uint32(row)]
                    two *= response[cell[n], other]
                    n += np.uint32(1)
                product[side, row], product[side, other] = one, two
        first = last
        if first < end:
            _rescale(product, side)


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
    """Redraw every item's state, given the `response` by cell and row, and count them."""
    sides, states = items.heard.shape
    rows = now.proba.shape[1] if items.coins else response.shape[1]
    now.by_cell.fill(0.0)
    now.by_pool.fill(0.0)
    now.by_kind.fill(0.0)
    _draw(rng, items, now, response, pools, kinds, pull, np.empty((sides, rows)), np.empty(states))


@lean
def _draw(
    rng: np.random.Generator,
    items: Items,
    now: Classes,
    response: Floats,
    pools: Floats,
    kinds: Floats,
    pull: float,
    product: Floats,
    chance: Floats,
) -> None:
    start, cell, label, heard, gold, pool, ruled, votes, _, coins = items
    drawn, by_cell, by_pool, by_kind, proba = now
    sides, classes = len(heard), proba.shape[1]
    for i in range(len(drawn)):
        for side in range(sides):
            _multiply(product, side, response, items, i * sides + side)
        total = 0.0
        for k in range(classes):
            prior = pools[pool[i], k] + pull * votes[ruled[i], k]
            prior = prior if gold[i] < 0 else 1.0 * (gold[i] == k)
            if len(kinds) == 1:
                chance[k] = prior * product[0, k]
                total += chance[k]
                continue
            for kind in range(len(kinds)):
                state, joint = kind * classes + k, prior * kinds[kind]
                for side in range(sides):
                    joint *= product[side, heard[side, state]]
                chance[state] = joint
                total += joint
        point, state, below, scale = rng.random() * total, 0, 0.0, 1 / total
        for kind in range(len(kinds)):
            for k in range(classes):
                proba[i, k] += chance[kind * classes + k] * scale
                below += chance[kind * classes + k]
                state += below < point
        state = min(state, len(chance) - 1)
        kind = state // classes if state >= classes else 0
        drawn[i], k = state, state - kind * classes
        if start[i * sides] == start[(i + 1) * sides]:
            continue  # it tells nothing, and would only hold the shares back
        by_kind[kind] += 1
        for side in range(sides):
            row = heard[side, state]
            for n in range(start[i * sides + side], start[i * sides + side + 1]):
                by_cell[cell[n], np.uint32(label[cell[n]] != k) if coins else row] += 1
        # Gold items are rarely a random sample, so they say nothing of the class shares. Nor does
        # an item whose class came from a rule.
        if gold[i] < 0:
            own, pulled = pools[pool[i], k], pull * votes[ruled[i], k]
            by_pool[pool[i], k] += not pulled or rng.random() * (own + pulled) < own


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
        drawn = now.drawn[i] % pools.shape[1]
        agreeing[n] = pull * items.votes[items.ruled[i], drawn] / pools[items.pool[i], drawn]
        for k in range(pools.shape[1]):
            votes[n] += pull * items.votes[items.ruled[i], k]
    return pull * math.exp(_draw_pull(rng, 4.0, (agreeing, votes, prior[0], prior[1] * pull)))


@slice_sampler
def _draw_side(step: float, context: tuple[Floats, float, Floats]) -> float:
    ratios, first, prior = context
    odds = first * math.exp(step)
    total, product = prior[0] * step - (prior[0] + prior[1] + len(ratios)) * math.log1p(odds), 1.0
    for ratio in ratios:
        product *= 1 + odds * ratio
        if product > 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@helper
def move_side(
    rng: np.random.Generator,
    items: Items,
    now: Classes,
    pools: Floats,
    pull: float,
    odds: float,
    prior: Floats,
) -> float:
    """Move the odds that the second side is the one misled, whose chance has a beta prior.

    The labels of a dispute are the same whichever side errs, so that is summed out.
    """
    ratios, count = np.empty(len(now.drawn)), 0
    for i in range(len(now.drawn)):
        first, second = items.heard[0, now.drawn[i]], items.heard[1, now.drawn[i]]
        if first != second and items.start[2 * i] < items.start[2 * i + 2]:
            pool, ruled = items.pool[i], items.ruled[i]
            ratios[count] = (pools[pool, first] + pull * items.votes[ruled, first]) / (
                pools[pool, second] + pull * items.votes[ruled, second]
            )
            if items.gold[i] >= 0:
                ratios[count] = 1e30 if items.gold[i] == first else 0.0
            count += 1
    return odds * math.exp(_draw_side(rng, 4.0, (ratios[:count], odds, prior)))
