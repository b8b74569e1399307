"""Agreement for each pair of raters, and for each rater with the rest."""

import numpy as np
import pandas as pd
from scipy import sparse

from bayescal.core.errors import ResultWarning, warn
from bayescal.core.types import Codes, Floats
from bayescal.interrater.coefficients import ON_A_LINE, bounds, disagreement, ratio
from bayescal.interrater.judgments import Judgments, mean_distance

#: The pairs' tables of counts may have this many cells in all, which takes about 400 MB.
_MOST_CELLS = 2_500_000


def by_pair(ratings: Judgments, ci_prob: float) -> pd.DataFrame:
    """Return Cohen's kappa for the pairs who share items, weighted if values have an order."""
    places, n_raters = ratings.places, len(ratings.raters)
    pair, first, second, count = _cross_tables(_affordable(ratings))
    pairs, group = np.unique(pair, return_inverse=True)
    index = pd.MultiIndex(
        [ratings.raters] * 2, np.divmod(pairs, n_raters), names=["rater", "other"]
    )
    if not len(pairs):
        return pd.DataFrame(columns=["n", "percent", "kappa", "lower", "upper"], index=index)
    unequal = (first != second).astype(float)
    distance = unequal if places is None else (places[first] - places[second]) ** 2
    chance = mean_distance(places, group, first, second, count)
    swing = chance + mean_distance(places, group, second, first, count)
    return _table(index, group, count, unequal, distance, chance, swing, places is None, ci_prob)


def by_rater(ratings: Judgments, ci_prob: float) -> pd.DataFrame:
    """Return each rater's agreement with the other raters of the same items."""
    ratings = ratings.where(ratings.size > 1)
    places, rater = ratings.places, ratings.rater
    unequal, distance = disagreement(ratings, None), disagreement(ratings, places)
    chance, swing = _chance_with_fellows(ratings)
    ones = np.ones(len(rater))
    return _table(
        ratings.raters, rater, ones, unequal, distance, chance, swing, places is None, ci_prob
    )


def _chance_with_fellows(ratings: Judgments) -> tuple[Floats, Floats]:
    """Return `chance` and `swing`, were raters to meet their fellows' answers in a shuffle."""
    item, rater, value, others = ratings.item, ratings.rater, ratings.value, ratings.size - 1
    n = np.bincount(rater)[rater]
    if ratings.places is None:
        # How often each rater's fellows gave each value, with every item counting once.
        met = sparse.csr_array((1 / others, (rater, item))) @ ratings.tally(item)
        chance = 1 - (met - ratings.tally(rater, 1 / others))[rater, value] / n
        return chance, chance + _from_fellows(ratings)

    def of_fellows(values: Floats) -> Floats:
        return (np.bincount(item, values)[item] - values) / others

    def of_rater(values: Floats) -> Floats:
        return np.bincount(rater, values)[rater] / n

    own = ratings.places[value]
    theirs, their_square = of_fellows(own), of_fellows(own**2)
    chance = own**2 - 2 * own * of_rater(theirs) + of_rater(their_square)
    return chance, chance + their_square - 2 * theirs * of_rater(own) + of_rater(own**2)


def _from_fellows(ratings: Judgments) -> Floats:
    """Return the chance that a fellow's answer differs from a random one of the rater's own."""
    used, given = ratings.tally(ratings.rater), ratings.tally(ratings.item)
    rater, item = ratings.rater, ratings.item
    step = max(1, _MOST_CELLS // int(np.diff(used.indptr).max() + np.diff(given.indptr).max()))
    blocks = (slice(start, start + step) for start in range(0, len(item), step))
    matches = np.concatenate([(used[rater[at]] * given[item[at]]).sum(axis=1) for at in blocks])
    own = used[rater, ratings.value]
    return 1 - (matches - own) / (ratings.size - 1) / np.bincount(rater)[rater]


def _table(
    index: pd.Index,
    group: Codes,
    count: Floats,
    unequal: Floats,
    distance: Floats,
    chance: Floats,
    swing: Floats,
    nominal: bool,
    ci_prob: float,
) -> pd.DataFrame:
    """Lay out kappa with its interval by the delta method.

    `chance` averages to a group's chance disagreement, and `swing` is each cell's influence on it.
    """
    n = np.bincount(group, count, len(index))

    def mean(values: Floats) -> Floats:
        return ratio(np.bincount(group, count * values, len(index)), n)

    expected = mean(chance)
    lost = ratio(mean(distance), expected)
    influence = distance - lost[group] * swing
    spread = mean((influence - mean(influence)[group]) ** 2)
    variance = ratio(spread, expected**2 * np.maximum(n - 1, 1))
    lower, upper = bounds(1 - lost, variance, n, expected if nominal else ON_A_LINE, ci_prob)
    columns = {"percent": 1 - mean(unequal), "kappa": 1 - lost, "lower": lower, "upper": upper}
    return pd.DataFrame({"n": n.round().astype(int), **columns}, index=index)


def _cross_tables(ratings: Judgments) -> tuple[Codes, Codes, Codes, Floats]:
    """Return the cells of every pair's table: the pair, the two values and the count."""
    n_values = len(ratings.points)
    answers, row = np.unique(ratings.rater * n_values + ratings.value, return_inverse=True)
    gave = sparse.csr_array((np.ones(len(row)), (row, ratings.item)))
    # A rater gives an item one value, so any cell above the diagonal joins two raters.
    cells = sparse.triu(gave @ gave.T, k=1)
    rater, first = np.divmod(answers[cells.row], n_values)
    other, second = np.divmod(answers[cells.col], n_values)
    return rater * len(ratings.raters) + other, first, second, cells.data


def _affordable(ratings: Judgments) -> Judgments:
    """Keep the busiest raters, as many as have tables that fit in memory."""
    busiest = np.argsort(-np.bincount(ratings.rater), kind="stable")
    kept, n_values = len(busiest), len(ratings.points)
    while kept > 2 and min(int((ratings.size - 1).sum()), (kept * n_values) ** 2) > 2 * _MOST_CELLS:
        kept = kept * 3 // 4
        ratings = ratings.where(np.isin(ratings.rater, busiest[:kept]))
    if kept < len(busiest):
        warn(
            f"There are too many pairs to list, so the table has those among the {kept:,} busiest "
            f"of the {len(busiest):,} raters. The table of raters has everyone.",
            ResultWarning,
        )
    return ratings
