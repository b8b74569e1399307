"""Random assignments, on which the guarantees of the randomised rules rest."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayescal.core.errors import DataError
from bayescal.core.types import Seed
from bayescal.decisions.ids import distinct_ids
from bayescal.randomized.pair import generator


def assign(
    items: Iterable[Hashable],
    raters: Iterable[Hashable],
    *,
    per_rater: int = 1,
    seed: Seed = None,
) -> pd.DataFrame:
    """Assign raters to items at random.

    Parameters
    ----------
    items, raters
        Their ids.
    per_rater
        1 splits the raters evenly between the items, as `choose` and `ab_test` need. 2 gives each
        rater a random pair, as `rank` needs. No pair is used twice until all have been used.
    seed
        Fixes the draw.

    Returns
    -------
    pandas.DataFrame
        Columns ``item`` and ``rater``, one row for each score to collect. Each item's raters come
        in random order, which is the order in which `ab_test` should get their scores.

    Examples
    --------
    >>> assign(["A", "B"], ["r1", "r2", "r3", "r4"], seed=0)["item"].tolist()
    ['A', 'A', 'B', 'B']
    """
    item_ids, rater_ids = distinct_ids(items, "item"), distinct_ids(raters, "rater")
    n_items, n_raters = len(item_ids), len(rater_ids)
    if n_items < 2 or n_raters < 1:
        raise DataError("An assignment needs at least two items and one rater.")
    rng = generator(seed)
    rater = rng.permutation(n_raters)
    if per_rater == 1:
        if n_raters % n_items:
            raise DataError(f"{n_raters} raters cannot be split evenly between {n_items} items.")
        item = np.repeat(np.arange(n_items), n_raters // n_items)
    elif per_rater == 2:
        item, rater = _random_pairs(n_items, n_raters, rng).ravel(), np.repeat(rater, 2)
    else:
        raise DataError(f"per_rater must be 1 or 2, not {per_rater!r}.")
    return pd.DataFrame({"item": item_ids[item], "rater": rater_ids[rater]})


def _random_pairs(n_items: int, count: int, rng: np.random.Generator) -> np.ndarray:
    n_pairs = n_items * (n_items - 1) // 2
    rounds, rest = divmod(count, n_pairs)
    number = np.r_[np.arange(rounds * n_pairs) % n_pairs, rng.choice(n_pairs, rest, replace=False)]
    # Pairs are numbered (1, 0), (2, 0), (2, 1), (3, 0), ... so that none need be listed.
    row_starts = np.cumsum(np.arange(n_items - 1))
    row = np.searchsorted(row_starts, number, side="right") - 1
    return np.column_stack([number - row_starts[row], row + 1])
