"""Moves on the items' states, with the counts that the other moves read."""

import numpy as np

from bayescal.core.types import Floats
from bayescal.crowd.gibbs.cautious.state import Items, Raters, State
from bayescal.samplers.compile import helper

#: So many probabilities can be multiplied before a float may vanish.
_RUN = 10
_HUGE = 1e150


@helper
def move_items(rng: np.random.Generator, items: Items, now: State, recording: bool) -> None:
    """Move every item's state, given the table of responses."""
    label_start, cell, firing_start, fired, named, origin = items
    state, labels, response, origins = now.state, now.labels, now.response, now.origins
    members, pull, proba = now.members, now.pull, now.proba
    classes, states, width = proba.shape[1], labels.shape[1], response.shape[1]
    first_gold, one = len(origins) - classes, np.uint64(1)
    chance, below = np.empty(width), np.zeros(width + 1)
    members.fill(0.0)
    for i in range(len(state)):
        first, last, own = np.uint64(label_start[i]), np.uint64(label_start[i + 1]), origin[i]
        start, scale, total = first, 1.0, 0.0
        while True:
            stop, total = min(start + np.uint64(_RUN), last), 0.0
            # Four states share a pass over the labels, so that their products stay in registers.
            for block in range(width // 4):
                s = np.uint64(4 * block)
                t, u, v = s + one, s + one + one, s + one + one + one
                if start == first:
                    a, b, c, d = origins[own, s], origins[own, t], origins[own, u], origins[own, v]
                    for n in range(firing_start[i], firing_start[i + 1]):
                        x, by = np.uint64(first_gold + named[fired[n]]), pull[fired[n]]
                        a, b = a + by * origins[x, s], b + by * origins[x, t]
                        c, d = c + by * origins[x, u], d + by * origins[x, v]
                else:
                    a, b = chance[s] * scale, chance[t] * scale
                    c, d = chance[u] * scale, chance[v] * scale
                for n in range(start, stop):
                    x = np.uint64(cell[n])
                    a, b = a * response[x, s], b * response[x, t]
                    c, d = c * response[x, u], d * response[x, v]
                chance[s], chance[t], chance[u], chance[v] = a, b, c, d
                below[t], below[u], below[v] = total + a, total + a + b, total + a + b + c
                total = below[v + one] = below[v] + d
            if stop == last:
                break
            scale, start = 1 / total, stop
        if recording:
            for kind in range(states // classes):
                for k in range(classes):
                    proba[i, k] += chance[kind * classes + k] / total
        # Half a turn round the circle of probability leaves a state more often than a fresh draw.
        old, passed = state[i], 0
        point = below[old] + rng.random() * chance[old] + total / 2
        point -= total * (point > total)
        for block in range(width // 4):
            s = np.uint64(4 * block) + one
            passed += (below[s] < point) + (below[s + one] < point)
            passed += (below[s + one + one] < point) + (below[s + one + one + one] < point)
        new = np.uint32(min(passed, states - 1))
        if new != old:
            for n in range(first, last):
                labels[cell[n], old] -= 1
                labels[cell[n], new] += 1
            state[i] = new
        # An item that only rules labelled has no likelihood, and would only slow the other moves.
        members[own, new] += first < last


@helper
def move_items_by_ways(
    rng: np.random.Generator, items: Items, raters: Raters, now: State, recording: bool
) -> None:
    """Redraw every item's class and each label's way, for raters who have no matrices.

    A label raises only the classes within `band` of it, so its cost does not grow with the rest.
    """
    label_start, cell, firing_start, fired, named, origin = items
    ways, counts, origins, proba = now.ways.rows, now.ways.counts, now.origins, now.proba
    aims, band, members, pull, state = raters.aims, raters.band, now.members, now.pull, now.state
    classes, habit = proba.shape[1], len(aims)
    chance = np.empty(classes)
    members.fill(0.0)
    counts.fill(0.0)
    for i in range(len(state)):
        first, last, own = label_start[i], label_start[i + 1], origin[i]
        for k in range(classes):
            chance[k] = origins[own, k]
        for n in range(firing_start[i], firing_start[i + 1]):
            chance[named[fired[n]]] += pull[fired[n]]
        for n in range(first, last):
            source, given = divmod(np.int64(cell[n]), classes)
            odds, largest = classes / ways[source, habit], 0.0
            for k in range(max(0, given - band), min(classes, given + band + 1)):
                aimed = 0.0
                for way in range(habit):
                    aimed += ways[source, way] * aims[way, given, k]
                chance[k] *= 1 + odds * aimed
                largest = max(largest, chance[k])
            if largest > _HUGE:
                for k in range(classes):
                    chance[k] /= _HUGE
        new = state[i] = _draw(rng, chance, proba[i], recording)
        members[own, new] += first < last
        for n in range(first, last):
            source, given = divmod(np.int64(cell[n]), classes)
            chosen, total = habit, ways[source, habit] / classes
            for way in range(habit):
                aimed = ways[source, way] * aims[way, given, new]
                if aimed:
                    total += aimed
                    chosen = way if rng.random() * total < aimed else chosen
            counts[source, chosen] += 1


@helper
def _draw(rng: np.random.Generator, chance: Floats, proba: Floats, recording: bool) -> int:
    total = 0.0
    for k in range(len(chance)):
        total += chance[k]
    for k in range(len(chance) if recording else 0):
        proba[k] += chance[k] / total
    point, new = rng.random() * total, 0
    while new < len(chance) - 1 and point >= chance[new]:
        point, new = point - chance[new], new + 1
    return new
