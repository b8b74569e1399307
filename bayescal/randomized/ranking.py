"""The ranking rule: raters' comparisons first, then their scores for what those leave open."""

import graphlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.core.wording import listed
from bayescal.data import Scores
from bayescal.decisions.ids import distinct_ids
from bayescal.randomized.pair import Curve, generator, pair_probability
from bayescal.review.estimators import as_scores

type _Given = dict[int, dict[int, float]]  # item -> rater -> score


def rank(
    scores: Any,
    *,
    items: Iterable[Hashable] | None = None,
    rule: Literal["randomized", "ordinal"] = "randomized",
    g: Curve | None = None,
    seed: Seed = None,
) -> pd.Index:
    """Order items that were scored in pairs, one pair per rater.

    It starts from a random order that respects every rater's comparison, and walks down it. Where
    two neighbours were not compared and each has an unused score, it draws one score of each,
    retires those two raters, lets the two-item rule order the pair, and moves two places on.

    If pairs were assigned **at random** and scores have no noise, this recovers the whole order
    more often than the order it starts from, under every calibration.

    Parameters
    ----------
    scores : Scores
        Or a path or DataFrame that `bayescal.read_scores` can read. Every rater scores two items.
    items
        All the ids to rank, if some have no score.
    rule
        ``"ordinal"`` returns the starting order, which uses the comparisons alone.
    g
        As for `pair_probability`.
    seed
        Fixes the draws.

    Returns
    -------
    pandas.Index
        The items, best first.
    """
    if rule not in ("randomized", "ordinal"):
        raise DataError(f"rule must be 'randomized' or 'ordinal', not {rule!r}.")
    data = as_scores(scores)
    data = replace(data, score=data.sign * data.score, scale=None, best="high")
    ids = data.items if items is None else distinct_ids(items, "item").rename("item")
    position = ids.get_indexer(data.items)
    if (position < 0).any():
        raise DataError(f"items= lacks items that have scores: {listed(data.items[position < 0])}.")
    if g is not None:
        pair_probability(data.score, data.score.min(), g=g)  # refuse a bad g whatever the seed

    given: _Given = defaultdict(dict)
    beaten_by: dict[int, set[int]] = {item: set() for item in range(len(ids))}
    for rater, (better, high), (worse, low) in _comparisons(data, position):
        given[better][rater], given[worse][rater] = high, low
        if high > low:
            beaten_by[worse].add(better)

    rng = generator(seed)
    order = _ordinal_order(beaten_by, ids, rng)
    if rule == "randomized":
        _reorder_neighbours(order, beaten_by, given, g, rng)
    return ids[order]


def _comparisons(data: Scores, position: np.ndarray) -> Iterable[tuple[Any, ...]]:
    """Yield each rater with their better and their worse (item, score)."""
    by_rater = defaultdict(list)
    for rater, *rating in zip(data.rater, position[data.item], data.score, strict=True):
        by_rater[rater].append(rating)
    for rater, ratings in by_rater.items():
        if len(ratings) != 2 or ratings[0][0] == ratings[1][0]:
            scored = listed(data.items[data.item[data.rater == rater]])
            raise DataError(
                "The ranking rule needs one score for each of two items from every rater, but "
                f"rater {data.raters[rater]} scored {scored}."
            )
        yield rater, *sorted(ratings, key=lambda rating: -rating[1])


def _ordinal_order(
    beaten_by: dict[int, set[int]], ids: pd.Index, rng: np.random.Generator
) -> list[int]:
    sorter = graphlib.TopologicalSorter(beaten_by)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = " > ".join(map(str, ids[error.args[1]]))
        raise DataError(
            f"The raters' comparisons contradict each other ({cycle}), and the ranking rule "
            "assumes no noise. Use bayescal.calibrate for noisy scores."
        ) from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        ready.extend(sorter.get_ready())
        order.append(ready.pop(rng.choice(len(ready))))
        sorter.done(order[-1])
    return order


def _reorder_neighbours(
    order: list[int],
    beaten_by: dict[int, set[int]],
    given: _Given,
    g: Curve | None,
    rng: np.random.Generator,
) -> None:
    retired: set[int] = set()
    place = 0
    while place + 1 < len(order):
        first, second = order[place : place + 2]
        unused = [sorted(given[item].keys() - retired) for item in (first, second)]
        if first in beaten_by[second] or not all(unused):
            place += 1
            continue
        one, other = (raters[rng.choice(len(raters))] for raters in unused)
        retired |= {one, other}
        keep = pair_probability(given[first][one], given[second][other], g=g)
        if rng.choice(2, p=[keep, 1 - keep]):
            order[place : place + 2] = second, first
        place += 2
