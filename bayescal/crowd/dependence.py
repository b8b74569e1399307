"""How far raters err together, beyond what a fitted model allows for.

A label's residual is the answer given, less the chances that the model gave each answer, at one
draw of its parameters and of the item's hidden state. If the model is right, the residuals of
two raters' labels are uncorrelated.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from bayescal.core.types import Floats
from bayescal.crowd.mixture import Evidence, Mixtures, categorical
from bayescal.crowd.votes import impressions
from bayescal.data import Labels

_DRAWS = 8
#: Before the labels are seen, the odds that errors are shared, and their mean correlation if so.
_PRIOR_ODDS, _USUAL_CORRELATION = 1 / 3, 0.04
_GRID = np.linspace(0, 0.5, 2001)[1:]
#: Pairs are formed among so many raters, those with the most labels, if they share enough items.
_BUSIEST, _LEAST_SHARED = 12, 30
_CLASSES_FOR_PAIRS = 20
#: The pairs' misfit is believed from this many standard errors.
_CLEAR_MISFIT = 4.0


class Dependence(NamedTuple):
    """The chance that raters share errors which the model lacks, and their correlation if so."""

    chance: float
    correlation: float


def measure_dependence(labels: Labels, mixtures: Mixtures) -> Dependence:
    """Weigh the residuals' mean correlation, and the misfit of single pairs of raters."""
    # The stream is fixed because the result is a statistic of the posterior, not a sample.
    rng, evidence, measures = np.random.default_rng(0), Evidence(labels, mixtures.source), []
    kept = np.diff(np.maximum.accumulate(impressions(labels)), prepend=-1) > 0  # without repeats
    labels, source = labels if kept.all() else labels.subset(kept), mixtures.source[kept]
    for mixture in mixtures.draws(_DRAWS):
        state = categorical(evidence.states(mixture)[0], labels.n_items, rng)
        residual = -mixture.of_states(source, state[labels.item]).astype(float)
        residual[np.arange(len(labels)), labels.label] += 1
        measures.append([*_mean_correlation(labels, residual), *_pair_misfit(labels, residual)])
    estimate, error, squared_misfit, z = np.mean(measures, axis=0)
    if not error:
        return Dependence(0.0, 0.0)
    prior = np.log(_PRIOR_ODDS * _GRID[0] / _USUAL_CORRELATION) - _GRID / _USUAL_CORRELATION
    log_odds = prior + _GRID * (estimate - _GRID / 2) / error**2
    correlation = float(special.softmax(log_odds) @ _GRID)
    if z > _CLEAR_MISFIT:
        return Dependence(1.0, max(correlation, float(np.sqrt(squared_misfit))))
    return Dependence(float(special.expit(special.logsumexp(log_odds))), correlation)


def _mean_correlation(labels: Labels, residual: Floats) -> tuple[float, float]:
    """Return the correlation of two residuals on one item, and its standard error."""
    n = np.diff(labels.item_start)
    pairs, own = n * (n - 1.0), np.bincount(labels.item, (residual**2).sum(axis=1))
    if not pairs.any() or not own.any():
        return 0.0, 0.0
    products = (np.add.reduceat(residual, labels.item_start[:-1]) ** 2).sum(axis=1) - own
    products *= len(labels) / own.sum()
    estimate = products.sum() / pairs.sum()
    return estimate, float(np.linalg.norm(products - estimate * pairs) / pairs.sum())


def _pair_misfit(labels: Labels, residual: Floats) -> tuple[float, float]:
    """Return the mean squared correlation of busy raters' residuals, and its standard errors.

    A few raters with matrices of their own can fit the mean correlation, but not every pair's.
    """
    classes = labels.n_classes
    if classes > _CLASSES_FOR_PAIRS:
        return 0.0, 0.0
    place = np.argsort(np.argsort(-np.bincount(labels.rater), kind="stable"))[labels.rater]
    busy = np.flatnonzero(place < _BUSIEST)
    cell, shape = labels.item[busy] * _BUSIEST + place[busy], (labels.n_items, _BUSIEST)
    summing = sparse.csr_array((np.ones(len(busy)), (cell, busy)), (np.prod(shape), len(labels)))
    table, rated = (summing @ residual).reshape(shape[0], -1), summing.sum(axis=1).reshape(shape)
    shared = np.kron(np.triu(np.sign(rated).T @ np.sign(rated), 1), np.ones((classes, classes)))
    if not (tested := shared > _LEAST_SHARED).any():
        return 0.0, 0.0
    total, variance = (table.T @ table)[tested], (table.T**2 @ table**2)[tested]
    # The half keeps a cell with next to no variance from passing for a large deviate.
    excess = ((total**2 - variance) / (variance + 0.5)).sum()
    error = np.sqrt(2 * tested.sum()) * classes / (classes - 1)
    return excess / shared[tested].sum(), excess / error
