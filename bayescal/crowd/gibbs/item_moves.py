"""Gibbs moves on the items' states, ``subtype * classes + class``, and the counts that follow."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.accuracy_moves import Integers
from bayescal.samplers.compile import helper

#: So many factors can be multiplied before a float may overflow or vanish.
_RUN = 20


class Votes(NamedTuple):
    """The labels, sorted by item."""

    item_start: Integers
    source: Integers
    cell: Integers  # source * classes + label
    source_repeats: NDArray[np.float32]  # earlier labels of this item from the same source
    cell_repeats: NDArray[np.float32]  # those of them that gave the same answer
    gold: Integers


class Items(NamedTuple):
    """Each item's state, and counts that are kept true as the states change."""

    state: Integers
    labels: Floats  # by cell and state
    items: Floats  # by state, for items without gold and then for those with it
    proba: Floats  # each item's class probabilities, summed over the sweeps


@helper
def draw_states(
    rng: np.random.Generator,
    votes: Votes,
    now: Items,
    weights: Floats,
    mass: Floats,
    row_mass: Floats,
    learn: float,
) -> None:
    """Redraw every item's state, and add up its class probabilities.

    A label's probability is ``mass / row_mass``, and each label adds `learn` to both.
    """
    item_start, source, cell, source_repeats, cell_repeats, gold = votes
    state, labels, items, proba = now
    states, classes = len(weights), proba.shape[1]
    chance, logs = np.empty(states), np.zeros(states)
    for i in range(len(state)):
        first, last, old = item_start[i], item_start[i + 1], state[i]
        short = last - first <= _RUN
        # Two states share a pass over the labels. The old one's masses already hold this item,
        # so there its factors count down from the top, and nothing is written unless it moves.
        for pair in range((states + 1) // 2):
            a, b = np.uint32(2 * pair), np.uint32(min(2 * pair + 1, states - 1))
            own_a, own_b = learn * (a == old), learn * (b == old)
            way_a, way_b = 1 - 2 * own_a, 1 - 2 * own_b
            top_a, bottom_a, log_a = weights[a], 1.0, 0.0
            top_b, bottom_b, log_b = weights[b], 1.0, 0.0
            for n in range(first, last):
                top_a *= mass[cell[n], a] + (way_a * cell_repeats[n] - own_a)
                top_b *= mass[cell[n], b] + (way_b * cell_repeats[n] - own_b)
                bottom_a *= row_mass[source[n], a] + (way_a * source_repeats[n] - own_a)
                bottom_b *= row_mass[source[n], b] + (way_b * source_repeats[n] - own_b)
                if not short and n % _RUN == 0:
                    top_a, bottom_a, log_a = 1.0, 1.0, log_a + math.log(top_a / bottom_a)
                    top_b, bottom_b, log_b = 1.0, 1.0, log_b + math.log(top_b / bottom_b)
            chance[a], logs[a] = top_a / bottom_a, log_a
            chance[b], logs[b] = top_b / bottom_b, log_b
        if gold[i] >= 0:
            for s in range(states):
                if s % classes != gold[i]:
                    chance[s], logs[s] = 0.0, -math.inf
        if not short:
            largest = -math.inf
            for s in range(states):
                largest = max(largest, logs[s])
            for s in range(states):
                chance[s] *= math.exp(logs[s] - largest)
        total = 0.0
        for s in range(states):
            total += chance[s]
        point, below, new, k = rng.random() * total, 0.0, 0, 0
        share = 1 / total
        for s in range(states):
            proba[i, k] += chance[s] * share
            k = 0 if k == classes - 1 else k + 1
            below += chance[s]
            new += below < point
        if new == old:
            continue
        state[i] = new
        for s, change in (old, -1.0), (state[i], 1.0):
            items[int(gold[i] >= 0), s] += change
            for n in range(first, last):
                labels[cell[n], s] += change
                mass[cell[n], s] += learn * change
                row_mass[source[n], s] += learn * change
