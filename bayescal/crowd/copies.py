"""Finding raters whose labels nearly repeat each other's.

Two good raters agree often too, so agreement alone proves nothing. Measure agreement beyond
chance. If raters a and b are independent given the class, theirs is fixed by their agreement
with the other raters o: ``c(a, b) c(o, o') = c(a, o) c(b, o)``. Copies exceed that. The test
needs no fit, so it works even when the copies have persuaded the model that they are perfect.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Floats
from bayescal.crowd.votes import softmax, vote_counts
from bayescal.data import Labels

_LEAST_SHARED = 20
_LEAST_AGREEMENT = 0.9
# Copies disagree at most this share as often as independent raters would.
_DISAGREEMENT_RATIO = 0.4
# The risks allowed that some pair agreed by luck, and that it is simply two excellent raters.
_CHANCE_AGREEMENT = 0.01
_BOTH_EXCELLENT = 0.05
# A copy of a copy may disagree twice as often as the pair does, and this much more.
_SLACK = 0.02
_AGREEMENTS = (np.arange(500) + 0.5) / 500
# The search leaves out the most crowded items until this many pairs of labels remain...
_MOST_LABEL_PAIRS = 10**8
# ...and tests at most so many pairs, from the surest agreement down, until so many in a row pass.
_MOST_TESTS, _PATIENCE = 200, 20
_BLOCK_VALUES = 2**23


class Copy(NamedTuple):
    """Two raters, the number of items they share, and the share on which they agree."""

    first: int
    second: int
    shared: int
    agreement: float


def near_copies(labels: Labels) -> list[Copy]:
    """Return the pairs of raters who agree far more than independent raters could."""
    if labels.n_raters < 3:
        return []
    # A rater's repeated answers to an item count once. Codes are stored from 1, as 0 is empty.
    _, first = np.unique(labels.item * labels.n_raters + labels.rater, return_index=True)
    answers = sparse.csr_array(
        (labels.label[first] + 1, (labels.rater[first], labels.item[first])),
        shape=(labels.n_raters, labels.n_items),
    )
    pairs, disagreement, n_compared = _agreeing_pairs(answers, labels.n_classes)
    if not len(pairs):
        return []
    votes = vote_counts(labels, np.bincount(first, minlength=len(labels)))

    def labels_of(rater: int) -> tuple[Any, Any]:
        row = slice(*answers.indptr[rater : rater + 2])
        return answers.indices[row], answers.data[row] - 1

    copies, last = [], 0
    for at, ((a, b), apart) in enumerate(zip(pairs.tolist(), disagreement, strict=True)):
        if at > last + _PATIENCE:
            break
        (items_a, of_a), (items_b, of_b) = labels_of(a), labels_of(b)
        shared, in_a, in_b = np.intersect1d(items_a, items_b, True, return_indices=True)
        of_a, of_b, others = of_a[in_a], of_b[in_b], votes[shared]
        by_guessing = special.bdtr((of_a != of_b).sum(), len(shared), 1 - 1 / labels.n_classes)
        if by_guessing >= _CHANCE_AGREEMENT / n_compared:
            continue
        # A third copy is no independent witness.
        close = ((pairs == a) | (pairs == b)).any(axis=1) & (disagreement <= 2 * apart + _SLACK)
        for suspect in np.unique(pairs[close]):
            items, given = labels_of(suspect)
            rows = np.searchsorted(shared, items).clip(max=len(shared) - 1)
            others[rows[shared[rows] == items], given[shared[rows] == items]] -= 1
        if _are_copies(of_a, of_b, others, n_compared, len(pairs)):
            copies.append(Copy(a, b, len(shared), float((of_a == of_b).mean())))
            last = at
    return copies


def _agreeing_pairs(answers: Any, n_classes: int) -> tuple[Any, Floats, int]:
    """Return the pairs that nearly always agree, how often they do not, and how many were tried."""
    active = np.flatnonzero(np.diff(answers.indptr) >= _LEAST_SHARED)
    cells = answers[active].tocoo()
    crowd = np.bincount(cells.col, minlength=answers.shape[1])
    order = np.argsort(crowd, kind="stable")
    affordable = np.empty(len(crowd), dtype=bool)
    affordable[order] = (crowd[order] ** 2).cumsum() <= _MOST_LABEL_PAIRS
    kept = affordable[cells.col]
    row, item, label = cells.row[kept], cells.col[kept].astype(np.int64), cells.data[kept] - 1
    if not len(row):
        return np.empty((0, 2), dtype=int), np.empty(0), 0
    ones = np.ones(len(row), dtype=np.int32)
    rated = sparse.csr_array((ones, (row, item)))
    said = sparse.csr_array((ones, (row, item * n_classes + label)))
    rated_by, said_by = rated.T.tocsr(), said.T.tocsr()
    found, n_compared = [np.empty((4, 0))], 0
    step = max(1, _BLOCK_VALUES // len(active))
    for start in range(0, rated.shape[0], step):
        shared = (rated[start : start + step] @ rated_by).tocoo()
        enough = (shared.data >= _LEAST_SHARED) & (shared.row + start < shared.col)
        if not enough.any():
            continue
        a, b, n = shared.row[enough], shared.col[enough], shared.data[enough]
        same = (said[start : start + step] @ said_by).toarray()[a, b]
        n_compared += len(n)
        surely = same / n - 1 / np.sqrt(n)
        found.append(
            np.array([surely, 1 - same / n, a + start, b])[:, same >= _LEAST_AGREEMENT * n]
        )
    surely, apart, a, b = np.concatenate(found, axis=1)
    best = np.lexsort((b, a, -surely))[:_MOST_TESTS]
    return active[np.column_stack([a[best], b[best]]).astype(int)], apart[best], n_compared


def _are_copies(a: Any, b: Any, others: Floats, n_compared: int, n_tested: int) -> bool:
    """Say whether two raters disagree too seldom for what the other votes show of them."""
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return False
    weights = _weigh_agreements(a, b, others)
    if weights is None:
        return False
    rates = (1 - _AGREEMENTS) * (1 - 1 / others.shape[1])
    expected, n, apart = weights @ rates, len(a), (a != b).sum()
    return bool(
        apart <= _DISAGREEMENT_RATIO * expected * n
        and special.bdtr(apart, n, expected) < _CHANCE_AGREEMENT / n_compared
        and weights @ special.bdtr(apart, n, rates) < _BOTH_EXCELLENT / n_tested
    )


def _weigh_agreements(a: Any, b: Any, others: Floats) -> Floats | None:
    """Return how plausible the other votes make each agreement between independent raters."""
    n_classes, n_others = others.shape[1], others.sum(axis=1)
    alone = (n_others >= 2).sum() < _LEAST_SHARED
    rows = np.flatnonzero(n_others >= (1 if alone else 2))
    if len(rows) < _LEAST_SHARED:
        return None
    n_others = n_others[rows]

    def beyond_chance(agreement: Floats) -> Floats:
        return (agreement * n_classes - 1) / (n_classes - 1)

    with_a, with_b = (beyond_chance(others[rows, own[rows]] / n_others) for own in (a, b))
    ao, bo = with_a.mean(), with_b.mean()
    if alone:
        # One witness cannot show how good witnesses are: the pair may be any amount better.
        weights = 1.0 * (min((ao + bo) / 2, _AGREEMENTS[-1]) <= _AGREEMENTS)
        return weights / weights.sum()
    agreeing = (others[rows] * (others[rows] - 1)).sum(axis=1)
    among = beyond_chance(agreeing / (n_others * (n_others - 1)))
    # The variance of c(a, b) c(o, o') - c(a, o) c(b, o), by the delta method.
    (v_among, both), (_, v_product) = np.cov(among, with_a * bo + with_b * ao) / len(rows)
    variance = _AGREEMENTS**2 * v_among - 2 * _AGREEMENTS * both + v_product + len(rows) ** -2.0
    return softmax(-((_AGREEMENTS * among.mean() - ao * bo) ** 2) / variance / 2)
