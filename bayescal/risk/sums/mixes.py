"""The oracle's exact error for every mix of raters at once."""

from collections import Counter
from collections.abc import Sequence
from math import comb, prod

import numpy as np
from scipy.special import factorial


def work(most: Sequence[int], shares: Sequence[float]) -> int:
    """Estimate the number of additions that `errors` makes."""
    alike = Counter(shares).values()
    mixes = prod(count + 1 for count in most)
    return mixes * (10_000 + mixes // 2 ** len(most) * prod(n + 1 for n in alike)) * len(alike)


@np.errstate(over="ignore", invalid="ignore")  # only mixes of over 170 raters overflow
def errors(accuracy: np.ndarray, most: Sequence[int], shares: Sequence[float]) -> np.ndarray:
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
