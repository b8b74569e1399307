"""Spending a budget: down a ranking, or for the greatest total worth."""

from dataclasses import dataclass, replace

import numpy as np

from bayescal.core.types import Codes, Floats, Mask

_ROUNDING = 1e-12  # so that 0.1 and 0.2 fit into 0.3


@dataclass(frozen=True, eq=False)
class Limits:
    """What a selection may not exceed: one `budget`, and the `quota` of each track.

    `cost` and `track` are by item. Without quotas there is one track, with room for every item.
    """

    cost: Floats
    budget: float
    track: Codes
    quota: Codes

    @property
    def ceiling(self) -> float:
        """The most that a sum of costs may be."""
        return self.budget * (1 + _ROUNDING)

    def admits(self, item: int) -> bool:
        """Say whether an item would fit if it were the only one."""
        return bool(self.cost[item] <= self.ceiling and self.quota[self.track[item]])

    def without(self, item: int) -> "Limits":
        """Return the limits of the other items."""
        return replace(self, cost=np.delete(self.cost, item), track=np.delete(self.track, item))


def money(amount: float) -> str:
    """Write an amount in full, with cents only if it has any."""
    cents = f"{amount:,.2f}"
    return cents.removesuffix(".00") if round(amount, 2) or not amount else f"{amount:g}"


def down_the_ranking(priority: Floats, limits: Limits) -> Mask:
    """For each row of `priority`, take items from the highest down, passing any that do not fit."""
    rows = np.arange(len(priority))
    money = np.full(len(rows), limits.ceiling)
    places = np.tile(limits.quota, (len(rows), 1))
    taken = np.zeros(priority.shape, dtype=bool)
    for item in np.argsort(-priority, axis=1).T:
        cost, track = limits.cost[item], limits.track[item]
        fits = (cost <= money) & (places[rows, track] > 0)
        taken[rows, item] = fits
        money -= fits * cost
        places[rows, track] -= fits
    return taken


def most_worth(worth: Floats, limits: Limits) -> Mask:
    """Return the selection of the greatest total `worth`, with any money left spent in order."""
    from scipy.optimize import LinearConstraint, milp

    cost, track = limits.cost, limits.track
    constraints = [
        LinearConstraint(cost / (limits.budget or 1), ub=1 if limits.budget else 0),
        LinearConstraint(track == np.arange(len(limits.quota))[:, None], ub=limits.quota),
    ]
    gain = np.maximum(worth, 0) / (np.abs(worth).max() or 1)
    while True:
        solved = milp(
            -gain,
            constraints=constraints,
            integrality=1,
            bounds=(0, cost <= limits.ceiling),
            options={"mip_rel_gap": 0},
        )
        taken = solved.x > 0.5
        if cost[taken].sum() <= limits.ceiling:
            break
        # The solver allows itself a millionth too much, which on a large budget is real money.
        constraints.append(LinearConstraint(taken, ub=taken.sum() - 1))
    taken = _best_of_each_kind(taken, worth, limits)
    return down_the_ranking((worth + taken * (2 * np.ptp(worth) + 1))[None], limits)[0]


def nearly_most_worth(worth: Floats, limits: Limits, start: Mask) -> Mask:
    """For each row of `worth`, take the best of `start` and of three greedy selections.

    They go by worth, by worth for the cost, and between the two. `most_worth` would take minutes
    for a thousand rows.
    """
    gain = np.maximum(worth, 0)
    cost = np.maximum(limits.cost, _ROUNDING)
    best = np.tile(start, (len(worth), 1))
    for power in (0, 0.5, 1):
        taken = down_the_ranking(worth / cost**power, limits)
        better = (gain * taken).sum(axis=1) > (gain * best).sum(axis=1)
        best[better] = taken[better]
    return best


def rank_needed(priority: Floats, limits: Limits, item: int) -> float:
    """Return the priority of the rival after whose turn an item would no longer fit."""
    rivals, priority = limits.without(item), np.delete(priority, item)
    taken = np.flatnonzero(down_the_ranking(priority[None], rivals)[0])
    taken = taken[np.argsort(-priority[taken])]
    track = limits.track[item]
    too_late = rivals.cost[taken].cumsum() + limits.cost[item] > limits.ceiling
    too_late |= (rivals.track[taken] == track).cumsum() >= limits.quota[track]
    return float(priority[taken[too_late]].max(initial=-np.inf))


def worth_needed(worth: Floats, limits: Limits, item: int) -> float:
    """Return the worth that the others lose by making room for an item."""
    if len(worth) == 1:
        return -np.inf
    rivals, worth = limits.without(item), np.maximum(np.delete(worth, item), 0)
    places = limits.quota - (np.arange(len(limits.quota)) == limits.track[item])
    squeezed = replace(rivals, budget=max(limits.budget - limits.cost[item], 0), quota=places)
    loss = worth @ most_worth(worth, rivals) - worth @ most_worth(worth, squeezed)
    return float(loss) if loss > 0 else -np.inf


def _best_of_each_kind(taken: Mask, worth: Floats, limits: Limits) -> Mask:
    """Among items of one cost and track, take the worthiest, however slight the difference."""
    kind = np.unique(np.c_[limits.cost, limits.track], axis=0, return_inverse=True)[1].ravel()
    sorted_out = np.empty_like(taken)
    sorted_out[np.lexsort((-worth, kind))] = taken[np.lexsort((~taken, kind))]
    return sorted_out
