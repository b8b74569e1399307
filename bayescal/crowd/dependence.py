"""How far raters err together, and the tempering that allows for it.

A label's residual is whether it is right, less its rater's rate of right answers on that class.
If raters are independent given the class, residuals on one item are uncorrelated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayescal.crowd.votes import Floats, softmax
from bayescal.data import Labels
from bayescal.data.ratings import Codes

# Chosen on public crowds; docs/label-accuracy.md shows how little the result depends on them.
_GAIN = 8.0
_MOST_OVERLAP = 0.7
#: Pairs are formed among so many raters, those with the most labels.
_PROLIFIC = 200


class Camps(NamedTuple):
    """The correlation of errors between pairs of raters."""

    mean: float
    spread: float  # the standard deviation among pairs, less what chance would give
    z: float  # that excess in standard errors


def _residuals(labels: Labels, source: Codes, proba: Floats) -> Iterator[Floats]:
    """Yield standardised residuals, for a few draws of the items' classes."""
    # The stream is fixed because the result is a statistic of `proba`, not a sample.
    rng = np.random.default_rng(0)
    bounds = proba.cumsum(axis=1)[:, :-1]
    for _ in range(int(np.clip(1_000_000 // len(labels), 1, 24))):
        truth = (rng.random((labels.n_items, 1)) >= bounds).sum(axis=1)[labels.item]
        right, row = truth == labels.label, source * labels.n_classes + truth
        rate = (np.bincount(row, right) + right.mean()) / (np.bincount(row) + 1)
        residual = right - rate[row]
        yield residual / (residual.std() or 1.0)


def error_correlation(labels: Labels, source: Codes, proba: Floats) -> float:
    """Return the correlation between two raters' residuals on one item, or 0 if none is clear."""
    n = np.diff(labels.item_start)
    pairs = (n * (n - 1.0)).sum()
    if not pairs:
        return 0.0
    products = [
        np.bincount(labels.item, residual) ** 2 - np.bincount(labels.item, residual**2)
        for residual in _residuals(labels, source, proba)
    ]
    estimate = float(np.mean([product.sum() for product in products]) / pairs)
    if estimate <= 0:
        return 0.0
    # Shrinking by the variance under independence keeps chance from flattening small data.
    return max(0.0, estimate - 2 / pairs / estimate)


def tempered(proba: Floats, labels: Labels, correlation: float) -> Floats:
    """Flatten each item's probabilities, as if its labels were fewer. The order is kept."""
    if correlation <= 0:
        return proba
    overlap = min(_GAIN * correlation, _MOST_OVERLAP)
    power = 1 / (1 + overlap * (np.diff(labels.item_start) - 1))
    return softmax(power[:, None] * np.log(np.maximum(proba, np.finfo(float).tiny)))


def camps(labels: Labels, source: Codes, proba: Floats) -> Camps:
    """Measure how much the correlation of errors differs from one pair of raters to another."""
    workload = np.bincount(labels.rater)
    rank = np.argsort(np.argsort(-workload, kind="stable"))[labels.rater]
    # A rater who labels an item twice counts once.
    once = np.unique(labels.item * labels.n_raters + labels.rater, return_index=True)[1]
    kept = once[rank[once] < _PROLIFIC]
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
    for residual in _residuals(labels, source, proba):
        total, squares = over_shared_items(residual)[pairs], over_shared_items(residual**2)[pairs]
        mean = total.sum() / n.sum()
        noise = squares - 2 * mean * total + mean**2 * n
        excess = (((total - mean * n) ** 2 - noise) / n).sum()
        error = np.sqrt(2 * ((noise / n) ** 2).sum()) or 1.0
        measures.append((mean, excess / (n - 1).sum(), excess / error))
    mean, variance, z = np.mean(measures, axis=0)
    return Camps(float(mean), float(np.sqrt(max(variance, 0))), float(z))
