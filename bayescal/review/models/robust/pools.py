"""The patterns of an assignment along which both quality and harshness may run."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from bayescal.core.types import Floats
from bayescal.data import Scores
from bayescal.review.structure import connected_parts, count_matrix

_LEAST_ITEMS = 5  # a smaller group's level is not worth telling from its items' own
_ITEMS_PER_PATTERN = 8
_MOST_PATTERNS = 32
_MOST_DENSE = 600
# A pattern may hide among those of chance, the more easily the fewer items there are.
_HIDING = 2.5
_FAINTEST = 0.05


@dataclass(frozen=True, eq=False)
class Pools:
    """The leading singular vectors of the table of who scored what.

    Each is a way to place items and raters on a line so that raters lie near their items: one
    panel against another, or a range of subjects. Its closeness is the squared correlation of the
    two places over the scores, and is 1 for a group that shares no item with the rest. A pattern
    weighs by how far its closeness exceeds what dealing at random would give.

    Attributes
    ----------
    item, rater : scipy.sparse.csr_array
        The weighted places, with a row for each pattern. In each connected part of the design,
        their squares add up to at most 1 for the average score.
    """

    item: sparse.csr_array
    rater: sparse.csr_array

    @classmethod
    def of(cls, data: Scores) -> Self:
        """Find the patterns of these scores' assignment."""
        counts, chance = count_matrix(data), _closeness_by_chance(data)
        parts, item_part, rater_part = connected_parts(data)
        on_items, on_raters = [_rows(data.n_items)], [_rows(data.n_raters)]
        for part in np.flatnonzero(np.bincount(item_part) >= _LEAST_ITEMS):
            items, raters = np.flatnonzero(item_part == part), np.flatnonzero(rater_part == part)
            closeness, item, rater = _patterns(counts[items][:, raters], chance)
            weight = _weight(closeness, chance)
            if parts == 1:
                weight[0] = 0  # the level of the only group is the mean
            kept = weight > _FAINTEST
            weight = weight[kept, None] / max(1, np.linalg.norm(weight[kept]))
            on_items.append(_rows(data.n_items, items, weight * item[kept]))
            on_raters.append(_rows(data.n_raters, raters, weight * rater[kept]))
        return cls(sparse.vstack(on_items, "csr"), sparse.vstack(on_raters, "csr"))

    def __len__(self) -> int:
        return int(self.item.shape[0])


def _closeness_by_chance(data: Scores) -> float:
    """Return the edge of the spectrum of a random graph with these loads, less a margin."""
    per_item, per_rater = (np.bincount(g)[g].mean() for g in (data.item, data.rater))
    edge = (np.sqrt(per_item - 1) + np.sqrt(per_rater - 1)) ** 2 / (per_item * per_rater)
    return float(min(edge, 1) * max(1 - _HIDING / np.sqrt(data.n_items), 0.7))


def _weight(closeness: Floats, chance: float) -> Floats:
    return (np.maximum(closeness - chance, 0) / (1 - chance)) ** 1.5


def _patterns(counts: sparse.csr_array, chance: float) -> tuple[Floats, Floats, Floats]:
    """Return one connected part's closenesses, falling, with its items' and raters' places."""
    per_item, per_rater = counts.sum(axis=1), counts.sum(axis=0)
    scaled = sparse.diags_array(per_item**-0.5) @ counts @ sparse.diags_array(per_rater**-0.5)
    raters = len(per_rater)
    # A saved fit needs the same patterns on every machine, so ties and signs are settled by this.
    arbiter = np.cos(np.arange(raters) ** 2.0)
    linked = scaled.T @ scaled + sparse.diags_array(1e-7 * arbiter)
    most = min(_MOST_PATTERNS, 1 + len(per_item) // _ITEMS_PER_PATTERN)
    if raters <= _MOST_DENSE:
        closeness, vectors = np.linalg.eigh(linked.toarray())
    else:
        second = eigsh(linked, 2, v0=arbiter, tol=1e-3, return_eigenvectors=False).min()
        count = most if _weight(second, chance) > _FAINTEST else 1
        closeness, vectors = eigsh(linked, count, v0=arbiter, tol=1e-9)
    order = np.argsort(-closeness)[:most]
    closeness, vectors = closeness[order].clip(1e-9, 1), vectors[:, order]
    vectors *= np.copysign(np.sqrt(per_item.sum()), arbiter @ vectors)
    item = (scaled @ vectors).T / np.sqrt(np.outer(closeness, per_item))
    return closeness, item, vectors.T / np.sqrt(per_rater)


def _rows(
    size: int, where: np.ndarray | None = None, values: Floats | None = None
) -> sparse.csr_array:
    """Return rows of length `size` with these values at these positions; by default, no rows."""
    if where is None or values is None:
        return sparse.csr_array((0, size))
    starts = len(where) * np.arange(len(values) + 1)
    return sparse.csr_array(
        (values.ravel(), np.tile(where, len(values)), starts), (len(values), size)
    )
