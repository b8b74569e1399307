"""Finding raters whose labels nearly repeat each other's.

Two good raters agree often too, so agreement alone proves nothing. Measure agreement beyond
chance. If raters a and b are independent given the class, theirs is fixed by their agreement
with the other raters o: ``c(a, b) c(o, o') = c(a, o) c(b, o)``. Copies exceed that. The test
needs no fit, so it works even when the copies have persuaded the model that they are perfect.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayescal.crowd.votes import Floats, cross_count
from bayescal.data import Labels
from bayescal.errors import ResultWarning, warn

_LEAST_SHARED = 20
_LEAST_AGREEMENT = 0.9
# Copies disagree at most this share as often as independent raters would.
_DISAGREEMENT_RATIO = 0.4
_FALSE_ALARM = 0.01
# The search leaves out the most crowded items until this many pairs of labels remain...
_MOST_LABEL_PAIRS = 10**8
# ...and tests this many pairs of raters: those that agree most surely.
_MOST_TESTS = 200
_BLOCK_VALUES = 2**23
_NAMED_PAIRS = 3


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
    pairs, n_compared = _agreeing_pairs(answers, labels.n_classes)
    if not len(pairs):
        return []
    by_item, limit = answers.T.tocsr(), -special.ndtri(_FALSE_ALARM / n_compared)
    copies = []
    for a, b in pairs:
        shared, in_a, in_b = np.intersect1d(
            answers[[a]].indices, answers[[b]].indices, assume_unique=True, return_indices=True
        )
        of_a, of_b = answers[[a]].data[in_a] - 1, answers[[b]].data[in_b] - 1
        # A third copy is no independent witness.
        suspects = pairs[np.isin(pairs, (a, b)).any(axis=1)]
        rest = by_item[shared].tocoo()
        witness = ~np.isin(rest.col, suspects)
        shape = (len(shared), labels.n_classes)
        others = cross_count(rest.row[witness].astype(np.int64), rest.data[witness] - 1, shape)
        if _are_copies(of_a, of_b, others, limit):
            copies.append(Copy(int(a), int(b), len(shared), float((of_a == of_b).mean())))
    return copies


def _agreeing_pairs(answers: Any, n_classes: int) -> tuple[Any, int]:
    """Return the pairs that nearly always agree, and how many pairs shared enough items."""
    active = np.flatnonzero(np.diff(answers.indptr) >= _LEAST_SHARED)
    cells = answers[active].tocoo()
    crowd = np.bincount(cells.col, minlength=answers.shape[1])
    order = np.argsort(crowd, kind="stable")
    affordable = np.empty(len(crowd), dtype=bool)
    affordable[order] = (crowd[order] ** 2).cumsum() <= _MOST_LABEL_PAIRS
    kept = affordable[cells.col]
    row, item, label = cells.row[kept], cells.col[kept].astype(np.int64), cells.data[kept] - 1
    if not len(row):
        return np.empty((0, 2), dtype=int), 0
    ones = np.ones(len(row), dtype=np.int32)
    rated = sparse.csr_array((ones, (row, item)))
    said = sparse.csr_array((ones, (row, item * n_classes + label)))
    rated_by, said_by = rated.T.tocsr(), said.T.tocsr()
    found, n_compared = [np.empty((3, 0))], 0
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
        found.append(np.array([surely, a + start, b])[:, same >= _LEAST_AGREEMENT * n])
    surely, a, b = np.concatenate(found, axis=1)
    best = np.lexsort((b, a, -surely))[:_MOST_TESTS]
    return active[np.column_stack([a[best], b[best]]).astype(int)], n_compared


def _are_copies(a: Any, b: Any, others: Any, limit: float) -> bool:
    """Test two raters' labels against the other raters' votes on the same items."""
    n_classes, n_others = others.shape[1], others.sum(axis=1)
    # One witness cannot show how good the witnesses are, so then take them to be as good as
    # the pair, and ask for a disagreement that even a far better pair would exceed.
    alone = (n_others >= 2).sum() < _LEAST_SHARED
    kept = n_others >= (1 if alone else 2)
    if kept.sum() < _LEAST_SHARED:
        return False
    a, b, others, n_others = a[kept], b[kept], others[kept], n_others[kept]
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return False

    def beyond_chance(agreement: Any) -> Floats:
        return (agreement * n_classes - 1) / (n_classes - 1)

    rows = np.arange(len(a))
    pair = beyond_chance(a == b)
    with_a, with_b = (beyond_chance(others[rows, own] / n_others) for own in (a, b))
    if alone:
        among, ratio = (with_a + with_b) / 2, _DISAGREEMENT_RATIO / 4
    else:
        agreeing = (others * (others - 1)).sum(axis=1) / (n_others * (n_others - 1))
        among, ratio = beyond_chance(agreeing), _DISAGREEMENT_RATIO
    ab, ao, bo, oo = pair.mean(), with_a.mean(), with_b.mean(), among.mean()
    if oo <= 0 or 1 - ab > ratio * (1 - ao * bo / oo):
        return False
    influence = pair * oo + among * ab - with_a * bo - with_b * ao
    return bool(ab * oo - ao * bo > limit * influence.std() / np.sqrt(len(a)))


def warn_of_copies(copies: list[Copy], labels: Labels) -> None:
    """Name the first few near copies, if there are any."""
    if not copies:
        return
    names = labels.raters.tolist()
    pairs = "; ".join(
        f"{names[copy.first]!r} and {names[copy.second]!r} agree on {copy.agreement:.0%} of "
        f"{copy.shared:,} items"
        for copy in copies[:_NAMED_PAIRS]
    )
    if len(copies) > _NAMED_PAIRS:
        pairs += f"; and {len(copies) - _NAMED_PAIRS} more pairs"
    warn(
        f"Some raters are near copies of each other: {pairs}. That is far more than their "
        "agreement with the others explains, so their shared mistakes count twice. Consider "
        "keeping one of each pair; see copy_of in fit.raters.",
        ResultWarning,
    )
