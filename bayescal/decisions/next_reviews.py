"""Where further reviews are expected to improve a selection most."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.special import ndtr, ndtri

from bayescal.core.errors import ResultWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.core.wording import counted
from bayescal.decisions.decision import Decision
from bayescal.decisions.pools import Evidence, Places

# A review's surprise is standard normal. The grid is fine, as the gain has a corner.
_SURPRISE = np.linspace(-7, 7, 281)
_WEIGHT = np.exp(-(_SURPRISE**2) / 2) / np.exp(-(_SURPRISE**2) / 2).sum()


def expected_gain(chance: float, bar: float, learned: float) -> float:
    """Return how many more deserving items a selection is expected to hold after new reviews.

    An item deserves a place with some `chance`, and is selected if that is above the `bar`, the
    chance of the item that it would replace. The reviews remove the share `learned` of the variance
    of its quality, and they gain something only if they carry its chance across the bar.
    """
    after = ndtr((ndtri(chance) + np.sqrt(learned) * _SURPRISE) / np.sqrt(1 - learned))
    crossing = after - bar if chance < bar else bar - after
    return float(np.maximum(crossing, 0) @ _WEIGHT)


def plan_reviews(
    decision: Decision,
    evidence: Evidence,
    *,
    error: Floats,
    capacity: Codes,
    barred: Codes,
    count: int,
    per_item: int,
) -> tuple[Codes, Codes, Floats]:
    """Return the items, raters and gains of `count` further reviews, the most useful first.

    The variance of a new score's `error` and the `capacity` are by rater. `barred` has rows of
    (item, rater).
    """
    assert evidence.draws is not None
    items, draws = decision.terms.items, evidence.draws
    least = 0.5 / len(draws)  # a chance that no draw showed is still not 0
    chance = decision.outcome["p_top"].to_numpy().clip(least, 1 - least)
    selected = decision.outcome["selected"].to_numpy()
    bar = np.full(len(items), 0.5)
    open_ = np.ones(len(items), dtype=bool)
    for pool, rows in zip(decision.terms.pools, decision.rows(), strict=True):
        inside, outside = rows[selected[rows]], rows[~selected[rows]]
        open_[rows] = len(inside) and len(outside)
        if isinstance(pool, Places) and open_[rows[0]]:
            bar[rows] = (chance[inside].min() + chance[outside].max()) / 2
    items = items[open_]
    barred = barred[np.isin(barred[:, 0], items)]
    placed = _place(
        chance[open_],
        bar[open_],
        draws.var(axis=0)[items],
        error=error,
        capacity=capacity,
        barred=zip(np.searchsorted(items, barred[:, 0]), barred[:, 1], strict=True),
        count=count,
        per_item=per_item,
    )
    if len(placed) < count:
        warn(
            f"Only {len(placed):,} of {counted(count, 'review')} could be placed: "
            f"{counted(len(items), 'item')} compete for a place, each takes at most {per_item} "
            f"(per_item=), and the raters take {capacity.sum():,} (capacity=), less any conflicts.",
            ResultWarning,
        )
    item, rater, gain = np.array(sorted(placed, key=lambda row: -row[2])).reshape(-1, 3).T
    return items[item.astype(int)], rater.astype(int), gain


def _place(
    chance: Floats,
    bar: Floats,
    variance: Floats,
    *,
    error: Floats,
    capacity: Codes,
    barred: Iterable[tuple[int, int]],
    count: int,
    per_item: int,
) -> list[tuple[int, int, float]]:
    """Return up to `count` rows of (item, rater, gain), each the best that is left."""
    capacity = capacity.copy()
    free = [rater for rater in np.argsort(error, kind="stable").tolist() if capacity[rater]]
    taken = defaultdict(set)
    for item, rater in barred:
        taken[item].add(rater)
    precision, added = np.zeros(len(chance)), np.zeros(len(chance), dtype=int)

    def gain(item: int, more: float) -> float:
        ratio = variance[item] * (precision[item] + more)
        return expected_gain(chance[item], bar[item], ratio / (1 + ratio))

    # An offer can only get worse as raters fill up, so it is renewed when it reaches the top.
    offers = [(-np.inf, item, -1) for item in range(len(chance))]
    placed: list[tuple[int, int, float]] = []
    while offers and len(placed) < count:
        loss, item, rater = heapq.heappop(offers)
        if rater >= 0 and capacity[rater]:
            placed.append((item, rater, -loss))
            precision[item] += 1 / error[rater]
            added[item] += 1
            taken[item].add(rater)
            capacity[rater] -= 1
            if not capacity[rater]:
                free.remove(rater)
        rater = next((rater for rater in free if rater not in taken[item]), -1)
        if rater >= 0 and added[item] < per_item:
            heapq.heappush(offers, (gain(item, 0) - gain(item, 1 / error[rater]), item, rater))
    return placed
