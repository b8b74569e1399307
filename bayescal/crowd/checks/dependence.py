"""How far raters err together, and the tempering that allows for it.

A label's residual is the answer given, less the rater's usual answers on items of that class.
If raters are independent given the class, residuals on one item are uncorrelated.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayescal.core.types import Codes, Floats
from bayescal.crowd.votes import softmax
from bayescal.data import Labels

# The discount's ceiling, and the correlation that earns half of it, were chosen on public crowds.
_MOST_DISCOUNT = 0.8
_HALF_CORRELATION = 0.01
#: A correlation within so many standard errors of zero counts as none.
_DOUBT = 1.5
#: Pairs are formed among so many raters, those with the most labels...
_PROLIFIC = 600
#: ...on a sample of the items that holds about so many pairs of labels.
_LABEL_PAIRS = 4 * 10**6


class Camps(NamedTuple):
    """The correlation of errors between pairs of raters."""

    mean: float
    spread: float  # the standard deviation among pairs, less what chance would give
    z: float  # that excess in standard errors


def _truths(labels: Labels, proba: Floats) -> Iterator[Codes]:
    """Yield a class for the item of each label, for a few draws from `proba`."""
    # The stream is fixed because the result is a statistic of `proba`, not a sample.
    rng = np.random.default_rng(0)
    bounds = proba.cumsum(axis=1)[:, :-1]
    for _ in range(int(np.clip(200_000 // len(labels), 1, 6))):
        yield (rng.random((labels.n_items, 1)) >= bounds).sum(axis=1)[labels.item]


def _residual(labels: Labels, source: Codes, truth: Codes, answered: Any) -> Floats:
    """Take from each 0 or 1 in `answered` its rate for that source and true class."""
    row = source * labels.n_classes + truth
    crowd = np.bincount(truth, answered) / np.maximum(np.bincount(truth), 1)
    return answered - (np.bincount(row, answered)[row] + crowd[truth]) / (np.bincount(row)[row] + 1)


def error_correlation(labels: Labels, source: Codes, proba: Floats) -> float:
    """Return the correlation between two raters' residuals on one item, or 0 if none is clear."""
    n = np.diff(labels.item_start)
    pairs = n * (n - 1.0)
    products, squares = np.zeros(labels.n_items), 0.0
    for truth in _truths(labels, proba):
        for given in range(labels.n_classes):
            residual = _residual(labels, source, truth, labels.label == given)
            own = np.bincount(labels.item, residual**2)
            products += np.bincount(labels.item, residual) ** 2 - own
            squares += own.sum()
    if not pairs.any() or products.sum() <= 0:
        return 0.0
    products *= len(labels) / squares
    estimate = products.sum() / pairs.sum()
    error = np.linalg.norm(products - estimate * pairs) / pairs.sum()
    return float(max(0.0, estimate - (_DOUBT * error) ** 2 / estimate))


def tempered(proba: Floats, labels: Labels, correlation: float) -> Floats:
    """Flatten each item's probabilities, as if its labels were fewer. The order is kept."""
    if correlation <= 0:
        return proba
    discount = _MOST_DISCOUNT * correlation / (correlation + _HALF_CORRELATION)
    power = np.diff(labels.item_start) ** -discount
    return softmax(power[:, None] * np.log(np.maximum(proba, np.finfo(float).tiny)))


def camps(labels: Labels, proba: Floats) -> Camps:
    """Measure how much the correlation of errors differs from one pair of raters to another."""
    workload = np.bincount(labels.rater)
    rank = np.argsort(np.argsort(-workload, kind="stable"))[labels.rater]
    # A rater who labels an item twice counts once.
    once = np.unique(labels.item * labels.n_raters + labels.rater, return_index=True)[1]
    kept = once[rank[once] < _PROLIFIC]
    pairs_of_labels = (np.bincount(labels.item[kept]) ** 2).sum()
    sampled = np.random.default_rng(0).random(labels.n_items) < _LABEL_PAIRS / pairs_of_labels
    sampled[labels.item[kept[0]]] = True
    kept = kept[sampled[labels.item[kept]]]
    where = labels.item[kept], rank[kept]

    def over_shared_items(values: Floats) -> Floats:
        table = sparse.csr_array((values[kept], where))
        return (table.T @ table).toarray()

    shared = over_shared_items(np.ones(len(labels)))
    pairs = np.triu(shared > 1, 1)
    if not pairs.any():
        return Camps(0.0, 0.0, 0.0)
    n = shared[pairs]
    measures = []
    for truth in _truths(labels, proba):
        residual = _residual(labels, labels.rater, truth, labels.label == truth)
        residual /= residual.std() or 1.0
        total, squares = over_shared_items(residual)[pairs], over_shared_items(residual**2)[pairs]
        mean = total.sum() / n.sum()
        noise = squares - 2 * mean * total + mean**2 * n
        excess = (((total - mean * n) ** 2 - noise) / n).sum()
        error = np.sqrt(2 * ((noise / n) ** 2).sum()) or 1.0
        measures.append((mean, excess / (n - 1).sum(), excess / error))
    mean, variance, z = np.mean(measures, axis=0)
    return Camps(float(mean), float(np.sqrt(max(variance, 0))), float(z))
