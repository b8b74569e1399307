"""What the assignment of raters to items lets one learn."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayescal.core.types import Codes
from bayescal.data import Scores


def count_matrix(scores: Scores) -> sparse.csr_array:
    """Count the scores that each item (row) has from each rater (column)."""
    entries = np.ones(len(scores)), (scores.item, scores.rater)
    return sparse.csr_array(entries, shape=(scores.n_items, scores.n_raters))


def group_mean(values: np.ndarray, group: np.ndarray, size: int) -> np.ndarray:
    """Average values by group code; an empty group gets 0."""
    return np.bincount(group, values, size) / np.maximum(np.bincount(group, minlength=size), 1)


def connected_parts(
    scores: Scores, without: Codes | None = None
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the number of connected parts of the design, each item's part and each rater's.

    The raters `without` link nothing.
    """
    nodes = scores.n_items + scores.n_raters
    kept = ~np.isin(scores.rater, [] if without is None else without)
    edges = np.ones(kept.sum()), (scores.item[kept], scores.n_items + scores.rater[kept])
    count, part = connected_components(sparse.coo_array(edges, (nodes, nodes)), directed=False)
    return int(count), part[: scores.n_items], part[scores.n_items :]


def twins(
    scores: Scores, *, additive: bool = False, circumstance: Codes | None = None
) -> np.ndarray:
    """Number the items, giving one number to those that the model cannot tell apart.

    Twins have the same scores at the same levels, from the same raters or from raters who gave
    no other score. If all scores are equal, all items are twins. To an `additive` model, it does
    not matter which of those raters gave which score, so only the means need be the same.
    Twins' scores also agree in any `circumstance`, a number for each score.
    """
    if not np.ptp(scores.score):
        return np.zeros(scores.n_items, dtype=np.int64)
    rater = np.where(np.bincount(scores.rater)[scores.rater] > 1, scores.rater, -1)
    score, level = scores.score, scores.level
    if circumstance is not None:
        level = level + scores.n_levels * circumstance
    if additive:
        cell = 2 * (scores.item * scores.n_levels + scores.level) + (rater < 0)
        unit = (score - score.min()) / np.ptp(score)
        score = group_mean(unit, cell, cell.max() + 1)[cell].round(10)
    _, kind = np.unique(np.c_[rater, level, score], axis=0, return_inverse=True)
    kind = kind.ravel()
    by_item = np.split(kind[np.lexsort((kind, scores.item))], scores.item_start[1:-1])
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(kinds.tobytes(), len(numbers)) for kinds in by_item])
