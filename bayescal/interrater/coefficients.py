"""The coefficients of agreement among all the raters.

Each is a function of sums over items, so it is computed at once for the whole data and for the
data without each block of items. Those are the jackknife's replicates. The usual libraries want
a dense table of raters by items, which a large crowd would not fit.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescal.core.types import Codes, Floats
from bayescal.core.validation import tails
from bayescal.interrater.judgments import Judgments, mean_distance

_MOST_BLOCKS = 2000

#: A coefficient on all the items and then without each block, and its chance disagreement.
type Replicates = tuple[Floats, float]


class _Sums:
    """Sums over ratings: first over all of them, then without each block of items in turn."""

    def __init__(self, ratings: Judgments, rng: np.random.Generator) -> None:
        self._ratings = ratings
        n_items = int(ratings.item.max()) + 1
        self._block: Codes = (rng.permutation(n_items) % _MOST_BLOCKS)[ratings.item]

    def of(self, values: Floats) -> Floats:
        """Sum a value for each rating."""
        by_block = np.bincount(self._block, values)
        return by_block.sum() - np.append(0, by_block)

    def squared_tallies(self, weights: Floats) -> Floats:
        """Sum the weights by option, and then sum the squares."""
        tally = self._ratings.tally(self._block, weights)
        total = tally.sum(axis=0)
        return total @ total - np.append(0, 2 * (tally @ total) - tally.power(2).sum(axis=1))


def coefficients(
    ratings: Judgments, names: list[str], rng: np.random.Generator, ci_prob: float
) -> pd.DataFrame:
    """Return the named coefficients, with intervals for other items by the same raters."""
    sums = _Sums(ratings, rng)
    found = _of_categories(ratings, sums) | {"alpha": _alpha(ratings, sums)}
    if "icc" in names:
        found["icc"] = _icc(ratings, sums)
    n_paired = len(np.unique(ratings.item[ratings.size > 1]))
    rows = []
    for name in names:
        values, chance = found[name]
        rest = values[1:][np.isfinite(values[1:])]
        variance = (len(rest) - 1) * rest.var() if len(rest) else 0.0
        rows.append(
            [values[0], *map(float, bounds(values[0], variance, n_paired, chance, ci_prob))]
        )
    index = pd.Index(names, name="coefficient")
    return pd.DataFrame(rows, index=index, columns=["estimate", "lower", "upper"])


def disagreement(ratings: Judgments, places: Floats | None) -> Floats:
    """Return each rating's mean distance from the other ratings of its item; 0 if it is alone."""
    to_all = mean_distance(places, ratings.item, ratings.value, ratings.value)
    return to_all * ratings.size / np.maximum(ratings.size - 1, 1)


def _of_categories(ratings: Judgments, sums: _Sums) -> dict[str, Replicates]:
    """Percent agreement, Fleiss's kappa and AC1, in Gwet's forms for ragged data."""
    part = 1 / ratings.size
    observed = ratio(sums.of(disagreement(ratings, None) * part), sums.of(part * (part < 1)))
    varied = 1 - ratio(sums.squared_tallies(part), sums.of(part) ** 2)
    gwet = 1 - varied / max(len(ratings.points) - 1, 1)
    return {
        "percent": (1 - observed, 1.0),
        "fleiss_kappa": (1 - ratio(observed, varied), varied[0]),
        "gwet_ac1": (1 - ratio(observed, gwet), gwet[0]),
    }


def _alpha(ratings: Judgments, sums: _Sums) -> Replicates:
    places, paired = ratings.places, (ratings.size > 1).astype(float)
    n = sums.of(paired)
    if places is None:
        apart = n**2 - sums.squared_tallies(paired)
    else:
        place = places[ratings.value] * paired
        apart = 2 * (n * sums.of(place**2) - sums.of(place) ** 2)
    expected = ratio(apart, n * (n - 1))
    observed = ratio(sums.of(disagreement(ratings, places)), n)
    return 1 - ratio(observed, expected), expected[0] if places is None else ON_A_LINE


def _icc(ratings: Judgments, sums: _Sums) -> Replicates:
    """The reliability of one score, by one-way analysis of variance."""
    score = ratings.points[ratings.value]
    score = (score - score.mean()) / (score.std() or 1)
    item_mean = np.bincount(ratings.item, score)[ratings.item] / ratings.size
    n, n_items = sums.of(np.ones(len(score))), sums.of(1 / ratings.size)
    between = ratio(sums.of(item_mean**2) - ratio(sums.of(score) ** 2, n), n_items - 1)
    within = ratio(sums.of((score - item_mean) ** 2), n - n_items)
    per_item = ratio(n - ratio(sums.of(ratings.size.astype(float)), n), n_items - 1)
    return ratio(between - within, between + (per_item - 1) * within), ON_A_LINE


#: Chance disagreement where values lie on a line: a coefficient then runs from -1 to 1.
ON_A_LINE = 0.5
_ROUNDING = 1e-12


def ratio(top: Any, bottom: Any) -> Floats:
    """Divide, giving NaN where the divisor is no more than rounding."""
    return top / np.where(bottom > _ROUNDING, bottom, np.nan)


def bounds(
    estimate: Any, variance: Any, n: Any, chance: Any, ci_prob: float
) -> tuple[Floats, Floats]:
    """Return the interval of a coefficient, whose `variance` was estimated from `n` items.

    It is Wilson's interval for the share of disagreement, with as many trials as would give
    that variance. So it leans away from 1, and has a width even if nobody disagreed.
    """
    share = np.clip((1 - estimate) * chance, 0, 1)
    trials = ratio(share * (1 - share), variance * chance**2)
    trials = np.where(trials > _ROUNDING, trials, n)
    pull = special.stdtrit(np.maximum(n - 1, 1), tails(ci_prob)[1]) ** 2 / np.maximum(
        trials, _ROUNDING
    )
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    lower, upper = (
        np.maximum(1 - ratio(centre + half, chance), -1),
        1 - ratio(centre - half, chance),
    )
    return np.minimum(lower, estimate), np.maximum(upper, estimate)
