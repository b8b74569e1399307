"""Spending a budget: down a ranking, or for the greatest total worth."""

from dataclasses import dataclass, replace

import numpy as np

from bayescal.core.types import Codes, Floats, Mask

_ROUNDING = 1e-12  # so that 0.1 and 0.2 fit into 0.3
_SECONDS, _TRIES = 2.0, 4  # a decision solves up to 24 problems
_SOLVER_TOLERANCE = 1e-5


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

    def beside(self, keep: Mask, taken: Mask) -> "Limits":
        """Return the limits of the items to `keep`, once others are `taken`."""
        places = np.bincount(self.track[taken], minlength=len(self.quota))
        left = max(self.budget - float(self.cost @ taken), 0.0)
        return Limits(self.cost[keep], left, self.track[keep], self.quota - places)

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


def most_worth(worth: Floats, limits: Limits, start: Mask | None = None) -> tuple[Mask, float]:
    """Return the selection of the greatest total `worth` that was found, and its gap.

    The gap is the most, as a share, by which it can fall short of the best. It is 0 unless the
    solver ran out of time. The selection is never worse than `start`, and never overspends.
    """
    gain = np.maximum(worth, 0) / (np.abs(worth).max() or 1) * (limits.cost <= limits.ceiling)
    start = np.zeros(len(worth), dtype=bool) if start is None else start
    taken = nearly_most_worth(worth[None], limits, start)[0]
    found, bound = _solve(gain, limits, gain @ taken)
    taken = max(taken, _filled(found, worth, limits), key=lambda mask: gain @ mask)
    taken = _filled(_best_of_each_kind(taken, worth, limits), worth, limits)
    gap = 1 - gain @ taken / bound if bound > 0 else 0.0
    return taken, float(gap) if gap > _SOLVER_TOLERANCE else 0.0


def _solve(gain: Floats, limits: Limits, reached: float) -> tuple[Mask, float]:
    """Try to beat the total `reached`. Return a selection, and a total that none can exceed.

    The selection may be empty, or slightly over the budget.
    """
    from scipy.optimize import LinearConstraint, linprog, milp

    cost, unit, found = limits.cost, limits.ceiling or 1, np.zeros(len(gain), dtype=bool)
    most = (np.sort(cost).cumsum() <= limits.ceiling).sum()
    tracks = limits.track == np.arange(len(limits.quota))[:, None]
    rows = np.vstack([cost / unit, np.ones(len(cost)), tracks])
    room = np.r_[limits.ceiling / unit, most, limits.quota]

    # At any prices of money and places, going against an item's profit loses that much of the
    # bound. Those of the fractional problem leave few items open.
    relaxed = linprog(-gain, rows, room, bounds=(0, 1), options={"time_limit": _SECONDS})
    prices = np.maximum(-relaxed.ineqlin.marginals, 0) if relaxed.success else 0 * room
    profit = gain - prices @ rows
    bound = prices @ room + np.maximum(profit, 0).sum()
    open_ = np.abs(profit) <= bound - reached + _ROUNDING
    sure = ~open_ & (profit > 0)
    for _ in range(_TRIES if open_.any() else 0):
        solved = milp(
            -gain[open_],
            constraints=LinearConstraint(rows[:, open_], ub=room - rows @ sure),
            integrality=1,
            bounds=(0, 1),
            options={"mip_rel_gap": 0, "time_limit": _SECONDS},
        )
        if solved.x is None:
            break
        bound = min(bound, gain @ sure - solved.mip_dual_bound)
        found = sure.copy()
        found[open_] = solved.x > 0.5
        if cost @ found <= limits.ceiling or not solved.success:
            break
        # The solver allows itself a millionth too much, which on a large budget is real money.
        # If these items do not fit, nor do as many of them and of any that cost more.
        rows = np.vstack([rows, found | (cost >= cost[found].max())])
        room = np.r_[room, found.sum() - 1]
    return found, bound


def _filled(taken: Mask, worth: Floats, limits: Limits) -> Mask:
    """Keep as much of a selection as fits, and spend any money left in order of worth."""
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
    loss = worth @ most_worth(worth, rivals)[0] - worth @ most_worth(worth, squeezed)[0]
    return float(loss) if loss > 0 else -np.inf


def _best_of_each_kind(taken: Mask, worth: Floats, limits: Limits) -> Mask:
    """Among items of one cost and track, take the worthiest, however slight the difference."""
    kind = np.unique(np.c_[limits.cost, limits.track], axis=0, return_inverse=True)[1].ravel()
    sorted_out = np.empty_like(taken)
    sorted_out[np.lexsort((-worth, kind))] = taken[np.lexsort((~taken, kind))]
    return sorted_out
