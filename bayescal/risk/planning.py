"""Choose how many raters of each level to pay for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import comb, prod
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import factorial

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.validation import whole_number
from bayescal.core.wording import quoted
from bayescal.simulate.options import class_names, class_shares, keyed, number

_MOST_RATERS = 100  # per item; the terms of the sum underflow not far beyond
_MOST_WORK = 2 * 10**10
_ROUNDING = 1e-12


def plan(
    cost: Mapping[Any, float],
    accuracy: Mapping[Any, float],
    *,
    budget: float | None = None,
    target: float | None = None,
    classes: int | Sequence[Any] = 2,
    shares: Sequence[float] | Mapping[Any, float] | None = None,
    max_raters: int | Mapping[Any, int] | None = None,
) -> pd.DataFrame:
    """List the mixes of raters that give the least error for their cost.

    The errors are exact for independent raters whose votes are weighted by their true accuracies.
    Real raters err together, so take them as the best that a mix can do.

    Parameters
    ----------
    cost, accuracy : dict
        For each level, the price of one label and its chance of being right.
    budget : float, optional
        The most to spend on one item. With no target either, five labels of the dearest level.
    target : float, optional
        The share of wrong answers that is acceptable.
    classes, shares
        As for `bayescal.simulate.Crowd`.
    max_raters : int or dict, optional
        The most raters that one item can have from each level. No mix has over 100 in all.

    Returns
    -------
    pandas.DataFrame
        By rising cost, each mix that beats all cheaper ones: the number of raters at each level,
        and the ``cost`` and ``error`` per item. The last row is the cheapest mix that reaches the
        target or, with no target, the best within the budget.

    Raises
    ------
    DataError
        If no mix is affordable, or none reaches the target.

    Examples
    --------
    >>> table = plan({"low": 1, "high": 4}, {"low": 0.7, "high": 0.9}, target=0.05)
    >>> table.iloc[-1].round(4).to_dict()
    {'low': 3.0, 'high': 2.0, 'cost': 11.0, 'error': 0.0489}
    """
    cost = keyed("cost", cost)
    if clash := {"cost", "error"} & cost.keys():
        raise DataError(f"A level cannot be named {clash.pop()!r}, as a column of the plan is.")
    share = list(class_shares(shares, class_names(classes)).values())
    prices = np.array([number(f"cost[{quoted(level)}]", c) for level, c in cost.items()])
    if not prices.all():
        raise DataError("Every cost must be above 0.")
    chances = np.array(
        [
            number(f"accuracy[{quoted(level)}]", chance, 1 / len(share), 1)
            for level, chance in keyed("accuracy", accuracy, cost).items()
        ]
    )
    if not isinstance(max_raters, Mapping):
        max_raters = dict.fromkeys(cost, _MOST_RATERS if max_raters is None else max_raters)
    limits = keyed("max_raters", max_raters, cost, default=_MOST_RATERS).values()
    most = np.minimum([whole_number("max_raters", n, least=0) for n in limits], _MOST_RATERS)
    if budget is None:
        budget = 5 * prices.max() if target is None else prices @ most
    budget = min(number("budget", budget), prices @ most)
    if not (most * (prices <= budget * (1 + _ROUNDING))).any():
        raise DataError(f"No rater is available within a budget of {budget:g} per item.")

    if target is None:
        table = _frontier(prices, chances, most, share, budget)
    else:
        table = _up_to(number("target", target, 0, 1), prices, chances, most, share, budget)
    if target is None and table.iloc[-1, :-2].sum() >= _MOST_RATERS - 1:
        warn(f"The budget allows over {_MOST_RATERS} raters per item; no mix has.", ResultWarning)
    return table.set_axis([*cost, "cost", "error"], axis="columns")


def _up_to(
    target: float,
    prices: np.ndarray,
    chances: np.ndarray,
    most: np.ndarray,
    shares: list[float],
    budget: float,
) -> pd.DataFrame:
    """Raise the spending by steps until the target is reached, since small mixes are quick."""
    spend = prices[most > 0].min()
    while True:
        spend = min(1.5 * spend, budget)
        table = _frontier(prices, chances, most, shares, spend)
        reached = np.flatnonzero(table["error"] <= target + _ROUNDING)
        if len(reached):
            return table.iloc[: reached[0] + 1]
        if spend == budget:
            best = table.iloc[-1]
            raise DataError(
                f"No mix within the budget and the limits on raters reaches an error of "
                f"{target:g}. The least is {best['error']:.4g}, at a cost of {best['cost']:g}."
            )


def _frontier(
    prices: np.ndarray, chances: np.ndarray, most: np.ndarray, shares: list[float], budget: float
) -> pd.DataFrame:
    budget *= 1 + _ROUNDING
    counts = np.minimum(most, budget // prices).astype(int).tolist()
    if _work(counts, shares) > _MOST_WORK:
        raise DataError(
            f"There are too many mixes to weigh at a cost of {budget:g} per item. Lower the budget "
            "or max_raters, or use fewer levels, or fewer classes of unequal share."
        )
    error = mix_errors(chances, counts, shares)
    raters = np.indices(error.shape).reshape(len(counts), -1).T
    table = pd.DataFrame(raters).assign(cost=raters @ prices, error=error.ravel())
    size = raters.sum(axis=1)
    table = table[(size > 0) & (size <= _MOST_RATERS) & (table["cost"] <= budget)]
    # Rounding must not make 3 x 0.1 dearer than 0.3, nor two raters better than one.
    table = table.iloc[np.lexsort((table["error"], (table["cost"] / budget).round(11)))]
    best_before = table["error"].cummin().shift(fill_value=np.inf)
    return table[table["error"] < best_before - _ROUNDING].reset_index(drop=True)


def _work(most: Sequence[int], shares: Sequence[float]) -> int:
    """Estimate the number of additions that `mix_errors` makes."""
    alike = Counter(shares).values()
    mixes = prod(count + 1 for count in most)
    return mixes * (10_000 + mixes // 2 ** len(most) * prod(n + 1 for n in alike)) * len(alike)


@np.errstate(over="ignore", invalid="ignore")  # only mixes of over 170 raters overflow
def mix_errors(accuracy: np.ndarray, most: Sequence[int], shares: Sequence[float]) -> np.ndarray:
    """Return the error of the best rule, indexed by the number of raters at each level.

    That rule is right with the sum, over all tables of votes by class and level, of the table's
    joint probability with its most probable class. There are far too many tables to list. But a
    table's probability is a product over classes, and a class is the more probable the higher its
    own score. So the votes that one class could get are admitted in rising order of score, and a
    running polynomial counts the ways to give other classes only votes that were admitted before.
    """
    shape = tuple(count + 1 for count in most)
    votes = np.indices(shape).reshape(len(shape), -1).T
    orders = factorial(votes).prod(axis=1)
    miss = (1 - accuracy) / (len(shares) - 1)
    if_true, if_false = (np.prod(p**votes, axis=1) / orders for p in (accuracy, miss))
    score = votes @ np.log(accuracy / np.maximum(miss, 1e-300))

    # Classes of equal share are interchangeable, so it is enough to count them.
    values, sizes = zip(*Counter(shares).items(), strict=True)
    ways = np.zeros((*(size + 1 for size in sizes), *shape))
    ways.flat[0] = 1
    right = np.zeros(shape)
    for entry in np.argsort(np.add.outer(np.log(values), score), axis=None, kind="stable"):
        group, vote = divmod(int(entry), len(votes))
        size, before = sizes[group], ways.copy() if sizes[group] > 1 else ways
        for takers in range(1, size + 1):
            shift = takers * votes[vote]
            if (shift >= shape).any():
                break
            source = tuple(slice(length - by) for length, by in zip(shape, shift, strict=True))
            target = tuple(slice(by, None) for by in shift)
            losers = if_false[vote] ** (takers - 1)
            others = (*sizes[:group], size - takers, *sizes[group + 1 :])
            winner = values[group] * if_true[vote]
            right[target] += comb(size, takers) * winner * losers * before[others + source]
            new, old = (np.moveaxis(table, group, 0) for table in (ways, before))
            for count in range(takers, size + 1):
                term = comb(count, takers) * losers * if_false[vote]
                new[count][..., *target] += term * old[count - takers][..., *source]
    return np.clip(1 - right * orders.reshape(shape), 0, 1)
