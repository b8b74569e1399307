"""Who reviews what: a random, balanced and connected assignment."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import (
    breadth_first_order,
    connected_components,
    maximum_flow,
    minimum_spanning_tree,
)

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Floats, Mask, Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import counted, listed, quoted
from bayescal.data.ids import natural_order
from bayescal.decisions.ids import Capacity, Pairs, capacities, coded_pairs, distinct_ids

_MOST_PAIRS = 50_000  # up to this many, every pair is on the list
_DEALS = 3  # above it, the list holds this many random assignments, and the bids
# Costs, beside bids of at most 1: even loads come first, then bids, then chance.
_LOAD_COST, _CHANCE_COST = 1000.0, 0.001
_SWAPS_TRIED = 200
_SECONDS = 600.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """What is to be assigned. A pair of item and rater is the number that `pair` gives it.

    Attributes
    ----------
    items, raters : pandas.Index
        The ids, for messages.
    capacity : numpy.ndarray
        The most items that each rater takes.
    conflicts : numpy.ndarray
        The forbidden pairs, rising.
    bids : pandas.Series
        By pair, from -1 to 1.
    """

    items: pd.Index
    raters: pd.Index
    per_item: int
    capacity: Codes
    conflicts: Codes
    bids: pd.Series

    @property
    def reviews(self) -> int:
        """The number of pairs to choose."""
        return len(self.items) * self.per_item

    def pair(self, item: Codes, rater: Codes) -> Codes:
        """Give pairs their numbers."""
        return item * len(self.raters) + rater

    def split(self, pairs: Codes) -> tuple[Codes, Codes]:
        """Return the items and the raters of pairs."""
        return np.divmod(pairs, len(self.raters))

    def allows(self, pairs: Codes) -> Mask:
        """Say which pairs are free of conflict, and have a rater who takes any items."""
        conflict = np.searchsorted(self.conflicts, pairs) < np.searchsorted(
            self.conflicts, pairs, side="right"
        )
        return ~conflict & (self.capacity[self.split(pairs)[1]] > 0)

    def bid(self, pairs: Codes) -> Floats:
        """Return the bids on pairs, which are 0 where there is none."""
        return self.bids.reindex(pairs, fill_value=0.0).to_numpy()


def assign(
    items: Iterable[Hashable],
    raters: Iterable[Hashable],
    per_item: int = 3,
    *,
    conflicts: Pairs = None,
    capacity: Capacity = None,
    bids: Pairs = None,
    seed: Seed = None,
) -> pd.DataFrame:
    """Assign raters to items, so that their scores can be calibrated afterwards.

    Loads are as even as conflicts and capacities allow. Within that the sum of the bids is as high
    as possible, and chance decides the rest. Groups of raters that would share no items are then
    joined, since a harsh group cannot be told from a group with weak items.

    Parameters
    ----------
    items, raters : iterable
        Their ids.
    per_item : int, default 3
        The number of different raters for each item.
    conflicts : iterable or DataFrame, optional
        The (item, rater) pairs that must not be assigned.
    capacity : int or mapping, optional
        The most items that a rater takes: one number for all, or numbers by rater.
    bids : iterable, mapping or DataFrame, optional
        Rows of (item, rater, bid). A higher bid is a stronger wish, and no bid counts as 0.
    seed : int, optional
        The same seed gives the same assignment, whatever the order of the ids.

    Returns
    -------
    pandas.DataFrame
        Columns ``item`` and ``rater``, with one row for each review.

    Raises
    ------
    DataError
        If there is no such assignment. The message names the items and raters that make it so.

    Examples
    --------
    >>> plan = assign(range(6), ["ana", "bo", "cy"], per_item=2, conflicts=[(0, "ana")], seed=0)
    >>> plan["rater"].value_counts().tolist()
    [4, 4, 4]
    """
    item_ids, rater_ids = _ids(items, "item"), _ids(raters, "rater")
    problem = Problem(
        items=item_ids,
        raters=rater_ids,
        per_item=whole_number("per_item", per_item, least=1),
        capacity=capacities(capacity, rater_ids, len(item_ids)).clip(0, len(item_ids)),
        conflicts=np.zeros(0, dtype=np.int64),
        bids=pd.Series(dtype=float, index=pd.Index([], dtype=np.int64)),
    )
    barred = _numbered(problem, coded_pairs(conflicts, item_ids, rater_ids, "conflicts"))
    problem = replace(problem, conflicts=np.unique(barred), bids=_bids(problem, bids))

    rng = np.random.default_rng(resolve_seed(seed))
    chosen = _cheapest(problem, *_shortlist(problem, rng), rng)
    chosen = np.sort(_connected(problem, chosen, rng))
    _warn_of_parts(problem, chosen)
    item, rater = problem.split(chosen)
    return pd.DataFrame({"item": item_ids[item], "rater": rater_ids[rater]})


def _ids(given: Iterable[Hashable], kind: str) -> pd.Index:
    if isinstance(given, pd.DataFrame):
        raise DataError(f"Give the {kind}s as a list of ids, such as one column of the table.")
    ids = distinct_ids(given, kind)
    if ids.empty or ids.hasnans:
        raise DataError(f"There are no {kind}s." if ids.empty else f"One {kind} has a blank id.")
    return ids[natural_order(ids.to_numpy(dtype=object))]


def _numbered(problem: Problem, table: pd.DataFrame) -> Codes:
    return problem.pair(table["item"].to_numpy(), table["rater"].to_numpy())


def _bids(problem: Problem, bids: Pairs) -> pd.Series:
    table = coded_pairs(bids, problem.items, problem.raters, "bids", "bid").dropna()
    values = pd.to_numeric(table["bid"], errors="coerce").to_numpy(dtype=float)
    by_pair = pd.Series(values, _numbered(problem, table))
    differs = by_pair.groupby(level=0).transform("nunique").to_numpy() > 1
    if (wrong := ~np.isfinite(values) | differs).any():
        item, rater, bid = table[wrong].astype(object).iloc[0]
        raise DataError(
            f"The bid of {quoted(problem.raters[rater])} on {quoted(problem.items[item])} is "
            f"{quoted(bid)}. A pair may have one bid, and it must be a number."
        )
    by_pair = by_pair[(by_pair != 0) & ~by_pair.index.duplicated()].sort_index()
    return by_pair / by_pair.abs().max()


def _warn_of_parts(problem: Problem, chosen: Codes) -> None:
    part = _parts(problem, chosen)
    if not part.max():
        return
    raters = problem.split(chosen)[1]
    if problem.reviews < len(problem.items) + len(np.unique(raters)) - 1:
        remedy = "There are too few reviews to link them: use fewer raters, or more for each item."
    else:
        remedy = "Conflicts keep them apart: add a rater who may review items of several groups."
    smallest = problem.raters[np.unique(raters[part == np.bincount(part).argmin()])]
    warn(
        f"The raters fall into {part.max() + 1:,} groups that share no items, so a harsh group "
        f"cannot be told from one with weak items. The smallest is {listed(smallest)}. {remedy}",
        ResultWarning,
    )


def _shortlist(problem: Problem, rng: np.random.Generator) -> tuple[Codes, Codes]:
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


def _cheapest(problem: Problem, pairs: Codes, limit: Codes, rng: np.random.Generator) -> Codes:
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
        options={"time_limit": _SECONDS},
    )
    if not solved.success:
        raise DataError(
            f"The solver found no assignment within its {_SECONDS:g} seconds ({solved.message}). "
            "Assign each track by itself, or give fewer bids."
        )
    return pairs[solved.x[: len(pairs)] > 0.5]


def _parts(problem: Problem, chosen: Codes) -> Codes:
    """Number each chosen pair by the connected part of the assignment that it lies in."""
    part = connected_components(_graph(problem, chosen, np.ones(len(chosen))), directed=False)[1]
    return np.unique(part[problem.split(chosen)[0]], return_inverse=True)[1]


def _connected(problem: Problem, chosen: Codes, rng: np.random.Generator) -> Codes:
    """Join separate parts by letting two pairs exchange raters, which changes no load.

    The exchange joins two parts if one of its pairs is spare, that is, lies on a cycle. Where
    conflicts forbid every exchange, a rater with room takes one more item.
    """
    chosen = chosen.copy()
    while (part := _parts(problem, chosen)).max():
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
