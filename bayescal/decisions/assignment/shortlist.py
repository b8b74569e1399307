"""The pairs from which the solver chooses: all of them, or a sample that is proved to suffice."""

from bisect import bisect_left

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from bayescal.core.errors import DataError
from bayescal.core.types import Codes
from bayescal.core.wording import counted, listed
from bayescal.decisions.assignment.problem import Problem

_MOST_PAIRS = 50_000  # up to this many, every pair is on the list
_DEALS = 3  # above it, the list holds this many random assignments, and the bids


def shortlist(problem: Problem, rng: np.random.Generator) -> tuple[Codes, Codes]:
    """Return allowed pairs that hold a whole assignment, or say why there can be none.

    With them comes the most that each rater need take, which more pairs could not lower.
    """
    _check_totals(problem)
    items, raters = np.arange(len(problem.items)), np.arange(len(problem.raters))
    loads = _even_loads(problem)
    if len(items) * len(raters) <= _MOST_PAIRS:
        pairs = problem.pair(items[:, None], raters).ravel()
    else:
        deck, slots = np.repeat(raters, loads), np.repeat(items, problem.per_item)
        dealt = [problem.pair(slots, rng.permutation(deck)[: len(slots)]) for _ in range(_DEALS)]
        pairs = np.concatenate([*dealt, problem.bids.index[problem.bids > 0]])
    pairs = np.unique(pairs[problem.allows(pairs)])

    most = loads.max()
    while True:
        limit = np.minimum(problem.capacity, most)
        short, full, missing = _bottleneck(problem, pairs, limit)
        if not missing:
            return pairs, limit
        if len(more := _ways_out(problem, pairs, short, np.setdiff1d(raters, full), rng)):
            pairs = np.union1d(pairs, more)
        elif growing := int((limit[full] < problem.capacity[full]).sum()):
            most += -(-missing // growing)
        else:
            raise DataError(_describe(problem, short, full, missing))


def _check_totals(problem: Problem) -> None:
    per_item, willing = problem.per_item, problem.capacity > 0
    if willing.sum() < per_item:
        raise DataError(
            f"Each item needs {counted(per_item, 'different rater')}, but only "
            f"{willing.sum():,} can take any. Add raters, or lower per_item= (--per-item)."
        )
    item, rater = problem.split(problem.conflicts)
    free = willing.sum() - np.bincount(item[willing[rater]], minlength=len(problem.items))
    if len(short := problem.items[free < per_item]):
        raise DataError(
            f"Conflicts leave fewer than {counted(per_item, 'rater')} for "
            f"{counted(len(short), 'item')}: {listed(short)}. Add raters who may review them."
        )
    if problem.capacity.sum() < problem.reviews:
        raise DataError(
            f"{counted(len(problem.items), 'item')} with {per_item} each need "
            f"{counted(problem.reviews, 'review')}, but the raters' capacities allow only "
            f"{problem.capacity.sum():,}. Raise capacities, add raters, or lower per_item= "
            "(--per-item)."
        )


def _even_loads(problem: Problem) -> Codes:
    """Return the capacities, cut to the lowest level at which they still suffice."""
    levels = range(problem.capacity.max() + 1)
    level = bisect_left(levels, problem.reviews, key=lambda n: problem.capacity.clip(0, n).sum())
    return problem.capacity.clip(0, level)


def _bottleneck(problem: Problem, pairs: Codes, limit: Codes) -> tuple[Codes, Codes, int]:
    """Return items that `pairs` cannot all serve, the raters they exhaust, and the shortfall.

    These are the source's side of a minimum cut, in the flow from items through pairs to raters.
    """
    n_items, n_raters = len(problem.items), len(problem.raters)
    source, sink = n_items + n_raters, n_items + n_raters + 1
    item, rater = problem.split(pairs)
    tails = np.r_[np.full(n_items, source), item, n_items + np.arange(n_raters)]
    heads = np.r_[np.arange(n_items), n_items + rater, np.full(n_raters, sink)]
    room = np.r_[np.full(n_items, problem.per_item), np.ones_like(pairs), limit].astype(np.int32)
    graph = sparse.csr_array((room, (tails, heads)), shape=(sink + 1, sink + 1))
    flow = maximum_flow(graph, source, sink)
    reached = np.sort(breadth_first_order(graph - flow.flow > 0, source, return_predecessors=False))
    reached = reached[reached < source].astype(np.int64)
    full = reached[reached >= n_items] - n_items
    return reached[reached < n_items], full, problem.reviews - int(flow.flow_value)


def _ways_out(
    problem: Problem, pairs: Codes, items: Codes, raters: Codes, rng: np.random.Generator
) -> Codes:
    """Return some allowed pairs of these items and raters that are not listed yet, if any exist."""
    found: list[Codes] = []
    step = max(1, 20 * _MOST_PAIRS // max(len(raters), 1))
    for block in np.split(rng.permutation(items), range(step, len(items), step)):
        grid = problem.pair(block[:, None], raters).ravel()
        found.append(grid[problem.allows(grid) & ~np.isin(grid, pairs, kind="sort")])
        if sum(map(len, found)) >= _MOST_PAIRS:
            break
    return rng.permutation(np.concatenate(found))[: _MOST_PAIRS // 5]


def _describe(problem: Problem, short: Codes, full: Codes, missing: int) -> str:
    need = len(short) * problem.per_item
    return (
        f"{counted(len(short), 'item')} ({listed(problem.items[short])}) need "
        f"{counted(need, 'review')}, but conflicts and capacities allow only {need - missing:,}: "
        f"every rater who could take another of them is full ({listed(problem.raters[full])}). "
        "Raise those raters' capacity, or add raters who may review these items."
    )
