"""One call from items and raters to an assignment."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError, ResultWarning, warn
from bayescal.core.types import Codes, Seed
from bayescal.core.validation import resolve_seed, whole_number
from bayescal.core.wording import listed, quoted
from bayescal.data.coding.ids import natural_order
from bayescal.decisions.assignment import solve
from bayescal.decisions.assignment.problem import Problem
from bayescal.decisions.assignment.shortlist import shortlist
from bayescal.decisions.ids import Capacity, Pairs, capacities, coded_pairs, distinct_ids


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
    chosen = solve.cheapest(problem, *shortlist(problem, rng), rng)
    chosen = np.sort(solve.connected(problem, chosen, rng))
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
    part = solve.parts(problem, chosen)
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
